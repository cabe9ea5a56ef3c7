//! Where waits stop counting from their deadline, and what keeps a deadline from starving.

use std::time::Duration;

use callqueue::{CallQueue, Co, Deferrer};
use futures::future::{join, join_all};

use crate::allocator::{failing_from, measure};
use crate::fake_clock::FakeClock;
use crate::support::*;

/// Starts a loop of sleeps that does `work` after each.
fn repeat(queue: &mut CallQueue<Log>, period: Duration, mut work: impl FnMut(&mut Log) + 'static) {
    let sleeps = async move |co: Co<Log>| loop {
        co.sleep(period).await;
        co.with(&mut work);
    };
    queue.spawn("repeat", sleeps).unwrap();
    flushed(queue);
}

fn one(log: &mut Log) {
    log.push(1);
}

#[test]
fn a_cutscene_is_skipped_in_one_frame_also_beside_a_quick_interval() {
    let mut queue = guarded(10);
    let cutscene = async |co: Co<Log>| {
        for line in 0..20 {
            co.sleep(3 * SECOND).await;
            co.with(log(line));
        }
    };
    let hums = async |co: Co<Log>| {
        let mut interval = co.interval(5 * MS);
        loop {
            interval.tick().await;
            co.push(|_| ()).unwrap();
        }
    };
    queue.spawn("cutscene", cutscene).unwrap();
    queue.spawn("hums", hums).unwrap();
    flushed(&mut queue);
    queue.set_time_scale(1e6).unwrap();
    assert_eq!(frame(&mut queue, 16 * MS), Log::from_iter(0..20));
}

#[test]
fn a_flush_chains_a_hundred_thousand_turns_and_a_tick_then_counts_the_rest() {
    let mut queue = queue();
    let count = async |co: Co<Log>| {
        let mut interval = co.interval(Duration::from_micros(2));
        loop {
            let ticks = interval.tick().await;
            co.with(log(ticks));
        }
    };
    queue.spawn("count", count).unwrap();
    flushed(&mut queue);
    let counts = frame(&mut queue, SECOND);
    assert_eq!((counts.len(), counts.iter().sum::<u32>()), (100_002, 500_000));
}

#[test]
fn a_breakpoint_and_a_week_of_catching_up_are_not_replayed() {
    let mut queue = queue();
    repeat(&mut queue, 100 * MS, one);
    assert_eq!([50 * SECOND, 99 * MS, MS].map(|dt| frame(&mut queue, dt).len()), [1, 0, 1]);

    for (period, away) in [(3600 * SECOND, 7 * 24 * 3600 * SECOND), (100 * MS, 350 * MS)] {
        let clock = FakeClock::default();
        let mut queue = CallQueue::with_config(clock.config());
        queue.catch_up(MS);
        let defer = queue.deferrer();
        repeat(&mut queue, period, move |log| log.push(defer.overshoot().as_nanos() as u32));
        clock.spend(away);
        queue.catch_up(MS);
        assert_eq!((flushed(&mut queue), queue.next_deadline()), (vec![0], Some(period)));
    }
}

#[test]
fn a_wait_of_no_time_ends_after_the_next_advance() {
    fn again(defer: Deferrer<Log>) {
        defer.clone().push_after(Duration::ZERO, |log| (log.push(2), again(defer)).1).unwrap();
    }
    let mut queue = queue();
    repeat(&mut queue, Duration::ZERO, one);
    again(queue.deferrer());
    assert!((0..5).all(|_| frame(&mut queue, 16 * MS) == [1, 2]));
}

#[test]
fn work_that_a_pause_held_counts_from_now() {
    let mut queue = queue();
    repeat(&mut queue, 10 * MS, one);
    queue.advance(55 * MS);
    queue.set_paused(true);
    assert!(queue.is_empty());
    queue.set_paused(false);
    assert_eq!((flushed(&mut queue), queue.next_deadline()), (vec![1], Some(10 * MS)));
}

#[test]
fn a_loop_that_costs_more_than_its_period_does_not_make_each_frame_longer() {
    let clock = FakeClock::default();
    let (mut queue, worker) = (CallQueue::with_config(clock.config()), clock.clone());
    repeat(&mut queue, 10 * MS, move |_| worker.spend(15 * MS));
    let mut dt = 16 * MS;
    for _ in 0..100 {
        let began = clock.now();
        frame(&mut queue, dt);
        dt = (clock.now() - began).max(16 * MS);
        assert!(dt <= 135 * MS, "{dt:?}");
    }
}

