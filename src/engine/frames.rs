//! Starts a frame: releases the calls and coroutines that waited for it.

use std::time::Duration;

use super::Engine;
use super::clock::Target;
use crate::panics::FirstPanic;

impl<C: ?Sized> Engine<C> {
    pub(crate) fn advance(&self, dt: Duration) {
        self.pull();
        let mut due = self.clock.tick(dt);
        let mut jobs = self.jobs.borrow_mut();
        while let Some(index) = jobs.pop_due(self.clock.now()) {
            self.make_ready(&mut jobs, index);
        }

        let mut panic = FirstPanic::default();
        for waiter in &due {
            match waiter.target {
                Target::Coroutine(id) => self.wake(&mut jobs, id),
                Target::Waker(scope) => {
                    drop(jobs);
                    panic.catch(|| self.clock.wake(scope, waiter.ticket));
                    // It may lead to one of our coroutines, which must keep its place in the order.
                    self.pull();
                    jobs = self.jobs.borrow_mut();
                }
                Target::Nobody => {}
            }
        }
        drop(jobs);
        due.clear();
        self.clock.recycle(due);
        panic.resume();
    }

    pub(crate) fn next_deadline(&self) -> Option<Duration> {
        let deadlines = [self.jobs.borrow_mut().next_deadline(), self.clock.next_deadline()];
        deadlines.into_iter().flatten().min().map(|next| next.saturating_sub(self.clock.now()))
    }
}
