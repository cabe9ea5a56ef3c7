//! Makes game time follow the wall clock, for a loop that sleeps.

use std::cell::{Cell, RefCell};
use std::time::Duration;

use crate::diagnostics::{Moment, WallClock};
use crate::engine::state::Engine;
use crate::values::Config;

pub(in crate::engine) struct WallTime {
    clock: RefCell<WallClock>,
    /// The reading that game time has followed to. `None` until the first `catch_up`.
    followed_to: Cell<Option<Moment>>,
    /// The least time between two frames.
    frame: Cell<Duration>,
}

impl WallTime {
    pub(in crate::engine) fn new(config: &Config) -> Self {
        Self {
            clock: RefCell::new(WallClock::new(config.wall_clock.clone())),
            followed_to: Cell::new(None),
            frame: Cell::new(Duration::ZERO),
        }
    }

    pub(in crate::engine) fn clock(&self) -> WallClock {
        self.clock.borrow().clone()
    }

    /// Lets go of the clock, which stale handles must not keep. The flusher still has a clone, so
    /// no user code runs.
    pub(in crate::engine) fn stop(&self) {
        self.followed_to.set(None);
        self.clock.replace(WallClock::Missing);
    }
}

impl<C: ?Sized> Engine<C> {
    #[track_caller]
    pub(crate) fn catch_up(&self, frame: Duration) {
        assert!(
            !matches!(*self.wall_time.clock.borrow(), WallClock::Missing),
            "`catch_up` needs a clock, and this platform has none: set `Config::wall_clock`"
        );
        self.follow_wall_clock();
        self.wall_time.frame.set(frame);
        self.step(|clock| {
            let begins_frame = self.time_to_frame() == Some(Duration::ZERO);
            clock.step_in_place(begins_frame);
            begins_frame
        });
    }

    /// Comes first in whatever reads or changes time, since a custom clock is user code.
    #[inline(always)]
    pub(crate) fn update_time(&self) {
        if self.wall_time.followed_to.get().is_some() {
            self.follow_wall_clock();
        }
    }

    #[cold]
    #[inline(never)]
    fn follow_wall_clock(&self) {
        // All of a flush sees one time.
        if self.is_flushing() {
            return;
        }
        let now = self.wall_time.clock().now();
        let earlier = self.wall_time.followed_to.get();
        let passed = earlier.map_or(Duration::ZERO, |earlier| now.since(earlier));
        // A clock that has gone back must not have the same time counted twice.
        if earlier.is_none() || !passed.is_zero() {
            self.wall_time.followed_to.set(Some(now));
        }
        self.clock.follow(passed, self.waits_for_frame());
    }

    /// The time until the next frame may begin. `None` if none is wanted, or allowed.
    pub(in crate::engine) fn time_to_frame(&self) -> Option<Duration> {
        let frame = self.wall_time.frame.get();
        (self.waits_for_frame() && frame != Duration::MAX)
            .then(|| frame.saturating_sub(self.clock.time_since_frame()))
    }
}
