//! Adds calls to the lane, one by one or a buffer at a time.

use std::cell::RefMut;

use super::Lane;
use crate::raw::buffer::Buffer;
use crate::raw::call::{Call, Origin, Owner};
use crate::raw::owners::Owners;
use crate::raw::page::look_ahead;
use crate::raw::record::{self, TAG_SIZE, entry_size, record_size};
use crate::raw::send_buffer::SendBuffer;

/// Decides whether a push is accepted.
///
/// Its answers are plain values, so no code can run between finding room and filling it.
pub(crate) struct Admission<A, N> {
    pub(crate) owner: Option<Owner>,
    /// Whether the call may be written at once, if there is room.
    pub(crate) is_open: bool,
    /// Otherwise this accepts the call, and makes room for an entry of the given size.
    pub(crate) admit: A,
    /// Gets what `admit` gave, once the call is in the lane. It may be user code.
    pub(crate) notify: N,
}

impl<C: ?Sized> Lane<C> {
    #[inline(always)]
    fn buffer_for(&self, next_frame: bool) -> &Buffer<C> {
        if next_frame { &self.next_frame } else { &self.buffer }
    }

    /// Adds a call, or passes it to `refuse`.
    ///
    /// # Panics
    /// If its owner was never added, or `admit` made no room.
    #[inline(always)]
    pub(crate) fn push<const NEXT_FRAME: bool, F: Call<C>, T, Reason, E>(
        &self,
        Admission { owner, is_open, admit, notify }: Admission<
            impl FnOnce(usize) -> Result<T, Reason>,
            impl FnOnce(T),
        >,
        call: F,
        origin: Origin,
        refuse: impl FnOnce(Reason, F) -> E,
    ) -> Result<(), E> {
        let (buffer, size) = (self.buffer_for(NEXT_FRAME), const { record_size::<F>() });
        // Read before any branch, so that a loop of pushes keeps the cursor in a register.
        let (vacancy, fits) = (buffer.vacancy(), buffer.has_room(size));
        // SAFETY: each arm finds room for the whole entry, which is completed at once.
        unsafe {
            let (at, asked) = match owner {
                None if fits && is_open => (vacancy, None),
                Some(owner) if is_open && buffer.has_room(TAG_SIZE + size) => {
                    (self.start_tagged::<NEXT_FRAME>(owner), None)
                }
                _ => match self.start_admitted::<NEXT_FRAME, _, _>(owner, admit, size) {
                    Ok((at, buffer, answer)) => (at, Some((buffer, answer))),
                    Err(reason) => return Err(refuse(reason, call)),
                },
            };
            look_ahead(at);
            let end = record::write(at, call, origin);
            // Both ways end by storing the cursor, which lets a loop keep it in a register.
            buffer.commit(match asked {
                Some((buffer, answer)) => Self::commit_and_notify(buffer, end, || notify(answer)),
                None => end,
            });
        }
        Ok(())
    }

    /// Gives the vacancy as `notify` has left it. Committing up to there adds nothing.
    ///
    /// # Safety
    /// As for `Buffer::commit`.
    #[cold]
    #[inline(never)]
    unsafe fn commit_and_notify(
        buffer: &Buffer<C>,
        end: *mut u8,
        notify: impl FnOnce(),
    ) -> *mut u8 {
        // SAFETY: the caller's promises are the same.
        unsafe { buffer.commit(end) };
        notify();
        buffer.vacancy()
    }

    /// Gives the place for a record, once it is accepted, and what `commit_and_notify` needs. Were
    /// a push to keep those across this call, its fast path would have to save more registers.
    ///
    /// # Safety
    /// The caller commits a record of `size` bytes there, before anything else uses the lane.
    #[cold]
    #[inline(never)]
    unsafe fn start_admitted<const NEXT_FRAME: bool, T, Reason>(
        &self,
        owner: Option<Owner>,
        admit: impl FnOnce(usize) -> Result<T, Reason>,
        size: usize,
    ) -> Result<(*mut u8, &Buffer<C>, T), Reason> {
        let buffer = self.buffer_for(NEXT_FRAME);
        let answer = admit(entry_size(size, owner))?;
        assert!(buffer.has_room(entry_size(size, owner)), "`admit` makes room");
        let at = match owner {
            // SAFETY: there is room, and the caller completes the entry.
            Some(owner) => unsafe { self.start_tagged::<NEXT_FRAME>(owner) },
            None => buffer.vacancy(),
        };
        Ok((at, buffer, answer))
    }

    /// Writes a tag, and gives the place for its record.
    ///
    /// # Safety
    /// There is room for both. The caller commits the record before anything else uses the lane.
    #[inline(never)] // All closure types share it.
    unsafe fn start_tagged<const NEXT_FRAME: bool>(&self, owner: Owner) -> *mut u8 {
        let owners = self.owners.borrow_mut();
        // A spilled row takes a call. Kept apart, it spares the others the saving of registers.
        if !owners.is_dense(owner) {
            drop(owners);
            // SAFETY: the caller's promises are the same.
            return unsafe { self.start_spilled::<NEXT_FRAME>(owner) };
        }
        // SAFETY: as above.
        unsafe { self.link_tag::<NEXT_FRAME>(owners, owner) }
    }

    /// # Safety
    /// As for `start_tagged`.
    #[cold]
    #[inline(never)]
    unsafe fn start_spilled<const NEXT_FRAME: bool>(&self, owner: Owner) -> *mut u8 {
        // SAFETY: the caller's promises are the same.
        unsafe { self.link_tag::<NEXT_FRAME>(self.owners.borrow_mut(), owner) }
    }

    /// # Safety
    /// As for `start_tagged`.
    #[inline(always)]
    unsafe fn link_tag<const NEXT_FRAME: bool>(
        &self,
        mut owners: RefMut<'_, Owners>,
        owner: Owner,
    ) -> *mut u8 {
        let buffer = self.buffer_for(NEXT_FRAME);
        let chain = owners.chain_to_push(owner, NEXT_FRAME).expect("the owner was added");
        let at = buffer.vacancy();
        // SAFETY: room lies in the last page. This is the newest entry, and nothing can panic
        // before the caller completes it.
        unsafe {
            chain.link(owner, (buffer.pages.last().unwrap_unchecked(), at));
            at.add(TAG_SIZE)
        }
    }

    /// Moves `sent`'s calls behind ours. Needs no memory. Aborts if an owner was never added.
    pub(crate) fn append(&self, sent: &mut SendBuffer<C>) {
        let (mut owners, has_tags) = (self.owners.borrow_mut(), &mut sent.has_tags);
        let link_tags = move |mut place| {
            if !std::mem::take(has_tags) {
                return;
            }
            // SAFETY: the walk covers the new entries, oldest first, and runs no user code. Their
            // tags are in no chain yet.
            unsafe {
                while let Some(((page, at), entry)) = self.buffer.entry_from(place) {
                    if let Some(owner) = entry.owner {
                        // Unwinding would leave live tags outside their chains (rule 7).
                        let row = owners.row(owner).unwrap_or_else(|| std::process::abort());
                        row.now.link(owner, (page, at));
                    }
                    place = (page, at.add(entry.size));
                }
            }
        };
        // SAFETY: a `SendBuffer` is unread, and its tags are live and in no chain.
        unsafe { self.buffer.append(&sent.buffer, link_tags) };
    }
}
