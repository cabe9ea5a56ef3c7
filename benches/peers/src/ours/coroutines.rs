//! Coroutines that resume in every frame.

use super::subject::CallQueue;
use crate::coroutines::MANY;
use crate::harness::{FRAME, SINK};

pub fn each_frame(mut queue: CallQueue) -> impl FnMut() {
    for n in 0..MANY {
        queue
            .spawn(n, async |co| {
                loop {
                    co.next_frame().await;
                    SINK.add(1);
                }
            })
            .unwrap();
    }
    move || {
        queue.advance(FRAME);
        queue.flush(&mut ()).unwrap();
    }
}
