//! Faults that were found by reading the code, each cut down to its cause.

use std::cell::RefCell;
use std::future::poll_fn;
use std::rc::Rc;
use std::sync::Arc;
use std::task::{Poll, Wake, Waker};
use std::time::Duration;

use callqueue::{CallQueue, Config, Scope, Sleep, WaitError};

use crate::allocator::measure;
use crate::support::*;

#[test]
fn the_destructor_of_a_refused_replacement_may_cancel_the_call_it_was_to_replace() {
    for key in ["short", "a key that is too long to lie in its slot"] {
        let mut queue = limited(4 * PAGE);
        let scope = Rc::new(queue.scope("scope"));
        scope.push_latest(key, log(1)).unwrap();
        let inner = scope.clone();
        let guard = on_drop(move || {
            inner.clear();
            inner.push_latest(key, log(2)).unwrap();
        });
        out_of_memory(scope.push_latest(key, holding((guard, [0_u8; 4 * PAGE]), 3)));
        assert_eq!(flushed(&mut queue), [2]);
    }
}

#[test]
fn a_restart_wakes_the_loop_although_the_old_destructor_panics() {
    let wakes = Counter::default();
    let hook = wakes.clone();
    let config = Config::new().wake_on_local_work(true).on_wake(move || hook.add());
    let mut queue = CallQueue::with_config(config);
    queue.spawn("walk", keeping(on_drop(|| fail("old")))).unwrap();
    flushed(&mut queue);
    let before = wakes.get();
    assert_eq!(panic_of(|| queue.restart("walk", ticker(1))), "old");
    assert_eq!(wakes.get(), before + 1);
    assert_eq!(flushed(&mut queue), [1]);
}

thread_local! {
    static MEDDLER: RefCell<Option<Box<dyn FnMut()>>> = const { RefCell::new(None) };
}

/// Lets a clock or a waker, which must be `Send`, use the queue.
fn meddle() {
    MEDDLER.with_borrow_mut(|meddler| meddler.iter_mut().for_each(|meddler| meddler()));
}

struct Meddles;

impl Wake for Meddles {
    fn wake(self: Arc<Self>) {
        meddle();
    }
}

fn with_meddler<R>(meddler: impl FnMut() + 'static, work: impl FnOnce() -> R) -> R {
    MEDDLER.set(Some(Box::new(meddler)));
    let result = work();
    MEDDLER.take();
    result
}

fn with_meddling_clock(config: Config) -> CallQueue<Log> {
    CallQueue::with_config(config.wall_clock(|| {
        meddle();
        Duration::ZERO
    }))
}

/// The profile asks the call's library for its name after both readings of the clock.
#[test]
fn a_clock_that_closes_the_scope_of_profiled_work_is_told_that_it_still_runs() {
    for closing_reading in [1, 2] {
        let mut queue = with_meddling_clock(Config::new());
        queue.set_profiling(true);
        let (scope, mut readings) = (Rc::new(queue.scope("plugin")), 0);
        scope.push(log(1)).unwrap();
        let inner = scope.clone();
        let close = move || {
            readings += 1;
            assert!(readings != closing_reading || inner.close().still_running);
        };
        with_meddler(close, || flushed(&mut queue));
        assert!(scope.is_closed() && !scope.close().still_running);
    }
}

/// Two pending sleeps of `scope`, whose wakers meddle.
fn meddling_sleeps(queue: &mut CallQueue<Log>, scope: &Scope<Log>) -> [Sleep; 2] {
    let task = scope.spawn("sleeps", |co| async move { [co.sleep(SECOND), co.sleep(SECOND)] });
    flushed(queue);
    let mut sleeps = output(task.unwrap()).unwrap();
    for sleep in &mut sleeps {
        assert!(poll(sleep, &Arc::new(Meddles).into()).is_pending());
    }
    sleeps
}

#[test]
fn a_waker_that_closes_its_closing_scope_is_told_that_it_still_runs() {
    let mut queue = queue();
    let scope = Rc::new(queue.scope("plugin"));
    let _sleeps = meddling_sleeps(&mut queue, &scope);
    // While the first waker runs, the queue still holds the second.
    let inner = scope.clone();
    let cancelled = with_meddler(move || assert!(inner.close().still_running), || scope.close());
    assert!(!cancelled.still_running);
}

