use std::cell::{Cell, RefCell};
use std::future::poll_fn;
use std::rc::Rc;
use std::task::{Poll, Waker};
use std::thread;
use std::time::Duration;

use callqueue::{Co, Task, WaitError};
use futures::StreamExt;
use futures::channel::{mpsc, oneshot};

use crate::support::*;

/// A coroutine that logs each poll, and gives out its waker.
fn parked(to: &callqueue::Deferrer<Log>, entry: u32) -> (Task, Rc<RefCell<Waker>>) {
    let waker = Rc::new(RefCell::new(Waker::noop().clone()));
    let out = waker.clone();
    let task = to.spawn("parked", move |co| {
        poll_fn(move |context| {
            co.with(log(entry));
            out.replace(context.waker().clone());
            Poll::Pending
        })
    });
    (task.unwrap(), waker)
}

#[test]
fn a_coroutine_starts_in_push_order_when_its_closure_is_called() {
    let mut queue = queue();
    let local = Rc::new(3);
    queue.push(log(1)).unwrap();
    let task = queue.spawn("name", |co| {
        co.with(log(2));
        async move {
            co.with(log(*local));
            co.yield_now().await;
            co.with(log(5));
            "done"
        }
    });
    queue.push(log(4)).unwrap();
    assert_eq!(flushed(&mut queue), [1, 2, 3, 4, 5]);
    assert_eq!(output(task.unwrap()), Ok("done"));
}

#[test]
fn resumes_run_in_wake_order_once_for_any_number_of_wakes() {
    let mut queue = queue();
    let wakers = [0, 1, 2].map(|n| parked(&queue, n).1);
    flushed(&mut queue);
    [2, 0, 2, 1, 0].into_iter().for_each(|n| wakers[n].borrow().wake_by_ref());
    assert!(!queue.is_empty());
    assert_eq!((flushed(&mut queue), flushed(&mut queue)), (vec![2, 0, 1], vec![]));
}

#[test]
fn a_late_wake_does_not_reach_the_coroutine_that_took_the_slot() {
    let mut queue = queue();
    let (task, stale) = parked(&queue, 1);
    flushed(&mut queue);
    stale.borrow().wake_by_ref();
    assert!(task.cancel() && queue.is_empty() && !queue.wait(Duration::ZERO));
    parked(&queue, 2);
    assert_eq!(flushed(&mut queue), [2]);
    stale.borrow().wake_by_ref();
    assert_eq!(flushed(&mut queue), []);
    drop(queue);
    let stale = stale.borrow().clone();
    thread::spawn(|| stale.wake()).join().unwrap();
}

#[test]
fn coroutines_await_channels_that_other_threads_feed() {
    let mut queue = queue();
    let (once, one) = oneshot::channel();
    let (stream, streamed) = mpsc::unbounded();
    let (bounded, received) = async_channel::bounded(1);
    let task = queue.spawn("reader", async move |co| {
        co.with(log(one.await.unwrap()));
        streamed.for_each(async |n| co.with(log(n))).await;
        while let Ok(n) = received.recv().await {
            co.with(log(n));
        }
    });
    let (task, mut ran) = (task.unwrap(), flushed(&mut queue));
    let worker = thread::spawn(move || {
        once.send(0).unwrap();
        (1..100).for_each(|n| stream.unbounded_send(n).unwrap());
        drop(stream);
        (100..200).for_each(|n| bounded.send_blocking(n).unwrap());
    });
    while !task.is_finished() {
        assert!(queue.wait(Duration::MAX));
        queue.flush(&mut ran).unwrap();
    }
    worker.join().unwrap();
    assert!(ran.into_iter().eq(0..200));
}

#[test]
fn a_coroutine_awaits_tasks_and_learns_how_they_ended() {
    let mut queue = queue();
    let parent = queue.spawn("parent", async |co| {
        let child = co.spawn("child", async |_| 7).unwrap();
        let timer = co.push_after(SECOND, |_| ()).unwrap();
        let stopped = co.spawn("stopped", idle).unwrap();
        (child.await, timer.await, stopped.await)
    });
    flushed(&mut queue);
    frame(&mut queue, SECOND);
    queue.stop("stopped");
    flushed(&mut queue);
    assert_eq!(output(parent.unwrap()), Ok((Ok(7), Ok(()), Err(WaitError::Cancelled))));
}

