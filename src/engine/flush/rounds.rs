//! Runs round after round, until no work is left or a limit is reached.

use std::mem::ManuallyDrop;
use std::time::Duration;

use super::flusher::Flusher;
use super::run::{Next, Then};
use crate::base::FirstPanic;
use crate::diagnostics::RunawayLimits;
use crate::engine::state::Engine;
use crate::values::{Flushed, Runaway};

/// The woken coroutines that `flush_for` lines up for a round. All at once could take many budgets.
const WAKES_PER_BUDGETED_ROUND: usize = 1024;

/// Decides after each call whether to go on.
pub(super) type Predicate<'a, C> = Option<&'a mut dyn FnMut(&C) -> bool>;
/// What is left for a flush to run.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Left {
    Work,
    /// Only deadlines that wait for their turn.
    Deadlines,
    Nothing,
}

/// One flush in progress. Dropping it ends the flush, also when a call panics.
pub(super) struct Flush<'a, C: ?Sized + 'static> {
    pub(super) engine: &'a Engine<C>,
    pub(super) flusher: &'a mut Flusher<C>,
    pub(super) context: &'a mut C,
    predicate: Predicate<'a, C>,
    pub(super) calls: usize,
    /// Not counting the current one.
    rounds: usize,
    calls_before_round: usize,
    has_budget: bool,
    /// Set when the predicate says no, or it is stuck.
    pub(super) is_stopped: bool,
    /// Set when closes and failures have caused each other without end.
    pub(super) is_stuck: bool,
    /// Set when it was found that no work is left.
    is_drained: bool,
}

impl<'a, C: ?Sized> Flush<'a, C> {
    #[inline(always)]
    pub(super) fn begin(
        engine: &'a Engine<C>,
        flusher: &'a mut Flusher<C>,
        context: &'a mut C,
        predicate: Predicate<'a, C>,
        has_budget: bool,
    ) -> Self {
        engine.is_flushing.set(true);
        let (calls, rounds, calls_before_round, is_stopped, is_stuck, is_drained) =
            Default::default();
        Self {
            engine,
            flusher,
            context,
            predicate,
            calls,
            rounds,
            calls_before_round,
            has_budget,
            is_stopped,
            is_stuck,
            is_drained,
        }
    }

    fn most_wakes(&self) -> usize {
        if self.has_budget { WAKES_PER_BUDGETED_ROUND } else { usize::MAX }
    }

    /// Gives the number of wakes that it has left for later rounds.
    #[inline(always)]
    pub(super) fn start_first_round(&mut self) -> usize {
        let wakes_left = self.engine.collect_some(self.most_wakes());
        self.start_round();
        wakes_left
    }

    /// Out of line, so that `flush_calls` stays small.
    #[inline(never)]
    pub(super) fn run_rest(self) -> Result<Flushed, Runaway> {
        self.run_to_end(true)
    }

    /// The first round and the wakes that it leaves waited at the start, so they are no runaway.
    #[inline(always)]
    pub(super) fn run_to_end(mut self, has_started: bool) -> Result<Flushed, Runaway> {
        // Moving `self` after this would stall the processor.
        let wakes_left = if has_started { 0 } else { self.start_first_round() };
        self.run_first_round(Then::TakeDeadlines);
        if self.is_drained {
            return Ok(self.end());
        }
        let RunawayLimits { calls, time } = self.limits();
        self.run_guarded(RunawayLimits { calls: calls.saturating_add(wakes_left), time })
    }

    pub(super) fn limits(&self) -> RunawayLimits {
        let limits = self.engine.limits;
        RunawayLimits { time: if self.has_budget { Duration::MAX } else { limits.time }, ..limits }
    }

    pub(super) fn is_over_budget(&mut self) -> bool {
        let is_over =
            self.has_budget && self.predicate.as_mut().is_some_and(|it| !it(self.context));
        self.is_stopped |= is_over;
        is_over
    }

    #[inline(always)]
    pub(super) fn run_first_round(&mut self, then: Then) {
        if !self.engine.clock.due.is_empty() && self.engine.clock.due.first_placed().is_some() {
            return self.run_to_last_fence();
        }
        while self.step(usize::MAX, then) {
            // Most flushes end here, after their first step.
            if self.engine.is_at_rest() {
                self.is_drained = true;
                break;
            }
        }
    }

    /// Runs a first round that has deadlines in it.
    #[inline(never)]
    fn run_to_last_fence(&mut self) {
        self.engine.set_fence();
        loop {
            let (fence, is_last) = self.engine.start_round_to_fence();
            while self.step(usize::MAX, Then::Stop) {}
            // Only a long chain of clean-ups ends a round with some left.
            if self.is_stopped || self.engine.agenda.has_cleanups() {
                return;
            }
            if !self.engine.take_deadline_at(fence) && is_last {
                return;
            }
        }
    }

    #[inline(always)]
    pub(super) fn start_round(&mut self) {
        self.engine.start_round();
        self.engine.profile.start_round();
    }

