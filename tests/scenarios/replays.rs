//! The same inputs give the same game. `.ci/deep wasm` compares this one between x86-64 and wasm.

use std::time::Duration;

use callqueue::{CallQueue, Config};

#[path = "../wasm/src/replay.rs"]
mod replay;

fn new_queue() -> CallQueue<replay::World> {
    CallQueue::with_config(Config::new().runaway_time(Duration::MAX))
}

#[test]
fn a_replay_is_the_same_on_another_thread_at_other_addresses_and_while_profiling() {
    for seed in 0..4 {
        let first = replay::play(new_queue(), seed);
        assert!(first.len() > 3000 && first != replay::play(new_queue(), seed + 1));
        let again = std::thread::spawn(move || {
            // Holes in the heap give the queue's blocks another order in memory.
            let mut blocks = Vec::from_iter((0..20_000).map(|n| vec![0_u8; n % 400]));
            fastrand::Rng::with_seed(seed).shuffle(&mut blocks);
            blocks.truncate(10_000);
            let mut queue = new_queue();
            queue.set_profiling(true);
            replay::play(queue, seed)
        });
        assert!(first == again.join().unwrap(), "seed {seed}");
    }
}
