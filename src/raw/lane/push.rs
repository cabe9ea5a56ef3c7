//! Adds calls to the lane, one by one or a send buffer at a time.

use super::Lane;
use crate::PushError;
use crate::call::{Call, Origin};
use crate::raw::page::look_ahead;
use crate::raw::record::{self, Owner, TAG_SIZE, entry_size, record_size};
use crate::raw::send_buffer::SendBuffer;

/// Decides whether a push is accepted.
///
/// Its answers are plain values, so no code can run between finding room and filling it.
pub(crate) struct Admission<A> {
    pub(crate) owner: Option<Owner>,
    /// Whether the call may be written at once, if there is room.
    pub(crate) is_open: bool,
    /// Otherwise this accepts the call, and makes room for an entry of the given size.
    pub(crate) admit: A,
}

impl<C: ?Sized> Lane<C> {
    /// Adds a call, or passes it to `refuse`.
    ///
    /// # Panics
    /// If its owner was never added, or `admit` made no room.
    #[inline]
    pub(crate) fn push<F: Call<C>, E>(
        &self,
        Admission { owner, is_open, admit }: Admission<impl FnOnce(usize) -> Result<(), PushError>>,
        call: F,
        origin: Origin,
        refuse: impl FnOnce(PushError, F) -> E,
    ) -> Result<(), E> {
        let size = record_size::<F>();
        // Read before any branch, so that a loop of pushes keeps the cursor in a register.
        let (vacancy, fits) = (self.buffer.vacancy(), self.has_room(size));
        // SAFETY: each arm finds room for the whole entry, which is completed at once.
        unsafe {
            let at = match owner {
                None if fits && is_open => vacancy,
                Some(owner) if is_open && self.has_room(TAG_SIZE + size) => {
                    self.start_tagged(owner)
                }
                _ => match self.start_admitted(owner, admit, size) {
                    Ok(at) => at,
                    Err(error) => return Err(refuse(error, call)),
                },
            };
            look_ahead(at);
            self.buffer.commit(record::write(at, call, origin));
        }
        Ok(())
    }

    /// Gives the place for a record, once it is accepted.
    ///
    /// # Safety
    /// The caller commits a record of `size` bytes there, before anything else uses the lane.
    #[cold]
    #[inline(never)]
    unsafe fn start_admitted(
        &self,
        owner: Option<Owner>,
        admit: impl FnOnce(usize) -> Result<(), PushError>,
        size: usize,
    ) -> Result<*mut u8, PushError> {
        admit(entry_size(size, owner))?;
        assert!(self.has_room(entry_size(size, owner)), "`admit` makes room");
        Ok(match owner {
            // SAFETY: there is room, and the caller completes the entry.
            Some(owner) => unsafe { self.start_tagged(owner) },
            None => self.buffer.vacancy(),
        })
    }

    /// Writes a tag, and gives the place for its record.
    ///
    /// # Safety
    /// There is room for both. The caller commits the record before anything else uses the lane.
    #[inline(never)] // All closure types share it.
    unsafe fn start_tagged(&self, owner: Owner) -> *mut u8 {
        let mut owners = self.owners.borrow_mut();
        let chain = owners.chain(owner).expect("the owner was added");
        let at = self.buffer.vacancy();
        // SAFETY: room lies in the last page. This is the newest entry, and nothing can panic
        // before the caller completes it.
        unsafe {
            chain.link(owner, (self.buffer.pages.last().unwrap_unchecked(), at));
            at.add(TAG_SIZE)
        }
    }

    /// Moves the parcel's calls behind ours. Needs no memory.
    pub(crate) fn append(&self, parcel: &mut SendBuffer<C>) {
        let start = self.buffer.append(&parcel.buffer);
        let (true, Some(start)) = (std::mem::take(&mut parcel.has_tags), start) else { return };
        let mut owners = self.owners.borrow_mut();
        // SAFETY: the walk covers the new entries, oldest first. A send buffer's tags are in no chain.
        unsafe {
            self.buffer.walk(start, |place, entry| {
                if let Some(owner) = entry.owner {
                    owners.add(owner).link(owner, place);
                }
            });
        }
    }
}
