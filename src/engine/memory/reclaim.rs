//! Gives idle memory back.

use crate::collections::Shrink;
use crate::engine::state::{Engine, Kind};
use crate::values::OutOfMemory;

impl<C: ?Sized> Engine<C> {
    /// Says whether any memory came free.
    fn shrink_tables(&self, how: Shrink) -> bool {
        let mut any_freed = false;
        for kind in [Kind::Keyed, Kind::Timer, Kind::Child] {
            self.each_table(kind, |table| {
                let before = table.bytes();
                match how {
                    Shrink::Idle { .. } => table.shrink(how),
                    Shrink::Fully => self.budget.with_room_to_copy(before, || table.shrink(how)),
                }
                self.budget.refund(before - table.bytes());
                any_freed |= table.bytes() < before;
            });
        }
        any_freed
    }

    /// Frees all that is idle, as far as that needs no allocation. It comes before any refusal.
    #[cold]
    pub(in crate::engine) fn reclaim(&self) {
        self.lane.release_drained();
        self.shrink_tables(Shrink::Idle { most: usize::MAX });
        self.budget.settle();
    }

    /// Hands memory to the pool once `ended` pieces of work are gone, as other threads cannot fetch
    /// it themselves.
    #[inline(always)]
    pub(in crate::engine) fn release_idle(&self, ended: usize) {
        self.lane.rest();
        self.release_blocks(ended);
    }

    /// Like `release_idle`, for work that lay outside the pages.
    #[inline]
    pub(in crate::engine) fn release_blocks(&self, ended: usize) {
        if self.budget.room_for_idle()
            < (self.clock.spare_sleeps.bytes() + self.phases.spare_bytes()) as isize
        {
            self.trim(ended);
        }
        self.budget.tell_producers();
    }

    /// Takes time in proportion to `ended`, so that a short flush stays short.
    #[cold]
    fn trim(&self, ended: usize) {
        if self.budget.keeps_too_much() {
            self.trim_tables(ended);
            self.budget.settle();
        }
        self.trim_spare_waits(ended, self.budget.room_for_idle().max(0) as usize);
    }

    fn trim_spare_waits(&self, least: usize, room: usize) {
        self.clock.spare_sleeps.trim(least, room);
        self.phases.trim_spares(least, room - self.clock.spare_sleeps.bytes());
    }

    fn trim_tables(&self, ended: usize) {
        const STEP: usize = 256;

        for _ in 0..2 + 2 * ended / STEP {
            if !self.shrink_tables(Shrink::Idle { most: STEP }) {
                // Only tables that still hold work are too large. In a busy queue they would just
                // grow again.
                if self.budget.keeps_too_much() && self.budget.has_little_work() {
                    self.shrink_tables(Shrink::Fully);
                }
                return;
            }
        }
    }

    pub(crate) fn reserve(&self, bytes: usize) -> Result<(), OutOfMemory> {
        self.inbox.pool().reserve(bytes).or_else(|_| {
            self.reclaim();
            self.inbox.pool().reserve(bytes)
        })
    }

    pub(crate) fn shrink_to(&self, bytes: usize) {
        self.lane.release_drained();
        self.budget.settle();
        self.inbox.pool().shrink_to(bytes);
        if self.memory().reserved > bytes || bytes == 0 {
            // That makes room for the smaller copies.
            self.shrink_tables(Shrink::Idle { most: usize::MAX });
            self.shrink_tables(Shrink::Fully);
            self.budget.settle();
        }
        let exists = |owner| self.scopes.has_child(owner);
        self.lane.shrink_owners_to(self.scopes.shrink(), exists);
        self.phases.sweep();
        if self.clock.due.first_placed().is_none() {
            self.ready.free_fences();
        }
        self.trim_spare_waits(0, 0);
    }
}
