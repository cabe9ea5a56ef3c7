//! Real time, for budgets, runaways and profiles.

use std::time::{Duration, Instant};

use crate::values::ReadClock;

#[derive(Clone)]
pub(crate) enum WallClock {
    System,
    Custom(ReadClock),
    /// It always shows zero.
    Missing,
}

/// A reading of a clock.
#[derive(Clone, Copy)]
pub(crate) enum Moment {
    System(Instant),
    Other(Duration),
}

impl Moment {
    #[inline(always)]
    pub(crate) fn since(self, earlier: Self) -> Duration {
        match (self, earlier) {
            (Self::System(now), Self::System(earlier)) => now - earlier,
            (Self::Other(now), Self::Other(earlier)) => now.saturating_sub(earlier),
            _ => unreachable!("both are readings of one clock"),
        }
    }
}

impl WallClock {
    pub(crate) fn new(custom: Option<ReadClock>) -> Self {
        match custom {
            Some(read) => Self::Custom(read),
            // There, `Instant::now` traps.
            None if cfg!(all(target_family = "wasm", target_os = "unknown")) => Self::Missing,
            None => Self::System,
        }
    }

    #[inline(always)]
    pub(crate) fn now(&self) -> Moment {
        match self {
            Self::System => Moment::System(Instant::now()),
            Self::Custom(read) => Moment::Other(read()),
            Self::Missing => Moment::Other(Duration::ZERO),
        }
    }

    #[inline(always)]
    pub(crate) fn since(&self, earlier: Moment) -> Duration {
        self.now().since(earlier)
    }

    /// Gives a test of whether `budget` has passed since this call.
    pub(crate) fn countdown(&self, budget: Duration) -> impl Fn() -> bool + use<> {
        let (clock, began) = (self.clone(), self.now());
        // Comparing two instants is much cheaper than subtracting them.
        let end = if let Moment::System(began) = began { began.checked_add(budget) } else { None };
        move || end.map_or_else(|| clock.since(began) >= budget, |end| Instant::now() >= end)
    }
}
