//! Runs the next calls or turns of a round.

use std::panic::{self, AssertUnwindSafe};
use std::task::Poll;

use crate::coroutines::{Coroutine, CoroutineState, Timer};
use crate::engine::state::Engine;
use crate::raw::{Name, Owner, Shared, StoredCall};
use crate::ready::{Identity, Source, Work};
use crate::slots::Slot;
use crate::values::Failure;

/// What comes next in the round.
#[derive(Clone, Copy)]
pub(in crate::engine) enum Next {
    /// The lane's calls before this position.
    Calls { until: u64 },
    /// The work from one source that comes before the lane's call at this position.
    Turns { lane_start: u64, source: Source },
    /// The first clean-up that waits.
    Cleanup,
    /// No work may run until closes and failures have been settled.
    Settling,
}

/// What a loop may do by itself once its round is over.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Then {
    Stop,
    /// Start further rounds, while they hold only plain calls or only coroutines.
    Flip,
    /// Take further deadlines, while they cause nothing.
    TakeDeadlines,
}

impl<C: ?Sized> Engine<C> {
    /// Makes all that is ready a round. What that adds waits for the next.
    #[inline]
    pub(super) fn start_round(&self) {
        self.lane.flip();
        self.ready.start_round();
        if self.agenda.has_cleanups() {
            self.start_cleanup_round();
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
        if self.agenda.has_chores() { self.put_chore_before(next, lane_start) } else { next }
    }

    /// The loop that can take the next deadline by itself, if one may.
    #[inline(always)]
    pub(super) fn loop_for_deadlines(&self, then: Then) -> Option<Next> {
        if then != Then::TakeDeadlines || !self.has_only_deadlines() {
            return None;
        }
        let source = match self.clock.next_unchained(Timer::is_timer)? {
            true => Source::CallTurns,
            false => Source::CoroutineTurns,
        };
        Some(Next::Turns { lane_start: self.lane.end(), source })
    }

    /// A clean-up lets only older plain calls go first, since those may be the rest of a batch.
    #[inline(always)] // Or `next` goes through memory, which stalls every small flush.
    fn put_chore_before(&self, next: Option<Next>, lane_start: u64) -> Option<Next> {
        if self.agenda.has_closes_or_failures() {
            return Some(Next::Settling);
        }
        match (next, self.next_cleanup_in_round()?) {
            (Some(Next::Calls { until }), position) if lane_start < position => {
                Some(Next::Calls { until: until.min(position) })
            }
            _ => Some(Next::Cleanup),
        }
    }

    /// Runs at most `budget` calls, and gives their number. It stops once there is a chore.
    #[inline(always)]
    pub(super) fn run(&self, next: Next, context: &mut C, budget: usize, then: Then) -> usize {
        match next {
            Next::Turns { source: Source::CoroutineTurns, lane_start } => {
                self.resume_all::<false>(context, lane_start, budget, then)
            }
            Next::Turns { source: Source::CallTurns, lane_start } => {
                self.call_turns::<false>(context, lane_start, budget, then)
            }
            Next::Settling => 0,
            Next::Cleanup => {
                self.run_cleanup(context);
                1
            }
            Next::Calls { until } => {
                let may_flip =
                    then == Then::Flip && self.ready.is_empty() && !self.agenda.has_cleanups();
                if self.catches_panics.get() {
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
        then: Then,
    ) -> usize {
        match source {
            Source::CoroutineTurns => self.resume_all::<true>(context, lane_start, budget, then),
            Source::CallTurns => self.call_turns::<true>(context, lane_start, budget, then),
        }
    }

    /// The turn is still marked as running, which keeps its scope in the tree.
    #[inline(always)]
    fn run_hook(&self, context: &mut C, work: impl FnOnce() -> Identity) {
        if let Err(payload) = self.run_after_each(context) {
            let work = work();
            let label = work.label(&self.scopes.get(work.owner).name);
            self.agenda.push_failure(Failure::of_panic(label, payload));
        }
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

    #[inline(never)]
    fn call_turns<const HOOKED: bool>(
        &self,
        context: &mut C,
        lane_start: u64,
        budget: usize,
        then: Then,
    ) -> usize {
        let mut left = budget;
        while let Some(work) = self.pop_turn::<false>(lane_start, then) {
            match work {
                Work::Slot(slot) => self.run_slot::<HOOKED>(slot, context),
                Work::Timer(timer) => self.run_timer::<HOOKED>(timer, context),
                Work::Coroutine(_) => unreachable!("only calls are popped"),
            }
            left -= 1;
            // A clean-up has the same place as when each call is run by itself, as for a profile.
            if left == 0 || self.agenda.has_chores() {
                break;
            }
        }
        self.lane.running.clear();
        budget - left
    }

    #[inline(always)]
    fn run_slot<const HOOKED: bool>(&self, slot: Shared<Slot>, context: &mut C) {
        let owner = slot.owner;
        self.slots.free_key(&slot);
        let call = &mut self.take_slot(slot, &self.scopes.get(owner));
        self.run_call::<HOOKED>(call, owner, None, context);
    }

    #[inline(always)]
    fn run_timer<const HOOKED: bool>(&self, mut timer: Shared<Timer>, context: &mut C) {
        let owner = timer.owner;
        let has_task = self.remove_timer(&mut timer, &self.scopes.get(owner));
        let call = &mut self.timers.take_call(&timer);
        self.run_call::<HOOKED>(call, owner, has_task.then_some(timer), context);
    }

    /// `timer` is the call's, if it has a task.
    #[inline(always)]
    fn run_call<const HOOKED: bool>(
        &self,
        call: &mut StoredCall<C>,
        owner: Owner,
        timer: Option<Shared<Timer>>,
        context: &mut C,
    ) {
        let site = call.site();
        self.lane.running.set(owner);
        match (call.call(context), timer) {
            (Ok(()), None) => {}
            (outcome, timer) => self.after_call(outcome, site, owner, timer),
        }
        if HOOKED {
            self.run_hook(context, || Identity::call(Name::Type(site.0), site.1, owner));
        }
    }

    #[inline(never)]
    fn resume_all<const HOOKED: bool>(
        &self,
        context: &mut C,
        lane_start: u64,
        budget: usize,
        then: Then,
    ) -> usize {
        let mut left = budget;
        let resume = || {
            let (mut owner, mut frame) = (Owner::NOBODY, 0);
            while let Some(Work::Coroutine(coroutine)) = self.pop_turn::<true>(lane_start, then) {
                let time = coroutine.time();
                // No frame starts during a flush, and a scope keeps its index while it runs.
                if time.owner != owner {
                    (owner, frame) = (time.owner, time.frame());
                    self.lane.running.set(owner);
                }
                left -= 1;
                let work = HOOKED.then(|| Identity::of_coroutine(&coroutine));
                self.resume(coroutine, frame);
                if let Some(work) = work {
                    self.context.borrow(|context| self.run_hook(context, || work));
                }
                if left == 0 || self.agenda.has_chores() {
                    break;
                }
            }
        };
        // The flush may itself run inside a start.
        self.starts.with_innermost(None, || self.context.lend(context, resume));
        self.lane.running.clear();
        budget - left
    }

    /// Takes the next turn, if it is of the kind that this loop runs.
    #[inline(always)]
    fn pop_turn<const IS_COROUTINE: bool>(&self, lane_start: u64, then: Then) -> Option<Work> {
        loop {
            if let Some(work) = self.ready.pop_before::<IS_COROUTINE>(lane_start) {
                return Some(work);
            }
            let has_new_round = match then {
                Then::TakeDeadlines if self.has_only_deadlines() => {
                    let first = self.begin_deadline(false)?;
                    match self.take_lone_work::<IS_COROUTINE>(first) {
                        Ok(work) => return Some(work),
                        Err(first) => self.start_deadline_round(first),
                    };
                    // A waker may have asked for a close.
                    !self.agenda.has_chores()
                }
                // This takes a fifth off a child that is awaited.
                Then::Flip if IS_COROUTINE => {
                    self.lane.is_drained()
                        && !self.inbox.has_news()
                        && self.ready.flip_to_coroutines()
                }
                _ => false,
            };
            if !has_new_round {
                return None;
            }
        }
    }

    #[inline(always)]
    pub(super) fn resume(&self, coroutine: Shared<Coroutine>, frame: u64) {
        match coroutine.poll(frame) {
            Ok(Poll::Pending) => {}
            Ok(Poll::Ready(output)) => return self.finish(coroutine, Ok(Some(output))),
            Err(payload) => return self.finish(coroutine, Err(payload)),
        }
        self.suspend(coroutine);
    }

    #[inline(always)]
    fn suspend(&self, coroutine: Shared<Coroutine>) {
        if coroutine.state() == CoroutineState::Suspended {
            if coroutine.has_frame_waits() {
                let is_paused = coroutine.time().is_paused();
                self.ready.await_frame(coroutine, is_paused);
            }
        } else if !coroutine.is_live() {
            self.finish(coroutine, Ok(None));
        }
    }
}
