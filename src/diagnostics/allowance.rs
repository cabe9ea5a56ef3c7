//! Bounds a chain that is cut off quietly, well before it could be a runaway.

use std::time::Duration;

use super::guard::UNTIMED_CALLS;
use super::wall_clock::{Moment, WallClock};

/// A chain may take this part of the runaway guard's time.
const SHARE: u32 = 20;

#[derive(Clone, Copy)]
pub(crate) struct Allowance {
    links: usize,
    /// `None` reads no clock.
    time: Option<Duration>,
    /// The links that may run before the clock is first read. Most chains have no more.
    untimed: usize,
    /// Set while a timed link runs.
    since: Option<Moment>,
}

impl Allowance {
    pub(crate) fn new(links: usize, runaway_time: Duration) -> Self {
        let time = (runaway_time < Duration::MAX).then(|| runaway_time / SHARE);
        Self { links, time, untimed: UNTIMED_CALLS, since: None }
    }

    /// A frame this long may be the work of the last chain, so this one is timed from its start.
    pub(crate) fn after_frame_of(self, length: Duration) -> Self {
        let is_long = self.time.is_some_and(|time| length >= time / 2);
        Self { untimed: if is_long { 0 } else { self.untimed }, ..self }
    }

    /// Whether one more link may run. If so, its time counts until this or `rest` is called.
    pub(crate) fn begin_link(&mut self, clock: &WallClock) -> bool {
        if self.time.is_some() && self.untimed == 0 && self.links > 0 {
            self.since = Some(self.read(clock));
        }
        self.untimed = self.untimed.saturating_sub(1);
        self.links > 0
    }

    pub(crate) fn is_spent(&self) -> bool {
        self.links == 0
    }

    pub(crate) fn spend(&mut self, links: usize) {
        self.links = self.links.saturating_sub(links);
    }

    /// Other work comes next.
    pub(crate) fn rest(&mut self, clock: &WallClock) {
        if self.since.is_some() && self.links > 0 {
            self.read(clock);
        }
    }

    fn read(&mut self, clock: &WallClock) -> Moment {
        let now = clock.now();
        if let (Some(since), Some(time)) = (self.since.take(), &mut self.time) {
            *time = time.saturating_sub(now.since(since));
            self.links = if time.is_zero() { 0 } else { self.links };
        }
        now
    }
}
