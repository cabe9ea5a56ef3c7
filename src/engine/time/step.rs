//! Starts frames.

use std::collections::LinkedList;
use std::time::Duration;

use crate::base::FirstPanic;
use crate::collections::Chain;
use crate::coroutines::{Coroutine, DueSleeps, QueueClock, Timer, Waiter};
use crate::engine::state::Engine;
use crate::raw::Shared;
use crate::ready::Work;
use crate::scopes::ScopeState;
use crate::time::{WaitState, to_duration};

impl<C: ?Sized> Engine<C> {
    pub(crate) fn advance(&self, dt: Duration) {
        self.update_time();
        self.step(|clock| {
            clock.advance(dt);
            true
        });
    }

    /// Lines up what is due once `begin` has begun a step, and said whether that is a frame too.
    #[inline(always)]
    pub(in crate::engine) fn step(&self, begin: impl FnOnce(&QueueClock) -> bool) {
        let mut panic = FirstPanic::default();
        self.expect_flush();
        if self.cancels.is_nested() {
            // A destructor is starting a frame. The lane needs a scope's cancelled calls to be its
            // oldest, and those for the next frame are about to go behind newer ones.
            LinkedList::from_iter(self.scopes.all())
                .into_iter()
                .filter(|it| !it.is_gone())
                .for_each(|scope| {
                    self.while_dropping(&scope, || self.drop_marked_calls(scope.owner, &mut panic));
                });
        }
        self.collect();
        if begin(&self.clock) && self.waits_for_frame() {
            let in_lane = self.lane.start_frame();
            while let Some(slot) = self.slots.pop_next_frame() {
                let position = in_lane(slot.ticket.get());
                self.ready.push(Work::Slot(slot), position);
            }
            self.ready.wake_frame_waiters(self.next_position());
            if self.clock.has_frame_sleeps() {
                self.line_up_frame_sleeps(&mut panic);
            }
        }
        if self.clock.may_have_due() {
            self.line_up(self.clock.take_due(), &mut panic);
        }
        panic.resume();
    }

    #[inline]
    pub(in crate::engine) fn waits_for_frame(&self) -> bool {
        self.lane.has_next_frame_calls()
            || self.slots.has_next_frame_calls()
            || self.ready.has_frame_waiters()
            || self.clock.has_frame_sleeps()
    }

    #[cold]
    fn line_up_frame_sleeps(&self, panic: &mut FirstPanic) {
        self.line_up(self.clock.take_frame_sleeps(), panic);
    }

    #[inline(always)]
    fn line_up(&self, due: Chain<Timer>, panic: &mut FirstPanic) {
        let mut position = self.next_position();
        // A waker is user code, and may cancel or move the waits behind its own.
        for wait in due {
            if wait.state.get() != WaitState::Due {
                if wait.state.get() == WaitState::Moved {
                    self.scopes.get(wait.owner).time.hang_again(&wait);
                }
            } else if wait.is_timer() {
                wait.state.set(WaitState::Ready);
                self.ready.push(Work::Timer(wait), position);
            } else {
                let sleeper = wait.sleeper().take();
                let is_held = sleeper.as_ref().is_some_and(|it| holds_back(it, &wait));
                let waker = if is_held { None } else { wait.waker.take() };
                if let Some(waiter) = waker.map(Waiter::Waker).or(sleeper.map(Waiter::Coroutine)) {
                    position = self.wake(waiter, position, panic);
                }
            }
        }
    }

    /// Lines a coroutine that has just resumed up again, if more of its sleeps are due.
    pub(in crate::engine) fn release_sleeps(
        &self,
        coroutine: &Shared<Coroutine>,
        sleeps: &DueSleeps,
        panic: &mut FirstPanic,
    ) {
        for sleep in sleeps.release(false) {
            self.collect();
            // Whatever the waker does, the sleeps behind this one need a resume.
            self.ready.wake(coroutine.clone(), self.next_position());
            if let Some(waker) = sleep.waker.take() {
                self.wake(Waiter::Waker(waker), 0, panic);
            }
        }
    }

    /// `timer` waits in `scope`.
    pub(in crate::engine) fn move_timer(
        &self,
        timer: &Shared<Timer>,
        scope: &ScopeState,
        delay: Duration,
    ) {
        if timer.state.get() == WaitState::Ready {
            self.ready.remove(timer.ticket.get());
        }
        scope.time.move_timer(timer, delay);
        self.note_local_work();
    }

    pub(crate) fn now(&self, scope: &ScopeState) -> Duration {
        self.update_time();
        to_duration(scope.time.now())
    }
}

/// Whether a sleep that is due must wait until its coroutine has resumed for an earlier one.
#[inline(always)]
fn holds_back(coroutine: &Coroutine, sleep: &Shared<Timer>) -> bool {
    coroutine.due_sleeps().is_some_and(|sleeps| {
        coroutine.is_live() && !sleep.is_only_for_next_frame() && sleeps.holds_back(sleep)
    })
}
