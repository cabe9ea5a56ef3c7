//! Faults that the random programs of `tests/model` found, each cut down to its cause.

use std::time::Duration;

use callqueue::CallQueue;

#[test]
fn dropping_the_queue_leaves_each_delta_as_it_was() {
    let (mut queue, second) = (CallQueue::<()>::new(), Duration::from_secs(1));
    let (root, slowed) = (queue.deferrer(), queue.scope("slowed"));
    slowed.set_time_scale(0.5).unwrap();
    queue.advance(2 * second);
    drop(queue);
    assert_eq!((root.delta(), slowed.delta()), (2 * second, second));
}
