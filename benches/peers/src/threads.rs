//! Producers push while the main thread flushes.

use std::hint::black_box;
use std::sync::{Arc, mpsc};
use std::thread;

use bevy_ecs::world::{CommandQueue, World};

use crate::harness::SINK;
use crate::race::{Contestant, Race, contestant, race};

pub const CALLS: u64 = 1 << 18;
pub const BATCH: u64 = 256;

pub type Boxed = Box<dyn FnOnce() + Send>;

/// A 16-byte closure that adds one.
#[inline(always)]
pub fn call(n: u64) -> impl FnOnce() + Send + 'static {
    let next = n + 1;
    move || SINK.add(next - n)
}

/// Each producer makes its share of the calls. The main thread yields when a flush finds nothing.
pub fn produce_and_flush<P: Clone + Send + 'static>(
    producers: u64,
    handle: P,
    produce: fn(&P, u64),
    mut flush: impl FnMut() + 'static,
) -> impl FnMut() {
    move || {
        let end = SINK.total().wrapping_add(CALLS);
        thread::scope(|threads| {
            for _ in 0..producers {
                let handle = handle.clone();
                threads.spawn(move || produce(&handle, black_box(CALLS / producers)));
            }
            while SINK.total() != end {
                let before = SINK.total();
                flush();
                if SINK.total() == before {
                    thread::yield_now();
                }
            }
        });
    }
}

pub fn crossbeam_calls(producers: u64) -> Contestant {
    contestant("crossbeam-channel", move || {
        let (sender, receiver) = crossbeam_channel::unbounded::<Boxed>();
        produce_and_flush(
            producers,
            sender,
            |to, calls| (0..calls).for_each(|n| to.send(Box::new(call(n))).unwrap()),
            move || receiver.try_iter().for_each(|call| call()),
        )
    })
}

fn single_call_peers(producers: u64) -> Vec<Contestant> {
    vec![
        crossbeam_calls(producers),
        contestant("std mpsc", move || {
            let (sender, receiver) = mpsc::channel::<Boxed>();
            produce_and_flush(
                producers,
                sender,
                |to, calls| (0..calls).for_each(|n| to.send(Box::new(call(n))).unwrap()),
                move || receiver.try_iter().for_each(|call| call()),
            )
        }),
        contestant("mutex and two Vecs", move || {
            let back = Arc::new(parking_lot::Mutex::new(Vec::<Boxed>::new()));
            let mut front = Vec::new();
            produce_and_flush(
                producers,
                back.clone(),
                |to, calls| {
                    for n in 0..calls {
                        let boxed = Box::new(call(n));
                        to.lock().push(boxed);
                    }
                },
                move || {
                    std::mem::swap(&mut front, &mut back.lock());
                    front.drain(..).for_each(|call| call());
                },
            )
        }),
    ]
}

fn crossbeam_batches(producers: u64) -> Contestant {
    contestant("crossbeam-channel", move || {
        let (sender, receiver) = crossbeam_channel::unbounded::<Vec<Boxed>>();
        produce_and_flush(
            producers,
            sender,
            |to, calls| {
                for _ in 0..calls / BATCH {
                    to.send((0..BATCH).map(|n| Box::new(call(n)) as Boxed).collect()).unwrap();
                }
            },
            move || receiver.try_iter().flatten().for_each(|call| call()),
        )
    })
}

fn bevy_batches() -> impl FnMut() {
    let (sender, receiver) = crossbeam_channel::unbounded::<CommandQueue>();
    let mut world = World::new();
    produce_and_flush(
        1,
        sender,
        |to, calls| {
            for _ in 0..calls / BATCH {
                let mut batch = CommandQueue::default();
                (0..BATCH).map(call).for_each(|call| batch.push(move |_: &mut World| call()));
                to.send(batch).unwrap();
            }
        },
        move || receiver.try_iter().for_each(|mut batch| batch.apply(&mut world)),
    )
}

pub fn races() -> Vec<Race> {
    let mut races = Vec::new();
    let threads = |n| format!("{n} thread{}", if n == 1 { "" } else { "s" });
    for n in [1, 2, 4] {
        let work = format!("Calls from {}", threads(n));
        races.push(race(work, CALLS, enter!(ours::threads::single_calls(n)), single_call_peers(n)));
    }
    for n in [1, 2, 4] {
        let work = format!("Batches of 256 from {}", threads(n));
        races.push(race(
            work,
            CALLS,
            enter!(ours::threads::batches(n)),
            vec![crossbeam_batches(n)],
        ));
    }
    let bevy = vec![contestant("CommandQueue in a channel", bevy_batches)];
    races.push(race(
        "Batches of 256 beside Bevy's",
        CALLS,
        enter!(ours::threads::batches(1)),
        bevy,
    ));
    races
}
