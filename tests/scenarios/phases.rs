//! Coroutines that await a named point in the host's frame.

use std::task::Poll;
use std::time::Duration;

use callqueue::{CallQueue, Co, Deferrer, NextPhase};
use futures::StreamExt;
use futures::stream::FuturesUnordered;

use crate::allocator::measure;
use crate::support::*;

/// Logs `base` plus the milliseconds of each physics step.
fn stepper(to: &Deferrer<Log>, base: u32) {
    let steps = async move |co: Co<Log>| loop {
        let step = co.phase("physics").await;
        co.with(log(base + step.as_millis() as u32));
    };
    to.spawn("stepper", steps).unwrap();
}

fn physics(queue: &mut CallQueue<Log>) -> Log {
    let mut log = Log::new();
    queue.flush_phase(&mut log, "physics", 8 * MS).unwrap();
    log
}

fn escaped(queue: &mut CallQueue<Log>) -> NextPhase {
    let task = queue.spawn("makes", async |co| Some(co.phase("physics"))).unwrap();
    flushed(queue);
    output(task).unwrap().unwrap()
}

#[test]
fn a_loop_sees_each_step_once_behind_what_is_ready_and_no_time_moves() {
    let mut queue = queue();
    stepper(&queue, 100);
    stepper(&queue, 200);
    assert!(physics(&mut queue).is_empty(), "it began before their first poll");
    for _ in 0..40 {
        assert!(frame(&mut queue, Duration::ZERO).is_empty());
        queue.flush_phase(&mut Log::new(), "late", MS).unwrap();
        queue.push(log(1)).unwrap();
        assert_eq!(physics(&mut queue), [1, 108, 208]);
    }
    assert_eq!((queue.now(), queue.next_deadline()), (Duration::ZERO, None));
}

#[test]
fn the_step_has_the_inherited_scale_and_a_pause_keeps_the_order() {
    let mut queue = queue();
    let world = queue.scope("world");
    let slowed = world.scope("slowed");
    [&world, &slowed].iter().for_each(|it| it.set_time_scale(0.5).unwrap());
    stepper(&slowed, 100);
    stepper(&queue, 200);
    flushed(&mut queue);
    world.set_paused(true);
    assert_eq!([physics(&mut queue), physics(&mut queue)], [[208], [208]]);
    world.set_paused(false);
    assert!(flushed(&mut queue).is_empty());
    assert_eq!(physics(&mut queue), [102, 208]);
}

#[test]
fn a_waiter_that_a_panic_left_behind_waits_on() {
    let mut queue = queue();
    stepper(&queue, 100);
    flushed(&mut queue);
    queue.push(|_| fail("call")).unwrap();
    assert_eq!(panic_of(|| physics(&mut queue)), "call");
    assert!(flushed(&mut queue).is_empty());
    assert_eq!(physics(&mut queue), [108]);
}

#[test]
fn a_combinator_with_wakers_of_its_own_is_woken_in_the_phase() {
    let mut queue = queue();
    let both = async |co: Co<Log>| {
        let mut waits = FuturesUnordered::from_iter([co.phase("physics"), co.phase("late")]);
        while let Some(step) = waits.next().await {
            co.with(log(step.as_millis() as u32));
        }
    };
    queue.spawn("both", both).unwrap();
    flushed(&mut queue);
    assert_eq!([physics(&mut queue), physics(&mut queue)], [vec![8], vec![]]);
}

#[test]
fn dropping_the_queue_releases_a_waiter() {
    let (mut queue, wakes) = (queue(), Counter::default());
    let mut wait = escaped(&mut queue);
    assert!(poll(&mut wait, &wakes.waker()).is_pending());
    drop(queue);
    assert_eq!((wakes.get(), poll(&mut wait, &wakes.waker())), (1, Poll::Ready(Duration::ZERO)));
}