#[test]
fn a_clock_that_keeps_replacing_the_next_call_cannot_hang_a_flush() {
    for is_profiling in [true, false] {
        let mut queue = with_meddling_clock(Config::new().runaway_limit(10).runaway_time(SECOND));
        queue.set_profiling(is_profiling);
        let (root, mut readings) = (queue.deferrer(), 0);
        let inner = root.clone();
        queue.push(move |_| inner.push_latest("redraw", log(1)).unwrap()).unwrap();
        let replace = move || {
            readings += 1;
            assert!(readings < 1000, "the flush neither runs a call nor ends");
            root.push_latest("redraw", log(1)).unwrap();
        };
        let mut log = Log::new();
        with_meddler(replace, || _ = queue.flush(&mut log));
        assert!(!log.is_empty());
    }
}

#[test]
fn waking_needs_no_memory_after_a_shrink_with_the_wakes_of_cancelled_coroutines_pending() {
    let (mut queue, wakers) = (queue(), Rc::new(RefCell::new(Vec::new())));
    let tasks = Vec::from_iter((0..200).map(|_| {
        let wakers = wakers.clone();
        let wait = poll_fn(move |context| {
            wakers.borrow_mut().push(context.waker().clone());
            Poll::<()>::Pending
        });
        queue.spawn("waits", |_| wait).unwrap()
    }));
    flushed(&mut queue);
    let wakers = wakers.take();
    for (task, waker) in tasks.iter().zip(&wakers).take(100) {
        waker.wake_by_ref();
        task.cancel();
    }
    queue.shrink_to(0);
    assert_eq!(measure(|| wakers.iter().for_each(Waker::wake_by_ref)).allocations, 0);
    assert_eq!(queue.flush(&mut Log::new()).unwrap().calls, 100);
}

#[test]
fn the_handler_gets_the_panic_of_dropping_an_answer_that_nobody_wants() {
    let mut queue = queue();
    queue.on_failure(|log, failure| log.push(failure.is_panic().into()));
    drop(queue.sender().call(|_| on_drop(|| fail("unwanted"))).unwrap());
    queue.push(log(2)).unwrap();
    assert_eq!(flushed(&mut queue), [1, 2]);
}

#[test]
fn a_restart_stops_what_the_old_destructor_spawns_although_it_panics() {
    let mut queue = queue();
    let root = queue.deferrer();
    let respawn = on_drop(move || {
        root.spawn("walk", ticker(2)).unwrap();
        fail("old");
    });
    queue.spawn("walk", keeping(respawn)).unwrap();
    flushed(&mut queue);
    assert_eq!(panic_of(|| queue.restart("walk", ticker(1))), "old");
    assert_eq!(flushed(&mut queue), [1]);
}

#[test]
fn a_waker_that_closes_the_parent_of_an_empty_scope_is_told_that_it_still_runs() {
    let mut queue = queue();
    let scope = Rc::new(queue.scope("plugin"));
    let _child = scope.scope("child");
    let _sleeps = meddling_sleeps(&mut queue, &scope);
    // The child leaves the tree first, and must not take its parent along.
    let inner = scope.clone();
    with_meddler(move || assert!(inner.close().still_running), || scope.close());
    assert!(!scope.close().still_running);
}

#[test]
fn a_waker_may_panic_while_the_panic_of_its_call_unwinds() {
    let (mut queue, waker) = (queue(), Arc::new(Meddles).into());
    let mut reply = queue.sender().call(|_| fail("call")).unwrap();
    assert!(poll(&mut reply, &waker).is_pending());
    assert_eq!(with_meddler(|| fail("waker"), || panic_of(|| flushed(&mut queue))), "call");
    assert_eq!(reply.wait(), Err(WaitError::Panicked));

    let guard = on_drop(|| fail("destructor"));
    let mut reply = queue.sender().call(holding(guard, 1)).unwrap();
    assert!(poll(&mut reply, &waker).is_pending());
    assert_eq!(with_meddler(|| fail("waker"), || panic_of(|| queue.clear())), "destructor");
    assert_eq!(reply.wait(), Err(WaitError::Cancelled));
}

#[test]
fn a_scope_that_is_292_years_ahead_keeps_its_time() {
    let mut queue = queue();
    let (scope, lead) = (queue.scope("fast"), Duration::from_nanos(1 << 63));
    scope.set_time_scale(2.0).unwrap();
    queue.advance(lead);
    scope.set_time_scale(1.0).unwrap();
    assert_eq!(scope.now(), 2 * lead);
    assert_eq!(scope.push_after(SECOND, log(1)).unwrap().time_left(), Some(SECOND));
}