#[test]
fn deadlines_that_were_due_are_no_follow_up_work() {
    for follow_ups in [0, 1] {
        let clock = FakeClock::default();
        let mut queue = CallQueue::<Log>::with_config(
            clock.config().runaway_limit(10_000 * follow_ups + 20_000),
        );
        for n in 0..10_000 {
            let (clock, defer) = (clock.clone(), queue.deferrer());
            let slow = move |_: &mut Log| {
                clock.spend(MS);
                (0..follow_ups).for_each(|_| defer.push(log(n)).unwrap());
            };
            queue.push_after(MS + Duration::from_micros(n.into()), slow).unwrap();
        }
        assert_eq!((frame(&mut queue, 16 * MS).len(), clock.reads()), (10_000 * follow_ups, 0));
    }
    let mut queue = guarded(0);
    (0..100).for_each(|n| drop(queue.push_after(n * MS, log(n)).unwrap()));
    assert_eq!(frame(&mut queue, SECOND), Log::from_iter(0..100));
}

#[test]
fn an_ordinary_frame_with_a_short_chain_reads_no_clock_and_allocates_nothing() {
    let clock = FakeClock::default();
    let (mut queue, mut logged) =
        (CallQueue::with_config(clock.config()), Log::with_capacity(1000));
    repeat(&mut queue, 4 * MS, one);
    let usage = measure(|| {
        for _ in 0..100 {
            queue.advance(16 * MS);
            queue.flush(&mut logged).unwrap();
        }
    });
    assert_eq!((logged.len(), clock.reads(), usage.allocations), (400, 0, 0));
}

/// Sleeps of one coroutine at 10 and 30, and a timer at 20 that defers a 0.
fn interleaved() -> CallQueue<Log> {
    let mut queue = queue();
    let nap = async |co: &Co<Log>, millis| (co.sleep(millis * MS).await, co.with(log(millis)));
    queue.spawn("naps", async move |co| join(nap(&co, 30), nap(&co, 10)).await).unwrap();
    let defer = queue.deferrer();
    queue.push_after(20 * MS, move |ran| (ran.push(20), defer.push(log(0)).unwrap()).0).unwrap();
    flushed(&mut queue);
    queue.advance(50 * MS);
    queue.push(log(1)).unwrap();
    queue
}

#[test]
fn deadlines_that_are_left_keep_their_order_and_a_resume_each_and_need_no_memory() {
    assert_eq!(flushed(&mut interleaved()), [1, 10, 20, 0, 30]);

    let (mut queue, mut ran) = (interleaved(), Log::with_capacity(10));
    failing_from(1, || assert!(queue.flush_once(&mut ran).remaining));
    assert_eq!(ran, [1, 10, 20, 30]);

    let mut queue = interleaved();
    queue.advance(MS);
    queue.push(log(2)).unwrap();
    assert_eq!(flushed(&mut queue), [1, 10, 20, 30, 2, 0]);

    let (mut queue, mut ran) = (interleaved(), Log::new());
    while queue.flush_while(&mut ran, |_| false).unwrap().remaining {}
    assert_eq!(ran, [1, 10, 20, 30, 0]);
}

#[test]
fn the_deadlines_of_many_frames_keep_their_places_among_other_work() {
    let mut queue = queue();
    (0..100).for_each(|n| drop(queue.push_after((n + 1) * MS, log(3 * n)).unwrap()));
    for n in 0..100 {
        queue.advance(MS);
        queue.advance(Duration::ZERO);
        queue.push(log(3 * n + 1)).unwrap();
        (0..20).for_each(|_| queue.push_latest(n, log(3 * n + 2)).unwrap());
    }
    assert_eq!(flushed(&mut queue), Log::from_iter(0..300));
}

