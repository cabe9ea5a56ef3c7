//! Programs whose chains are too long for the model to follow. Each has a queue of its own, and counts
//! for an oracle.

mod cleanups;
mod deadlines;
mod starts;
mod streaks;

use std::time::Duration;

use callqueue::{CallQueue, Config};

use super::model::Seen;
use super::{one_of, with};

fn queue<C>(runaway_limit: usize) -> CallQueue<C> {
    CallQueue::with_config(Config::new().runaway_limit(runaway_limit).runaway_time(Duration::MAX))
}

fn saw(event: &'static str) {
    with(|driver| driver.model.saw(event));
}

/// Runs the rest of the driver's program, or as much as describes a few chains.
pub fn run() -> Seen {
    let chains: [fn(); 4] = [streaks::run, cleanups::run, starts::run, deadlines::run];
    for _ in 0..if cfg!(miri) { 1 } else { 8 } {
        one_of(chains)();
    }
    with(|driver| std::mem::take(&mut driver.model.seen))
}
