//! A budgeted flush does not pay for all that waits.

use std::cell::RefCell;
use std::future::poll_fn;
use std::rc::Rc;
use std::task::{Poll, Waker};
use std::time::Duration;

use callqueue::{CallQueue, Co};

use crate::support::*;

/// 5,000 coroutines that have been woken in the order of the result, and log their number.
fn woken(queue: &mut CallQueue<Log>) -> Log {
    let wakers = Rc::new(RefCell::new(Vec::<(u32, Waker)>::new()));
    for number in 0..5000 {
        let mut wakers = Some(wakers.clone());
        let wait = poll_fn(move |context| {
            let Some(wakers) = wakers.take() else { return Poll::Ready(()) };
            wakers.borrow_mut().push((number, context.waker().clone()));
            Poll::Pending
        });
        let waits = async move |co: Co<Log>| {
            wait.await;
            co.with(log(number));
        };
        queue.spawn("waits", waits).unwrap();
    }
    flushed(queue);
    let mut wakers = wakers.take();
    fastrand::Rng::with_seed(1).shuffle(&mut wakers);
    wakers.into_iter().map(|(number, waker)| (waker.wake(), number).1).collect()
}

#[test]
fn many_wakes_are_lined_up_a_part_at_a_time_and_keep_their_order() {
    let mut queue = guarded(0);
    let (order, mut ran) = (woken(&mut queue), Log::new());
    let flushed = queue.flush_for(&mut ran, Duration::MAX).unwrap();
    assert!(flushed.rounds > 1 && !flushed.remaining);
    assert_eq!(ran, order);
}

#[test]
fn wakes_that_a_budget_left_count_as_ready_and_precede_later_work() {
    let mut queue = queue();
    let (mut order, mut ran) = (woken(&mut queue), Log::new());
    assert!(queue.flush_for(&mut ran, Duration::ZERO).unwrap().remaining && !queue.is_empty());
    queue.spawn("later", async |co| co.with(log(5000))).unwrap();
    assert!(!queue.flush_once(&mut ran).remaining);
    order.push(5000);
    assert_eq!(ran, order);
}
