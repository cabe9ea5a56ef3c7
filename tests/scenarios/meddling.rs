//! A wall clock and a waker are user code, and may use the queue or panic.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;
use std::task::Wake;
use std::time::Duration;

use callqueue::{CallQueue, Config, Scope, Sleep, WaitError};

use crate::support::*;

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
