//! Keyed calls. The times are per request, and every key is requested twice.

use std::hint::black_box;

use callqueue::Key;

use crate::harness::SINK;
use crate::race::{Race, contestant, race};

const MANY: u64 = 1000;
const FEW: u64 = 100;

/// A key's two calls add different amounts, so running the wrong one is caught.
#[inline(always)]
pub fn request_each_twice<const KEYS: u64>(mut request: impl FnMut(u64, u64)) {
    for salt in black_box([7, 1 << 20]) {
        (0..KEYS).for_each(|key| request(key, salt));
    }
}

fn set_and_boxes<const KEYS: u64>() -> impl FnMut() {
    let (mut keys, mut calls) = (foldhash::HashSet::default(), Vec::<Box<dyn FnOnce()>>::new());
    move || {
        request_each_twice::<KEYS>(|key, salt| {
            if keys.insert(key) {
                calls.push(Box::new(move || SINK.add(key ^ salt)));
            }
        });
        keys.clear();
        calls.drain(..).for_each(|call| call());
    }
}

/// Keeps `push_once`'s promises: a key may be a text or a number, and is free before its call runs.
fn set_of_keys_like_ours() -> impl FnMut() {
    let mut keys = foldhash::HashSet::default();
    let mut calls = Vec::<(Key, Box<dyn FnOnce()>)>::new();
    move || {
        request_each_twice::<MANY>(|key, salt| {
            if keys.insert(Key::from(key)) {
                calls.push((key.into(), Box::new(move || SINK.add(key ^ salt))));
            }
        });
        for (key, call) in calls.drain(..) {
            keys.remove(&key);
            call();
        }
    }
}

/// As with `push_latest`, the new call goes to the back and the old one is dropped at once.
fn map_and_boxes<const KEYS: u64>() -> impl FnMut() {
    let mut places = foldhash::HashMap::default();
    let mut calls = Vec::<Option<Box<dyn FnOnce()>>>::new();
    move || {
        request_each_twice::<KEYS>(|key, salt| {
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
            2 * MANY,
            enter!(ours::keys::once::<MANY>()),
            vec![contestant("HashSet and Vec<Box>", set_and_boxes::<MANY>)],
        ),
        race(
            "`push_once`, beside a set of keys like ours",
            2 * MANY,
            enter!(ours::keys::once::<MANY>()),
            vec![contestant("HashSet<Key> and Vec<Box>", set_of_keys_like_ours)],
        ),
        race(
            "`push_once`, 100 keys twice each",
            2 * FEW,
            enter!(ours::keys::once::<FEW>()),
            vec![contestant("HashSet and Vec<Box>", set_and_boxes::<FEW>)],
        ),
        race(
            "`push_latest`, 1,000 keys twice each",
            2 * MANY,
            enter!(ours::keys::latest::<MANY>()),
            vec![contestant("HashMap and Vec<Box>", map_and_boxes::<MANY>)],
        ),
    ]
}
