//! Adds calls to the lane, one by one or a parcel at a time.

use super::Lane;
use crate::PushError;
use crate::call::{Call, Origin};
use crate::raw::parcel::Parcel;
use crate::raw::record::{self, Owner, TAG_SIZE, entry_size, record_size};

/// Decides whether a push is accepted.
pub(crate) trait Admission: Copy {
    /// Whether the call may be written at once, if there is room.
    fn is_open(self) -> bool;
    fn owner(self) -> Option<Owner>;
    /// Accepts the call, and makes room for an entry of `size` bytes.
    fn admit(self, size: usize) -> Result<(), PushError>;
}

impl<C: ?Sized> Lane<C> {
    /// Adds a call, or passes it to `refuse`.
    ///
    /// # Panics
    /// If its owner was never added, or `admit` made no room.
    #[inline]
    pub(crate) fn push<F: Call<C>, E>(
        &self,
        admission: impl Admission,
        call: F,
        origin: Origin,
        refuse: impl FnOnce(PushError, F) -> E,
    ) -> Result<(), E> {
        let size = record_size::<F>();
        // SAFETY: there is room for each claim, and its bytes are filled at once with the record.
        unsafe {
            let at = match admission.owner() {
                None if admission.is_open() && self.has_room(size) => self.buffer.claim(size),
                Some(owner) if admission.is_open() && self.has_room(TAG_SIZE + size) => {
                    self.claim_tagged(owner, size)
                }
                _ => match self.claim_admitted(admission, size) {
                    Ok(at) => at,
                    Err(error) => return Err(refuse(error, call)),
                },
            };
            record::write(at, call, origin);
        }
        Ok(())
    }

    /// Gives the place for a record, once it is accepted.
    ///
    /// # Safety
    /// The caller writes a record of `size` bytes there, before anything else uses the lane.
    #[cold]
    #[inline(never)]
    unsafe fn claim_admitted(
        &self,
        admission: impl Admission,
        size: usize,
    ) -> Result<*mut u8, PushError> {
        let owner = admission.owner();
        admission.admit(entry_size(size, owner))?;
        assert!(self.has_room(entry_size(size, owner)), "`admit` makes room");
        // SAFETY: there is room, and the caller completes the entry.
        Ok(unsafe {
            match owner {
                Some(owner) => self.claim_tagged(owner, size),
                None => self.buffer.claim(size),
            }
        })
    }

    /// Writes a tag, and gives the place for its record.
    ///
    /// # Safety
    /// As for `claim_admitted`, and there is room for both.
    #[inline(never)] // All closure types share it.
    unsafe fn claim_tagged(&self, owner: Owner, size: usize) -> *mut u8 {
        let mut owners = self.owners.borrow_mut();
        let chain = owners.chain(owner).expect("the owner was added");
        // SAFETY: room lies in the last page. This is the newest entry, and nothing can panic
        // before the caller completes it.
        unsafe {
            let at = self.buffer.claim(TAG_SIZE + size);
            chain.link(owner, (self.buffer.pages.last().unwrap_unchecked(), at));
            at.add(TAG_SIZE)
        }
    }

    /// Moves the parcel's calls behind ours. Needs no memory.
    pub(crate) fn append(&self, parcel: &mut Parcel<C>) {
        let start = self.buffer.append(&parcel.buffer);
        let (true, Some(start)) = (std::mem::take(&mut parcel.has_tags), start) else { return };
        let mut owners = self.owners.borrow_mut();
        // SAFETY: the walk covers the new entries, oldest first. A parcel's tags are in no chain.
        unsafe {
            self.buffer.walk(start, |place, entry| {
                if let Some(owner) = entry.owner {
                    owners.add(owner).link(owner, place);
                }
            });
        }
    }
}
