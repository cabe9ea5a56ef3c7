//! An interval that has many ticks in one frame, each with follow-up work.

use std::time::Duration;

use callqueue::Co;

use super::saw;
use crate::driver::{byte, one_of};

/// The turns that one flush may chain, after the first, which it has not made itself.
const MOST_CHAINED: u32 = 100_000;
const PERIOD: Duration = Duration::from_micros(5);

pub fn run() {
    let is_long = byte() % 16 == 15 && !cfg!(miri);
    let points = if is_long { MOST_CHAINED + 50 } else { one_of([2, 10, 40]) };
    let calls = if is_long { 0 } else { one_of([1, 3]) };
    // That is enough for the follow-ups of the first turn and of any one other.
    let mut queue = super::queue(2 * calls);
    let ticks = async move |co: Co<Vec<u32>>| {
        let mut interval = co.interval(PERIOD);
        loop {
            let count = interval.tick().await;
            co.with(|counts| counts.push(count));
            (0..calls).for_each(|_| co.push(|_| {}).unwrap());
        }
    };
    queue.spawn("ticks", ticks).unwrap();
    let mut counts = Vec::new();
    queue.flush(&mut counts).unwrap();
    queue.advance(PERIOD * points);
    queue.flush(&mut counts).expect("chained deadlines are no runaway");

    let single = points.min(1 + MOST_CHAINED);
    let mut expected = vec![1; single as usize];
    expected.extend(is_long.then_some(points - single));
    assert!(counts == expected, "{} ticks, the last of {:?}", counts.len(), counts.last());
    is_long.then(|| saw("a chain of deadlines that is cut"));
}
