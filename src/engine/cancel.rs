//! Cancelling, in two steps: doom every victim, then drop them one by one.
//!
//! Dooming runs no user code, so it sees a queue at rest. Victims stay where they can be found until
//! they are dropped, so a cancel from inside a destructor finds them too. What a destructor queues
//! is not doomed, and stays.

use std::iter;
use std::rc::Rc;

use super::job::{IN_SCOPE, Job};
use super::jobs::Jobs;
use super::{Engine, ScopeState};
use crate::panics::FirstPanic;
use crate::tables::{Id, Linked};
use crate::{Cancelled, Key};

/// A call may own a `Scope`, whose calls own others, and so on. Beyond this many cancels on the
/// stack, dropping a `Scope` leaves its doomed work for the cancel around it to drop.
const MAX_DEPTH: usize = 16;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Cancel {
    Clear,
    Close,
    /// Like `Close`, but nobody reads the coroutines' names.
    Drop,
}

/// Lets a `Task` cancel its job without knowing the context type.
pub(crate) trait CancelJob {
    /// False if the job is gone or was already cancelled.
    fn cancel_job(&self, id: Id) -> bool;
    fn is_polling(&self, id: Id) -> bool;
}

impl<C: ?Sized> CancelJob for Engine<C> {
    fn cancel_job(&self, id: Id) -> bool {
        self.cancel_jobs(&[id]) > 0
    }

    fn is_polling(&self, id: Id) -> bool {
        self.jobs.borrow().get(id).is_some_and(Job::is_being_polled)
    }
}

impl<C: ?Sized> Jobs<C> {
    /// Dooms a job. False if it is gone, or an earlier cancel is only waiting for it to suspend.
    fn claim(&mut self, id: Id) -> bool {
        let found = self.get(id).is_some_and(|job| !job.awaits_its_drop());
        if found {
            self.doom(id.index);
        }
        found
    }
}

impl<C: ?Sized> Engine<C> {
    /// Cancels the work of a scope and its descendants.
    pub(crate) fn cancel_scope(&self, top: &Rc<ScopeState>, how: Cancel) -> Cancelled {
        let mut panic = FirstPanic::default();
        let cancelled = self.cancel_tree(top, how, &mut panic);
        panic.resume();
        cancelled
    }

    fn cancel_tree(&self, top: &Rc<ScopeState>, how: Cancel, panic: &mut FirstPanic) -> Cancelled {
        let mut cancelled = Cancelled::default();
        if top.is_gone() {
            return cancelled;
        }
        let below: Vec<_> = self.scopes.borrow().subtree(top.index).skip(1).cloned().collect();
        let tree = || [top].into_iter().chain(&below);
        let is_root = Rc::ptr_eq(top, &self.root);
        let closing = how != Cancel::Clear;

        // A closing queue takes the lock regardless, since wakers use the inbox too.
        let shared = closing && tree().fold(is_root, |shared, scope| scope.close() | shared);
        let wants_names = how != Cancel::Drop || cfg!(feature = "tracing");
        if shared {
            self.pull_now();
            self.hub.pool().wake_waiters();
        } else {
            self.pull();
        }
        tree().for_each(|scope| self.doom_scope(scope, wants_names, &mut cancelled));
        let lane_end = self.lane.end();
        if is_root && closing {
            self.lane.seal();
        }

        // Children first: a destructor that drops a child's `Scope` then finds nothing to recurse on.
        let scopes = tree().rev().cloned();
        if how == Cancel::Drop && !is_root && self.cancel_depth.get() >= MAX_DEPTH {
            self.postponed.borrow_mut().extend(scopes);
        } else {
            self.drop_scopes(scopes, panic);
        }
        // The queue's own calls have no tag, and are all that is left before `lane_end`.
        while is_root && self.lane.start() < lane_end {
            cancelled.calls += 1;
            panic.catch(|| self.lane.discard_first());
        }
        self.release_idle();
        panic.catch(|| self.tracer.cancelled(&top.name, cancelled.coroutines.iter()));
        cancelled
    }