#[test]
fn two_intervals_of_one_coroutine_each_wake_in_every_frame_under_flush_once() {
    let (mut queue, mut ran) = (queue(), Log::new());
    let beat = async |co: &Co<Log>, first| {
        let mut interval = co.interval_at(first * MS, 16 * MS);
        loop {
            interval.tick().await;
            co.with(log(first));
        }
    };
    let spin = async |co: &Co<Log>| loop {
        co.yield_now().await
    };
    queue.spawn("beats", async move |co| join(beat(&co, 5), beat(&co, 9)).await).unwrap();
    queue.spawn("restless", async move |co| join(beat(&co, 7), spin(&co)).await).unwrap();
    queue.flush_once(&mut ran);
    for _ in 0..100 {
        queue.advance(16 * MS);
        queue.flush_once(&mut ran);
    }
    assert_eq!(ran, [5, 7, 9].repeat(100));
}

#[test]
fn ten_thousand_sleeps_that_tie_share_one_resume() {
    let mut queue = queue();
    queue
        .spawn("many", async |co| drop(join_all((0..10_000).map(|_| co.sleep(MS))).await))
        .unwrap();
    queue.spawn("few", async |co| drop(join_all((0..10).map(|_| co.sleep(2 * MS))).await)).unwrap();
    flushed(&mut queue);
    queue.advance(SECOND);
    let mut resumes = 0;
    queue.flush_while(&mut Log::new(), |_| (resumes += 1, true).1).unwrap();
    assert_eq!((resumes, queue.next_deadline()), (2, None));
}

#[test]
fn work_without_end_under_a_budget_holds_no_sleep_up() {
    let mut queue = queue();
    repeat(&mut queue, 16 * MS, one);
    queue
        .spawn("spins", async |co| {
            loop {
                co.yield_now().await
            }
        })
        .unwrap();
    let mut ran = Log::new();
    for _ in 0..=60 {
        let mut left = 10;
        assert!(queue.flush_while(&mut ran, |_| (left -= 1, left > 0).1).unwrap().remaining);
        queue.advance(16 * MS);
    }
    assert_eq!(ran.len(), 60);
}

#[test]
fn a_flood_holds_a_timer_up_by_no_more_than_its_bound() {
    let mut queue = queue();
    let (worker, mut ran) = (queue.sender().bounded(50), Log::new());
    queue.push_after(5 * 16 * MS, log(1)).unwrap();
    let mut ran_when_due = 0;
    for frame in 1..=20 {
        queue.advance(16 * MS);
        ran_when_due = if frame == 5 { ran.len() } else { ran_when_due };
        let mut left = 10;
        let flood = |_: &Log| {
            while worker.push(log(0)).is_ok() {}
            (left -= 1, left > 0).1
        };
        worker.push(log(0)).ok();
        queue.flush_while(&mut ran, flood).unwrap();
    }
    assert!(ran.iter().position(|&it| it == 1).unwrap() <= ran_when_due + 50);
}

#[test]
fn a_phase_comes_after_the_deadlines_that_are_due_and_their_chains() {
    let (mut queue, mut ran) = (queue(), Log::new());
    let step = async |co: Co<Log>| (co.phase("physics").await, co.with(log(2))).1;
    queue.spawn("step", step).unwrap();
    repeat(&mut queue, 8 * MS, one);
    let defer = queue.deferrer();
    queue.push_after(MS, move |_| drop(defer.spawn("too late", step))).unwrap();
    queue.advance(16 * MS);
    assert_eq!(queue.flush_phase(&mut ran, "physics", MS).unwrap().calls, 5);
    assert_eq!(ran, [1, 1, 2]);
    queue.advance(16 * MS);
    queue.flush_phase_once(&mut ran, "physics", MS);
    assert_eq!(ran[3..], [1, 2]);
}

#[test]
fn a_deadline_that_waits_for_its_turn_is_ready_work() {
    let (mut queue, wakes) = watched(untimed());
    (1..=2).for_each(|n| drop(queue.push_after(n * MS, log(n)).unwrap()));
    queue.advance(SECOND);
    assert_eq!((queue.is_empty(), queue.next_deadline()), (false, Some(Duration::ZERO)));
    flushed(&mut queue);
    (1..=2).for_each(|n| drop(queue.push_after(n * MS, log(n)).unwrap()));
    queue.advance(SECOND);
    queue.flush_while(&mut Log::new(), |_| false).unwrap();
    assert_eq!((wakes.get(), queue.is_empty()), (3, false));
}
