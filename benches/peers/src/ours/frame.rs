//! A frame with every kind of work in them.

use std::collections::VecDeque;
use std::time::Duration;

use super::subject::{CallQueue, Scope};
use crate::harness::{FRAME, SINK};

const ENTITIES: u64 = 1000;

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

/// Each run is one frame, and gives the number of calls and resumes in it.
pub fn mixed() -> Box<dyn FnMut() -> usize> {
    let mut queue = CallQueue::new();
    let sender = queue.sender();
    let mut entities: VecDeque<_> = (0..ENTITIES).map(|id| spawn_entity(&queue, id)).collect();
    let mut random = fastrand::Rng::with_seed(1);
    Box::new(move || {
        queue.advance(FRAME);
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
            queue.push_after(FRAME * random.u32(..60), move |_| SINK.add(n)).unwrap();
        }
        for _ in 0..5 {
            entities.pop_front();
            entities.push_back(spawn_entity(&queue, random.u64(..)));
        }
        queue.flush(&mut ()).unwrap().calls
    })
}
