//! A wall clock that moves only when a test says so.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use callqueue::Config;

#[derive(Clone, Default)]
pub struct FakeClock {
    nanos: Arc<AtomicU64>,
    reads: Arc<AtomicU64>,
}

impl FakeClock {
    pub fn config(&self) -> Config {
        let clock = self.clone();
        Config::new().wall_clock(move || {
            clock.reads.fetch_add(1, Relaxed);
            clock.now()
        })
    }

    pub fn spend(&self, time: Duration) {
        self.nanos.fetch_add(time.as_nanos() as u64, Relaxed);
    }

    pub fn now(&self) -> Duration {
        Duration::from_nanos(self.nanos.load(Relaxed))
    }

    /// How often a queue has read it.
    pub fn reads(&self) -> u64 {
        self.reads.load(Relaxed)
    }
}
