//! Starts a frame: releases the calls and coroutines that waited for it.

use std::time::Duration;

use super::Engine;
use crate::panics::FirstPanic;

impl<C: ?Sized> Engine<C> {
    pub(crate) fn advance(&self, dt: Duration) {
        self.pull();
        let mut due = self.clock.tick(dt);
        let (mut jobs, position) = (self.jobs.borrow_mut(), self.lane.end());
        while let Some(index) = jobs.pop_due(self.clock.now()) {
            jobs.make_ready(index, position);
        }
        jobs.wake_frame_waiters(position);
        // Not always, so that the flush of an idle frame stays on its short way.
        self.dirty.set(self.dirty.get() || !jobs.line.is_empty());
        drop(jobs);

        let mut panic = FirstPanic::default();
        for sleeper in due.drain(..) {
            if sleeper.has_waker {
                panic.catch(|| self.clock.wake(sleeper.coroutine.scope, sleeper.serial));
                // It may lead to one of our coroutines, which must keep its place in the order.
                self.pull();
            } else {
                self.jobs.borrow_mut().wake(sleeper.coroutine, self.next_position());
            }
        }
        self.clock.recycle(due);
        panic.resume();
    }

    pub(crate) fn next_deadline(&self) -> Option<Duration> {
        let deadlines = [self.jobs.borrow_mut().next_deadline(), self.clock.next_deadline()];
        deadlines.into_iter().flatten().min().map(|next| next.saturating_sub(self.clock.now()))
    }
}
