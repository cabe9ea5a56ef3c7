//! Starts frames.

use std::collections::LinkedList;
use std::time::Duration;

use super::state::Engine;
use crate::base::FirstPanic;
use crate::collections::Chain;
use crate::coroutines::Timer;
use crate::raw::Shared;
use crate::ready::Work;
use crate::scopes::ScopeState;
use crate::time::WaitState;

impl<C: ?Sized> Engine<C> {
    pub(crate) fn advance(&self, dt: Duration) {
        let mut panic = FirstPanic::default();
        if self.cancels.is_nested() {
            // A destructor is starting a frame. The lane needs a scope's cancelled calls to be its
            // oldest, and those for the next frame are about to go behind newer ones.
            LinkedList::from_iter(self.scopes.all())
                .into_iter()
                .filter(|it| !it.is_gone())
                .for_each(|scope| {
                    scope.while_dropping(|| self.drop_marked_calls(scope.owner, &mut panic));
                    self.retire(&scope);
                });
        }
        self.collect();
        self.clock.advance(dt);
        if self.waits_for_frame() {
            self.slots.start_frame(&self.ready, self.lane.start_frame());
            self.ready.wake_frame_waiters(self.next_position());
            if self.clock.has_frame_sleeps() {
                self.line_up(self.clock.take_frame_sleeps(), &mut panic);
            }
        }
        if self.clock.may_have_due() {
            self.line_up(self.clock.take_due(), &mut panic);
        }
        panic.resume();
    }

    #[inline]
    fn waits_for_frame(&self) -> bool {
        self.lane.has_next_frame_calls()
            || self.slots.has_next_frame_calls()
            || self.ready.has_frame_waiters()
            || self.clock.has_frame_sleeps()
    }

    #[inline(never)]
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
            } else if let Some(coroutine) = wait.sleeper().take() {
                self.ready.wake(coroutine, position);
            } else if let Some(waker) = wait.waker.take() {
                panic.catch(|| waker.wake());
                // It may lead to one of our coroutines, which must keep its place in the order.
                self.collect();
                position = self.next_position();
            }
        }
    }

    /// `timer` waits in `scope`.
    pub(super) fn move_timer(&self, timer: &Shared<Timer>, scope: &ScopeState, delay: Duration) {
        if timer.state.get() == WaitState::Ready {
            self.ready.remove(timer.ticket.get());
        }
        scope.time.move_timer(timer, delay);
        self.note_local_work();
    }

    pub(crate) fn next_deadline(&self) -> Option<Duration> {
        if self.waits_for_frame() { Some(Duration::ZERO) } else { self.clock.next_deadline() }
    }
}
