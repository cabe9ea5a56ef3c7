//! Coroutines that each run one tween after another. One run is one frame.

use std::hint::black_box;
use std::rc::Rc;
use std::time::Duration;

use futures::executor::LocalPool;
use futures::task::LocalSpawnExt;

use crate::coroutines::Frames;
use crate::harness::{FRAME, SINK};
use crate::race::{Race, contestant, race};

pub const TWEENS: u64 = 10_000;

/// From 30 to 89 frames, so that some end in each frame.
pub fn length(number: u64) -> Duration {
    FRAME * (30 + number as u32 % 60)
}

/// The share of zero, with which a tween begins, is not a frame's work.
pub fn apply(share: f32) {
    SINK.add((black_box(share) > 0.0).into());
}

/// The loop that a user would write for an executor.
async fn tweens(frames: Rc<Frames>, length: Duration) {
    loop {
        let mut passed = Duration::ZERO;
        apply(0.0);
        while passed < length {
            frames.next().await;
            passed += FRAME;
            apply(passed.div_duration_f32(length).min(1.0));
        }
    }
}

fn pool() -> impl FnMut() {
    let (mut pool, frames) = (LocalPool::new(), Rc::<Frames>::default());
    (0..TWEENS)
        .for_each(|n| pool.spawner().spawn_local(tweens(frames.clone(), length(n))).unwrap());
    pool.run_until_stalled();
    move || {
        frames.advance();
        pool.run_until_stalled();
    }
}

pub fn races() -> Vec<Race> {
    let (ours, peers) = (enter!(ours::coroutines::tweens()), vec![contestant("LocalPool", pool)]);
    vec![race("10,000 tweens", TWEENS, ours, peers)]
}
