//! A coroutine's waits end in the order of their deadlines, and its deltas add up.

use std::cell::RefCell;
use std::rc::Rc;
use std::time::Duration;

use callqueue::{CallQueue, Co};
use futures::future::{Either, select};
use futures::stream::FuturesUnordered;
use futures::{FutureExt, StreamExt};

use crate::support::*;

/// What a coroutine logs in a second, which must not depend on the length of the frames.
#[track_caller]
fn in_frames_of_any_length<F: Future<Output = ()> + 'static>(
    start: impl FnOnce(Co<Log>) -> F + Copy + 'static,
) -> Log {
    let [short, medium, long] = [1, 250, 1000].map(|millis| {
        let mut queue = queue();
        queue.spawn("race", start).unwrap();
        flushed(&mut queue);
        Log::from_iter((0..1000 / millis).flat_map(|_| frame(&mut queue, millis * MS)))
    });
    assert!(short == medium && short == long, "{short:?}, {medium:?}, {long:?}");
    short
}

/// Each gives its delay in milliseconds.
fn sleeps(
    co: &Co<Log>,
    millis: &[u32],
) -> FuturesUnordered<impl Future<Output = u32> + Unpin + use<>> {
    millis.iter().map(|&millis| co.sleep(millis * MS).map(move |()| millis)).collect()
}

#[test]
fn a_timeout_beats_a_longer_sleep_and_loses_to_one_that_is_no_longer() {
    let log = in_frames_of_any_length(async |co| {
        let is_ok = co.timeout(100 * MS, co.sleep(200 * MS)).await.is_ok();
        co.with(log(is_ok.into()));
    });
    assert_eq!(log, [0]);
    let log = in_frames_of_any_length(async |co| {
        let race = |millis| co.timeout(100 * MS, co.sleep(millis * MS));
        let (shorter, tied) = futures::join!(race(50), race(100));
        co.with(|log| log.extend([shorter, tied].map(|it| u32::from(it.is_ok()))));
    });
    assert_eq!(log, [1, 1]);
}

#[test]
fn a_race_goes_to_the_earlier_tick_or_sleep() {
    let log = in_frames_of_any_length(async |co| {
        let mut ticks = co.interval(200 * MS);
        let winner = select(Box::pin(ticks.tick()), co.sleep(100 * MS)).map(|it| match it {
            Either::Left(_) => 200,
            Either::Right(_) => 100,
        });
        let winner = winner.await;
        co.with(log(winner));
    });
    assert_eq!(log, [100]);
}

#[test]
fn sleeps_behind_other_wakers_are_ordered_with_the_rest() {
    let log = in_frames_of_any_length(async |co| {
        let each = sleeps(&co, &[240, 10, 200, 30, 30, 20]).for_each(async |it| co.with(log(it)));
        assert!(co.timeout(100 * MS, each).await.is_err());
    });
    assert_eq!(log, [10, 20, 30, 30]);
}

#[test]
fn each_deadline_gets_one_resume_in_the_same_flush() {
    let mut queue = queue();
    queue.spawn("many", async |co| sleeps(&co, &[3, 1, 2, 2, 1]).count().await).unwrap();
    flushed(&mut queue);
    queue.advance(SECOND);
    assert_eq!((queue.flush(&mut Log::new()).unwrap().calls, queue.running("many")), (3, 0));
}

#[test]
fn an_earlier_sleep_that_is_no_longer_polled_holds_nothing_up() {
    let log = in_frames_of_any_length(async |co| {
        let mut forgotten = co.sleep(10 * MS);
        assert!(futures::poll!(&mut forgotten).is_pending());
        co.sleep(20 * MS).await;
        co.with(log(1));
    });
    assert_eq!(log, [1]);
}

