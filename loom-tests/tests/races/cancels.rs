use std::cell::Cell;
use std::future::poll_fn;
use std::rc::Rc;
use std::task::{Poll, Waker};
use std::time::Duration;

use callqueue_loom::{Deferrer, Task};
use loom::thread;

use crate::*;

/// A suspended coroutine that logs each resume, and its waker.
pub fn parked(queue: &mut CallQueue<Log>, drops: &Drops) -> (Task, Waker) {
    parked_in(&queue.deferrer(), queue, drops)
}

pub fn parked_in(
    scope: &Deferrer<Log>,
    queue: &mut CallQueue<Log>,
    drops: &Drops,
) -> (Task, Waker) {
    let (waker, counted) = (Rc::new(Cell::new(None)), Counted(drops.clone()));
    let out = waker.clone();
    let task = scope.spawn("parked", move |co| {
        poll_fn(move |context| {
            let _counted = &counted;
            co.with(log(1));
            out.set(Some(context.waker().clone()));
            Poll::Pending
        })
    });
    assert_eq!(flushed(queue), [1]);
    (task.unwrap(), waker.take().unwrap())
}

#[test]
fn push_against_shutdown() {
    model(|| {
        let (queue, drops) = (queue(2), Drops::default());
        let (sender, call) = (queue.sender(), drops.call(1));
        let worker = thread::spawn(move || (sender.push_or_return(call), sender));
        drop(queue);
        let dropped_by_shutdown = drops.get();
        let (result, _sender) = worker.join().unwrap();
        assert_eq!(dropped_by_shutdown, usize::from(result.is_ok()));
    });
}

#[test]
fn scoped_push_against_close() {
    model(|| {
        let (mut queue, drops) = (queue(2), Drops::default());
        let parent = queue.scope("parent");
        let child = parent.scope("child");
        let (sender, call, _unused) = (child.sender(), drops.call(1), parent.sender());
        let worker = thread::spawn(move || sender.push_or_return(call));
        let (cancelled, dropped_by_close) = (parent.close().calls, drops.get());
        let _successors = [queue.scope("parent"), queue.scope("child")];
        let accepted = usize::from(worker.join().unwrap().is_ok());
        assert_eq!(
            (cancelled, dropped_by_close, flushed(&mut queue)),
            (accepted, accepted, vec![])
        );
    });
}

#[test]
fn push_with_deferrer_against_a_flush_and_a_close() {
    model(|| {
        let (mut queue, drops) = (queue(64), Drops::default());
        let scope = queue.scope("owner");
        let (sender, call) = (scope.sender(), drops.call(2));
        let worker = thread::spawn(move || {
            sender.push_with_deferrer(|log, defer| {
                log.push(1);
                defer.push_next_frame(call).unwrap();
            })
        });
        // Whether or not the first call has run, the close finds one call of the scope.
        let (ran, cancelled) = (flushed(&mut queue), scope.close().calls);
        let _successor = queue.scope("owner");
        let accepted = usize::from(worker.join().unwrap().is_ok());
        assert!(ran.len() <= accepted);
        queue.advance(Duration::ZERO);
        assert_eq!((cancelled, drops.get(), flushed(&mut queue)), (accepted, 1, vec![]));
    });
}

/// The worker may be the last to hold the link to the queue, which only the flushing thread may drop.
#[test]
fn push_with_deferrer_against_shutdown() {
    model(|| {
        let (queue, drops) = (queue(2), Drops::default());
        let (sender, call) = (queue.sender(), drops.call(1));
        let worker = thread::spawn(move || sender.push_with_deferrer(|log, _| call(log)));
        drop(queue);
        let dropped_by_now = drops.get();
        assert!(worker.join().unwrap().is_err() || dropped_by_now == 1);
        assert_eq!(drops.get(), 1);
    });
}

#[test]
fn submit_against_close() {
    model(|| {
        let (mut queue, drops) = (queue(2), Drops::default());
        let scope = queue.scope("owner");
        let mut batch = scope.sender().batch();
        (0..2).for_each(|n| batch.push(drops.call(n)).unwrap());
        let worker = thread::spawn(move || batch.submit().is_ok());
        let cancelled = scope.close().calls;
        assert_eq!(cancelled, if worker.join().unwrap() { 2 } else { 0 });
        assert_eq!((drops.get(), flushed(&mut queue), queue.memory().in_use), (2, vec![], 0));
    });
}

#[test]
fn a_batch_against_shutdown() {
    model(|| {
        let (queue, drops) = (queue(2), Drops::default());
        let (mut batch, call, defer) = (queue.sender().batch(), drops.call(1), queue.deferrer());
        let worker = thread::spawn(move || batch.push(call).and_then(|()| batch.submit()));
        drop(queue);
        let _either = worker.join().unwrap();
        assert_eq!((drops.get(), defer.memory().reserved), (1, 0));
    });
}

#[test]
fn wake_against_cancel() {
    model(|| {
        let (mut queue, drops) = (queue(64), Drops::default());
        let (task, waker) = parked(&mut queue, &drops);
        let worker = thread::spawn(|| waker.wake());
        assert!(task.cancel() && drops.get() == 1);
        // It takes the same slot, and must not get the wake.
        let _successor = parked(&mut queue, &drops);
        worker.join().unwrap();
        assert!(queue.is_empty() && flushed(&mut queue).is_empty());
    });
}

#[test]
fn wake_against_shutdown() {
    model(|| {
        let (mut queue, drops) = (queue(64), Drops::default());
        let (_, waker) = parked(&mut queue, &drops);
        let worker = thread::spawn(|| waker.wake());
        drop(queue);
        assert_eq!(drops.get(), 1);
        worker.join().unwrap();
    });
}
