//! The arithmetic of scaled time. It is done in integers, so that nothing drifts.

use std::time::Duration;

pub(crate) type Nanos = u128;

/// Where a clock saturates. It lies far beyond what a `Duration` can show, so waits still work
/// once `now()` has saturated.
pub(super) const END_OF_TIME: Nanos = 1 << 126;
/// The deadline of a wait for `Duration::MAX`.
pub(crate) const NEVER: Nanos = Nanos::MAX - 1;

/// The deadline that lies `delay` after `time`.
#[inline]
pub(crate) fn deadline_after(time: Nanos, delay: Duration) -> Nanos {
    if delay == Duration::MAX { NEVER } else { time.saturating_add(delay.as_nanos()).min(NEVER) }
}

#[inline]
pub(crate) fn to_duration(nanos: Nanos) -> Duration {
    // Dividing 128 bits is slow, and needed only after 584 years.
    u64::try_from(nanos).map(Duration::from_nanos).unwrap_or_else(|_| {
        let nanos = nanos.min(Duration::MAX.as_nanos());
        Duration::new((nanos / 1_000_000_000) as u64, (nanos % 1_000_000_000) as u32)
    })
}

/// How fast a scope's time follows base time, with 64 bits on each side of the point.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Rate(u128);

impl Rate {
    pub(super) const ZERO: Self = Self(0);
    pub(super) const ONE: Self = Self(1 << 64);

    /// `scale` is finite and not negative.
    pub(super) fn new(scale: f64) -> Self {
        let rate = (scale * Self::ONE.0 as f64).ceil() as u128;
        // The float 0.3 is a hair below 0.3, yet one second at that scale should end a wait of
        // 300 ms. So a scale that looks rounded is raised by a few of its last places.
        let looks_rounded = scale.to_bits().trailing_zeros() < 24;
        Self(if looks_rounded { rate.saturating_add(rate >> 50) } else { rate })
    }

    /// The scaled time that `elapsed` of base time adds to a `fraction` of a nanosecond, and the
    /// fraction that is then left over. Saturates.
    #[inline]
    pub(super) fn apply(self, elapsed: Nanos, fraction: u64) -> (Nanos, u64) {
        let halves = |number: u128| (number >> 64, u128::from(number as u64));
        let ((rate_high, rate_low), (high, low)) = (halves(self.0), halves(elapsed));
        let small = low * rate_low + u128::from(fraction);
        let mut whole = low * rate_high + (small >> 64);
        if high != 0 {
            whole = whole.saturating_add(high.saturating_mul(self.0));
        }
        (whole.min(END_OF_TIME), small as u64)
    }

    /// The least base time for which `apply` gives at least `distance`. Neither that nor the rate
    /// is zero.
    #[inline]
    pub(super) fn time_to_cover(self, distance: Nanos, fraction: u64) -> Nanos {
        if distance >> 64 == 0 {
            return ((distance << 64) - u128::from(fraction)).div_ceil(self.0).min(END_OF_TIME);
        }
        // That would overflow, so search for it.
        let (mut low, mut high) = (0, END_OF_TIME);
        while low < high {
            let middle = low + (high - low) / 2;
            let is_short = self.apply(middle, fraction).0 < distance;
            (low, high) = if is_short { (middle + 1, high) } else { (low, middle) };
        }
        low
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SECOND: Nanos = 1_000_000_000;

    #[test]
    fn decimal_scales_give_what_decimal_arithmetic_does() {
        for thousandths in 1..5000 {
            let rate = Rate::new(f64::from(thousandths) / 1000.0);
            let scaled = 3600 * SECOND * thousandths as Nanos / 1000;
            assert_eq!(rate.apply(3600 * SECOND, 0).0, scaled);
            assert_eq!(rate.time_to_cover(scaled, 0), 3600 * SECOND);
        }
    }

    #[test]
    fn the_time_to_cover_a_distance_is_the_least_that_does() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..5000 {
            let rate = Rate::new(random.f64().max(0.01) * 2_f64.powi(random.i32(-70..70)));
            let fraction = random.u64(..) * random.u64(..2);
            let distance = (random.u128(..) >> random.u32(2..128)).max(1);
            let time = rate.time_to_cover(distance, fraction);
            assert!(rate.apply(time, fraction).0 >= distance || time == END_OF_TIME);
            assert!(rate.apply(time - 1, fraction).0 < distance);
        }
    }

    #[test]
    fn durations_survive_the_round_trip_and_saturate() {
        for time in [Duration::ZERO, Duration::new(1 << 40, 999_999_999), Duration::MAX] {
            assert_eq!(to_duration(time.as_nanos()), time);
        }
        assert_eq!(to_duration(END_OF_TIME), Duration::MAX);
    }
}
