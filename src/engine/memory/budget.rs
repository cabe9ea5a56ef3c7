//! Counts the work outside the pages toward the byte limit.

use std::cell::Cell;
use std::sync::Arc;

use crate::raw::Pool;
use crate::values::{Memory, OutOfMemory, Refuser};

/// The pool is charged a step ahead, so that most charges and refunds need not take its lock.
pub(crate) struct Budget {
    pool: Arc<Pool>,
    step: usize,
    charged: Cell<usize>,
    /// The part of that which the work and its tables do not hold yet.
    credit: Cell<usize>,
    /// Whether work has ended since blocked producers were last told.
    has_ended_work: Cell<bool>,
}

impl Budget {
    pub(crate) fn new(pool: Arc<Pool>) -> Self {
        let step = (pool.limit() / 256).min(16 << 10);
        let (charged, credit, has_ended_work) = Default::default();
        Self { pool, step, charged, credit, has_ended_work }
    }

    /// False if the pool would have to be asked.
    #[inline(always)]
    pub(crate) fn charge_from_credit(&self, bytes: usize) -> bool {
        let Some(credit) = self.credit.get().checked_sub(bytes) else { return false };
        self.credit.set(credit);
        true
    }

    #[inline]
    pub(crate) fn charge(&self, bytes: usize) -> Result<(), OutOfMemory> {
        while !self.charge_from_credit(bytes) {
            self.top_up(bytes - self.credit.get())?;
        }
        Ok(())
    }

    /// Charges for a block that is kept for reuse. False if it had better be freed.
    #[inline]
    pub(crate) fn charge_spare(&self, bytes: usize) -> bool {
        !self.keeps_too_much() && self.charge(bytes).is_ok()
    }

    #[cold]
    fn top_up(&self, missing: usize) -> Result<(), OutOfMemory> {
        let charge = |bytes| self.pool.charge(bytes).map(|()| bytes);
        let charged = charge(missing.saturating_add(self.step)).or_else(|_| charge(missing))?;
        self.charged.set(self.charged.get() + charged);
        self.credit.set(self.credit.get() + charged);
        Ok(())
    }

    #[inline(always)]
    pub(crate) fn refund(&self, bytes: usize) {
        if bytes > 0 {
            self.credit.set(self.credit.get() + bytes);
            if self.credit.get() > 2 * self.step {
                self.return_credit(self.step);
            }
        }
    }

    #[cold]
    fn return_credit(&self, kept: usize) {
        self.has_ended_work.set(false);
        let returned = self.credit.replace(kept) - kept;
        self.charged.set(self.charged.get() - returned);
        self.pool.refund(returned);
    }

    /// Hands the credit back, and lets blocked producers try again.
    #[inline]
    pub(crate) fn settle(&self) {
        if self.has_ended_work.get() || self.credit.get() > 0 {
            self.return_credit(0);
        }
    }

    /// Settles if a producer waits. Otherwise the credit stays for the next work, and no lock is taken.
    #[inline]
    pub(crate) fn tell_producers(&self) {
        if self.pool.has_blocked() {
            self.settle();
        }
    }

    #[inline(always)]
    pub(crate) fn start_using(&self, bytes: usize) {
        self.pool.usage.add_blocks(bytes);
    }

    #[inline(always)]
    pub(crate) fn stop_using(&self, bytes: usize) {
        self.pool.usage.remove_blocks(bytes);
        self.has_ended_work.set(true);
    }

    /// Whether idle memory takes more than the quarter of the limit that it may keep to stay warm.
    #[inline]
    pub(crate) fn keeps_too_much(&self) -> bool {
        self.room_for_idle() < 0
    }

    /// What is left of that quarter.
    #[inline]
    pub(crate) fn room_for_idle(&self) -> isize {
        let held = self.charged.get() - self.credit.get();
        (self.pool.limit() / 4) as isize - held.saturating_sub(self.pool.usage.blocks()) as isize
    }

    /// Runs `shrink` if the limit has room for a smaller copy of a table of `bytes` beside the table.
    pub(crate) fn with_room_to_copy(&self, bytes: usize, shrink: impl FnOnce()) {
        // No table needs more than the work in it takes.
        let most = bytes.min(self.pool.usage.blocks());
        if self.charge(most).is_ok() {
            shrink();
            self.refund(most);
        }
    }

    pub(crate) fn is_over_half_with(&self, bytes: usize) -> bool {
        self.pool.usage.in_use().saturating_add(bytes) >= self.pool.limit() / 2
    }

    pub(crate) fn has_little_work(&self) -> bool {
        self.pool.usage.blocks() < self.pool.limit() / 4
    }

    pub(crate) fn allocator_refusal(&self, requested: usize) -> OutOfMemory {
        let (in_use, limit) = (self.pool.usage.in_use(), self.pool.limit());
        OutOfMemory::new(Refuser::GlobalAllocator, requested, in_use, limit)
    }

    pub(crate) fn memory(&self) -> Memory {
        let memory = self.pool.memory();
        Memory { reserved: memory.reserved - self.credit.get(), ..memory }
    }
}
