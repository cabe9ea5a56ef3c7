//! What reads the wall clock: `flush_for`, `runaway_time`, `catch_up` and profiles.

use std::time::Duration;

use callqueue::{CallQueue, Deferrer};

use crate::clock::Clock;
use crate::show;

/// Queues `links` calls, each from the one before.
fn chain(defer: Deferrer<u32>, clock: Clock, links: u32) {
    let link = defer.clone().push_named("link", move |ran| {
        clock.spend_a_millisecond();
        *ran += 1;
        if links > 1 {
            chain(defer, clock, links - 1);
        }
    });
    link.unwrap();
}

pub fn spend_a_budget(clock: Clock) {
    let (mut queue, mut ran) = (CallQueue::with_config(clock.config()), 0);
    for _ in 0..10 {
        chain(queue.deferrer(), clock, 2);
    }
    let budget = Duration::from_millis(4);
    let first = queue.flush_for(&mut ran, budget).unwrap().calls;
    match clock {
        // It runs as `flush_once`.
        _ if clock.is_missing() => assert_eq!(first, 10),
        Clock::Fake => assert_eq!(first, 4),
        _ => assert!((1..=5).contains(&first), "{first} calls"),
    }
    while queue.flush_for(&mut ran, budget).unwrap().remaining {}
    show!("flush_for ran {ran} calls");
}

pub fn run_away(clock: Clock) {
    const LIMIT: usize = 200;
    let config = clock.config().runaway_limit(LIMIT).runaway_time(Duration::from_millis(20));
    let mut queue = CallQueue::with_config(config);
    chain(queue.deferrer(), clock, u32::MAX);
    let runaway = queue.flush(&mut 0).unwrap_err();
    if clock.is_missing() {
        assert_eq!(runaway.calls, 1 + LIMIT);
    } else {
        assert!(runaway.calls < 50, "{} calls", runaway.calls);
    }
    if clock == Clock::Fake {
        show!("the runaway ran {} calls", runaway.calls);
    }
    show!("culprits {:?}", Vec::from_iter(runaway.culprits.iter().map(|it| &it.name)));
}

/// Without a clock, `catch_up` panics, which would end the game.
pub fn follow_the_clock(clock: Clock) {
    if clock == Clock::Default {
        return;
    }
    let (mut queue, mut has_rung) = (CallQueue::<bool>::with_config(clock.config()), false);
    queue.catch_up(Duration::MAX);
    clock.spend_a_millisecond();
    queue.push_after(Duration::from_millis(3), |has_rung| *has_rung = true).unwrap();
    let mut turns = 0;
    while queue.next_deadline().is_some() {
        clock.spend_a_millisecond();
        queue.catch_up(Duration::MAX);
        queue.flush(&mut has_rung).unwrap();
        turns += 1;
    }
    assert!(turns == 3 || (clock == Clock::Host && turns < 3), "{turns} turns");
    show!("catch_up rang the timer: {has_rung}");
}

pub fn take_a_profile(clock: Clock) {
    let mut queue = CallQueue::with_config(clock.config());
    queue.set_profiling(true);
    chain(queue.deferrer(), clock, 5);
    queue.spawn("think", async move |_| clock.spend_a_millisecond()).unwrap();
    queue.flush(&mut 0).unwrap();

    let mut profile = queue.take_profile();
    if clock == Clock::Fake {
        show!("{profile}");
    }
    profile.rows.sort_by_key(|row| row.runs);
    for row in profile.rows {
        assert_eq!(row.total.is_zero(), clock.is_missing());
        show!("`{}` ran {} times", row.name, row.runs);
    }
}
