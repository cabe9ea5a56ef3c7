//! Real time, for budgets, runaways and profiles.

use std::time::{Duration, Instant};

use crate::config::ReadClock;

#[derive(Clone)]
pub(crate) enum WallClock {
    System {
        origin: Instant,
    },
    Custom(ReadClock),
    /// It always shows zero.
    Missing,
}

impl WallClock {
    pub(crate) fn new(custom: Option<ReadClock>) -> Self {
        match custom {
            Some(read) => Self::Custom(read),
            // There, `Instant::now` traps.
            None if cfg!(all(target_family = "wasm", target_os = "unknown")) => Self::Missing,
            None => Self::System { origin: Instant::now() },
        }
    }

    pub(crate) fn is_custom(&self) -> bool {
        matches!(self, Self::Custom(_))
    }

    #[inline]
    pub(crate) fn now(&self) -> Duration {
        match self {
            Self::System { origin } => origin.elapsed(),
            Self::Custom(read) => read(),
            Self::Missing => Duration::ZERO,
        }
    }

    #[inline]
    pub(crate) fn since(&self, earlier: Duration) -> Duration {
        self.now().saturating_sub(earlier)
    }
}
