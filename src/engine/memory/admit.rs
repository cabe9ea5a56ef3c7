//! Finds room for work, or refuses it. A refusal by the limit allocates nothing.

use crate::collections::Table;
use crate::engine::state::{Engine, Kind};
use crate::scopes::ScopeState;
use crate::values::{OomCause, OutOfMemory, PushError};

/// Below this limit a page is too large a share to spend on a few next-frame calls.
const LEAST_LIMIT_FOR_NEXT_FRAME_PAGES: usize = 1 << 20;

impl<C: ?Sized> Engine<C> {
    /// Also collects the inbox, so that new work goes behind what is in it.
    #[inline(always)]
    fn check_open(&self, scope: &ScopeState) -> Result<(), PushError> {
        if !self.scopes.open(scope) {
            return Err(PushError::Closed);
        }
        self.collect();
        Ok(())
    }

    /// Makes room in the lane for an entry of `size` bytes.
    #[inline]
    pub(in crate::engine) fn admit_to_lane(
        &self,
        scope: &ScopeState,
        size: usize,
    ) -> Result<(), PushError> {
        self.check_open(scope)?;
        if !self.lane.has_room(size) {
            self.lane.make_room(size).or_else(|_| {
                self.reclaim();
                self.lane.make_room(size)
            })?;
        }
        Ok(())
    }

    /// Makes room in the pages for the next frame. `None` means that the call needs a block.
    pub(in crate::engine) fn admit_to_next_frame(
        &self,
        scope: &ScopeState,
        size: usize,
    ) -> Option<()> {
        self.update_time();
        self.check_open(scope).ok()?;
        let pool = self.inbox.pool();
        let has_plenty = pool.limit() >= LEAST_LIMIT_FOR_NEXT_FRAME_PAGES && pool.is_mostly_free();
        if scope.time.is_paused() || !has_plenty {
            return None;
        }
        self.lane.make_room_for_next_frame(size).ok()
    }

    /// Accepts work that needs a block, and `heap_bytes` beside it, which `allocate` takes. With
    /// no `kind`, the work already has its block.
    #[inline(always)]
    pub(in crate::engine) fn admit<M>(
        &self,
        scope: &ScopeState,
        kind: Option<Kind>,
        heap_bytes: usize,
        allocate: impl Fn() -> Option<M>,
    ) -> Result<M, PushError> {
        self.check_open(scope)?;
        if !self.has_room(kind) || !self.budget.charge_from_credit(heap_bytes) {
            self.make_room(kind, heap_bytes)?;
        }
        let memory = match allocate() {
            Some(memory) => memory,
            None => self.allocate_again(kind, heap_bytes, allocate)?,
        };
        if let Some(kind) = kind {
            self.ready.book(kind.is_coroutine());
        }
        self.budget.start_using(kind.map_or(0, Kind::bytes_in_use) + heap_bytes);
        Ok(memory)
    }

    #[inline(always)]
    fn has_room(&self, kind: Option<Kind>) -> bool {
        let mut has_room = true;
        if let Some(kind) = kind {
            self.each_table(
                kind,
                #[inline(always)]
                |table| has_room = has_room && table.has_room(),
            );
        }
        has_room
    }

    fn each_full_table(&self, kind: Option<Kind>, mut visit: impl FnMut(&dyn Table)) {
        let Some(kind) = kind else { return };
        self.each_table(kind, |table| {
            if !table.has_room() {
                visit(table);
            }
        });
    }

    /// Grows the tables, and charges for them and for `heap_bytes`.
    #[cold]
    #[inline(never)]
    fn make_room(&self, kind: Option<Kind>, heap_bytes: usize) -> Result<(), OutOfMemory> {
        // This near the limit, a page that the lane keeps may be the last that a producer can get.
        if self.budget.is_over_half_with(heap_bytes) {
            self.lane.release_drained();
        }
        self.try_make_room(kind, heap_bytes).or_else(|refusal| {
            self.reclaim_after(refusal.cause);
            self.try_make_room(kind, heap_bytes)
        })
    }

    fn try_make_room(&self, kind: Option<Kind>, heap_bytes: usize) -> Result<(), OutOfMemory> {
        // The tables grow one after the other, so only one at a time holds its old memory too.
        let (mut added, mut largest) = (0_usize, 0);
        self.each_full_table(kind, |table| {
            added = added.saturating_add(table.grown_bytes().saturating_sub(table.bytes()));
            largest = largest.max(table.bytes());
        });
        let growth = added.saturating_add(largest);
        self.budget.charge(growth.saturating_add(heap_bytes))?;
        let (mut kept, mut is_refused) = (0, false);
        self.each_full_table(kind, |table| {
            let before = table.bytes();
            is_refused = is_refused || table.grow().is_none();
            kept += table.bytes() - before;
        });
        self.budget.refund(growth - kept);
        if is_refused {
            self.budget.refund(heap_bytes);
            return Err(self.budget.allocator_refusal(growth + heap_bytes));
        }
        Ok(())
    }

    #[cold]
    #[inline(never)]
    fn allocate_again<M>(
        &self,
        kind: Option<Kind>,
        heap_bytes: usize,
        allocate: impl Fn() -> Option<M>,
    ) -> Result<M, OutOfMemory> {
        self.budget.refund(heap_bytes);
        self.reclaim_after(OomCause::Allocator);
        self.try_make_room(kind, heap_bytes)?;
        allocate().ok_or_else(|| {
            self.budget.refund(heap_bytes);
            self.budget.allocator_refusal(heap_bytes)
        })
    }

    fn reclaim_after(&self, cause: OomCause) {
        self.reclaim();
        // For the limit's sake, the pool frees idle pages by itself.
        if cause == OomCause::Allocator {
            self.inbox.pool().shrink_to(0);
        }
    }
}
