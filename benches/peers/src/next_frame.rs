//! Calls that wait for the next frame. For a `Vec`, that is the same work as any other call.

use std::hint::black_box;

use crate::harness::SINK;
use crate::race::{Race, contestant, race};
use crate::scoped::{CALLS, weak_and_box};

pub fn boxes() -> impl FnMut() {
    let mut calls = Vec::<Box<dyn FnOnce()>>::new();
    move || {
        let salt = black_box(7);
        for n in 0..CALLS {
            calls.push(Box::new(move || SINK.add(n ^ salt)));
        }
        calls.drain(..).for_each(|call| call());
    }
}

pub fn races() -> Vec<Race> {
    vec![
        race(
            "1,000 next-frame calls",
            CALLS,
            enter!(ours::next_frame::calls()),
            vec![contestant("Vec<Box>", boxes)],
        ),
        race(
            "1,000 next-frame calls over 100 scopes",
            CALLS,
            enter!(ours::next_frame::scoped_calls()),
            vec![contestant("Vec<(Weak, Box)>", weak_and_box)],
        ),
    ]
}