#[test]
fn a_task_gives_its_value_once_and_cancels_only_what_is_pending() {
    let mut queue = queue();
    let mut task = queue.spawn("name", async |_| 7).unwrap();
    assert!(!task.is_finished());
    flushed(&mut queue);
    assert!(task.is_finished() && !task.cancel());
    assert_eq!([output(&mut task), output(&mut task)], [Ok(7), Err(WaitError::Cancelled)]);

    let drops = Counter::default();
    let timer = queue.push_after(SECOND, drops.call(1)).unwrap();
    queue.advance(SECOND);
    assert_eq!((timer.cancel(), drops.get(), timer.cancel()), (true, 1, false));
    assert_eq!(flushed(&mut queue), []);
}

#[test]
fn dropping_a_task_lets_the_work_go_on_and_lets_go_of_the_waker() {
    let (mut queue, drops, wakes) = (queue(), Counter::default(), Counter::default());
    let guard = drops.guard();
    let mut task = queue.spawn("name", async |co| (co.with(log(1)), guard)).unwrap();
    assert!(poll(&mut task, &wakes.waker()).is_pending());
    drop(task);
    assert_eq!((wakes.handles(), flushed(&mut queue), drops.get()), (0, vec![1], 1));
}

#[test]
fn a_coroutine_that_awaits_its_own_task_would_deadlock() {
    let mut queue = queue();
    let slot = Rc::new(Cell::new(None::<Task>));
    let own = slot.clone();
    let awaits_itself = async move |co: Co<Log>| {
        assert_eq!(own.take().unwrap().await, Err(WaitError::WouldDeadlock));
        co.with(log(1));
    };
    slot.set(queue.spawn("name", awaits_itself).ok());
    assert_eq!(flushed(&mut queue), [1]);
}

#[test]
fn a_panic_of_with_gives_its_cause() {
    let mut queue = queue();
    let lends = async |co: Co<Log>| {
        assert!(co.with(|_| panic_of(|| co.with(|_| ()))).contains("inside another `with`"));
        let lent = co.clone();
        let call =
            move |_: &mut Log| assert!(panic_of(|| lent.with(|_| ())).contains("not running"));
        co.push(call).unwrap();
        co.yield_now().await;
        co
    };
    let task = queue.spawn("lends", lends).unwrap();
    flushed(&mut queue);
    let co = output(task).unwrap();
    assert!(panic_of(|| co.with(|_| ())).contains("`Co::cleanup`"));
}

#[test]
fn with_works_only_in_its_own_coroutine_and_not_inside_another_with() {
    let mut queue = queue();
    let outer = async |co: Co<Log>| {
        assert!(co.with(|_| panic_of(|| co.with(|_| ()))).contains("try_with"));
        panic_of(|| co.with(|_| fail("inside")));
        co.with(log(1));
        let (in_call, in_coroutine) = (co.clone(), co.clone());
        co.push_once(0, move |ran| ran.extend(in_call.try_with(|_| 0))).unwrap();
        co.spawn("other", async move |_| in_coroutine.try_with(|_| ()).is_none()).unwrap().await
    };
    let task = queue.spawn("outer", outer).unwrap();
    assert_eq!((flushed(&mut queue), output(task)), (vec![1], Ok(Ok(true))));
}

#[test]
fn a_coroutines_captures_are_stored_once() {
    let queue = queue();
    let bulk = [0_u8; 10_000];
    queue.spawn("name", move |co| async move { co.with(log(bulk.len() as u32)) }).unwrap();
    assert!((10_000..11_000).contains(&queue.memory().in_use));
}

#[test]
fn dropping_a_finished_task_drops_its_output_although_its_co_lives_on() {
    let (mut queue, drops, kept) = (queue(), Counter::default(), Rc::new(RefCell::new(None)));
    let (guard, keep) = (drops.guard(), kept.clone());
    let task = queue.spawn("work", async move |co| {
        keep.replace(Some(co));
        guard
    });
    flushed(&mut queue);
    assert_eq!(drops.get(), 0);
    drop(task);
    assert_eq!(drops.get(), 1);
}
