//! Producers that block at a bound, while the main thread flushes.

use std::sync::mpsc;
use std::time::Duration;

use crate::race::{Race, contestant, race};
use crate::threads::{Boxed, CALLS, call, produce_and_flush};
use crate::today::roomy_queue;
use crate::versions::NAMES;

const BOUND: usize = 1024;

fn ours(producers: u64) -> impl FnMut() {
    let mut queue = roomy_queue::<()>();
    produce_and_flush(
        producers,
        queue.sender().bounded(BOUND),
        |to, calls| {
            for call in (0..calls).map(call) {
                to.push_timeout(Duration::MAX, move |_| call()).unwrap();
            }
        },
        move || _ = queue.flush(&mut ()).unwrap(),
    )
}

fn crossbeam(producers: u64) -> impl FnMut() {
    let (sender, receiver) = crossbeam_channel::bounded::<Boxed>(BOUND);
    produce_and_flush(
        producers,
        sender,
        |to, calls| (0..calls).for_each(|n| to.send(Box::new(call(n))).unwrap()),
        move || receiver.try_iter().for_each(|call| call()),
    )
}

fn std_mpsc(producers: u64) -> impl FnMut() {
    let (sender, receiver) = mpsc::sync_channel::<Boxed>(BOUND);
    produce_and_flush(
        producers,
        sender,
        |to, calls| (0..calls).for_each(|n| to.send(Box::new(call(n))).unwrap()),
        move || receiver.try_iter().for_each(|call| call()),
    )
}

pub fn races() -> Vec<Race> {
    let row = |(n, threads)| {
        let peers = vec![
            contestant("crossbeam-channel", move || crossbeam(n)),
            contestant("std mpsc", move || std_mpsc(n)),
        ];
        let ours = vec![contestant(NAMES[0], move || ours(n))];
        race(format!("A bound of 1,024 calls, from {threads}"), CALLS, ours, peers)
    };
    [(1, "1 thread"), (4, "4 threads")].map(row).into()
}
