//! A buffer that may cross threads: the inbox's calls, or a batch.

use std::num::NonZeroU32;
use std::sync::Arc;

use super::buffer::Buffer;
use super::call::{Call, CallInfo, Origin, Owner};
use super::page::PAGE_CAPACITY;
use super::pool::Pool;
use super::record::{self, TAG_SIZE, entry_size, record_size};
use crate::values::Shortage;

/// `Send` calls on their way to the lane. Dropping it drops them.
#[repr(C)] // See `Buffer::swap`.
pub(crate) struct SendBuffer<C: ?Sized + 'static> {
    /// Spares the lane a walk when no call has an owner.
    pub(super) has_tags: bool,
    /// Never read before it is dropped, and its tags are in no chain.
    pub(super) buffer: Buffer<C>,
}

// SAFETY: it holds its pages alone (rule 1), its closures are `Send` (rule 8), and it holds no `C`.
unsafe impl<C: ?Sized> Send for SendBuffer<C> {}

impl<C: ?Sized> SendBuffer<C> {
    pub(crate) fn new(pool: Arc<Pool>) -> Self {
        Self { buffer: Buffer::new(pool), has_tags: false }
    }

    /// Trades calls with `other`.
    pub(crate) fn swap(&mut self, other: &mut Self) {
        // SAFETY: both are send buffers, so they are unread, and their tags are in no chain.
        unsafe { self.buffer.swap(&mut other.buffer) };
        std::mem::swap(&mut self.has_tags, &mut other.has_tags);
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.buffer.pages.first().is_none()
    }

    #[inline]
    pub(crate) fn has_room(&self, size: usize) -> bool {
        self.buffer.has_room(size)
    }

    /// Makes sure that an entry of `size` bytes fits, without calling an allocator. A new page
    /// must leave `spared` bytes for other producers.
    #[inline]
    pub(crate) fn make_room(
        &mut self,
        size: usize,
        spared: impl FnOnce() -> usize,
    ) -> Result<(), Shortage> {
        if self.has_room(size) { Ok(()) } else { self.add_page(size, spared()) }
    }

    #[cold]
    fn add_page(&mut self, size: usize, spared: usize) -> Result<(), Shortage> {
        let page = self.buffer.pool().take_for_producer(size, spared)?;
        // SAFETY: the page is empty, from the buffer's pool, and has room for `size` bytes.
        unsafe { self.buffer.link(page, size.max(PAGE_CAPACITY)) };
        debug_assert!(self.has_room(size), "a new page ends the callers' loops");
        Ok(())
    }

    /// # Panics
    /// If no room was made.
    #[inline]
    pub(crate) fn push<F: Call<C> + Send>(
        &mut self,
        owner: Option<Owner>,
        call: F,
        origin: Origin,
    ) {
        let size = entry_size(record_size::<F>(), owner);
        assert!(self.buffer.has_room(size), "room is made before a push");
        let mut at = self.buffer.vacancy();
        // SAFETY: there is room for the record, and for its tag if it has an owner.
        unsafe {
            if let Some(owner) = owner {
                self.has_tags = true;
                record::write_tag(at, owner, NonZeroU32::MIN);
                at = at.add(TAG_SIZE);
            }
            self.buffer.commit(record::write(at, call, origin));
        }
    }

    /// Moves all of `other`'s calls behind ours. Needs no memory.
    pub(crate) fn append(&mut self, other: &mut Self) {
        // First, as returning the emptied page may unwind once the tags have moved (rule 7).
        self.has_tags |= other.has_tags;
        // SAFETY: both are send buffers, so they are unread, and their tags are live and in no chain.
        unsafe { self.buffer.append(&other.buffer, |_| ()) };
        other.has_tags = false;
    }

    /// Shows `visit` the calls, for as long as it gives true.
    pub(crate) fn visit(&self, visit: impl FnMut(CallInfo) -> bool) {
        self.buffer.visit_from(0, visit);
    }
}
