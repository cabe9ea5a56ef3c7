//! The usual frame of a game, which holds little work. The times are per frame.

use std::hint::black_box;
use std::time::{Duration, Instant};

use async_executor::LocalExecutor;
use stakker::Stakker;

use crate::coroutines::executors;
use crate::harness::{FRAME, SINK};
use crate::local::{Load, OneType, Queue, peers};
use crate::race::{Contestant, Race, contestant, race};
use crate::spawns::wait_for_ever;
use crate::timers::{Cancel, HeapOfBoxes, Timers};

/// One small frame is too short to time through a `dyn` call, so a run has this many.
const FRAMES: u64 = 1000;
pub const LIFETIME: Duration = Duration::from_secs(1);

pub fn repeated(mut frame: impl FnMut()) -> impl FnMut() {
    move || (0..FRAMES).for_each(|_| frame())
}

#[derive(Clone)]
struct Calls(u64);

impl Load for Calls {
    fn run(&self, queue: &mut impl Queue) {
        (0..FRAMES).for_each(|_| OneType::<16>(self.0).run(black_box(&mut *queue)));
    }
}

fn calls(work: &str, count: u64) -> Race {
    let ours = enter!(ours::local::plain(ours::roomy_queue(), Calls(count)));
    race(work, FRAMES, ours, peers(Calls(count)))
}

/// The delay is well inside the frame, since stakker rounds deadlines.
pub fn one_timer(mut timers: impl Timers) -> impl FnMut() {
    repeated(move || {
        let (n, salt) = black_box((1, 7));
        timers.set(FRAME / 2, move || SINK.add(n ^ salt));
        timers.frame();
    })
}

/// The executor drops a cancelled task's future in its next tick.
fn tasks_that_come_and_go() -> Contestant {
    contestant("async-executor", || {
        let executor = LocalExecutor::new();
        repeated(move || {
            let task = executor.spawn(wait_for_ever());
            executor.try_tick();
            drop(task);
            executor.try_tick();
        })
    })
}

/// A timer that its owner deletes long before it is due.
fn timers_that_come_and_go() -> Contestant {
    contestant("stakker", || {
        let mut stakker = Stakker::new(Instant::now());
        repeated(move || {
            let timer = stakker.set(LIFETIME, explode());
            assert!(stakker.cancel(&timer));
        })
    })
}

pub fn explode() -> impl FnOnce() {
    let (n, salt) = black_box((1, 7));
    move || SINK.add(n ^ salt)
}

pub fn races() -> Vec<Race> {
    let timers = vec![
        contestant("stakker", || one_timer(Stakker::new(Instant::now()))),
        contestant("BinaryHeap<Box>", || one_timer(HeapOfBoxes::new())),
    ];
    let coroutine = enter!(ours::small_frames::one_coroutine());
    let (timer, entity) =
        (enter!(ours::small_frames::one_timer()), enter!(ours::small_frames::entity()));
    let bullet = enter!(ours::small_frames::bullet());
    vec![
        calls("One call and its flush", 1),
        calls("Ten calls and their flush", 10),
        race("A frame with one coroutine", FRAMES, coroutine, executors::<FRAMES>(1)),
        race("A frame that sets and fires one timer", FRAMES, timer, timers),
        race("An entity's life", FRAMES, entity, vec![tasks_that_come_and_go()]),
        race(
            "A scope that is dropped with its timer",
            FRAMES,
            bullet,
            vec![timers_that_come_and_go()],
        ),
    ]
}
