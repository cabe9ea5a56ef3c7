//! Calls that belong to owners.

use std::hint::black_box;
use std::rc::{Rc, Weak};

use crate::harness::SINK;
use crate::race::{Race, contestant, race};

pub const CALLS: u64 = 1000;
pub const OWNERS: usize = 100;

type Owned = (Weak<usize>, Box<dyn FnOnce()>);

pub fn weak_and_box() -> impl FnMut() {
    let owners: Vec<_> = (0..OWNERS).map(Rc::new).collect();
    let mut calls = Vec::<Owned>::new();
    move || {
        let salt = black_box(7);
        for (n, owner) in (0..CALLS).zip(owners.iter().cycle()) {
            calls.push((Rc::downgrade(owner), Box::new(move || SINK.add(n ^ salt))));
        }
        for (owner, call) in calls.drain(..) {
            if owner.strong_count() > 0 {
                call();
            }
        }
    }
}

pub fn races() -> Vec<Race> {
    let peers = vec![contestant("Vec<(Weak, Box)>", weak_and_box)];
    vec![race("1,000 calls over 100 scopes", CALLS, enter!(ours::scoped::calls()), peers)]
}
