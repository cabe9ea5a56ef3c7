//! Keyed calls.

use super::roomy_queue;
use crate::harness::SINK;
use crate::keys::request_each_twice;

pub fn once<const KEYS: u64>() -> impl FnMut() {
    let mut queue = roomy_queue::<()>();
    move || {
        request_each_twice::<KEYS>(|key, salt| {
            queue.push_once(key, move |_| SINK.add(key ^ salt)).unwrap();
        });
        queue.flush(&mut ()).unwrap();
    }
}

pub fn latest<const KEYS: u64>() -> impl FnMut() {
    let mut queue = roomy_queue::<()>();
    move || {
        request_each_twice::<KEYS>(|key, salt| {
            queue.push_latest(key, move |_| SINK.add(key ^ salt)).unwrap();
        });
        queue.flush(&mut ()).unwrap();
    }
}
