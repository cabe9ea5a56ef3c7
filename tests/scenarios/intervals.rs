//! Repeats, and the order of timers and sleeps.

use std::time::Duration;

use callqueue::{Co, Deferrer};

use crate::support::*;

/// Logs the count of each tick.
fn repeat(to: &Deferrer<Log>, period: Duration) {
    let ticks = async move |co: Co<Log>| {
        let mut interval = co.interval(period);
        loop {
            let count = interval.tick().await;
            co.with(log(count));
        }
    };
    to.spawn("repeat", ticks).unwrap();
}

#[test]
fn an_interval_keeps_its_rate_at_any_frame_rate() {
    for rate in [30, 60, 144] {
        let mut queue = queue();
        repeat(&queue, 125 * MS);
        flushed(&mut queue);
        let steps = (0..10 * rate).map(|n| SECOND * (n + 1) / rate - SECOND * n / rate);
        assert_eq!(steps.flat_map(|dt| frame(&mut queue, dt)).sum::<u32>(), 80);
    }
}

#[test]
fn a_tick_counts_the_periods_of_a_long_frame() {
    let mut queue = queue();
    repeat(&queue, 10 * MS);
    flushed(&mut queue);
    assert_eq!((0..25).flat_map(|_| frame(&mut queue, 40 * MS)).sum::<u32>(), 100);
    assert_eq!(frame(&mut queue, 3600 * SECOND), [360_000]);
    assert_eq!(frame(&mut queue, Duration::MAX), [u32::MAX]);
}

#[test]
fn a_zero_period_ticks_once_a_frame_and_never_in_its_first() {
    let mut queue = queue();
    repeat(&queue, Duration::ZERO);
    assert_eq!(flushed(&mut queue), []);
    assert_eq!([Duration::ZERO, SECOND].map(|dt| frame(&mut queue, dt)), [[1], [1]]);
}

#[test]
fn a_dropped_tick_loses_nothing() {
    let mut queue = queue();
    let impatient = async |co: Co<Log>| {
        let mut interval = co.interval(SECOND);
        assert!(co.timeout(500 * MS, interval.tick()).await.is_err());
        co.sleep(2 * SECOND).await;
        let count = interval.tick().await;
        co.with(log(count));
    };
    queue.spawn("impatient", impatient).unwrap();
    flushed(&mut queue);
    assert_eq!([500 * MS, 2 * SECOND].map(|dt| frame(&mut queue, dt)), [vec![], vec![2]]);
}

#[test]
fn timers_and_sleeps_of_all_scopes_run_in_the_order_that_they_fell_due() {
    let mut queue = queue();
    let fast = queue.scope("fast");
    fast.set_time_scale(2.0).unwrap();
    queue.push_after(200 * MS, log(5)).unwrap();
    fast.push_after(300 * MS, log(4)).unwrap();
    queue.spawn("sleep", async |co| (co.sleep(100 * MS).await, co.with(log(3)))).unwrap();
    queue.spawn("frame", async |co| (co.next_frame().await, co.with(log(2)))).unwrap();
    flushed(&mut queue);
    queue.push_next_frame(log(1)).unwrap();
    assert_eq!(frame(&mut queue, 250 * MS), [1, 2, 3, 4, 5]);
}

#[test]
fn a_spawned_sleep_starts_at_its_first_poll() {
    let mut queue = queue();
    queue.spawn("sleep", async |co| (co.sleep(SECOND).await, co.with(log(2)))).unwrap();
    queue.push_after(SECOND, log(1)).unwrap();
    assert_eq!([(); 2].map(|()| frame(&mut queue, SECOND)), [[1], [2]]);
}
