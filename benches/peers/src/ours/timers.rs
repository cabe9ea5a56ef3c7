//! Delayed calls.

use std::time::Duration;

use super::roomy_queue;
use super::subject::{CallQueue, Task};
use crate::harness::FRAME;
use crate::timers::{self, Cancel, Timers};

impl Timers for CallQueue {
    type Handle = Task;

    #[inline(always)]
    fn set(&mut self, delay: Duration, call: impl FnOnce() + 'static) -> Task {
        self.push_after(delay, move |_| call()).unwrap()
    }

    fn frame(&mut self) {
        self.advance(FRAME);
        self.flush(&mut ()).unwrap();
    }
}

impl Cancel for CallQueue {
    #[inline(always)]
    fn cancel(&mut self, timer: &Task) -> bool {
        timer.cancel()
    }
}

pub fn steady(waiting: u64) -> impl FnMut() {
    timers::steady(roomy_queue::<()>(), waiting)
}

pub fn reset() -> impl FnMut() {
    timers::reset(roomy_queue::<()>())
}
