//! The time of whole frames, with every kind of work in them.

use std::collections::VecDeque;
use std::time::Duration;

use callqueue::{CallQueue, Scope};

use crate::harness::{SINK, percentile, timed};

const ENTITIES: u64 = 1000;
const WARM_UP: usize = 500;
const FRAMES: usize = 10_000;
const DT: Duration = Duration::from_millis(16);

/// An entity thinks every frame, and regenerates every half second.
fn spawn_entity(queue: &CallQueue, id: u64) -> Scope {
    let scope = queue.scope(("entity", id));
    let think = scope.spawn("think", async |co| {
        loop {
            co.next_frame().await;
            SINK.add(1);
        }
    });
    let regenerate = scope.spawn("regenerate", async |co| {
        loop {
            co.sleep(Duration::from_millis(500)).await;
            SINK.add(1);
        }
    });
    think.and(regenerate).unwrap();
    scope
}

pub fn print_times() {
    let mut queue = CallQueue::new();
    let sender = queue.sender();
    let mut entities: VecDeque<_> = (0..ENTITIES).map(|id| spawn_entity(&queue, id)).collect();
    let mut random = fastrand::Rng::with_seed(1);
    let mut calls = 0;
    let mut frame = || {
        queue.advance(DT);
        for n in 0..2000 {
            queue.push(move |_| SINK.add(n)).unwrap();
        }
        for n in 0..500 {
            entities[random.usize(..entities.len())].push(move |_| SINK.add(n)).unwrap();
        }
        for n in 0..100 {
            queue.push_latest(("redraw", random.u8(..50)), move |_| SINK.add(n)).unwrap();
            sender.push(move |_| SINK.add(n)).unwrap();
        }
        for n in 0..20 {
            queue.push_next_frame(move |_| SINK.add(n)).unwrap();
            queue.push_after(DT * random.u32(..60), move |_| SINK.add(n)).unwrap();
        }
        for _ in 0..5 {
            entities.pop_front();
            entities.push_back(spawn_entity(&queue, random.u64(..)));
        }
        calls = queue.flush(&mut ()).unwrap().calls;
    };
    (0..WARM_UP).for_each(|_| frame());
    let mut times: Vec<_> = (0..FRAMES).map(|_| timed(&mut frame) / 1000.0).collect();
    let (median, slow) = (percentile(&mut times, 50), percentile(&mut times, 99));
    println!(
        "A mixed frame of {calls} calls and resumes: median {median:.0} µs, 99th percentile {slow:.0} µs."
    );
}
