//! `until` and `tween`.

use std::cell::Cell;
use std::rc::Rc;
use std::time::Duration;

use callqueue::{CallQueue, WaitError};

use crate::allocator::measure;
use crate::support::*;

/// Logs a 0 for each test, and never holds.
fn never(log: &mut Log) -> bool {
    log.push(0);
    false
}

fn shares(queue: &mut CallQueue<Vec<f32>>, steps: impl IntoIterator<Item = Duration>) -> Vec<f32> {
    let mut shares = Vec::new();
    queue.flush(&mut shares).unwrap();
    for step in steps {
        queue.advance(step);
        queue.flush(&mut shares).unwrap();
    }
    shares
}

#[test]
fn until_tests_at_once_and_then_once_in_each_frame_of_its_scope() {
    let mut queue = queue();
    let scope = queue.scope("scope");
    let wait = async |co: callqueue::Co<Log>| {
        let mut tests = 0;
        co.until(|log| {
            tests += 1;
            log.push(tests);
            tests == 3
        })
        .await;
        co.until(|_| true).await;
        co.with(log(10 * tests));
    };
    scope.spawn("wait", wait).unwrap();
    assert_eq!([flushed(&mut queue), flushed(&mut queue)], [vec![1], vec![]]);
    assert_eq!(frame(&mut queue, MS), [2]);
    scope.set_paused(true);
    assert_eq!(frame(&mut queue, MS), []);
    scope.set_paused(false);
    assert_eq!(frame(&mut queue, MS), [3, 30]);
}

#[test]
fn another_wake_in_the_same_frame_tests_again() {
    let mut queue = queue();
    let wait = async |co: callqueue::Co<Log>| {
        futures::join!(co.until(never), co.yield_now());
    };
    queue.spawn("wait", wait).unwrap();
    assert_eq!(flushed(&mut queue), [0, 0]);
}

#[test]
fn the_tests_stop_at_a_timeout_after_a_last_look() {
    let mut queue = queue();
    let task = queue.spawn("wait", async |co| co.timeout(2 * MS, co.until(never)).await.err());
    flushed(&mut queue);
    assert_eq!([(); 3].map(|()| frame(&mut queue, MS).len()), [1, 2, 0]);
    assert_eq!(output(task.unwrap()), Ok(Some(WaitError::TimedOut)));
    assert_eq!(queue.next_deadline(), None);
}

#[test]
fn a_tween_of_no_length_gives_one_at_once() {
    let mut queue = CallQueue::new();
    let task = queue.spawn("snap", |co| co.tween(Duration::ZERO, Vec::push)).unwrap();
    assert_eq!(shares(&mut queue, []), [1.0]);
    assert!(task.is_finished());
}

#[test]
fn a_tween_ends_with_one_in_the_frame_of_a_sleep() {
    for (length, frames) in [(SECOND, 60), (Duration::from_secs_f32(0.1), 6), (MS / 10_000, 1)] {
        let mut queue = CallQueue::<Vec<f32>>::new();
        queue.spawn("fade", move |co| co.tween(length, Vec::push)).unwrap();
        let sleep = queue.spawn("sleep", move |co| co.sleep(length)).unwrap();
        let early = shares(&mut queue, vec![SECOND / 60; frames - 1]);
        assert!(early[0] == 0.0 && early.is_sorted() && early[frames - 1] < 1.0);
        assert!(!sleep.is_finished());
        assert_eq!(shares(&mut queue, [SECOND / 60]), [1.0]);
        assert!(sleep.is_finished() && queue.running("fade") == 0);
    }
}

#[test]
fn a_share_that_would_round_to_one_stays_below_it() {
    let mut queue = CallQueue::new();
    queue.spawn("day", |co| co.tween(86_400 * SECOND, Vec::push)).unwrap();
    let shares = shares(&mut queue, [86_400 * SECOND - MS, MS]);
    assert!(shares[1] < 1.0 && shares[2] == 1.0, "{shares:?}");
}

#[test]
fn a_tween_counts_from_its_call_and_follows_its_scope() {
    let mut queue = CallQueue::new();
    let scope = queue.scope("slow");
    scope.set_time_scale(0.5).unwrap();
    let fade = async |co: callqueue::Co<Vec<f32>>| {
        let tween = co.tween(2 * SECOND, Vec::push);
        co.next_frame().await;
        tween.await;
    };
    scope.spawn("fade", fade).unwrap();
    assert_eq!(shares(&mut queue, [SECOND; 2]), [0.25, 0.5]);
    scope.set_paused(true);
    assert_eq!(shares(&mut queue, [SECOND]), []);
    scope.set_paused(false);
    assert_eq!(shares(&mut queue, [SECOND, 9 * SECOND, SECOND]), [0.75, 1.0]);
}

#[test]
fn they_panic_if_another_coroutine_polls_them() {
    let (mut queue, lent) = (queue(), Rc::new(Cell::new(None)));
    let (to, from) = (lent.clone(), lent);
    queue.spawn("owner", async move |co| to.set(Some(co.until(never)))).unwrap();
    let thief = queue.spawn("thief", move |_| from.take().unwrap()).unwrap();
    assert!(panic_of(|| flushed(&mut queue)).contains("Co::with"));
    assert_eq!(output(thief), Err(WaitError::Panicked));
}

#[test]
fn a_closure_that_panics_or_is_cancelled_is_dropped_once_and_leaves_no_wait() {
    let (mut queue, drops) = (queue(), Counter::default());
    queue.on_failure(|log, _| log.push(9));
    for name in ["panics", "stopped"] {
        let guard = drops.guard();
        let apply = move |_: &mut Log, share| {
            let _kept = &guard;
            if share > 0.0 {
                fail("in a tween");
            }
        };
        queue.spawn(name, |co| co.tween(SECOND, apply)).unwrap();
    }
    flushed(&mut queue);
    assert_eq!((queue.stop("stopped"), drops.get()), (1, 1));
    assert_eq!((frame(&mut queue, MS), drops.get()), (vec![9], 2));
    assert_eq!(queue.next_deadline(), None);
}

#[test]
fn their_frames_allocate_nothing() {
    let mut queue = queue();
    let fade = queue.spawn("fade", |co| co.tween(SECOND, |_, _| ())).unwrap();
    queue.spawn("wait", |co| co.until(|_| false)).unwrap();
    flushed(&mut queue);
    assert_eq!(measure(|| (0..100).for_each(|_| _ = frame(&mut queue, MS))).allocations, 0);
    assert!(!fade.is_finished());
}
