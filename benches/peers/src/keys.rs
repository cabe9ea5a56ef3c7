//! Keyed calls. The times are per request, and every key is requested twice.

use std::hint::black_box;

use crate::harness::SINK;
use crate::race::{Race, contestant, race};

const KEYS: u64 = 1000;

/// A key's two calls add different amounts, so running the wrong one is caught.
#[inline(always)]
pub fn request_each_twice(mut request: impl FnMut(u64, u64)) {
    for salt in black_box([7, 1 << 20]) {
        (0..KEYS).for_each(|key| request(key, salt));
    }
}

fn set_and_boxes() -> impl FnMut() {
    let (mut keys, mut calls) = (foldhash::HashSet::default(), Vec::<Box<dyn FnOnce()>>::new());
    move || {
        request_each_twice(|key, salt| {
            if keys.insert(key) {
                calls.push(Box::new(move || SINK.add(key ^ salt)));
            }
        });
        keys.clear();
        calls.drain(..).for_each(|call| call());
    }
}

/// As with `push_latest`, the new call goes to the back and the old one is dropped at once.
fn map_and_boxes() -> impl FnMut() {
    let mut places = foldhash::HashMap::default();
    let mut calls = Vec::<Option<Box<dyn FnOnce()>>>::new();
    move || {
        request_each_twice(|key, salt| {
            if let Some(old) = places.insert(key, calls.len()) {
                calls[old] = None;
            }
            calls.push(Some(Box::new(move || SINK.add(key ^ salt))));
        });
        places.clear();
        calls.drain(..).flatten().for_each(|call| call());
    }
}

pub fn races() -> Vec<Race> {
    vec![
        race(
            "`push_once`, 1,000 keys twice each",
            2 * KEYS,
            enter!(ours::keys::once()),
            vec![contestant("HashSet and Vec<Box>", set_and_boxes)],
        ),
        race(
            "`push_latest`, 1,000 keys twice each",
            2 * KEYS,
            enter!(ours::keys::latest()),
            vec![contestant("HashMap and Vec<Box>", map_and_boxes)],
        ),
    ]
}
