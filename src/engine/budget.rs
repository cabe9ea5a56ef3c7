//! Counts jobs and their tables toward the byte limit.

use super::Engine;
use super::job::Job;
use super::jobs::Jobs;
use crate::tables;
use crate::{OomCause, OutOfMemory};

/// What a new job needs.
#[derive(Clone, Copy)]
pub(super) struct Needs {
    /// What it will hold from the allocator, beside its slot.
    pub(super) heap_bytes: usize,
    pub(super) timer: bool,
    pub(super) key: bool,
    pub(super) coroutine: bool,
}

impl<C: ?Sized> Jobs<C> {
    fn bytes(&self) -> usize {
        self.all.bytes()
            + self.line.bytes()
            + self.timers.bytes()
            + self.by_key.bytes()
            + self.by_name.bytes()
            + self.frame_waiters.bytes()
            + self.wake_capacity * size_of::<u32>()
    }

    fn wake_growth(&self) -> usize {
        tables::growth::<u32>(self.coroutines, self.wake_capacity)
    }

    fn growth(&self, needs: Needs) -> usize {
        self.all.growth()
            + self.line.growth(self.len)
            + if needs.timer { self.timers.growth() } else { 0 }
            + if needs.key { self.by_key.growth() } else { 0 }
            + if needs.coroutine {
                self.by_name.growth()
                    + self.frame_waiters.growth(self.coroutines)
                    + self.wake_growth()
            } else {
                0
            }
    }
}

#[derive(Clone, Copy)]
struct Cost {
    in_use: usize,
    reserved: usize,
}

fn cost_of<C: ?Sized + 'static>(heap_bytes: usize) -> Cost {
    // The slot is reserved with its table.
    Cost { in_use: Job::<C>::SLOT_BYTES + heap_bytes, reserved: heap_bytes }
}

impl<C: ?Sized> Engine<C> {
    /// Charges for a job, makes room for it in the tables, and gives what `allocate` made for it.
    /// A refusal by the limit allocates nothing.
    pub(super) fn admit<T>(
        &self,
        needs: Needs,
        allocate: impl Fn() -> Option<T>,
    ) -> Result<T, OutOfMemory> {
        self.try_admit(needs, &allocate).or_else(|refusal| {
            self.lane.release_drained();
            self.free_idle_tables();
            if refusal.cause == OomCause::Allocator {
                self.hub.pool().shrink_to(0);
            }
            self.try_admit(needs, &allocate)
        })
    }

    fn try_admit<T>(
        &self,
        needs: Needs,
        allocate: impl Fn() -> Option<T>,
    ) -> Result<T, OutOfMemory> {
        let cost = cost_of::<C>(needs.heap_bytes);
        let growth = self.charge(cost, needs)?;
        let made = if growth > 0 { self.grow_tables(needs) } else { Some(()) };
        made.and_then(|()| allocate()).ok_or_else(|| {
            self.refund(cost);
            self.hub.pool().refusal(cost.reserved + growth, OomCause::Allocator)
        })
    }

    /// Charges for a job and for the growth of the tables, and gives the growth.
    fn charge(&self, cost: Cost, needs: Needs) -> Result<usize, OutOfMemory> {
        let growth = self.jobs.borrow().growth(needs);
        self.hub.pool().charge(cost.reserved.saturating_add(growth))?;
        self.set_in_use(self.in_use.get() + cost.in_use);
        self.table_bytes.set(self.table_bytes.get() + growth);
        Ok(growth)
    }

    fn refund(&self, cost: Cost) {
        self.set_in_use(self.in_use.get() - cost.in_use);
        self.hub.pool().refund(cost.reserved);
    }

    fn set_in_use(&self, bytes: usize) {
        self.in_use.set(bytes);
        self.hub.pool().set_jobs_in_use(bytes);
    }

    #[cold]
    fn grow_tables(&self, needs: Needs) -> Option<()> {
        self.resize_tables(|jobs| {
            jobs.all.grow()?;
            jobs.line.grow(jobs.len)?;
            if needs.timer {
                jobs.timers.grow()?;
            }
            if needs.key {
                jobs.by_key.grow(&mut jobs.all)?;
            }
            if needs.coroutine {
                jobs.by_name.grow(&mut jobs.all)?;
                jobs.frame_waiters.grow(jobs.coroutines)?;
                if jobs.wake_growth() > 0 {
                    let capacity = tables::next_capacity(jobs.coroutines);
                    self.hub.resize_woken(capacity)?;
                    jobs.wake_capacity = capacity;
                }
            }
            Some(())
        })
    }

    /// Runs `resize`, and refunds what the tables no longer hold.
    fn resize_tables<R>(&self, resize: impl FnOnce(&mut Jobs<C>) -> R) -> R {
        let mut jobs = self.jobs.borrow_mut();
        let result = resize(&mut jobs);
        let spare = self.table_bytes.get().saturating_sub(jobs.bytes());
        if spare > 0 {
            self.table_bytes.set(self.table_bytes.get() - spare);
            self.hub.pool().refund(spare);
        }
        result
    }

    /// Takes a job out of the tables. Its memory is refunded first, so its own code may reuse it.
    pub(super) fn remove_job(&self, index: u32) -> Job<C> {
        let job = self.jobs.borrow_mut().remove(index);
        self.refund(cost_of::<C>(job.heap_bytes));
        job
    }

    /// Frees what the tables hold beyond their jobs, as far as that needs no allocation.
    pub(super) fn free_idle_tables(&self) {
        self.resize_tables(|jobs| {
            jobs.all.free_idle();
            jobs.timers.free_idle();
            jobs.by_key.free_idle();
            jobs.by_name.free_idle();
            if jobs.len == 0 {
                jobs.shrink_line();
            }
            if jobs.coroutines == 0 {
                self.shrink_wait_lists(jobs);
            }
        });
    }

    fn shrink_tables(&self) {
        self.resize_tables(|jobs| {
            jobs.all.shrink_to_fit();
            jobs.shrink_line();
            jobs.timers.shrink_to_fit();
            jobs.by_key.shrink_to_fit(&mut jobs.all);
            jobs.by_name.shrink_to_fit(&mut jobs.all);
            self.shrink_wait_lists(jobs);
        });
    }

    fn shrink_wait_lists(&self, jobs: &mut Jobs<C>) {
        jobs.frame_waiters.shrink_to_fit(jobs.coroutines);
        if jobs.wake_capacity > jobs.coroutines && self.hub.resize_woken(jobs.coroutines).is_some()
        {
            jobs.wake_capacity = jobs.coroutines;
        }
    }

    /// Hands idle memory to the pool after a flush or a cancel, as other threads cannot fetch it.
    /// Idle job slots may keep a quarter of the limit, to stay warm, until a push is refused.
    pub(super) fn release_idle(&self) {
        self.lane.release_drained();
        if self.jobs.borrow().all.idle_bytes() > self.hub.pool().limit() / 4 {
            self.shrink_tables();
        }
    }

    pub(crate) fn reserve(&self, bytes: usize) -> Result<(), OutOfMemory> {
        self.hub.pool().reserve(bytes).or_else(|_| {
            self.free_idle_tables();
            self.hub.pool().reserve(bytes)
        })
    }

    pub(crate) fn shrink_to(&self, bytes: usize) {
        self.hub.pool().shrink_to(bytes);
        if self.hub.pool().memory().reserved > bytes {
            self.shrink_tables();
        }
        self.shrink_scopes();
        self.clock.shrink_to_fit();
    }
}
