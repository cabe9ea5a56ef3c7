//! Producers push while the main thread flushes.

use std::hint::black_box;
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::Duration;

use crate::harness::{Contestant, Race, SINK, contestant, race, roomy_queue};

const CALLS: u64 = 1 << 18;
const BATCH: u64 = 256;
const ROUND_TRIPS: u64 = 200;

type Boxed = Box<dyn FnOnce() + Send>;

/// A 16-byte closure that adds one.
#[inline(always)]
fn call(n: u64) -> impl FnOnce() + Send + 'static {
    let next = n + 1;
    move || SINK.add(next - n)
}

/// Each producer makes its share of the calls. The main thread yields when a flush finds nothing.
fn enter<P: Clone + Send + 'static>(
    name: &'static str,
    producers: u64,
    handle: P,
    produce: fn(&P, u64),
    mut flush: impl FnMut() + 'static,
) -> Contestant {
    contestant(name, move || {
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
    })
}

fn single_calls(producers: u64) -> Vec<Contestant> {
    let mut queue = roomy_queue::<()>();
    let (crossbeam, from_crossbeam) = crossbeam_channel::unbounded::<Boxed>();
    let (std, from_std) = mpsc::channel::<Boxed>();
    let back = Arc::new(parking_lot::Mutex::new(Vec::<Boxed>::new()));
    let mut front = Vec::new();
    vec![
        enter(
            "callqueue",
            producers,
            queue.sender(),
            |to, calls| (0..calls).map(call).for_each(|call| to.push(move |_| call()).unwrap()),
            move || _ = queue.flush(&mut ()).unwrap(),
        ),
        enter(
            "crossbeam-channel",
            producers,
            crossbeam,
            |to, calls| (0..calls).for_each(|n| to.send(Box::new(call(n))).unwrap()),
            move || from_crossbeam.try_iter().for_each(|call| call()),
        ),
        enter(
            "std mpsc",
            producers,
            std,
            |to, calls| (0..calls).for_each(|n| to.send(Box::new(call(n))).unwrap()),
            move || from_std.try_iter().for_each(|call| call()),
        ),
        enter(
            "mutex and two Vecs",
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
        ),
    ]
}

fn batches(producers: u64) -> Vec<Contestant> {
    let mut queue = roomy_queue::<()>();
    let (crossbeam, from_crossbeam) = crossbeam_channel::unbounded::<Vec<Boxed>>();
    vec![
        enter(
            "callqueue",
            producers,
            queue.sender(),
            |to, calls| {
                for _ in 0..calls / BATCH {
                    let mut batch = to.batch();
                    (0..BATCH).map(call).for_each(|call| batch.push(move |_| call()).unwrap());
                    batch.submit().unwrap();
                }
            },
            move || _ = queue.flush(&mut ()).unwrap(),
        ),
        enter(
            "crossbeam-channel",
            producers,
            crossbeam,
            |to, calls| {
                for _ in 0..calls / BATCH {
                    to.send((0..BATCH).map(|n| Box::new(call(n)) as Boxed).collect()).unwrap();
                }
            },
            move || from_crossbeam.try_iter().flatten().for_each(|call| call()),
        ),
    ]
}

/// A worker asks and blocks for the answer. The main thread blocks until it is asked.
fn round_trip() -> Vec<Contestant> {
    fn trips(mut ask: impl FnMut() -> u64 + Send, mut serve: impl FnMut()) {
        let end = SINK.total().wrapping_add(ROUND_TRIPS);
        thread::scope(|threads| {
            threads.spawn(|| (0..ROUND_TRIPS).for_each(|_| assert_eq!(ask(), 1)));
            while SINK.total() != end {
                serve();
            }
        });
    }
    fn answer() -> u64 {
        SINK.add(1);
        1
    }
    type Question = Box<dyn FnOnce() -> u64 + Send>;
    macro_rules! two_channels {
        ($name:literal, $channel:path) => {
            contestant($name, || {
                let ((questions, asked), (answers, answered)) = ($channel(), $channel());
                trips(
                    move || {
                        questions.send(Box::new(answer) as Question).unwrap();
                        answered.recv().unwrap()
                    },
                    || answers.send(asked.recv().unwrap()()).unwrap(),
                );
            })
        };
    }

    let mut queue = roomy_queue::<()>();
    let sender = queue.sender();
    vec![
        contestant("callqueue", move || {
            trips(
                || sender.call(|_| answer()).unwrap().wait().unwrap(),
                || {
                    queue.wait(Duration::MAX);
                    queue.flush(&mut ()).unwrap();
                },
            );
        }),
        two_channels!("two crossbeam channels", crossbeam_channel::unbounded),
        two_channels!("two std channels", mpsc::channel),
    ]
}

pub fn races() -> Vec<Race> {
    let mut races = Vec::new();
    let threads = |n| format!("{n} thread{}", if n == 1 { "" } else { "s" });
    for n in [1, 2, 4] {
        races.push(race(format!("Calls from {}", threads(n)), Some(2.5), CALLS, move || {
            single_calls(n)
        }));
    }
    for n in [1, 2, 4] {
        let work = format!("Batches of 256 from {}", threads(n));
        races.push(race(work, Some(3.0), CALLS, move || batches(n)));
    }
    races.push(race("Round trip of call and wait", None, ROUND_TRIPS, round_trip));
    races
}
