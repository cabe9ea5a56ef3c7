//! The longest that one operation takes while a queue of 100,000 items fills or empties.

use crate::harness::timed;
use crate::table::{Benchmark, Reading, Row};
use crate::versions::over_earlier;

/// A stall of the queue's own comes back in every trial, and one from the scheduler does not. So
/// the figure is the least of the trials' worst times.
const TRIALS: usize = 5;

/// The nanoseconds of the slowest operation so far.
#[derive(Default)]
pub struct Worst(f64);

impl Worst {
    pub fn time(&mut self, operation: impl FnOnce()) {
        self.0 = self.0.max(timed(operation));
    }
}

fn row(work: &str, versions: Vec<fn(&mut Worst)>) -> Row {
    Row::custom(work, move || {
        let mut least = vec![f64::INFINITY; versions.len()];
        for _ in 0..TRIALS {
            for (trial, least) in versions.iter().zip(&mut least) {
                let mut worst = Worst::default();
                trial(&mut worst);
                *least = least.min(worst.0);
            }
        }
        let cells = vec![format!("{:.1}", least[0] / 1000.0)];
        Reading { cells, over_earlier: over_earlier(&least) }
    })
}

pub fn benchmark() -> Benchmark {
    let rows = vec![
        row(
            "An idle `advance`, with the earliest 50,000 timers cancelled",
            each_version!(ours::stalls::idle_advance),
        ),
        row("One `spawn`, up to 100,000", each_version!(ours::stalls::spawn)),
        row("One `push_after`, up to 100,000", each_version!(ours::stalls::push_after)),
        row("One `push_once`, up to 100,000", each_version!(ours::stalls::push_once)),
        row("One `cancel`, of 100,000 timers", each_version!(ours::stalls::cancel)),
        row("`flush_for(100 µs)`, of 100,000 timers", each_version!(ours::stalls::flush_timers)),
        row("`flush_for(100 µs)`, of 100,000 keyed calls", each_version!(ours::stalls::flush_keys)),
        row(
            "`flush_for(100 µs)`, of up to 100,000 spawns",
            each_version!(ours::stalls::flush_spawns),
        ),
        row(
            "`flush_for(100 µs)`, of 100,000 timers in random order",
            each_version!(ours::stalls::flush_random_timers),
        ),
        row(
            "`flush_for(100 µs)`, after 100,000 wakes in random order",
            each_version!(ours::stalls::flush_wakes),
        ),
    ];
    Benchmark { name: "stalls", columns: &["Work", "Worst, µs"], rows }
}
