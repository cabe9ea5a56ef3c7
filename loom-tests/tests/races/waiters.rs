use std::time::Duration;

use callqueue_loom::{PushError, WaitError};
use loom::thread;

use crate::cancels::parked;
use crate::*;

const NEVER: Duration = Duration::MAX;

/// An event loop that flushes only when the hook tells it to.
fn no_wake_is_lost(flush: fn(&mut CallQueue<Log>, &mut Log) -> bool) {
    let event = Event::default();
    let mut queue = CallQueue::with_config(event.config());
    let ((_task, waker), sender) = (parked(&mut queue, &Drops::default()), queue.sender());
    let worker = thread::spawn(move || {
        sender.push(log(2)).unwrap();
        waker.wake();
        sender.push(log(3)).unwrap();
    });
    let mut ran = Log::new();
    while ran.len() < 3 {
        event.wait();
        while flush(&mut queue, &mut ran) {}
    }
    worker.join().unwrap();
}

#[test]
fn no_wake_is_lost_to_a_flush() {
    model(|| no_wake_is_lost(|queue, ran| queue.flush(ran).unwrap().remaining));
}

#[test]
fn no_wake_is_lost_to_a_flush_that_returns_early() {
    model(|| no_wake_is_lost(|queue, ran| queue.flush_once(ran).remaining));
    model(|| no_wake_is_lost(|queue, ran| queue.flush_while(ran, |_| false).unwrap().remaining));
}

#[test]
fn no_push_is_lost_to_wait() {
    model(|| {
        let (mut queue, mut ran) = (queue(2), Log::new());
        let sender = queue.sender();
        let worker = thread::spawn(move || (1..=2).for_each(|n| sender.push(log(n)).unwrap()));
        while ran.len() < 2 {
            assert!(queue.wait(NEVER));
            assert!(queue.flush_once(&mut ran).calls > 0);
        }
        worker.join().unwrap();
    });
}

#[test]
fn reply_against_a_flush_and_a_cancel() {
    model(|| {
        let mut queue = queue(2);
        let scope = queue.scope("owner");
        let sender = scope.sender();
        let worker = thread::spawn(move || sender.call(log(1)).map(|mut reply| reply.wait()));
        let (ran, cancelled) = (flushed(&mut queue).len(), scope.close().calls);
        let expected = match (ran, cancelled) {
            (1, 0) => Ok(Ok(())),
            (0, 1) => Ok(Err(WaitError::Cancelled)),
            _ => Err(PushError::Closed),
        };
        assert_eq!(worker.join().unwrap(), expected);
    });
}

#[test]
fn awaited_reply_against_shutdown() {
    model(|| {
        let queue = queue(2);
        let [mut blocking, awaited] = [1, 2].map(|n| queue.sender().call(log(n)).unwrap());
        let worker = thread::spawn(move || (loom::future::block_on(awaited), blocking.wait()));
        drop(queue);
        assert_eq!(worker.join().unwrap(), (Err(WaitError::Cancelled), Err(WaitError::Cancelled)));
    });
}

#[test]
fn blocked_producer_against_recycling() {
    model(|| {
        let mut queue = queue(1);
        queue.push(page_filler(1)).unwrap();
        let sender = queue.sender();
        let worker = thread::spawn(move || sender.push_timeout(NEVER, page_filler(2)).unwrap());
        let mut ran = flushed(&mut queue);
        worker.join().unwrap();
        ran.extend(flushed(&mut queue));
        assert_eq!(ran, [1, 2]);
    });
}

/// The timers' blocks are kept as spares, so the producer must wake the loop to have them freed.
#[test]
fn blocked_producer_against_cancelled_timers() {
    model(|| {
        // Under a small limit, every cancel would reach the pool anyway. A long name fills it.
        let mut queue = queue(256);
        queue.spawn("x".repeat(250 * PAGE), |_| std::future::pending::<()>()).unwrap();
        flushed(&mut queue);
        let timers = Vec::from_iter((0..).map_while(|_| queue.push_after(NEVER, log(1)).ok()));
        let sender = queue.sender();
        let worker = thread::spawn(move || sender.push_timeout(NEVER, page_filler(2)).unwrap());
        // loom does not see the counters that a cancel changes, so let the worker go first.
        thread::yield_now();
        assert!(timers.into_iter().take(3).all(|timer| timer.cancel()));
        assert!(queue.wait(NEVER));
        worker.join().unwrap();
        assert_eq!(flushed(&mut queue), [2]);
    });
}

#[test]
fn blocked_producer_against_shutdown() {
    model(|| {
        let queue = queue(1);
        // A batch keeps the only page, so nothing but the shutdown can release the producer.
        let (sender, mut batch) = (queue.sender(), queue.sender().batch());
        batch.push(log(1)).unwrap();
        let worker = thread::spawn(move || sender.push_timeout(NEVER, log(2)).unwrap_err().error());
        drop(queue);
        assert_eq!(worker.join().unwrap(), PushError::Closed);
    });
}

#[test]
fn blocked_producer_against_closing_a_tree_of_shared_scopes() {
    model(|| {
        let mut queue = queue(1);
        // A page that came back earlier must not keep the producer spinning.
        queue.push(log(0)).unwrap();
        assert_eq!(flushed(&mut queue), [0]);
        let mut batch = queue.sender().batch();
        batch.push(log(1)).unwrap();
        let level = queue.scope("level");
        let enemy = level.scope("enemy");
        let (_to_level, sender) = (level.sender(), enemy.sender());
        let worker = thread::spawn(move || sender.push_timeout(NEVER, log(2)).unwrap_err().error());
        drop(level);
        assert_eq!(worker.join().unwrap(), PushError::Closed);
    });
}
