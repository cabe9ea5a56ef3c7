//! Runs a clean-up at once, or keeps it until somebody has the context.
//!
//! A clean-up that waits keeps its scope in the tree, so that a later `close` can still count it.

use std::panic::{self, AssertUnwindSafe};
use std::{mem, thread};

use super::finish::let_go_of_payload;
use crate::base::FirstPanic;
use crate::coroutines::Coroutine;
use crate::engine::state::Engine;
use crate::raw::{Origin, Shared};
use crate::ready::{Identity, Undo, WaitingCleanup};
use crate::scopes::ScopeState;
use crate::values::{Cancelled, Failure};

impl<C: ?Sized> Engine<C> {
    /// The guard of `undo` has been dropped.
    pub(crate) fn clean_up(
        &self,
        coroutine: &Coroutine,
        scope: &Shared<ScopeState>,
        undo: Undo<C>,
        (origin, guard): (Origin, u64),
    ) {
        let mut undo = Some(undo);
        if coroutine.is_polled() && self.starts.is_innermost(coroutine) && !thread::panicking() {
            self.context.borrow(|context| {
                // Their panics are not this coroutine's, so they must not unwind through it.
                self.run_waiting_cleanups(context, |failure| self.agenda.push_failure(failure));
                undo.take().expect("it is taken only here")(context);
            });
        }
        let Some(undo) = undo else { return };
        self.collect();
        self.scopes.add_cleanups(scope, 1);
        self.cleanups.added.set(self.cleanups.added.get().wrapping_add(1));
        self.agenda.push_cleanup(WaitingCleanup {
            undo,
            scope: scope.clone(),
            identity: Identity::of_coroutine(coroutine),
            origin,
            position: self.next_position(),
            guard,
        });
        let mut panic = FirstPanic::default();
        if self.root().is_closed() {
            self.drop_cleanups(&mut panic);
        } else {
            panic.catch(|| self.note_local_work());
        }
        panic.resume();
    }

    /// Runs the first that waits, and with `has_hook` the `after_each` hook.
    fn run_first_cleanup(&self, context: &mut C, has_hook: bool, mut fail: impl FnMut(Failure)) {
        let Some(WaitingCleanup { undo, scope, identity, guard, .. }) = self.agenda.pop_cleanup()
        else {
            return;
        };
        self.scopes.add_cleanups(&scope, -1);
        let _inside = self.cleanups.enter();
        self.while_dropping(&scope, || {
            let outcome = panic::catch_unwind(AssertUnwindSafe(|| undo(context)));
            let hook_outcome = if has_hook { self.run_after_each(context) } else { Ok(()) };
            for payload in outcome.err().into_iter().chain(hook_outcome.err()) {
                fail(Failure::of_panic(identity.label(&scope.name), payload));
            }
        });
        self.spend_on_cleanup(guard);
    }

    fn run_waiting_cleanups(&self, context: &mut C, mut fail: impl FnMut(Failure)) -> usize {
        // Inside a clean-up or its hook, the rest are left to the loop around that, or the stack would grow.
        if !self.agenda.has_cleanups() || self.cleanups.is_in_loop() {
            return 0;
        }
        let (_chain, mut count) = (self.count_cleanup_chain(), 0);
        while self.next_cleanup_in_round().is_some() {
            self.run_first_cleanup(context, self.after_each.is_set(), &mut fail);
            count += 1;
        }
        count
    }

    /// A step of a flush.
    #[inline(never)]
    pub(in crate::engine) fn run_cleanup(&self, context: &mut C) {
        let mut panic = FirstPanic::default();
        self.begin_cleanup_chain();
        self.run_first_cleanup(context, false, |failure| match self.catches_panics.get() {
            true => self.agenda.push_failure(failure),
            false => failure.into_panic().into_iter().for_each(|payload| panic.keep(payload)),
        });
        panic.resume_always();
    }

    pub(crate) fn run_cleanups(&self, context: &mut C) -> usize {
        let mut panic = FirstPanic::default();
        let count = self.run_waiting_cleanups(context, |mut failure| {
            if !self.catches_panics.get() {
                return failure.into_panic().into_iter().for_each(|payload| panic.keep(payload));
            }
            let_go_of_payload(&mut failure);
            // The handler comes before the next call.
            self.lane.interrupt();
            panic.catch(|| self.report_failure(failure));
        });
        panic.resume();
        count
    }

    /// Completes the result of a cancel of `top`.
    #[inline]
    pub(in crate::engine) fn count_cleanups(
        &self,
        top: &Shared<ScopeState>,
        cancelled: &mut Cancelled,
    ) {
        if self.agenda.has_cleanups() {
            cancelled.cleanups = self.scopes.count_cleanups(top);
            cancelled.still_running |= cancelled.cleanups > 0;
        }
    }

    /// The queue has been closed. A clean-up may own the next one's guard, so an inner call leaves
    /// that to this loop.
    pub(in crate::engine) fn drop_cleanups(&self, panic: &mut FirstPanic) {
        if self.cleanups.is_dropping.replace(true) {
            return;
        }
        // Destructors that make new guards without end must not hang the drop of the queue.
        let last_dropped =
            self.number_guard().saturating_add(self.limits.for_chores().calls as u64);
        while let Some(WaitingCleanup { undo, scope, guard, .. }) = self.agenda.pop_cleanup() {
            self.scopes.add_cleanups(&scope, -1);
            let end = if guard <= last_dropped { drop } else { mem::forget };
            self.while_dropping(&scope, || panic.catch(|| end(undo)));
        }
        self.cleanups.is_dropping.set(false);
    }
}
