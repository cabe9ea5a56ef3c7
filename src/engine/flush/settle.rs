//! Closes the scopes and delivers the failures that must come before any more work.

use super::rounds::Flush;
use crate::diagnostics::RunawayGuard;
use crate::engine::cancel::label_of_close;
use crate::values::{Cause, Runaway};

impl<C: ?Sized> Flush<'_, C> {
    #[inline(always)]
    pub(super) fn settle(&mut self) {
        if self.engine.agenda.needs_settling() {
            self.settle_now();
        }
    }

    #[cold]
    #[inline(never)]
    fn settle_now(&mut self) {
        if self.is_stuck {
            return;
        }
        (0..self.engine.agenda.closes_and_failures()).for_each(|_| self.settle_one());
        if self.engine.agenda.has_closes_or_failures() {
            self.settle_follow_ups();
        }
        if !self.engine.agenda.has_cleanups() {
            self.engine.end_cleanup_chain();
        }
    }

    /// A handler may cause a close, whose destructors fail again, and so on without end.
    fn settle_follow_ups(&mut self) {
        let limits = self.limits().for_chores();
        let (mut guard, mut settled) = (RunawayGuard::new(0, limits, &self.flusher.clock), 0);
        while let Some((_, most)) = guard.next_check(settled, &self.flusher.clock) {
            while settled < most {
                if !self.engine.agenda.has_closes_or_failures() || self.is_over_budget() {
                    return;
                }
                self.settle_one();
                settled += 1;
            }
        }
        self.is_stuck = self.engine.agenda.has_closes_or_failures();
        self.is_stopped |= self.is_stuck;
    }

    fn settle_one(&mut self) {
        if let Some(scope) = self.engine.agenda.pop_close() {
            self.engine.close_now(&scope);
        } else if let Some(failure) = self.engine.agenda.pop_failure() {
            let Some(handler) = &mut self.flusher.handler else { panic!("{failure}") };
            handler(self.context, failure);
        }
    }

    /// For a flush that `is_stuck`.
    #[cold]
    pub(super) fn runaway_of_chores(&self) -> Runaway {
        let (_, report) = self.engine.tally_ready(self.limits().time).by_count();
        let culprits = Vec::from_iter(self.engine.agenda.first_label(label_of_close));
        Runaway { calls: self.calls, report, culprits, cause: Cause::Chain }
    }
}
