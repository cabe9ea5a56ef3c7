//! Decides when a flush that does not end is watched, and when it gives up.

use std::time::Duration;

use super::wall_clock::{Moment, WallClock};
use super::watch::Watch;

/// The most calls between two readings of the clock. A chain of empty calls then loses under 1%.
const LARGEST_BATCH: u128 = 4096;
/// Enough calls to see two functions queue each other.
const LEAST_WATCHED: usize = 4;

pub(crate) struct RunawayGuard {
    /// Both count the calls of the whole flush.
    most_calls: usize,
    watch_from: usize,
    timing: Option<Timing>,
}

struct Timing {
    limit: Duration,
    began: Moment,
    /// The time that had passed when the last batch began, and its size. Zero before the first.
    elapsed: Duration,
    batch: usize,
}

impl RunawayGuard {
    /// Starts to guard a flush that has run `calls` so far.
    pub(crate) fn new(
        calls: usize,
        limit: usize,
        time: Option<Duration>,
        clock: &WallClock,
    ) -> Self {
        let (most_calls, watched) = (calls.saturating_add(limit), (limit / 4).clamp(64, 16_384));
        let time = time.filter(|_| !matches!(clock, WallClock::Missing));
        let timing = time.map(|limit| Timing {
            limit,
            began: clock.now(),
            elapsed: Duration::ZERO,
            batch: 0,
        });
        Self { most_calls, watch_from: most_calls.saturating_sub(watched), timing }
    }

    /// The number of calls at which to ask again, or `None` if it is time to watch.
    pub(crate) fn next_check(&mut self, calls: usize, clock: &WallClock) -> Option<usize> {
        if calls >= self.watch_from {
            return None;
        }
        let Some(timing) = &mut self.timing else { return Some(self.watch_from) };
        Some(self.watch_from.min(calls.saturating_add(timing.next_batch(clock)?)))
    }

    /// Asked before each watched call.
    pub(crate) fn gives_up(&self, calls: usize, watch: &Watch, clock: &WallClock) -> bool {
        calls >= self.most_calls
            || self.timing.as_ref().is_some_and(|&Timing { limit, began, .. }| {
                let Some(overtime) = clock.since(began).checked_sub(limit) else { return false };
                // Slow calls get a little longer to show who is to blame.
                watch.sees_a_cycle() || (overtime >= limit / 4 * 3 && watch.runs() >= LEAST_WATCHED)
            })
    }
}

impl Timing {
    /// A batch should take an eighth of the limit at most. The last quarter is watched.
    fn next_batch(&mut self, clock: &WallClock) -> Option<usize> {
        if self.batch == 0 {
            self.batch = 1;
            return Some(1);
        }
        let (elapsed, last) = (clock.since(self.began), self.batch as u128);
        let spent = elapsed.saturating_sub(std::mem::replace(&mut self.elapsed, elapsed));
        let affordable = last * (self.limit.as_nanos() / 8) / spent.as_nanos().max(1);
        // It grows by steps, as a few calls say little about the next thousand.
        self.batch = affordable.clamp(1, LARGEST_BATCH.min(8 * last)) as usize;
        (elapsed < self.limit / 4 * 3).then_some(self.batch)
    }
}
