//! Runs the next calls or turns of a round, and deals with their panics.

use std::any::Any;
use std::panic::{self, AssertUnwindSafe};
use std::task::Poll;
use std::thread;

use super::state::Engine;
use crate::error::WaitError;
use crate::failure::Failure;
use crate::label::WorkLabel;
use crate::panics::FirstPanic;
use crate::raw::{Name, Origin, Owner, Shared, StoredCall};
use crate::stores::ScopeState;
use crate::work::{Coroutine, CoroutineState, Identity, Slot, Timer, Work};

/// What comes next in the round.
#[derive(Clone, Copy)]
pub(super) enum Next {
    /// The lane's calls before this position.
    Calls { until: u64 },
    /// The turns that come before the lane's call at this position.
    Turns { lane_start: u64 },
}

impl<C: ?Sized> Engine<C> {
    /// Makes all that is ready a round. What that adds waits for the next.
    #[inline]
    pub(super) fn start_round(&self) {
        self.lane.flip();
        self.ready.start_round();
    }

    #[inline]
    pub(super) fn next_in_round(&self) -> Option<Next> {
        let lane_start = self.lane.start();
        let next_turn = self.ready.next_position(lane_start);
        match next_turn.unwrap_or(self.lane.flipped_at()) {
            until if lane_start < until => Some(Next::Calls { until }),
            _ => next_turn.map(|_| Next::Turns { lane_start }),
        }
    }

    /// Runs at most `budget` calls, and gives their number. It stops after a failure.
    ///
    /// With `may_flip`, the lane may run further rounds by itself while there are no turns.
    #[inline]
    pub(super) fn run(&self, next: Next, context: &mut C, budget: usize, may_flip: bool) -> usize {
        match next {
            Next::Turns { lane_start } => self.run_turns(context, lane_start, budget),
            Next::Calls { until } => {
                let may_flip = may_flip && self.ready.is_empty();
                let mut run = || self.lane.run(context, until, budget, may_flip);
                if !self.failures.catches_panics() {
                    return run();
                }
                panic::catch_unwind(AssertUnwindSafe(run))
                    .unwrap_or_else(|payload| self.fail_in_lane(payload))
            }
        }
    }

    /// Gives the number of calls that the run began.
    #[cold]
    fn fail_in_lane(&self, payload: Box<dyn Any + Send>) -> usize {
        // Without a note it was no call that panicked, but a waker or a cancelled call's destructor.
        let Some(call) = self.lane.take_panicked() else { panic::resume_unwind(payload) };
        let owner = self.lane.running.get().unwrap_or(Owner::ROOT);
        let identity = Identity { name: call.name, origin: Some(call.origin), owner };
        self.failures
            .push(Failure::of_panic(identity.label(&self.scopes.get(owner).name), payload));
        self.lane.running.clear();
        call.calls
    }

    /// Keeps the panic of a piece of work for the handler, or else in `panic`.
    #[cold]
    fn fail(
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
    fn run_turns(&self, context: &mut C, lane_start: u64, budget: usize) -> usize {
        let mut left = budget;
        self.context.lend(context, || {
            while let Some(work) = self.ready.pop_before(lane_start) {
                match work {
                    Work::Coroutine(coroutine) => self.resume(coroutine),
                    Work::Slot(slot) => self.run_slot(slot),
                    Work::Timer(timer) => self.run_timer(timer),
                }
                left -= 1;
                if left == 0 || self.failures.is_pending() {
                    break;
                }
            }
        });
        self.lane.running.clear();
        budget - left
    }

    #[inline(never)]
    fn run_slot(&self, slot: Shared<Slot>) {
        let scope = self.scopes.get(slot.owner);
        self.slots.free_key(&slot);
        let mut panic = FirstPanic::default();
        _ = self.run_call(self.take_slot(slot, &scope), &scope, &mut panic);
        panic.resume_always();
    }

    #[inline(never)]
    fn run_timer(&self, timer: Shared<Timer>) {
        let (scope, mut panic) = (self.scopes.get(timer.owner), FirstPanic::default());
        let (call, timer) = self.take_timer(timer, &scope);
        let result = self.run_call(call, &scope, &mut panic);
        if let Some(timer) = timer {
            self.end_timer(timer, result, &scope, &mut panic);
        }
        panic.resume_always();
    }

    #[inline(always)]
    fn run_call(
        &self,
        call: StoredCall<C>,
        scope: &ScopeState,
        panic: &mut FirstPanic,
    ) -> Result<(), WaitError> {
        let (name, origin): (_, Origin) = call.site();
        self.lane.running.set(scope.owner);
        let run = AssertUnwindSafe(|| _ = self.context.borrow(|context| call.call(context)));
        panic::catch_unwind(run).map_err(|payload| {
            let identity =
                Identity { name: Name::Type(name), origin: Some(origin), owner: scope.owner };
            self.fail(payload, || identity.label(&scope.name), panic);
            WaitError::Panicked
        })
    }

    #[inline(always)]
    fn resume(&self, coroutine: Shared<Coroutine>) {
        self.lane.running.set(coroutine.owner());
        let frame = self.clock.common_frame().unwrap_or_else(|| coroutine.time().frame());
        let polled = panic::catch_unwind(AssertUnwindSafe(|| coroutine.poll(frame)));
        match (polled, coroutine.state()) {
            (Ok(Poll::Pending), CoroutineState::Suspended) if coroutine.has_frame_waits() => {
                let is_paused = coroutine.time().is_paused();
                self.ready.await_frame(coroutine, is_paused);
            }
            (Ok(Poll::Pending), _) if coroutine.is_live() => {}
            (polled, _) => self.finish(coroutine, polled),
        }
    }

    /// Drops a coroutine that has returned or panicked, or that was cancelled while it ran.
    #[inline(never)]
    fn finish(&self, coroutine: Shared<Coroutine>, polled: thread::Result<Poll<Box<dyn Any>>>) {
        let (scope, mut panic) = (self.scopes.get(coroutine.owner()), FirstPanic::default());
        let body = self.take_body(&coroutine, &scope);
        let label = || Identity::of_coroutine(&coroutine).label(&scope.name);
        let (has_panicked, mut result) = (polled.is_err(), Err(WaitError::Cancelled));
        let mut note = |outcome: thread::Result<()>| {
            outcome.map_err(|it| self.fail(it, label, &mut panic)).is_err()
        };
        scope.while_dropping(|| {
            let mut unwanted = None;
            match polled {
                Ok(Poll::Pending) => {}
                Ok(Poll::Ready(output)) => {
                    result = Ok(());
                    if let Some(describe) = coroutine.describe_error() {
                        note(panic::catch_unwind(AssertUnwindSafe(|| {
                            let message = describe(&*output);
                            message
                                .into_iter()
                                .for_each(|it| self.failures.push(Failure::of_error(label(), it)));
                        })));
                    }
                    unwanted = coroutine.keep_output(output);
                }
                Err(payload) => {
                    result = Err(WaitError::Panicked);
                    note(Err(payload));
                }
            }
            if note(panic::catch_unwind(AssertUnwindSafe(|| drop(body))))
                && self.failures.catches_panics()
            {
                result = result.or(Err(WaitError::Panicked));
            }
            note(panic::catch_unwind(AssertUnwindSafe(|| drop(unwanted))));
        });
        self.end_coroutine(coroutine, result, &scope, &mut panic);
        if has_panicked { panic.resume_always() } else { panic.resume() }
    }
}
