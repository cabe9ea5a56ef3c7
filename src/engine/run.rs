//! Runs the next calls or turns of a round, and deals with their panics.

use std::any::Any;
use std::panic::{self, AssertUnwindSafe};
use std::task::Poll;
use std::thread;

use super::state::Engine;
use super::task::report_errors;
use crate::base::FirstPanic;
use crate::coroutines::{BoxedBody, Coroutine, CoroutineState, DueSleeps, Note, Timer};
use crate::raw::{Name, Origin, Owner, Shared, StoredCall};
use crate::ready::{Identity, Source, Work};
use crate::slots::Slot;
use crate::values::{Failure, WaitError, WorkLabel};

/// What comes next in the round.
#[derive(Clone, Copy)]
pub(super) enum Next {
    /// The lane's calls before this position.
    Calls { until: u64 },
    /// The work from one source that comes before the lane's call at this position.
    Turns { lane_start: u64, source: Source },
    /// The first clean-up that waits.
    Cleanup,
}

impl<C: ?Sized> Engine<C> {
    /// Makes all that is ready a round. What that adds waits for the next.
    #[inline]
    pub(super) fn start_round(&self) {
        self.lane.flip();
        self.ready.start_round();
        if !self.cleanups.is_empty() {
            self.cleanups.start_round();
        }
    }

    #[inline(always)]
    pub(super) fn next_in_round(&self) -> Option<Next> {
        let lane_start = self.lane.start();
        let next_turn = self.ready.next_in_round(lane_start);
        let next = match next_turn.map_or(self.lane.flipped_at(), |(position, _)| position) {
            until if lane_start < until => Some(Next::Calls { until }),
            _ => next_turn.map(|(_, source)| Next::Turns { lane_start, source }),
        };
        if self.cleanups.is_empty() { next } else { self.put_cleanup_before(next, lane_start) }
    }

    /// A clean-up lets only older plain calls go first, since those may be the rest of a batch.
    #[cold]
    fn put_cleanup_before(&self, next: Option<Next>, lane_start: u64) -> Option<Next> {
        match (next, self.cleanups.next_in_round()?) {
            (Some(Next::Calls { until }), position) if lane_start < position => {
                Some(Next::Calls { until: until.min(position) })
            }
            _ => Some(Next::Cleanup),
        }
    }

    /// Runs at most `budget` calls, and gives their number. It stops after a failure.
    ///
    /// With `may_flip`, the lane may run further rounds by itself while there are no turns.
    #[inline(always)]
    pub(super) fn run(&self, next: Next, context: &mut C, budget: usize, may_flip: bool) -> usize {
        match next {
            Next::Turns { source: Source::CoroutineTurns, lane_start } => {
                self.resume_all::<false>(context, lane_start, budget)
            }
            Next::Turns { source: Source::CallTurns, lane_start } => {
                self.call_turns::<false>(context, lane_start, budget)
            }
            Next::Cleanup => {
                self.run_cleanup(context);
                1
            }
            Next::Calls { until } => {
                let may_flip = may_flip && self.ready.is_empty() && self.cleanups.is_empty();
                if self.failures.catches_panics() {
                    return self.run_calls_catching(context, until, budget, may_flip);
                }
                self.lane.run(context, until, budget, may_flip)
            }
        }
    }

    /// Like `run`, with the `after_each` hook after each turn. A turn's name is at hand in its loop,
    /// so this takes half the instructions of going step by step. Panics must go to the handler.
    #[inline(never)]
    pub(super) fn run_hooked_turns(
        &self,
        (lane_start, source): (u64, Source),
        context: &mut C,
        budget: usize,
    ) -> usize {
        match source {
            Source::CoroutineTurns => self.resume_all::<true>(context, lane_start, budget),
            Source::CallTurns => self.call_turns::<true>(context, lane_start, budget),
        }
    }

    /// False if a failure waits. The turn is still marked as running, which keeps its scope in the tree.
    #[inline(always)]
    fn run_hook(&self, context: &mut C, work: impl FnOnce() -> Identity) -> bool {
        if let Err(payload) = self.after_each.run(context) {
            let work = work();
            let label = work.label(&self.scopes.get(work.owner).name);
            self.failures.push(Failure::of_panic(label, payload));
        }
        !self.failures.is_pending()
    }

