//! Producers push while the main thread flushes.

use std::time::Duration;

use super::roomy_queue;
use crate::round_trips::{Trips, answer};
use crate::threads::{BATCH, call, produce_and_flush};

pub fn single_calls(producers: u64) -> impl FnMut() {
    let mut queue = roomy_queue::<()>();
    produce_and_flush(
        producers,
        queue.sender(),
        |to, calls| (0..calls).map(call).for_each(|call| to.push(move |_| call()).unwrap()),
        move || _ = queue.flush(&mut ()).unwrap(),
    )
}

pub fn batches(producers: u64) -> impl FnMut() {
    let mut queue = roomy_queue::<()>();
    produce_and_flush(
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
    )
}

pub fn round_trips(trips: Trips) -> impl FnMut() {
    trips.served_by(|trips| {
        let mut queue = roomy_queue::<()>();
        let sender = queue.sender();
        move || {
            trips.run(
                || sender.call(|_| answer()).unwrap().wait().unwrap(),
                || {
                    queue.wait(Duration::MAX);
                    queue.flush(&mut ()).unwrap();
                },
            );
        }
    })
}
