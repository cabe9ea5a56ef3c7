//! Finding the next deadline, for a loop that sleeps and for a flush.

use std::time::Duration;

use super::{SECOND, steps};
use crate::{CallQueue, Co, Config, Task};

const MS: Duration = Duration::from_millis(1);

/// Takes many turns beside timers whose delays are drawn from `millis`.
#[track_caller]
fn assert_level(millis: std::ops::Range<u32>, turn: impl Fn(&mut CallQueue, &[Task], Duration)) {
    const TIMERS: usize = 1000;
    let (mut queue, mut random) = (CallQueue::new(), fastrand::Rng::with_seed(1));
    let mut delay = || MS * random.u32(millis.clone());
    let timers = Vec::from_iter((0..TIMERS).map(|_| queue.push_after(delay(), |_| ()).unwrap()));
    let mut total = 0;
    for _ in 0..150 {
        turn(&mut queue, &timers, delay());
        let earliest = timers.iter().filter_map(Task::time_left).min();
        total += steps(|| assert_eq!(queue.next_deadline(), earliest));
    }
    // That allows for sorting them once, but not for a scan on each turn.
    assert!(total < 100 * TIMERS, "{total} steps for {millis:?}");
}

#[test]
fn a_short_timer_comes_and_goes_beside_far_ones() {
    for millis in [20_000..30_000, 300_000..360_000, 10_000_000..20_000_000] {
        assert_level(millis, |queue, _, _| {
            queue.push_after(5 * MS, |_| ()).unwrap();
            assert_eq!(queue.next_deadline(), Some(5 * MS));
            queue.advance(5 * MS);
            assert_eq!(queue.flush(&mut ()).unwrap().calls, 1);
        });
    }
}

#[test]
fn the_earliest_keep_alive_is_always_renewed() {
    for millis in [100..104, 20_000..21_000, 300_000..360_000, 10_000_000..20_000_000] {
        assert_level(millis, |_, timers, delay| {
            assert!(timers.iter().min_by_key(|it| it.time_left()).unwrap().set_time_left(delay));
        });
    }
}

#[test]
fn chained_waits_join_a_crowd_of_deadlines_in_any_order() {
    let [few, many] = [500, 8000].map(|items| {
        let (mut queue, mut random) = (
            CallQueue::<()>::with_config(Config::new().runaway_time(Duration::MAX)),
            fastrand::Rng::with_seed(1),
        );
        for n in 0..items {
            let naps = [(); 3].map(|()| Duration::from_micros(random.u64(1..300_000)));
            let sleeps = async move |co: Co| {
                for nap in naps {
                    co.sleep(nap).await;
                }
            };
            queue.spawn(n, sleeps).unwrap();
        }
        queue.flush(&mut ()).unwrap();
        steps(|| {
            queue.advance(SECOND);
            assert_eq!(queue.flush(&mut ()).unwrap().calls, 3 * items);
        }) / items
    });
    assert!(few > 10 && many < 2 * few, "{few} steps for each grew to {many}");
}
