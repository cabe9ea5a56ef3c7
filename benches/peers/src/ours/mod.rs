//! callqueue's side of each row.
//!
//! This folder is compiled once for today's source and once for an earlier commit. So it names the
//! crate `subject`, never `callqueue`, and uses only the API of the last release.

pub mod awaits;
pub mod coroutines;
pub mod frame;
pub mod keys;
pub mod latency;
pub mod local;
pub mod next_frame;
pub mod scaling;
pub mod scoped;
pub mod sleeps;
pub mod small_frames;
pub mod spawns;
pub mod stalls;
pub mod threads;
pub mod timers;

use super::subject::{self, CallQueue, Config};

/// The peers have no limit, so ours is set out of reach.
pub fn roomy_config() -> Config {
    // The guard reads the clock as often as by default, but valgrind cannot make a chain a runaway.
    Config::new().max_bytes(1 << 30).runaway_time(std::time::Duration::from_secs(3600))
}

pub fn roomy_queue<C>() -> CallQueue<C> {
    CallQueue::with_config(roomy_config())
}