#[test]
fn the_order_holds_across_a_pause_and_frames_without_a_flush() {
    let mut queue = queue();
    let race = async |co: Co<Log>| co.timeout(100 * MS, co.sleep(200 * MS)).await.is_ok();
    let task = queue.spawn("race", race).unwrap();
    flushed(&mut queue);
    (0..2).for_each(|_| queue.advance(150 * MS));
    queue.set_paused(true);
    frame(&mut queue, SECOND);
    queue.set_paused(false);
    flushed(&mut queue);
    assert_eq!(output(task), Ok(false));
}

#[test]
fn sleeps_that_escape_a_cancelled_coroutine_still_end() {
    let (mut queue, escaped) = (queue(), Rc::new(RefCell::new(None)));
    let shared = escaped.clone();
    let lend = async move |co: Co<Log>| {
        let mut set = sleeps(&co, &[1, 2, 3]);
        assert!(futures::poll!(set.next()).is_pending());
        shared.replace(Some(set));
        idle(co).await;
    };
    let task = queue.spawn("lend", lend).unwrap();
    flushed(&mut queue);
    queue.advance(SECOND);
    assert!(task.cancel());
    flushed(&mut queue);
    assert_eq!(output(escaped.take().unwrap().collect::<Log>()), [1, 2, 3]);
}

fn walking() -> CallQueue<Log> {
    let mut queue = queue();
    let walk = async |co: Co<Log>| loop {
        co.next_frame().await;
        co.with(log(co.delta().as_millis() as u32));
    };
    queue.spawn("walk", walk).unwrap();
    flushed(&mut queue);
    queue
}

#[test]
fn deltas_lose_nothing_to_pauses_between_advance_and_the_flush() {
    let (mut queue, mut walked) = (walking(), 0);
    for _ in 0..10 {
        queue.advance(10 * MS);
        queue.set_paused(true);
        assert_eq!(frame(&mut queue, SECOND), []);
        queue.set_paused(false);
        walked += (0..6).flat_map(|_| frame(&mut queue, 10 * MS)).sum::<u32>();
    }
    assert_eq!((walked, queue.now()), (700, 700 * MS));
}

#[test]
fn deltas_lose_nothing_to_a_budgeted_flush_or_a_change_of_scale() {
    let mut queue = walking();
    queue.push(log(0)).unwrap();
    queue.advance(10 * MS);
    assert!(queue.flush_while(&mut Log::new(), |_| false).unwrap().remaining);
    queue.set_time_scale(0.5).unwrap();
    assert_eq!([frame(&mut queue, 10 * MS), frame(&mut queue, 10 * MS)], [[15], [5]]);
}

#[test]
fn deltas_add_up_inside_a_combinator_and_beyond_the_range_of_now() {
    let mut queue = walking();
    let boxed = async |co: Co<Log>| {
        FuturesUnordered::from_iter([co.next_frame()]).count().await;
        co.with(log(co.delta().as_millis() as u32));
    };
    frame(&mut queue, Duration::MAX);
    queue.spawn("boxed", boxed).unwrap();
    flushed(&mut queue);
    queue.advance(10 * MS);
    assert_eq!(frame(&mut queue, 20 * MS), [30, 30]);
}

#[test]
fn any_other_resume_has_the_delta_of_the_frame() {
    let mut queue = queue();
    let wait = async |co: Co<Log>| {
        co.next_frame().await;
        co.yield_now().await;
        co.with(log(co.delta().as_millis() as u32));
    };
    queue.spawn("wait", wait).unwrap();
    flushed(&mut queue);
    queue.advance(10 * MS);
    assert_eq!(frame(&mut queue, 20 * MS), [20]);
}

#[test]
fn a_hundred_thousand_coroutines_that_add_up_deltas_fit_the_default_limit() {
    let mut queue = CallQueue::<Duration>::new();
    for n in 0..100_000 {
        let walk = async |co: Co<Duration>| loop {
            co.next_frame().await;
            co.with(|walked| *walked += co.delta());
        };
        queue.spawn(n, walk).unwrap();
    }
    let mut walked = Duration::ZERO;
    queue.flush(&mut walked).unwrap();
    queue.advance(MS);
    queue.flush(&mut walked).unwrap();
    assert_eq!(walked, 100 * SECOND);
}