    #[inline(never)]
    fn run_calls_catching(
        &self,
        context: &mut C,
        until: u64,
        budget: usize,
        may_flip: bool,
    ) -> usize {
        let run = AssertUnwindSafe(|| self.lane.run(context, until, budget, may_flip));
        panic::catch_unwind(run).unwrap_or_else(|payload| self.fail_in_lane(payload))
    }

    /// Gives the number of calls that the run began.
    #[cold]
    fn fail_in_lane(&self, payload: Box<dyn Any + Send>) -> usize {
        // Without a note it was no call that panicked, but a waker or a cancelled call's destructor.
        let Some(call) = self.lane.take_panicked() else { panic::resume_unwind(payload) };
        let owner = self.lane.running.get().unwrap_or(Owner::ROOT);
        let identity = Identity::call(call.name, call.origin, owner);
        self.failures
            .push(Failure::of_panic(identity.label(&self.scopes.get(owner).name), payload));
        self.needs_flush.set(true);
        self.lane.running.clear();
        call.calls
    }

    /// Keeps the panic of a piece of work for the handler, or else in `panic`.
    #[cold]
    pub(super) fn fail(
        &self,
        payload: Box<dyn Any + Send>,
        work: impl FnOnce() -> WorkLabel,
        panic: &mut FirstPanic,
    ) {
        if self.failures.catches_panics() {
            self.failures.push(Failure::of_panic(work(), payload));
        } else {
            panic.keep(payload);
        }
    }

    #[inline(never)]
    fn call_turns<const HOOKED: bool>(
        &self,
        context: &mut C,
        lane_start: u64,
        budget: usize,
    ) -> usize {
        let mut left = budget;
        while let Some(work) = self.ready.pop_before::<false>(lane_start) {
            let goes_on = match work {
                Work::Slot(slot) => self.run_slot::<HOOKED>(slot, context),
                Work::Timer(timer) => self.run_timer::<HOOKED>(timer, context),
                Work::Coroutine(_) => unreachable!("only calls are popped"),
            };
            left -= 1;
            // A clean-up has the same place as when each call is run by itself, as for a profile.
            if left == 0 || !goes_on || !self.cleanups.is_empty() || self.to_close.has_any() {
                break;
            }
        }
        self.lane.running.clear();
        budget - left
    }

    /// False after a failure, like `run_timer` and `resume`.
    #[inline(always)]
    fn run_slot<const HOOKED: bool>(&self, slot: Shared<Slot>, context: &mut C) -> bool {
        let owner = slot.owner;
        self.slots.free_key(&slot);
        let call = &mut self.take_slot(slot, &self.scopes.get(owner));
        self.run_call::<HOOKED>(call, owner, None, context)
    }

    #[inline(always)]
    fn run_timer<const HOOKED: bool>(&self, mut timer: Shared<Timer>, context: &mut C) -> bool {
        let owner = timer.owner;
        let has_task = self.remove_timer(&mut timer, &self.scopes.get(owner));
        self.run_call::<HOOKED>(
            &mut self.timers.take_call(&timer),
            owner,
            has_task.then_some(timer),
            context,
        )
    }

    /// `timer` is the call's, if it has a task.
    #[inline(always)]
    fn run_call<const HOOKED: bool>(
        &self,
        call: &mut StoredCall<C>,
        owner: Owner,
        timer: Option<Shared<Timer>>,
        context: &mut C,
    ) -> bool {
        let site = call.site();
        self.lane.running.set(owner);
        let goes_on = match (call.call(context), timer) {
            (Ok(()), None) => true,
            (outcome, timer) => self.after_call(outcome, site, owner, timer),
        };
        match HOOKED {
            true => self.run_hook(context, || Identity::call(Name::Type(site.0), site.1, owner)),
            false => goes_on,
        }
    }

