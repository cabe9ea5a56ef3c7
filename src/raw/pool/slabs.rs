//! Grows and shrinks the pool.
//!
//! The lock is released while an allocator runs, so each function here may find the pool changed
//! when it goes on. A slab counts as reserved from before it is allocated until after it is freed.
//! That keeps the limit however threads interleave.

use super::{Locked, Pool};
use crate::raw::page::{FREES_EACH_PAGE, PAGE_BYTES};
use crate::raw::slab::{MAX_SLAB_PAGES, Shape};
use crate::values::OomCause;

/// One busy page pins its whole slab, so a slab is a small part of the limit.
pub(super) fn most_pages(limit: usize, cost: usize) -> usize {
    (limit / cost / 16).clamp(1, if FREES_EACH_PAGE { 1 } else { MAX_SLAB_PAGES })
}

impl Pool {
    /// How much must be freed before `bytes` more fit under `ceiling`.
    pub(super) fn excess(&self, bytes: usize, ceiling: usize) -> usize {
        ceiling.checked_sub(bytes).map_or(usize::MAX, |most| self.reserved().saturating_sub(most))
    }

    /// Frees idle slabs until `bytes` more fit under `ceiling`, unless they would not be enough.
    pub(super) fn make_room(
        &self,
        state: &mut Locked<'_>,
        bytes: usize,
        ceiling: usize,
    ) -> Result<(), OomCause> {
        loop {
            match self.excess(bytes, ceiling) {
                0 => return Ok(()),
                excess if excess > state.idle.freeable() => return Err(OomCause::Limit),
                excess => self.free_idle(state, excess),
            }
        }
    }

    /// Adds at least one idle page of `cost`, without raising `reserved` above `ceiling`.
    #[cold]
    pub(super) fn grow(
        &self,
        state: &mut Locked<'_>,
        cost: usize,
        ceiling: usize,
    ) -> Result<(), OomCause> {
        self.make_room(state, cost, ceiling)?;
        // Growing by half keeps small queues small.
        let pages = if cost == PAGE_BYTES { (self.reserved() / cost / 2).max(1) } else { 1 };
        let shape = self.next_slab(cost, pages, ceiling)?;
        self.add_slab(state, shape, false).or_else(|_| {
            // The allocator may still have one page, above all if it gets the idle ones back.
            self.free_idle(state, usize::MAX);
            let shape = self.next_slab(cost, 1, ceiling)?;
            self.add_slab(state, shape, false)
        })
    }

    /// The largest slab of at most `pages` pages that may be added now. Call it under the lock.
    pub(super) fn next_slab(
        &self,
        cost: usize,
        pages: usize,
        ceiling: usize,
    ) -> Result<Shape, OomCause> {
        let room_under = |ceiling: usize| ceiling.saturating_sub(self.reserved()) / cost;
        // No slab straddles the start of the headroom, so producers' many pages pin none of it.
        let outside = room_under(self.producer_limit);
        let (is_headroom, room) = (outside == 0, room_under(ceiling));
        let room = if is_headroom { room } else { room.min(outside) };
        match pages.min(most_pages(self.limit, cost)).min(room) {
            0 => Err(OomCause::Limit),
            pages => Ok(Shape { cost, pages, is_headroom }),
        }
    }

    pub(super) fn add_slab(
        &self,
        state: &mut Locked<'_>,
        shape: Shape,
        bump_all: bool,
    ) -> Result<(), OomCause> {
        self.set_reserved(state, self.reserved() + shape.bytes());
        let Some(first) = self.in_transit(state, || self.source.allocate(shape)) else {
            self.set_reserved(state, self.reserved() - shape.bytes());
            return Err(OomCause::Allocator);
        };
        // SAFETY: the slab is fresh from this pool's source.
        unsafe { state.idle.add_slab(first, bump_all) };
        Ok(())
    }

    /// Frees idle slabs until `wanted` bytes are freed or none is left.
    #[cold]
    pub(super) fn free_idle(&self, state: &mut Locked<'_>, wanted: usize) {
        let slabs = state.idle.remove_slabs(wanted);
        if let bytes @ 1.. = slabs.bytes() {
            // SAFETY: all the list's slabs came from this source.
            self.in_transit(state, || unsafe { slabs.free(&self.source) });
            self.set_reserved(state, self.reserved() - bytes);
        }
    }

    /// Runs `work` with the lock released, and then wakes the producers that wait for its outcome.
    /// They get the lock only after the caller has recorded that.
    fn in_transit<R>(&self, state: &mut Locked<'_>, work: impl FnOnce() -> R) -> R {
        state.in_transit += 1;
        let result = state.unlocked(work);
        state.in_transit -= 1;
        // The epoch stays, or a producer would take its own failed try as a reason for the next.
        if std::mem::take(&mut state.has_waiters) {
            self.state.notify_all();
        }
        result
    }
}
