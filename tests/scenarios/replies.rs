use std::task::Poll;
use std::thread;
use std::time::Duration;

use callqueue::{CallQueue, Scope, WaitError};

use crate::support::*;

#[test]
fn a_waiting_worker_gets_the_value_or_the_reason() {
    type End = fn(CallQueue<Log>, Scope<Log>);
    let ends: [(End, bool, _); 5] = [
        (|mut queue, _scope| drop(flushed(&mut queue)), false, Ok(7)),
        (
            |mut queue, _scope| drop(panic_of(|| flushed(&mut queue))),
            true,
            Err(WaitError::Panicked),
        ),
        (|mut queue, _scope| drop(queue.clear()), false, Err(WaitError::Cancelled)),
        (|_queue, scope| drop(scope), false, Err(WaitError::Cancelled)),
        (|queue, _scope| drop(queue), false, Err(WaitError::Cancelled)),
    ];
    for (end, panics, expected) in ends {
        let queue = queue();
        let scope = queue.scope("owner");
        let sender = scope.sender();
        let call = move |_: &mut Log| (panics.then(|| fail("call")), 7).1;
        let worker = thread::spawn(move || sender.call(call).unwrap().wait());
        assert!(queue.wait(Duration::MAX));
        end(queue, scope);
        assert_eq!(worker.join().unwrap(), expected);
    }
}

#[test]
fn the_flushing_thread_cannot_wait_for_a_call_that_has_not_run() {
    let mut queue = queue();
    let mut reply = queue.sender().call(|_| 7).unwrap();
    assert_eq!(reply.wait(), Err(WaitError::WouldDeadlock));
    assert_eq!(reply.wait_timeout(Duration::MAX), Err(WaitError::WouldDeadlock));
    assert!(!reply.is_finished());
    flushed(&mut queue);
    assert!(reply.is_finished());
    assert_eq!([reply.wait(), reply.wait()], [Ok(7), Err(WaitError::Cancelled)]);
}

#[test]
fn a_wait_that_timed_out_can_be_repeated() {
    let mut queue = queue();
    let mut reply = queue.sender().call(|_| 7).unwrap();
    let mut wait = || {
        thread::scope(|threads| {
            threads.spawn(|| reply.wait_timeout(Duration::from_millis(1))).join().unwrap()
        })
    };
    assert_eq!(wait(), Err(WaitError::TimedOut));
    flushed(&mut queue);
    assert_eq!(wait(), Ok(7));
}

#[test]
fn a_reply_is_a_future_that_keeps_only_its_latest_waker() {
    let (mut queue, old, new) = (queue(), Counter::default(), Counter::default());
    let [mut kept, mut dropped] = [1, 2].map(|n| queue.sender().call(log(n)).unwrap());
    assert!(
        poll(&mut kept, &old.waker()).is_pending() && poll(&mut kept, &new.waker()).is_pending()
    );
    assert!(poll(&mut dropped, &old.waker()).is_pending());
    drop(dropped);
    assert_eq!((old.handles(), flushed(&mut queue), new.get()), (0, vec![1, 2], 1));
    assert_eq!(poll(&mut kept, &new.waker()), Poll::Ready(Ok(())));
}

#[test]
fn a_coroutine_may_await_a_reply_from_its_own_queue() {
    let mut queue = queue();
    let task = queue.spawn("asks", |co| co.sender().call(|_| 7).unwrap()).unwrap();
    flushed(&mut queue);
    assert_eq!(output(task), Ok(Ok(7)));
}
