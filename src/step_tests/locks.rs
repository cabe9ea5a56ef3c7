//! What one thread does in an ordinary frame takes no lock, even while others could send.

use std::future::pending;
use std::time::Duration;

use crate::CallQueue;
use crate::sync::LOCKS;

/// The locks that `frame` takes once the queue is warm.
fn locks(frame: impl Fn(&mut CallQueue)) -> usize {
    let mut queue = CallQueue::new();
    let _sender = queue.sender();
    let cold = LOCKS.get();
    (0..3).for_each(|_| frame(&mut queue));
    let warm = LOCKS.get();
    assert!(warm > cold, "the first memory comes from the pool");
    (0..1000).for_each(|_| frame(&mut queue));
    LOCKS.get() - warm
}

#[test]
fn a_push_and_its_flush() {
    let frame = |queue: &mut CallQueue| {
        queue.push(|_| ()).unwrap();
        assert_eq!(queue.flush(&mut ()).unwrap().calls, 1);
    };
    assert_eq!(locks(frame), 0);
}

#[test]
fn a_timer_and_a_short_coroutine() {
    let frame = |queue: &mut CallQueue| {
        queue.push_after(Duration::ZERO, |_| ()).unwrap();
        queue.spawn("short", async |_| ()).unwrap();
        queue.advance(Duration::from_millis(16));
        assert_eq!(queue.flush(&mut ()).unwrap().calls, 2);
    };
    assert_eq!(locks(frame), 0);
}

#[test]
fn cancelling_a_task() {
    let cancel = |queue: &mut CallQueue| {
        assert!(queue.spawn("idle", |_| pending::<()>()).unwrap().cancel());
        assert!(queue.push_after(Duration::from_secs(1), |_| ()).unwrap().cancel());
    };
    assert_eq!(locks(cancel), 0);
}

#[test]
fn restarting() {
    let restart = |queue: &mut CallQueue| {
        queue.restart("idle", |_| pending::<()>()).unwrap();
        queue.flush(&mut ()).unwrap();
    };
    assert_eq!(locks(restart), 0);
}

#[test]
fn awaiting_a_child() {
    let parent = |queue: &mut CallQueue| {
        queue.spawn("parent", async |co| co.spawn("child", async |_| 1).unwrap().await).unwrap();
        assert_eq!(queue.flush(&mut ()).unwrap().calls, 3);
    };
    assert_eq!(locks(parent), 0);
}
