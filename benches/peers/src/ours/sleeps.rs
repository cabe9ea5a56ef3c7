//! Coroutines that sleep.

use super::roomy_queue;
use super::subject::{CallQueue, Co};
use crate::deadlines::{Delays, settled};
use crate::harness::{FRAME, SINK};
use crate::sleeps::SLEEPERS;

pub async fn sleeper(co: Co, seed: u64) {
    let mut delays = Delays::new(seed);
    loop {
        co.sleep(delays.draw()).await;
        SINK.add(1);
    }
}

/// Starts the queue's coroutines, and gives a frame of their steady load.
pub fn settled_frames(mut queue: CallQueue) -> impl FnMut() {
    queue.flush(&mut ()).unwrap();
    settled(move || {
        queue.advance(FRAME);
        queue.flush(&mut ()).unwrap();
    })
}

pub fn sleepers() -> impl FnMut() {
    let queue = roomy_queue();
    for n in 0..SLEEPERS {
        queue.spawn(n, move |co| sleeper(co, n)).unwrap();
    }
    settled_frames(queue)
}