    fn doom_scope(&self, scope: &ScopeState, wants_names: bool, cancelled: &mut Cancelled) {
        cancelled.still_running |= scope.dropping.get() > 0 || self.lane.running.is(scope.index);
        cancelled.calls += self.lane.doom(scope.index);
        let mut jobs = self.jobs.borrow_mut();
        let mut next = scope.jobs.get().first();
        while let Some(index) = next {
            let id = jobs.all[index].id(index);
            let claimed = jobs.claim(id);
            let job = &jobs.all[index];
            next = job.links()[IN_SCOPE].next();
            if claimed && !job.is_coroutine() {
                cancelled.calls += 1;
            } else if claimed && wants_names {
                cancelled.coroutines.extend(job.key.as_ref().map(Key::to_string));
            }
        }
    }

    /// Drops the doomed work of `scopes`, and at the deepest level that of the postponed ones too.
    fn drop_scopes(&self, scopes: impl Iterator<Item = Rc<ScopeState>>, panic: &mut FirstPanic) {
        self.cancel_depth.set(self.cancel_depth.get() + 1);
        // Deeper cancels leave them alone, or each would start on the next.
        let drains = self.cancel_depth.get() == MAX_DEPTH;
        let postponed =
            iter::from_fn(|| drains.then(|| self.postponed.borrow_mut().pop_front())?);
        for scope in scopes.chain(postponed) {
            self.drop_doomed(&scope, panic);
            if scope.is_closed() {
                self.clock.release_wakers(scope.index, panic);
            }
        }
        self.cancel_depth.set(self.cancel_depth.get() - 1);
    }

    fn drop_doomed(&self, scope: &ScopeState, panic: &mut FirstPanic) {
        if scope.is_gone() {
            return;
        }
        // This also keeps the scope in the tree, and so its index valid, whatever destructors do.
        scope.dropping.set(scope.dropping.get() + 1);
        while panic.catch(|| self.lane.discard_doomed(scope.index)) != Some(false) {}
        while let Some(index) = self.first_doomed_job(scope) {
            self.drop_job(index, panic);
        }
        scope.dropping.set(scope.dropping.get() - 1);
        self.retire(scope);
    }

    /// The doomed jobs are the oldest. One that is being polled is dropped when it suspends.
    fn first_doomed_job(&self, scope: &ScopeState) -> Option<u32> {
        let all = &self.jobs.borrow().all;
        let oldest = scope.jobs.get().iter(all).find(|&index| !all[index].is_being_polled());
        oldest.filter(|&index| all[index].is_doomed())
    }

    pub(super) fn drop_job(&self, index: u32, panic: &mut FirstPanic) {
        let job = self.remove_job(index);
        let (scope, work) = (job.scope, job.work);
        scope.dropping.set(scope.dropping.get() + 1);
        panic.catch(|| work.discard());
        scope.dropping.set(scope.dropping.get() - 1);
        self.retire(&scope);
    }

    /// Cancels those of `victims` that are still there, and counts them.
    pub(super) fn cancel_jobs(&self, victims: &[Id]) -> usize {
        let mut panic = FirstPanic::default();
        let mut jobs = self.jobs.borrow_mut();
        let count = victims.iter().filter(|&&id| jobs.claim(id)).count();
        drop(jobs);
        for &id in victims {
            if self.jobs.borrow().get(id).is_some_and(|job| !job.is_being_polled()) {
                self.drop_job(id.index, &mut panic);
            }
        }
        self.release_idle();
        panic.resume();
        count
    }

    /// Closes the queue, and drops all its work.
    pub(crate) fn shut_down(&self) {
        let mut panic = FirstPanic::default();
        let hook = self.hub.take_hook();
        self.cancel_tree(&self.root, Cancel::Drop, &mut panic);
        // Wakes may have come in before the coroutines were silenced, and they hold the hub.
        self.pull_now();
        self.clock.stop(&mut panic);
        panic.catch(|| drop(hook));
        self.shrink_to(0);
        self.remote.get().and_then(|remote| remote.take());
        self.hub.pool().close();
        panic.resume();
    }
}
