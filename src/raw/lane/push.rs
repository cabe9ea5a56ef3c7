//! Adds calls to the lane, one by one or a parcel at a time.

use std::ptr::NonNull;

use super::Lane;
use crate::PushError;
use crate::call::{Call, Origin};
use crate::raw::cursors::unlikely;
use crate::raw::page::Page;
use crate::raw::parcel::Parcel;
use crate::raw::record::{self, Owner, TAG_SIZE, record_size};

/// Decides whether a push is accepted.
pub(crate) trait Admission {
    /// Whether a call without an owner may be written at once, if there is room.
    fn is_plain(&self) -> bool;
    /// The owner of a call that may be written at once, if there is room.
    fn open_owner(&self) -> Option<Owner>;
    /// Makes room for a record and its tag, and says whose it is.
    fn admit(&self, record_size: usize) -> Result<Option<Owner>, PushError>;
}

impl<C: ?Sized> Lane<C> {
    /// Adds a call, or passes it to `refuse`.
    #[inline]
    pub(crate) fn push<F: Call<C>, E>(
        &self,
        admission: &impl Admission,
        call: F,
        origin: Origin,
        refuse: impl FnOnce(PushError, F) -> E,
    ) -> Result<(), E> {
        let size = record_size::<F>();
        // SAFETY: the claimed bytes are filled at once, with a record of their size.
        unsafe {
            let at = if admission.is_plain() && self.has_room(size) {
                self.buffer.claim(size)
            } else {
                unlikely();
                match self
                    .claim_owned(admission, size)
                    .map_or_else(|| self.claim_admitted(admission, size), Ok)
                {
                    Ok(at) => at.as_ptr(),
                    Err(error) => return Err(refuse(error, call)),
                }
            };
            record::write(at, call, origin);
        }
        Ok(())
    }

    /// Gives the place for a record with an owner, if nothing else needs doing.
    ///
    /// # Safety
    /// The caller writes a record of `size` bytes there, before anything else uses the lane.
    #[inline(never)] // All closure types share it.
    unsafe fn claim_owned(&self, admission: &impl Admission, size: usize) -> Option<NonNull<u8>> {
        let owner = admission.open_owner()?;
        let page = self.buffer.pages.last().filter(|_| self.has_room(TAG_SIZE + size))?;
        // SAFETY: the caller completes the entry.
        unsafe { self.claim_tagged(owner, page, size) }
    }

    /// Gives the place for any record that is accepted.
    ///
    /// # Safety
    /// As for `claim_owned`.
    #[cold]
    #[inline(never)]
    unsafe fn claim_admitted(
        &self,
        admission: &impl Admission,
        size: usize,
    ) -> Result<NonNull<u8>, PushError> {
        let owner = admission.admit(size)?.inspect(|&owner| self.add_owner(owner));
        // SAFETY: the caller completes the entry.
        let at = unsafe {
            match owner.zip(self.buffer.pages.last()) {
                Some((owner, page)) => self.claim_tagged(owner, page, size),
                None => NonNull::new(self.buffer.claim(size)),
            }
        };
        Ok(at.expect("the owner was just added"))
    }

    /// `None` if the owner was never added.
    ///
    /// # Safety
    /// As for `claim_owned`, and `page` is the last page.
    #[inline]
    unsafe fn claim_tagged(&self, owner: Owner, page: Page, size: usize) -> Option<NonNull<u8>> {
        let mut owners = self.owners.try_borrow_mut().ok()?;
        let chain = owners.chain(owner)?;
        // SAFETY: this is the newest entry. Its tag is written here, and its record by the caller.
        unsafe {
            let at = self.buffer.claim(TAG_SIZE + size);
            chain.link(owner, (page, at));
            Some(NonNull::new_unchecked(at.add(TAG_SIZE)))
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
