//! The trials that look for stalls. Each starts with a new queue, so that its tables must grow.

use std::cell::RefCell;
use std::future::poll_fn;
use std::rc::Rc;
use std::task::Poll;
use std::time::Duration;

use super::roomy_queue;
use super::subject::{CallQueue, PushError, Task};
use crate::harness::{FRAME, SINK};
use crate::local::BUDGET;
use crate::stalls::Worst;

const ITEMS: u64 = 100_000;

/// The deadlines rise evenly from one second to eleven.
fn delay(n: u64) -> Duration {
    Duration::from_micros(1_000_000 + 100 * n)
}

fn set_timer(queue: &CallQueue, n: u64) -> Result<Task, PushError> {
    queue.push_after(delay(n), move |_| SINK.add(n))
}

fn push_keyed(queue: &CallQueue, n: u64) -> Result<bool, PushError> {
    queue.push_once(n, move |_| SINK.add(n))
}

fn spawn_brief(queue: &CallQueue, n: u64) -> Result<Task, PushError> {
    queue.spawn(n, async move |_| SINK.add(n))
}

/// Goes through all the frames in which the cancelled timers would have fired.
pub fn idle_advance(worst: &mut Worst) {
    let mut queue = CallQueue::new();
    let timers: Vec<_> = (0..ITEMS).map(|n| set_timer(&queue, n).unwrap()).collect();
    timers[..timers.len() / 2].iter().for_each(|timer| assert!(timer.cancel()));
    while queue.now() + FRAME < delay(ITEMS / 2) {
        worst.time(|| queue.advance(FRAME));
        assert_eq!(queue.flush(&mut ()).unwrap().calls, 0);
    }
}

pub fn spawn(worst: &mut Worst) {
    let queue = roomy_queue();
    (0..ITEMS).for_each(|n| worst.time(|| drop(spawn_brief(&queue, n).unwrap())));
}

pub fn push_after(worst: &mut Worst) {
    let queue = roomy_queue();
    (0..ITEMS).for_each(|n| worst.time(|| drop(set_timer(&queue, n).unwrap())));
}

pub fn push_once(worst: &mut Worst) {
    let queue = roomy_queue();
    (0..ITEMS).for_each(|n| worst.time(|| assert!(push_keyed(&queue, n).unwrap())));
}

pub fn cancel(worst: &mut Worst) {
    let queue = CallQueue::new();
    let timers: Vec<_> = (0..ITEMS).map(|n| set_timer(&queue, n).unwrap()).collect();
    timers.iter().for_each(|timer| worst.time(|| assert!(timer.cancel())));
}

pub fn flush_timers(worst: &mut Worst) {
    flush_in_slices(worst, |queue, n| set_timer(queue, n).is_ok());
}

pub fn flush_random_timers(worst: &mut Worst) {
    flush_in_slices(worst, |queue, n| {
        set_timer(queue, fastrand::Rng::with_seed(n).u64(..ITEMS)).is_ok()
    });
}

pub fn flush_wakes(worst: &mut Worst) {
    let (mut queue, wakers) = (roomy_queue(), Rc::new(RefCell::new(Vec::new())));
    for _ in 0..ITEMS {
        let mut wakers = Some(wakers.clone());
        let wait = poll_fn(move |context| {
            wakers.take().inspect(|wakers| wakers.borrow_mut().push(context.waker().clone()));
            Poll::<()>::Pending
        });
        queue.spawn("waits", |_| wait).unwrap();
    }
    queue.flush(&mut ()).unwrap();
    let mut wakers = wakers.take();
    fastrand::Rng::with_seed(1).shuffle(&mut wakers);
    wakers.iter().for_each(|waker| waker.wake_by_ref());
    drain_in_slices(worst, queue, ITEMS as usize);
}

pub fn flush_keys(worst: &mut Worst) {
    flush_in_slices(worst, |queue, n| push_keyed(queue, n).is_ok());
}

pub fn flush_spawns(worst: &mut Worst) {
    flush_in_slices(worst, |queue, n| spawn_brief(queue, n).is_ok());
}

/// This has the default limit, because a queue far below its limit has no reason to shrink. An
/// earlier version may refuse some of the items.
fn flush_in_slices(worst: &mut Worst, add: fn(&CallQueue, u64) -> bool) {
    let mut queue = CallQueue::new();
    let added = (0..ITEMS).take_while(|&n| add(&queue, n)).count();
    queue.advance(delay(ITEMS));
    drain_in_slices(worst, queue, added);
}

fn drain_in_slices(worst: &mut Worst, mut queue: CallQueue, added: usize) {
    let mut calls = 0;
    while !queue.is_empty() {
        worst.time(|| calls += queue.flush_for(&mut (), BUDGET).unwrap().calls);
    }
    assert_eq!(calls, added);
}
