//! Decides when a flush that does not end is watched, and when it gives up.

use std::time::Duration;

use super::wall_clock::{Moment, WallClock};
use super::watch::Watch;

/// The follow-up calls that run before the clock is first read. Most flushes have no more.
pub(super) const UNTIMED_CALLS: usize = 8;
/// The most calls between two readings, and so how late a chain that turns slow is noticed.
const LARGEST_BATCH: usize = 64;
/// Enough calls to see two functions queue each other.
const LEAST_WATCHED: usize = 4;

/// What follow-up work may take.
#[derive(Clone, Copy)]
pub(crate) struct RunawayLimits {
    pub(crate) calls: usize,
    /// `Duration::MAX` reads no clock.
    pub(crate) time: Duration,
}

impl RunawayLimits {
    /// For closes, failures, hooks and drops that cause each other. They are no calls, so a low limit
    /// for those does not cut them short.
    pub(crate) fn for_chores(self) -> Self {
        Self { calls: self.calls.max(32 << 10), ..self }
    }
}

pub(crate) struct RunawayGuard {
    /// Both count the calls of the whole flush.
    most_calls: usize,
    watch_from: usize,
    timing: Option<Timing>,
}

struct Timing {
    /// A quarter of the limit. No stretch counts for more, and the last quarter is watched.
    /// Both are in nanoseconds.
    quarter: u64,
    counted: u64,
    last_reading: Option<Moment>,
    /// The size of the last batch. Zero before the first.
    batch: usize,
}

impl RunawayGuard {
    /// Starts to guard a flush that has run `calls` so far.
    #[inline]
    pub(crate) fn new(calls: usize, limits: RunawayLimits, clock: &WallClock) -> Self {
        let most_calls = calls.saturating_add(limits.calls);
        let watched = (limits.calls / 4).clamp(64, 16_384);
        let is_timed = limits.time < Duration::MAX && !matches!(clock, WallClock::Missing);
        let timing = is_timed.then(|| Timing {
            quarter: nanos(limits.time) / 4,
            counted: 0,
            last_reading: None,
            batch: 0,
        });
        Self { most_calls, watch_from: most_calls.saturating_sub(watched), timing }
    }

    /// The least and the most calls at which to ask again, or `None` if it is time to watch.
    #[inline]
    pub(crate) fn next_check(&mut self, calls: usize, clock: &WallClock) -> Option<(usize, usize)> {
        if calls >= self.watch_from {
            return None;
        }
        let batch = self.timing.as_mut().map_or(Some(usize::MAX), |it| it.next_batch(clock))?;
        let most = self.watch_from.min(calls.saturating_add(batch));
        // A run of plain calls may stop well short of its budget, and a reading costs less than
        // the ever shorter runs that would use up the rest.
        Some((if batch == LARGEST_BATCH { most.min(calls + batch / 4) } else { most }, most))
    }

    /// These calls were no follow-up work, and neither was the time since the last reading.
    #[inline]
    pub(crate) fn excuse(&mut self, calls: usize) {
        self.most_calls = self.most_calls.saturating_add(calls);
        self.watch_from = self.watch_from.saturating_add(calls);
        if let Some(timing) = &mut self.timing {
            (timing.last_reading, timing.batch) = (None, 0);
        }
    }

    /// Asked before each watched call.
    pub(crate) fn gives_up(&mut self, calls: usize, watch: &Watch, clock: &WallClock) -> bool {
        calls >= self.most_calls
            || self.timing.as_mut().is_some_and(|timing| {
                timing.read(clock);
                // Slow calls get a little longer to show who is to blame.
                timing.has_counted(4)
                    && (watch.sees_a_cycle()
                        || (timing.has_counted(7) && watch.runs() >= LEAST_WATCHED))
            })
    }
}

#[inline]
fn nanos(time: Duration) -> u64 {
    time.as_nanos().try_into().unwrap_or(u64::MAX)
}

impl Timing {
    /// Gives the time since the last reading, or `None` at the first.
    #[inline]
    fn read(&mut self, clock: &WallClock) -> Option<u64> {
        let now = clock.now();
        let stretch = nanos(now.since(self.last_reading.replace(now)?));
        self.counted = self.counted.saturating_add(stretch.min(self.quarter));
        Some(stretch)
    }

    #[inline]
    fn has_counted(&self, quarters: u64) -> bool {
        self.counted >= self.quarter.saturating_mul(quarters)
    }

    #[inline]
    fn next_batch(&mut self, clock: &WallClock) -> Option<usize> {
        if self.batch == 0 {
            self.batch = UNTIMED_CALLS;
            return Some(self.batch);
        }
        // A batch should take well under a quarter, so that all of its time counts.
        let is_quick = self.read(clock).is_some_and(|it| it < self.quarter / 8);
        self.batch = if is_quick { LARGEST_BATCH.min(4 * self.batch) } else { 1 };
        (!self.has_counted(3)).then_some(self.batch)
    }
}