    /// If it finds nothing, the hook is armed, and no push has slipped past it.
    #[inline(never)]
    pub(super) fn what_is_left(&mut self) -> Left {
        if !self.is_over() {
            self.settle();
        }
        if self.is_over() {
            return Left::Nothing;
        }
        self.engine.collect_some(self.most_wakes());
        if self.engine.has_work() {
            Left::Work
        } else if !self.engine.clock.due.is_empty() {
            Left::Deadlines
        } else if self.engine.arm(self.most_wakes()) {
            Left::Work
        } else {
            self.is_drained = true;
            Left::Nothing
        }
    }

    /// False unless there is work for one.
    pub(super) fn next_round(&mut self) -> bool {
        self.what_is_left() == Left::Work && {
            self.rounds += usize::from(self.calls > self.calls_before_round);
            self.calls_before_round = self.calls;
            self.start_round();
            true
        }
    }

    /// Runs at most `budget` calls of this round. False if the round or the flush is over.
    #[inline(always)]
    pub(super) fn step(&mut self, budget: usize, then: Then) -> bool {
        if self.predicate.is_some() || self.engine.is_observed() {
            return self.step_by_step(budget, then);
        }
        let next = match self.engine.next_in_round() {
            None => self.engine.loop_for_deadlines(then),
            next => next,
        };
        let Some(next) = next else { return false };
        let calls = self.engine.run(next, self.context, budget, then);
        if then == Then::Flip {
            self.rounds += self.engine.lane.take_flips() + self.engine.ready.take_flips();
        }
        self.count(calls);
        !self.is_stopped
    }

    /// The way for whatever must look between two calls.
    #[inline(never)]
    fn step_by_step(&mut self, budget: usize, then: Then) -> bool {
        let (engine, until) = (self.engine, self.calls.saturating_add(budget));
        let only_for_hook = self.predicate.is_none() && !engine.profile.is_on();
        let hooks_turns = only_for_hook && engine.catches_panics.get();
        while self.calls < until {
            let calls = match engine.next_in_round().filter(|_| !self.is_stopped) {
                None => return false,
                Some(Next::Turns { lane_start, source }) if hooks_turns => engine.run_hooked_turns(
                    (lane_start, source),
                    self.context,
                    until - self.calls,
                    then,
                ),
                Some(next) => self.run_one(next),
            };
            self.after_step(calls);
        }
        true
    }

    #[inline(always)]
    pub(super) fn run_one(&mut self, next: Next) -> usize {
        if !self.engine.is_observed() {
            return self.engine.run(next, self.context, 1, Then::Stop);
        }
        let Flusher { observer, clock, .. } = self.flusher;
        observer.run(self.engine, next, self.context, clock)
    }

    #[inline(always)]
    fn count(&mut self, calls: usize) {
        self.calls += calls;
        self.settle();
    }

    #[inline(always)]
    pub(super) fn after_step(&mut self, calls: usize) {
        self.count(calls);
        if let (Some(predicate), 1..) = (&mut self.predicate, calls) {
            self.is_stopped |= !predicate(self.context);
            // It is user code too, and may have asked for a scope to be closed.
            self.settle();
        }
    }

    /// Whether it ends by itself: no work is left, or the predicate has said no.
    fn is_over(&self) -> bool {
        self.is_stopped || self.is_drained
    }

    #[inline(always)]
    pub(super) fn end(self) -> Flushed {
        ManuallyDrop::new(self).close(true)
    }

    /// Ends one that was never meant to run all that is ready. So the loop is not behind.
    pub(super) fn end_aside(self) -> Flushed {
        let (engine, was_behind) = (self.engine, self.engine.agenda.has_backlog());
        let flushed = ManuallyDrop::new(self).close(false);
        if !was_behind {
            engine.agenda.forget_backlog();
        }
        flushed
    }

    #[inline(always)]
    fn close(&self, places_deadlines: bool) -> Flushed {
        let remaining = !self.is_drained && self.engine.prepare_next_flush(self.most_wakes());
        if remaining && places_deadlines {
            self.engine.place_deadlines();
        }
        self.engine.end_flush(self.calls, remaining);
        let rounds = self.rounds + usize::from(self.calls > self.calls_before_round);
        Flushed { calls: self.calls, rounds, remaining }
    }
}

impl<C: ?Sized> Drop for Flush<'_, C> {
    fn drop(&mut self) {
        self.close(true);
    }
}

impl<C: ?Sized> Engine<C> {
    #[inline(always)]
    fn end_flush(&self, calls: usize, leaves_work: bool) {
        #[cold]
        fn tell_the_loop<C: ?Sized>(engine: &Engine<C>) {
            let mut panic = FirstPanic::default();
            panic.catch(|| engine.note_local_work());
            panic.resume();
        }
        self.is_flushing.set(false);
        self.clock.end_turn();
        self.starts.end_flush();
        self.agenda.end_flush(leaves_work);
        self.retire_lingering();
        self.release_idle(calls);
        if leaves_work {
            tell_the_loop(self);
        }
    }

    /// For a flush that has not found the queue empty, and so has not armed the hook. Says whether
    /// work is left.
    #[inline(never)]
    fn prepare_next_flush(&self, most_wakes: usize) -> bool {
        self.lane.end_flush();
        self.ready.take_flips();
        self.end_cleanup_chain();
        self.arm(most_wakes) || self.has_ready()
    }
}
