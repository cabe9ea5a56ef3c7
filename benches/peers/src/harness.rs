//! What all benchmarks share: the counters that calls add to, and the stopwatch.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

/// The game time of one frame.
pub const FRAME: Duration = Duration::from_millis(16);

/// Every call adds to one of these, so all contestants run the same closure whatever their context.
/// Only the flushing thread writes it. It has its cache lines to itself.
#[repr(align(128))]
pub struct Sink(AtomicU64);

pub static SINKS: [Sink; 16] = [const { Sink(AtomicU64::new(0)) }; 16];
pub static SINK: &Sink = &SINKS[0];

impl Sink {
    #[inline(always)]
    pub fn add(&self, amount: u64) {
        self.0.store(self.total().wrapping_add(amount), Relaxed);
    }

    #[inline(always)]
    pub fn total(&self) -> u64 {
        self.0.load(Relaxed)
    }
}

/// In nanoseconds.
pub fn timed(work: impl FnOnce()) -> f64 {
    let start = Instant::now();
    work();
    start.elapsed().as_nanos() as f64
}

pub fn percentile(samples: &mut [f64], percent: f64) -> f64 {
    samples.sort_by(f64::total_cmp);
    samples[((samples.len() - 1) as f64 * percent / 100.0) as usize]
}
