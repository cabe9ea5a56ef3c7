//! Times and scales at the limits of their types.

use std::time::Duration;

use callqueue::{CallQueue, Co};

use crate::support::*;

const HOUR: Duration = Duration::from_secs(3600);

async fn count_hours(co: Co<Log>) {
    let mut hours = co.interval(HOUR);
    loop {
        let ticks = hours.tick().await;
        co.with(log(ticks));
    }
}

fn assert_time_works(queue: &mut CallQueue<Log>) {
    assert_eq!(queue.now(), Duration::MAX);
    let timer = queue.push_after(HOUR, log(10)).unwrap();
    queue.restart("hours", count_hours).unwrap();
    flushed(queue);
    assert_eq!((frame(queue, SECOND), queue.delta()), (vec![], SECOND));
    assert_eq!([timer.time_left(), queue.next_deadline()], [Some(HOUR - SECOND); 2]);
    assert_eq!(frame(queue, HOUR - SECOND), [10, 1]);
    assert_eq!(frame(queue, 3 * HOUR), [3]);
    assert_eq!(queue.now(), Duration::MAX);
}

#[test]
fn time_works_again_after_the_largest_scale() {
    let mut queue = queue();
    queue.set_time_scale(f64::MAX).unwrap();
    (0..1000).for_each(|_| queue.advance(SECOND / 60));
    queue.set_time_scale(1.0).unwrap();
    assert_time_works(&mut queue);
}

#[test]
fn time_works_again_after_the_largest_steps() {
    let mut queue = queue();
    (0..100).for_each(|_| queue.advance(Duration::MAX));
    assert_time_works(&mut queue);
}

#[test]
fn timers_and_deltas_work_after_the_largest_step_at_the_largest_scale() {
    let mut queue = queue();
    queue.set_time_scale(f64::MAX).unwrap();
    queue.advance(Duration::MAX);
    queue.set_time_scale(1.0).unwrap();
    queue.push_after(HOUR, log(1)).unwrap();
    assert_eq!((frame(&mut queue, SECOND), queue.delta()), (vec![], SECOND));
    assert_eq!(frame(&mut queue, HOUR), [1]);
}

#[test]
fn a_wait_of_the_largest_duration_has_no_deadline() {
    const MAX: Duration = Duration::MAX;
    for scale in [1.0, 0.5, f64::MAX] {
        let mut queue = queue();
        queue.set_time_scale(scale).unwrap();
        let timer = queue.push_after(MAX, log(1)).unwrap();
        queue.spawn("wait", |co| co.sleep(MAX)).unwrap();
        queue.spawn("wait", |co| co.sleep_until(MAX)).unwrap();
        queue.spawn("wait", async |co| co.interval(MAX).tick().await).unwrap();
        queue.spawn("wait", async |co| co.interval_at(MAX, SECOND).tick().await).unwrap();
        flushed(&mut queue);
        assert_eq!(queue.next_deadline(), None);
        assert_eq!(frame(&mut queue, MAX), []);
        assert_eq!((timer.time_left(), queue.running("wait")), (Some(MAX), 4));
    }
}
