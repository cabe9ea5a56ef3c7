//! The three ways in which a queue can be given its wall clock.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use callqueue::Config;

use crate::host;

static FAKE_MILLISECONDS: AtomicU64 = AtomicU64::new(0);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Clock {
    /// No `wall_clock`: `Instant` natively, and none at all on wasm.
    Default,
    /// `performance.now()` on wasm.
    Host,
    /// It moves only in `spend_a_millisecond`, so every measured time is exact.
    Fake,
}

impl Clock {
    pub fn config(self) -> Config {
        match self {
            Self::Default => Config::new(),
            Self::Host => Config::new().wall_clock(host::now),
            Self::Fake => {
                Config::new().wall_clock(|| Duration::from_millis(FAKE_MILLISECONDS.load(Relaxed)))
            }
        }
    }

    pub fn is_missing(self) -> bool {
        self == Self::Default && cfg!(target_family = "wasm")
    }

    pub fn spend_a_millisecond(self) {
        if self == Self::Fake {
            FAKE_MILLISECONDS.fetch_add(1, Relaxed);
        } else {
            let until = host::now() + Duration::from_millis(1);
            while host::now() < until {}
        }
    }
}
