//! The arithmetic of scaled time. It is done in integers, so that nothing drifts.

use std::time::Duration;

pub(crate) type Nanos = u128;

/// Where a scope's time saturates.
pub(crate) const MAX_TIME: Nanos = Duration::MAX.as_nanos();
/// Where base time saturates. It runs on further, for the sake of slow scopes.
pub(super) const MAX_BASE_TIME: Nanos = (1 << 96) - 1;
/// A scaled time keeps this many bits below the nanosecond.
pub(super) const FRACTION_BITS: u32 = 32;

#[inline]
pub(crate) fn to_duration(nanos: Nanos) -> Duration {
    // Dividing 128 bits is slow, and needed only after 584 years.
    u64::try_from(nanos).map(Duration::from_nanos).unwrap_or_else(|_| {
        let nanos = nanos.min(MAX_TIME);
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

    /// The scaled time that passes in `elapsed` of base time, with its fraction. Saturates.
    #[inline]
    pub(super) fn apply(self, elapsed: Nanos) -> u128 {
        let halves = |number: u128| (number >> 64, u128::from(number as u64));
        let ((rate_high, rate_low), (high, low)) = (halves(self.0), halves(elapsed));
        let raised = |number: u128, bits: u32| {
            if number >> (128 - bits) == 0 { number << bits } else { u128::MAX }
        };
        let mut sum = ((low * rate_low) >> FRACTION_BITS)
            .saturating_add(raised(low * rate_high, FRACTION_BITS));
        if high != 0 {
            sum = sum.saturating_add(raised(high * rate_low, FRACTION_BITS));
            sum = sum.saturating_add(raised(high * rate_high, 64 + FRACTION_BITS));
        }
        sum
    }

    /// The least base time for which `apply` gives at least `distance`. The rate is not zero.
    #[inline]
    pub(super) fn time_to_cover(self, distance: u128) -> Nanos {
        if distance >> (128 - FRACTION_BITS) == 0 {
            return (distance << FRACTION_BITS).div_ceil(self.0).min(MAX_BASE_TIME);
        }
        // That would overflow, so search for it.
        let (mut low, mut high) = (0, MAX_BASE_TIME);
        while low < high {
            let middle = low + (high - low) / 2;
            (low, high) =
                if self.apply(middle) < distance { (middle + 1, high) } else { (low, middle) };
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
            assert_eq!(rate.apply(3600 * SECOND) >> FRACTION_BITS, scaled);
            assert_eq!(rate.time_to_cover(scaled << FRACTION_BITS), 3600 * SECOND);
        }
    }

    #[test]
    fn the_time_to_cover_a_distance_is_the_least_that_does() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..5000 {
            let rate = Rate::new(random.f64().max(0.01) * 2_f64.powi(random.i32(-70..70)));
            // Most real distances are whole nanoseconds.
            let fraction = random.u32(..2) * FRACTION_BITS;
            let distance = (random.u128(..) >> random.u32(2..128) >> fraction << fraction).max(1);
            let time = rate.time_to_cover(distance);
            assert!(rate.apply(time) >= distance || time == MAX_BASE_TIME);
            assert!(rate.apply(time - 1) < distance);
        }
    }

    #[test]
    fn durations_survive_the_round_trip_and_saturate() {
        for time in [Duration::ZERO, Duration::new(1 << 40, 999_999_999), Duration::MAX] {
            assert_eq!(to_duration(time.as_nanos()), time);
        }
        assert_eq!(to_duration(MAX_BASE_TIME), Duration::MAX);
    }
}
