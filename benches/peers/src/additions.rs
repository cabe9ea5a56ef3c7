//! The rows for methods that the first release lacks. They are never built for an earlier commit.

use std::hint::black_box;
use std::rc::Rc;
use std::time::Duration;

use callqueue::Co;

use crate::deadlines::Delays;
use crate::harness::{FRAME, SINK};
use crate::race::{Contestant, Race, contestant, race};
use crate::sleeps::{Clock, SLEEPERS, pool_of};
use crate::today::{roomy_queue, sleeps};
use crate::versions::NAMES;
use crate::{next_frame, scoped, threads};

fn today<R: FnMut() + 'static>(set_up: fn() -> R) -> Vec<Contestant> {
    vec![contestant(NAMES[0], set_up)]
}

fn named_calls() -> impl FnMut() {
    let mut queue = roomy_queue::<()>();
    move || {
        // A script binding learns its names at run time.
        let (name, salt) = black_box(("on_hit", 7));
        for n in 0..scoped::CALLS {
            queue.push_named(name, move |_| SINK.add(n ^ salt)).unwrap();
        }
        queue.flush(&mut ()).unwrap();
    }
}

/// Every period is longer than a frame, so each tick stands for one period.
fn period(seed: u64) -> Duration {
    Delays::new(seed).draw()
}

fn intervals() -> impl FnMut() {
    let queue = roomy_queue::<()>();
    for n in 0..SLEEPERS {
        let repeat = async move |co: Co| {
            let mut interval = co.interval(period(n));
            loop {
                SINK.add(interval.tick().await.into());
            }
        };
        queue.spawn(n, repeat).unwrap();
    }
    sleeps::settled_frames(queue)
}

async fn repeat_on_a_grid(clock: Rc<Clock>, seed: u64) {
    let (period, mut deadline) = (period(seed), Duration::ZERO);
    loop {
        deadline += period;
        clock.sleep_until(deadline).await;
        SINK.add(1);
    }
}

fn calls_with_a_deferrer() -> impl FnMut() {
    let mut queue = roomy_queue::<()>();
    threads::produce_and_flush(
        1,
        queue.sender(),
        |to, calls| {
            for call in (0..calls).map(threads::call) {
                to.push_with_deferrer(move |_, defer| {
                    black_box(defer);
                    call();
                })
                .unwrap();
            }
        },
        move || _ = queue.flush(&mut ()).unwrap(),
    )
}

pub fn local_races() -> Vec<Race> {
    let ticks_in_a_frame: f64 = (0..SLEEPERS).map(|n| FRAME.div_duration_f64(period(n))).sum();
    let boxes = vec![contestant("Vec<Box>", next_frame::boxes)];
    let pool = vec![contestant("LocalPool and a heap", || pool_of(repeat_on_a_grid))];
    vec![
        race("`push_named`, 1,000 calls", scoped::CALLS, today(named_calls), boxes),
        race("10,000 coroutines on an `interval`", ticks_in_a_frame as u64, today(intervals), pool),
    ]
}

pub fn thread_races() -> Vec<Race> {
    let (ours, peers) = (today(calls_with_a_deferrer), vec![threads::crossbeam_calls(1)]);
    vec![race("`push_with_deferrer` from 1 thread", threads::CALLS, ours, peers)]
}