    #[inline(never)]
    fn after_call(
        &self,
        outcome: thread::Result<()>,
        (name, origin): (fn() -> &'static str, Origin),
        owner: Owner,
        timer: Option<Shared<Timer>>,
    ) -> bool {
        // It is still marked as running, which has kept its scope in the tree.
        let (scope, mut panic) = (self.scopes.get(owner), FirstPanic::default());
        let result = outcome.map_err(|payload| {
            let identity = Identity::call(Name::Type(name), origin, owner);
            self.fail(payload, || identity.label(&scope.name), &mut panic);
            WaitError::Panicked
        });
        if let Some(timer) = timer {
            self.end_timer(timer, result, &scope, &mut panic);
        }
        panic.resume_always();
        result.is_ok()
    }

    #[inline(never)]
    fn resume_all<const HOOKED: bool>(
        &self,
        context: &mut C,
        lane_start: u64,
        budget: usize,
    ) -> usize {
        let mut left = budget;
        self.context.lend(context, || {
            let (mut owner, mut frame) = (Owner::NOBODY, 0);
            while let Some(Work::Coroutine(coroutine)) = self.ready.pop_before::<true>(lane_start) {
                let time = coroutine.time();
                // No frame starts during a flush, and a scope keeps its index while it runs.
                if time.owner != owner {
                    (owner, frame) = (time.owner, time.frame());
                    self.lane.running.set(owner);
                }
                left -= 1;
                let work = HOOKED.then(|| Identity::of_coroutine(&coroutine));
                let mut goes_on = self.resume(coroutine, frame);
                if let Some(work) = work {
                    goes_on = self.context.borrow(|it| self.run_hook(it, || work)) == Some(true);
                }
                if !goes_on || left == 0 || !self.cleanups.is_empty() || self.to_close.has_any() {
                    break;
                }
            }
        });
        self.lane.running.clear();
        budget - left
    }

    #[inline(always)]
    fn resume(&self, coroutine: Shared<Coroutine>, frame: u64) -> bool {
        match coroutine.poll(frame) {
            Ok(Poll::Pending) => {}
            Ok(Poll::Ready(output)) => return self.finish(coroutine, Ok(Some(output))),
            Err(payload) => return self.finish(coroutine, Err(payload)),
        }
        match coroutine.due_sleeps() {
            None => self.suspend(coroutine),
            Some(sleeps) => self.suspend_between_sleeps(coroutine, &sleeps),
        }
    }

    #[cold]
    #[inline(never)]
    fn suspend_between_sleeps(&self, coroutine: Shared<Coroutine>, sleeps: &DueSleeps) -> bool {
        let (goes_on, mut panic) = (self.suspend(coroutine.clone()), FirstPanic::default());
        self.release_sleeps(&coroutine, sleeps, &mut panic);
        panic.resume();
        goes_on
    }

    #[inline(always)]
    fn suspend(&self, coroutine: Shared<Coroutine>) -> bool {
        if coroutine.state() == CoroutineState::Suspended {
            if coroutine.has_frame_waits() {
                let is_paused = coroutine.time().is_paused();
                self.ready.await_frame(coroutine, is_paused);
            }
        } else if !coroutine.is_live() {
            return self.finish(coroutine, Ok(None));
        }
        true
    }

    /// Drops a coroutine that has returned or panicked, or that was cancelled while it ran.
    #[inline(never)]
    fn finish(
        &self,
        coroutine: Shared<Coroutine>,
        output: thread::Result<Option<BoxedBody>>,
    ) -> bool {
        let (scope, mut panic) = (self.scopes.get(coroutine.owner()), FirstPanic::default());
        if !coroutine.is_live() {
            coroutine.notes.add(Note::IsExcused);
        }
        let body = self.take_body(&coroutine, &scope);
        let label = || Identity::of_coroutine(&coroutine).label(&scope.name);
        let has_panicked = output.is_err();
        let mut note = |outcome: thread::Result<()>| {
            outcome.map_err(|it| self.fail(it, label, &mut panic)).is_err()
        };
        let result = scope.while_dropping(|| {
            let (mut result, unwanted) = match output {
                Ok(None) => (Err(WaitError::Cancelled), None),
                Ok(Some(output)) => {
                    let notes = &coroutine.notes;
                    notes.add(Note::HasReturned);
                    if notes.has(Note::Reports) || !notes.has(Note::HasTask) {
                        note(panic::catch_unwind(AssertUnwindSafe(|| {
                            report_errors(&coroutine, &output, &scope, |it| self.failures.push(it));
                        })));
                    }
                    (Ok(()), coroutine.keep_output(output))
                }
                Err(payload) => {
                    note(Err(payload));
                    (Err(WaitError::Panicked), None)
                }
            };
            if note(panic::catch_unwind(AssertUnwindSafe(|| drop(body))))
                && self.failures.catches_panics()
            {
                result = result.or(Err(WaitError::Panicked));
            }
            note(panic::catch_unwind(AssertUnwindSafe(|| drop(unwanted))));
            result
        });
        self.end_coroutine(coroutine, result, &scope, &mut panic);
        if has_panicked {
            panic.resume_always()
        } else {
            panic.resume()
        }
        !self.failures.is_pending()
    }
}
