//! Makes up for the rounding in a fixed step, so that sixty steps of `1 s / 60` are a second.

use std::cell::Cell;
use std::time::Duration;

const SECOND: u32 = 1_000_000_000;
/// Below this, too many steps lie within a nanosecond of some fraction of a second.
const SHORTEST_STEP: u32 = 1_000_000;
/// A wait that is made from an `f32` of up to 30 s is less than this many nanoseconds too long.
pub(super) const MOST_LEEWAY: u16 = 1000;

#[derive(Default)]
pub(super) struct StepRounding {
    /// The part of a nanosecond that has been lost so far, in 32 bits.
    lost: Cell<u32>,
}

impl StepRounding {
    /// Whether the time that steps have lost makes a nanosecond with this one.
    ///
    /// A step that was rounded up keeps its surplus, or a wait of `step * n` would be late.
    #[inline]
    pub(super) fn regains_a_nanosecond(&self, step: Duration) -> bool {
        let nanos = step.subsec_nanos();
        if step.as_secs() > 0 || nanos < SHORTEST_STEP {
            return false;
        }
        let (rate, short_by) = (SECOND / nanos, SECOND % nanos);
        short_by < rate && {
            let fraction = (u64::from(short_by) << 32).div_ceil(rate.into()) as u32;
            let (lost, is_whole) = self.lost.get().overflowing_add(fraction);
            self.lost.set(lost);
            is_whole
        }
    }
}

/// How many nanoseconds before its deadline a wait may end in this step.
#[inline]
pub(super) fn leeway(step: Duration) -> u16 {
    if step.as_secs() > 0 || step.subsec_nanos() >= 1000 * u32::from(MOST_LEEWAY) {
        MOST_LEEWAY
    } else {
        step.subsec_micros() as u16
    }
}
