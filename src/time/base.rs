//! The queue's base time, and the wheel that every wait hangs in.

use std::cell::Cell;
use std::time::Duration;

use super::rate::{MAX_BASE_TIME, Nanos, to_duration};
use super::wait::{Wait, WaitState};
use super::wheel::Wheel;
use crate::collections::{Chain, Spares};
use crate::raw::Shared;

/// Up to this many waits, prefetching costs more than it saves.
const IN_NEAREST_CACHES: usize = 2048;

pub(crate) struct Clock<S> {
    now: Cell<Nanos>,
    /// The time before the last `advance`.
    previous: Cell<Nanos>,
    slack: Nanos,
    frame: Cell<u64>,
    stopped: Cell<bool>,
    next_serial: Cell<u64>,
    pub(crate) wheel: Wheel<Wait<S>>,
    /// Sleeps do not count toward the limit, so neither do these.
    pub(super) spare_sleeps: Spares<Wait<S>>,
}

impl<S> Clock<S> {
    pub(crate) fn new(slack: Duration) -> Self {
        Self {
            now: Cell::new(0),
            previous: Cell::new(0),
            slack: slack.as_nanos(),
            frame: Cell::new(0),
            stopped: Cell::new(false),
            next_serial: Cell::new(0),
            wheel: Wheel::new(),
            spare_sleeps: Spares::default(),
        }
    }

    #[inline(always)]
    pub(super) fn now(&self) -> Nanos {
        self.now.get()
    }

    pub(super) fn previous(&self) -> Nanos {
        self.previous.get()
    }

    /// A wait that is due by this base time is over.
    #[inline(always)]
    pub(super) fn horizon(&self) -> Nanos {
        MAX_BASE_TIME.min(self.now() + self.slack)
    }

    #[inline(always)]
    pub(super) fn frame(&self) -> u64 {
        self.frame.get()
    }

    pub(super) fn is_stopped(&self) -> bool {
        self.stopped.get()
    }

    #[inline(always)]
    pub(super) fn take_serial(&self) -> u64 {
        self.next_serial.replace(self.next_serial.get() + 1)
    }

    /// Starts the next frame, and gives the waits that are now due, in order.
    #[inline]
    pub(crate) fn advance(&self, dt: Duration) -> Option<Chain<Wait<S>>> {
        self.previous.set(self.now.replace(MAX_BASE_TIME.min(self.now() + dt.as_nanos())));
        self.frame.set(self.frame() + 1);
        self.wheel.may_have_due(self.horizon()).then(|| self.take_due(self.horizon()))
    }

    /// Ends every wait that exists, since no frame will ever come.
    pub(crate) fn stop(&self) -> Chain<Wait<S>> {
        self.stopped.set(true);
        self.frame.set(self.frame() + 1);
        self.take_due(MAX_BASE_TIME)
    }

    #[inline(never)]
    fn take_due(&self, horizon: Nanos) -> Chain<Wait<S>> {
        let is_crowded = self.wheel.len() > IN_NEAREST_CACHES;
        self.wheel.take_due(horizon, |wait| {
            wait.state.set(WaitState::Due);
            if is_crowded {
                wait.prefetch_surroundings();
            }
        })
    }

    /// The base time until the next wait is due.
    pub(crate) fn next_deadline(&self) -> Option<Duration> {
        let due = self.wheel.earliest()?;
        Some(to_duration(due.saturating_sub(self.now())))
    }

    #[inline(always)]
    pub(super) fn spare_sleep(&self) -> Shared<Wait<S>> {
        if self.wheel.wants_levels() {
            self.wheel.add_levels();
        }
        self.spare_sleeps.pop().unwrap_or_else(|| Shared::new(Wait::new_sleep()))
    }

    pub(crate) fn free_spare_sleeps(&self) {
        self.spare_sleeps.free(usize::MAX);
    }
}