#[test]
fn a_warm_phase_allocates_nothing() {
    let (mut queue, mut log) = (queue(), Log::with_capacity(1000));
    (0..100).for_each(|_| stepper(&queue, 0));
    (0..2).for_each(|_| drop(physics(&mut queue)));
    let heap = measure(|| {
        queue.flush_phase(&mut log, "physics", MS).unwrap();
        queue.flush_phase(&mut log, "nobody awaits this", MS).unwrap();
    });
    assert_eq!((heap.allocations, log.len()), (0, 100));
}

#[test]
fn waiters_and_names_that_have_gone_leave_nothing_behind() {
    let mut queue = queue();
    let mut restart_many = |names: std::ops::Range<u32>| {
        for name in names {
            queue.restart("waits", async move |co| co.phase(("turn", name)).await).unwrap();
            flushed(&mut queue);
        }
    };
    restart_many(0..100);
    assert!(measure(|| restart_many(100..10_000)).held < 8 * PAGE as isize);
}

#[test]
fn resuming_a_phase_runs_only_its_waiters_and_leaves_deadlines_their_time() {
    use futures::StreamExt;

    let mut queue = queue();
    let plain = async |co: callqueue::Co<Log>| {
        co.phase("physics").await;
        co.with(log(1));
        co.push(log(6)).unwrap();
    };
    let behind_a_waker = async |co: callqueue::Co<Log>| {
        futures::stream::FuturesUnordered::from_iter([co.phase("physics")]).count().await;
        co.with(log(2));
    };
    let ready_anyway = async |co: callqueue::Co<Log>| {
        futures::future::join(co.next_frame(), co.phase("physics")).await;
        co.with(log(3));
    };
    let chain = async |co: callqueue::Co<Log>| {
        for entry in [7, 8] {
            co.sleep(MS).await;
            co.with(log(entry));
        }
    };
    queue.spawn("plain", plain).unwrap();
    queue.spawn("behind a waker", behind_a_waker).unwrap();
    queue.spawn("ready anyway", ready_anyway).unwrap();
    queue.spawn("chain", chain).unwrap();
    flushed(&mut queue);
    queue.push(log(4)).unwrap();
    queue.advance(5 * MS);
    queue.push_once("key", log(5)).unwrap();
    let mut ran = Log::new();
    assert!(queue.resume_phase(&mut ran, "physics", MS).remaining);
    assert_eq!((ran, flushed(&mut queue)), (vec![1, 2, 3], vec![4, 5, 6, 7, 8]));
}

#[test]
fn a_wait_that_races_a_tick_or_a_frame_gets_every_step_beside_due_deadlines() {
    let mut queue = queue();
    for races_tick in [true, false] {
        let body = async move |co: Co<Log>| {
            let mut think = co.interval(10 * MS);
            loop {
                let step = async { (co.phase("physics").await, co.with(log(1))).1 };
                let other = async {
                    if races_tick { _ = think.tick().await } else { co.next_frame().await }
                };
                futures_lite::future::or(step, other).await;
            }
        };
        queue.spawn("body", body).unwrap();
    }
    flushed(&mut queue);
    for _ in 0..10 {
        queue.advance(16 * MS);
        assert_eq!(physics(&mut queue), [1, 1]);
    }
}

#[test]
fn resume_phase_reaches_a_ready_coroutine_that_waits_through_a_combinator() {
    let (mut queue, mut steps) = (queue(), Log::new());
    let both = async |co: Co<Log>| {
        let wait = async |is_phase| loop {
            if is_phase {
                co.phase("physics").await;
                co.with(log(1));
            } else {
                co.next_frame().await;
            }
        };
        FuturesUnordered::from_iter([true, false].map(wait)).collect::<()>().await;
    };
    queue.spawn("both", both).unwrap();
    for _ in 0..10 {
        queue.flush(&mut steps).unwrap();
        queue.advance(MS);
        queue.resume_phase(&mut steps, "physics", MS);
    }
    assert_eq!(steps, [1; 10]);
}
