//! Calls that wait for the next frame.

use std::hint::black_box;

use super::roomy_queue;
use crate::harness::{FRAME, SINK};
use crate::scoped::{CALLS, OWNERS};

pub fn calls() -> impl FnMut() {
    let mut queue = roomy_queue::<()>();
    move || {
        let salt = black_box(7);
        for n in 0..CALLS {
            queue.push_next_frame(move |_| SINK.add(n ^ salt)).unwrap();
        }
        queue.advance(FRAME);
        queue.flush(&mut ()).unwrap();
    }
}

pub fn scoped_calls() -> impl FnMut() {
    let mut queue = roomy_queue::<()>();
    let scopes: Vec<_> = (0..OWNERS).map(|n| queue.scope(n)).collect();
    move || {
        let salt = black_box(7);
        for (n, scope) in (0..CALLS).zip(scopes.iter().cycle()) {
            scope.push_next_frame(move |_| SINK.add(n ^ salt)).unwrap();
        }
        queue.advance(FRAME);
        queue.flush(&mut ()).unwrap();
    }
}
