//! Fixed steps are rounded, and waits still end in the step that they should.

use std::time::Duration;

use callqueue::CallQueue;

use crate::support::*;

const MICROSECOND: Duration = Duration::from_micros(1);

fn steps_at(rate: u32) -> [Duration; 3] {
    [
        SECOND / rate,
        Duration::from_secs_f64(1.0 / f64::from(rate)),
        Duration::from_secs_f32(1.0 / rate as f32),
    ]
}

/// Sets a timer for each wait, and checks that it fires in the step that is paired with it.
fn assert_steps(step: Duration, waits: impl IntoIterator<Item = (Duration, u32)>) {
    let mut queue = CallQueue::<u32>::new();
    // The fraction that is carried must not matter.
    (0..7).for_each(|_| queue.advance(step));
    let (began, mut last) = (queue.now(), 0);
    for (wait, steps) in waits {
        let defer = queue.deferrer();
        let check = move |&mut now: &mut u32| {
            assert_eq!(now, steps, "{wait:?} in steps of {step:?}");
            assert!(defer.now() + MICROSECOND >= began + wait);
        };
        queue.push_after(wait, check).unwrap();
        last = last.max(steps);
    }
    for mut now in 1..=last {
        queue.advance(step);
        queue.flush(&mut now).unwrap();
    }
    assert_eq!(queue.next_deadline(), None, "a wait is late in steps of {step:?}");
    assert!(queue.now() - began - step * last < Duration::from_nanos(last.into()));
}

#[test]
fn a_wait_of_n_steps_ends_in_step_n_at_every_rate() {
    for rate in 30..=240 {
        for step in steps_at(rate) {
            let waits = |n| [(step * n, n), (SECOND * n / rate, n)];
            assert_steps(step, [1, 2, 7, rate, 3 * rate].into_iter().flat_map(waits));
        }
    }
}

#[test]
fn steps_stay_whole_for_an_hour() {
    for (rate, kind) in [(30, 2), (60, 0), (60, 1), (144, 0)] {
        let step = steps_at(rate)[kind];
        let waits = |seconds| [SECOND, step * rate].map(|one| (one * seconds, rate * seconds));
        assert_steps(step, [26, 600, 3600].into_iter().flat_map(waits));
    }
}

#[test]
fn a_wait_that_is_made_from_an_f32_ends_in_its_step_for_half_a_minute() {
    for rate in [50, 60, 144] {
        let wait = |n| (Duration::from_secs_f32(n as f32 / rate as f32), n);
        steps_at(rate).into_iter().for_each(|step| assert_steps(step, (1..=30 * rate).map(wait)));
    }
}

#[test]
fn an_interval_and_a_chain_of_sleeps_keep_their_beat() {
    for (rate, step) in [60, 240].into_iter().flat_map(|rate| steps_at(rate).map(|it| (rate, it))) {
        let mut queue = queue();
        let count = async |co: callqueue::Co<Log>| {
            let mut seconds = co.interval(SECOND);
            loop {
                let ticks = seconds.tick().await;
                co.with(log(ticks));
            }
        };
        queue.spawn("count", count).unwrap();
        // Each of these lengths is one step, rounded in its own way.
        for length in steps_at(rate) {
            let repeat = async move |co: callqueue::Co<Log>| loop {
                co.sleep(length).await;
                co.with(log(0));
            };
            queue.spawn("repeat", repeat).unwrap();
        }
        flushed(&mut queue);
        for number in 1..=60 * rate {
            let mut logged = frame(&mut queue, step);
            logged.sort_unstable();
            let expected = if number % rate == 0 { &[0, 0, 0, 1][..] } else { &[0, 0, 0] };
            assert_eq!(logged, expected, "in step {number} of {step:?}");
        }
    }
}

#[test]
fn steps_of_whole_milliseconds_gain_nothing() {
    for millis in 0..=1100 {
        let (mut queue, step) = (queue(), Duration::from_millis(millis));
        (0..20).for_each(|_| queue.advance(step));
        assert_eq!(queue.now(), step * 20);
    }
}

#[test]
fn no_wait_ends_more_than_a_microsecond_early_in_its_own_time() {
    for scale in [1, 4, 1000, 5000] {
        let mut queue = queue();
        queue.set_time_scale(scale.into()).unwrap();
        queue.push_after(SECOND * scale, log(1)).unwrap();
        queue.push_after(SECOND * scale + Duration::from_nanos(1001), log(2)).unwrap();
        assert_eq!(frame(&mut queue, SECOND), [1]);
        assert_eq!(frame(&mut queue, 2 * MICROSECOND), [2]);
    }
}

#[test]
fn a_tiny_step_ends_no_wait_early() {
    let mut queue = queue();
    queue.push_after(Duration::from_nanos(500), log(1)).unwrap();
    assert_eq!(frame(&mut queue, Duration::from_nanos(499)), []);
    assert_eq!(frame(&mut queue, Duration::from_nanos(1)), [1]);
}
