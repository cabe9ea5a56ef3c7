//! Starting coroutines, and starting them in place of others.

use std::hint::black_box;

use super::roomy_queue;
use super::subject::Key;
use crate::spawns::{SPAWNS, end_at_once, wait_for_ever};

pub fn spawn<K: Into<Key>>(name: impl Fn(u64) -> K) -> impl FnMut() {
    let mut queue = roomy_queue::<()>();
    move || {
        let salt = black_box(7);
        for n in 0..SPAWNS {
            queue.spawn(name(n), move |_| end_at_once(n, salt)).unwrap();
        }
        queue.flush(&mut ()).unwrap();
    }
}

pub fn restart() -> impl FnMut() {
    let mut queue = roomy_queue::<()>();
    move || {
        for name in 0..SPAWNS {
            queue.restart(name, |_| wait_for_ever()).unwrap();
        }
        queue.flush(&mut ()).unwrap();
    }
}
