//! No choice of word or scope makes numbered keys pile up in the tables.

use super::{idle, steps};
use crate::CallQueue;

const IDS: usize = 1000;

fn words() -> impl Iterator<Item = String> {
    let mut random = fastrand::Rng::with_seed(1);
    let made_up = (0..100).map(move |n| (0..n % 30).map(|_| random.lowercase()).collect());
    ["enemy", "unit", "c"].map(String::from).into_iter().chain(made_up)
}

#[track_caller]
fn assert_level(costs: impl Iterator<Item = usize>) {
    let costs = Vec::from_iter(costs);
    let (least, most) = (costs.iter().min().unwrap(), costs.iter().max().unwrap());
    assert!(*least >= IDS && most - least < least / 8, "from {least} to {most} steps");
}

#[test]
fn keyed_calls_cost_the_same_under_any_word() {
    let mut queue = CallQueue::new();
    let mut cost = |word: &str| {
        steps(|| {
            (0..IDS).for_each(|id| assert!(queue.push_once((word, id), |_| ()).unwrap()));
            queue.flush(&mut ()).unwrap();
        })
    };
    cost("warm-up");
    assert_level(words().map(|word| cost(&word)));
}

#[test]
fn plain_integers_cost_the_same_in_any_scope_and_at_any_stride() {
    let mut queue = CallQueue::new();
    let scopes = Vec::from_iter((0..120).map(|n| queue.scope(n)));
    let costs = scopes.iter().enumerate().map(|(n, scope)| {
        steps(|| {
            let keys = (0..IDS as u64).map(|id| id << (n % 3 * 16));
            keys.for_each(|key| assert!(scope.push_once(key, |_| ()).unwrap()));
            queue.flush(&mut ()).unwrap();
        })
    });
    assert_level(Vec::from_iter(costs).into_iter().skip(1));
}

#[test]
fn restarts_cost_the_same_under_any_word() {
    assert_level(words().take(40).map(|word| {
        let queue = CallQueue::new();
        let restart_all = || (0..IDS).for_each(|id| drop(queue.restart((&*word, id), idle)));
        restart_all();
        steps(restart_all)
    }));
}
