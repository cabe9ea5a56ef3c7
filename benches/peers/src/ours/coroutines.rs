//! Coroutines that resume in every frame.

use std::rc::Rc;

use super::roomy_queue;
use super::subject::{CallQueue, Co};
use crate::coroutines::{FEW, Frames};
use crate::harness::{FRAME, SINK};
use crate::tweens::{TWEENS, apply, length};

pub fn each_frame(mut queue: CallQueue, count: u64) -> impl FnMut() {
    for n in 0..count {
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

/// Runs the very future that the executors run, so each resume goes through a `Waker`.
pub fn woken() -> impl FnMut() {
    let (mut queue, frames) = (roomy_queue::<()>(), Rc::<Frames>::default());
    for n in 0..FEW {
        let frames = frames.clone();
        queue.spawn(n, |_| frames.each_frame()).unwrap();
    }
    move || {
        frames.advance();
        queue.flush(&mut ()).unwrap();
    }
}

pub fn tweens() -> impl FnMut() {
    let mut queue = roomy_queue::<()>();
    for n in 0..TWEENS {
        let repeat = async move |co: Co| {
            loop {
                co.tween(length(n), |_, share| apply(share)).await;
            }
        };
        queue.spawn(n, repeat).unwrap();
    }
    queue.flush(&mut ()).unwrap();
    move || {
        queue.advance(FRAME);
        queue.flush(&mut ()).unwrap();
    }
}
