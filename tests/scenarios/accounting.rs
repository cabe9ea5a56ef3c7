//! What the limit counts, and when idle memory goes back.

use std::cell::RefCell;
use std::future::poll_fn;
use std::rc::Rc;
use std::task::{Poll, Waker};

use callqueue::CallQueue;

use crate::allocator::{failing_once, measure};
use crate::support::*;

const LONG_NAME: &str = "a name that is too long to lie inside its key";

#[test]
fn next_frame_calls_take_pages_only_while_memory_is_plentiful() {
    let cost = |queue: &CallQueue<Log>, calls| {
        let before = queue.memory().in_use;
        (0..calls).for_each(|n| queue.push_next_frame(log(n)).unwrap());
        queue.memory().in_use - before
    };
    assert!(cost(&limited(MIB), 1000) < 40 * 1000);
    assert!(cost(&limited(MIB / 2), 1) < PAGE / 4);

    let half_full = limited(MIB);
    while half_full.memory().in_use < MIB / 2 {
        half_full.push(bulky::<1000>(0)).unwrap();
    }
    assert!(cost(&half_full, 1) < PAGE / 4);
}

#[test]
fn idle_pages_make_way_when_the_allocator_refuses_a_timer() {
    let mut queue = queue();
    queue.reserve(MIB).unwrap();
    assert!(failing_once(PAGE, 0, || drop(queue.push_after(SECOND, bulky::<PAGE>(1)).unwrap())));
    assert!(queue.memory().reserved < MIB / 2);
    assert_eq!(frame(&mut queue, SECOND), [1]);
}

#[test]
fn a_report_counts_long_keys_and_large_closures_as_the_limit_does() {
    let mut queue = queue();
    queue.push_once(LONG_NAME, bulky::<1000>(1)).unwrap();
    queue.push_after(SECOND, bulky::<500>(2)).unwrap();
    let reported: usize = queue.report().sites.iter().map(|site| site.bytes).sum();
    assert_eq!(reported, queue.memory().in_use);

    queue.spawn(LONG_NAME, async |_| ()).unwrap();
    frame(&mut queue, SECOND);
    assert_eq!(queue.memory().in_use, 0);
}

#[test]
fn the_peak_adds_pages_and_other_work() {
    let mut queue = queue();
    queue.push(log(1)).unwrap();
    queue.push_once("key", log(2)).unwrap();
    let most = queue.memory().in_use;
    flushed(&mut queue);
    assert_eq!(queue.memory().peak, most);
}

#[test]
fn idle_memory_falls_to_a_quarter_of_the_limit_however_the_work_ends() {
    const LIMIT: usize = 4 * MIB;
    let is_trimmed = |queue: &CallQueue<Log>| {
        let memory = queue.memory();
        memory.reserved - memory.in_use <= LIMIT / 4
    };
    let timers = |queue: &CallQueue<Log>| {
        Vec::from_iter((0..).map_while(|n| queue.push_after(SECOND, log(n)).ok()))
    };

    let mut queue = limited(LIMIT);
    drop(timers(&queue));
    frame(&mut queue, SECOND);
    assert!(is_trimmed(&queue), "after a flush");

    assert!(timers(&queue).into_iter().all(|timer| timer.cancel()));
    assert!(is_trimmed(&queue), "after cancels");

    // One stays, so that the tables are not simply empty.
    queue.spawn("survivor", idle).unwrap();
    while queue.spawn("crowd", idle).is_ok() {}
    assert!(queue.stop("crowd") > 10_000);
    assert!(is_trimmed(&queue), "after a stop");
}

#[test]
fn shrinking_to_a_size_above_zero_frees_idle_blocks_too() {
    let mut queue = queue();
    (0..5000).for_each(|n| drop(queue.push_after(SECOND, log(n)).unwrap()));
    frame(&mut queue, SECOND);
    assert!(queue.memory().reserved > 100 * PAGE);
    queue.shrink_to(10 * PAGE);
    assert!(queue.memory().reserved <= 10 * PAGE);
}

#[test]
fn reserved_bytes_are_what_coroutines_hold_of_the_heap() {
    let queue = queue();
    let held = measure(|| (0..20_000).for_each(|_| drop(queue.spawn("idle", idle).unwrap()))).held;
    let reserved = queue.memory().reserved;
    assert!(held.unsigned_abs().abs_diff(reserved) < reserved / 200, "{held} and {reserved}");
}

#[test]
fn reserving_in_a_queue_that_has_been_used_spares_later_allocations() {
    let mut queue = queue();
    for _ in 0..20 {
        (0..2000).for_each(|n| queue.push(log(n)).unwrap());
        flushed(&mut queue);
    }
    queue.reserve(MIB).unwrap();
    assert_eq!(measure(|| (0..40_000).for_each(|n| queue.push(log(n)).unwrap())).allocations, 0);
}

#[test]
fn waking_needs_no_memory_after_a_shrink_with_the_wakes_of_cancelled_coroutines_pending() {
    let (mut queue, wakers) = (queue(), Rc::new(RefCell::new(Vec::new())));
    let tasks = Vec::from_iter((0..200).map(|_| {
        let wakers = wakers.clone();
        let wait = poll_fn(move |context| {
            wakers.borrow_mut().push(context.waker().clone());
            Poll::<()>::Pending
        });
        queue.spawn("waits", |_| wait).unwrap()
    }));
    flushed(&mut queue);
    let wakers = wakers.take();
    for (task, waker) in tasks.iter().zip(&wakers).take(100) {
        waker.wake_by_ref();
        task.cancel();
    }
    queue.shrink_to(0);
    assert_eq!(measure(|| wakers.iter().for_each(Waker::wake_by_ref)).allocations, 0);
    assert_eq!(queue.flush(&mut Log::new()).unwrap().calls, 100);
}
