//! Frames of the main thread, while producers push as fast as they can.

use super::roomy_queue;
use crate::harness::SINK;
use crate::latency::{Frames, PUSHES, count, time_frames};

pub fn frames(producers: u64) -> Frames {
    let mut queue = roomy_queue::<()>();
    let sender = queue.sender();
    let send = |sink, n| {
        let call = count(sink, n);
        sender.push(move |_| call()).unwrap();
    };
    time_frames(producers, send, || {
        for call in (0..PUSHES).map(|n| count(SINK, n)) {
            queue.push(move |_| call()).unwrap();
        }
        // `flush` would go on for as long as the producers keep ahead of it.
        queue.flush_once(&mut ());
    })
}
