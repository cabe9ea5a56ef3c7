//! The loads whose cost per item should stay level.
//!
//! Each does its work on `items` items, and gives the nanoseconds of the part that is measured.

use std::time::Duration;

use super::roomy_queue;
use super::subject::CallQueue;
use crate::harness::{SINK, timed};
use crate::scaling::Sample;

/// Runs every sample of `load` on one warm queue, and gives the nanoseconds per item.
pub fn per_item(load: fn(&mut CallQueue, u64) -> f64, items: u64) -> Sample {
    let mut queue = roomy_queue();
    Box::new(move || load(&mut queue, items) / items as f64)
}

pub fn close_scopes(queue: &mut CallQueue, items: u64) -> f64 {
    let scopes: Vec<_> = (0..items).map(|n| queue.scope(n)).collect();
    for (n, scope) in (0..).zip(&scopes) {
        scope.push(move |_| SINK.add(n)).unwrap();
    }
    timed(|| scopes.iter().for_each(|scope| assert_eq!(scope.close().calls, 1)))
}

pub fn fire_timers(queue: &mut CallQueue, items: u64) -> f64 {
    let mut random = fastrand::Rng::with_seed(1);
    for n in 0..items {
        queue
            .push_after(Duration::from_micros(random.u64(..1_000_000)), move |_| SINK.add(n))
            .unwrap();
    }
    timed(|| {
        queue.advance(Duration::from_secs(1));
        assert_eq!(queue.flush(&mut ()).unwrap().calls as u64, items);
    })
}

pub fn keyed_pushes(queue: &mut CallQueue, items: u64) -> f64 {
    timed(|| {
        (0..items).for_each(|n| assert!(queue.push_once(n, move |_| SINK.add(n)).unwrap()));
        (0..items).for_each(|n| queue.push_latest(n, move |_| SINK.add(n)).unwrap());
        assert_eq!(queue.flush(&mut ()).unwrap().calls as u64, items);
    })
}

pub fn restart(queue: &mut CallQueue, items: u64) -> f64 {
    let restart_all = |queue: &mut CallQueue| {
        for n in 0..items {
            queue.restart(n, |_| std::future::pending::<()>()).unwrap();
        }
        queue.flush(&mut ()).unwrap();
    };
    restart_all(queue);
    let time = timed(|| restart_all(queue));
    assert_eq!(queue.clear().coroutines.len() as u64, items);
    time
}
