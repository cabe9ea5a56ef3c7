//! Begins steps and frames.

use std::collections::LinkedList;
use std::time::Duration;

use crate::base::FirstPanic;
use crate::coroutines::{QueueClock, Timer};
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
        self.place_deadlines();
        if begin(&self.clock) && self.waits_for_frame() {
            let in_lane = self.lane.start_frame();
            while let Some(slot) = self.slots.pop_next_frame() {
                let position = in_lane(slot.ticket.get());
                self.ready.push(Work::Slot(slot), position);
            }
            self.ready.wake_frame_waiters(self.next_position());
            if self.clock.has_frame_sleeps() {
                self.line_up_frame_sleeps(&mut panic);
                // A waker may have ended a pause.
                self.place_deadlines();
            }
        }
        if self.clock.may_have_due() {
            self.clock.line_up_due();
            self.agenda.note_turns();
            // A loop that is behind may never have nothing else to run.
            if self.agenda.has_backlog() {
                self.place_deadlines();
            }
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
        let mut position = self.next_position();
        for sleep in self.clock.take_frame_sleeps() {
            position = self.line_up(sleep, position, panic);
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
