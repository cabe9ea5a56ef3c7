//! Starts frames, and changes the pace of scopes.

use std::time::Duration;

use super::state::Engine;
use crate::base::FirstPanic;
use crate::collections::Chain;
use crate::coroutines::Timer;
use crate::raw::Shared;
use crate::ready::Work;
use crate::scopes::{Pace, ScopeState};
use crate::time::WaitState;
use crate::values::InvalidTimeScale;

impl<C: ?Sized> Engine<C> {
    pub(crate) fn advance(&self, dt: Duration) {
        let mut panic = FirstPanic::default();
        if self.cancels.is_nested() {
            // A destructor is starting a frame. The lane needs a scope's cancelled calls to be its
            // oldest, and those for the next frame are about to go behind newer ones.
            self.scopes.all().for_each(|scope| {
                scope.while_dropping(|| self.drop_marked_calls(scope.owner, &mut panic));
                self.retire(&scope);
            });
        }
        self.collect();
        if self.waits_for_frame() {
            self.slots.start_frame(&self.ready, self.lane.start_frame());
            self.ready.wake_frame_waiters(self.next_position());
        }
        if let Some(due) = self.clock.advance(dt) {
            self.line_up(due, &mut panic);
        }
        panic.resume();
    }

    #[inline]
    fn waits_for_frame(&self) -> bool {
        self.lane.has_next_frame_calls()
            || self.slots.has_next_frame_calls()
            || self.ready.has_frame_waiters()
    }

    #[inline(never)]
    fn line_up(&self, due: Chain<Timer>, panic: &mut FirstPanic) {
        let mut position = self.next_position();
        // A waker is user code, and may cancel the waits behind its own.
        for wait in due.filter(|wait| wait.state.get() == WaitState::Due) {
            if wait.is_timer() {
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

    pub(crate) fn next_deadline(&self) -> Option<Duration> {
        if self.waits_for_frame() { Some(Duration::ZERO) } else { self.clock.next_deadline() }
    }

    pub(crate) fn set_paused(&self, top: &Shared<ScopeState>, is_paused: bool) {
        if self.set_pace(top, Pace { is_paused, ..top.pace.get() }) && !is_paused {
            self.note_local_work();
        }
    }

    pub(crate) fn set_time_scale(
        &self,
        top: &Shared<ScopeState>,
        scale: f64,
    ) -> Result<(), InvalidTimeScale> {
        if !(scale.is_finite() && scale >= 0.0) {
            return Err(InvalidTimeScale { scale });
        }
        // `abs` turns a negative zero into a plain one.
        if self.set_pace(top, Pace { scale: scale.abs(), ..top.pace.get() }) {
            self.note_local_work();
        }
        Ok(())
    }

    pub(crate) fn set_inherits_time(&self, top: &Shared<ScopeState>, inherits: bool) {
        if self.set_pace(top, Pace { inherits, ..top.pace.get() }) {
            self.note_local_work();
        }
    }

    /// Says whether that changed a setting. It needs no memory, and runs no user code.
    fn set_pace(&self, top: &Shared<ScopeState>, pace: Pace) -> bool {
        if top.is_closed() || top.pace.replace(pace) == pace {
            return false;
        }
        self.collect();
        let (mut any_paused, mut any_resumed, mut any_sleeps) = (false, false, false);
        for scope in self.scopes.subtree(top) {
            let was_paused = scope.time.is_paused();
            self.scopes.update_pace(&scope);
            any_sleeps |= !scope.time.sleeps.is_empty();
            any_paused |= scope.time.is_paused() && !was_paused;
            any_resumed |= !scope.time.is_paused() && was_paused;
        }
        let scopes =
            |paused| self.scopes.subtree(top).filter(move |it| it.time.is_paused() == paused);
        let coroutines = |paused| scopes(paused).flat_map(|scope| scope.coroutines.iter());
        if any_paused {
            self.ready.hold(coroutines(true));
        }
        if any_resumed {
            self.ready.release(|| coroutines(false), self.next_position());
            self.slots
                .release(scopes(false).flat_map(|it| it.slots.iter()), self.lane.next_frame_end());
        }
        // Sleeps that began at a standstill may have crowded the wheel. Timers see to that as they come.
        if any_sleeps && self.clock.wheel.wants_levels() {
            self.clock.wheel.add_levels();
        }
        true
    }
}
