//! Starts a frame: releases the calls and coroutines that waited for it.

use std::time::Duration;
use std::vec::Drain;

use super::Engine;
use super::waits::Waiter;
use crate::panics::FirstPanic;

impl<C: ?Sized> Engine<C> {
    pub(crate) fn advance(&self, dt: Duration) {
        self.pull();
        let mut due = self.clock.tick(dt);
        let (mut jobs, position) = (self.jobs.borrow_mut(), self.lane.end());
        while let Some(index) = jobs.pop_due(self.clock.now()) {
            jobs.make_ready(index, position);
        }
        drop(jobs);

        let mut panic = FirstPanic::default();
        let mut waiters = due.drain(..);
        while let Some(waiter) = self.wake_until_waker(&mut waiters) {
            panic.catch(|| self.clock.wake(waiter.coroutine.scope, waiter.ticket()));
            // It may lead to one of our coroutines, which must keep its place in the order.
            self.pull();
        }
        drop(waiters);
        self.clock.recycle(due);
        panic.resume();
    }

    fn wake_until_waker(&self, waiters: &mut Drain<'_, Waiter>) -> Option<Waiter> {
        let mut jobs = self.jobs.borrow_mut();
        jobs.make_room_in_line(waiters.len());
        let waiter = jobs.line.wake_until_waker(waiters, self.lane.end());
        // Not always, so that the flush of an idle frame stays on its short way.
        self.dirty.set(self.dirty.get() || !jobs.line.is_empty());
        waiter
    }

    pub(crate) fn next_deadline(&self) -> Option<Duration> {
        let deadlines = [self.jobs.borrow_mut().next_deadline(), self.clock.next_deadline()];
        deadlines.into_iter().flatten().min().map(|next| next.saturating_sub(self.clock.now()))
    }
}
