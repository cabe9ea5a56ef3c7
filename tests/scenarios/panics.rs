//! Panics, and dropping the queue.

use std::cell::RefCell;
use std::mem::forget;
use std::rc::Rc;

use callqueue::{CallQueue, Config, Deferrer, PushError, WaitError};

use crate::allocator::measure;
use crate::support::*;

#[test]
fn a_panicking_call_leaves_the_others_queued_in_order() {
    type Push = fn(&Deferrer<Log>, Box<dyn FnOnce(&mut Log) + Send>);
    let kinds: [Push; 4] = [
        |to, call| to.push(call).unwrap(),
        |to, call| to.sender().push(call).unwrap(),
        |to, call| to.push_latest("key", call).unwrap(),
        |to, call| drop(to.spawn("name", async |co| co.with(call)).unwrap()),
    ];
    for (push, scoped) in kinds.iter().flat_map(|push| [(push, false), (push, true)]) {
        let (mut queue, drops, mut ran) = (queue(), Counter::default(), Log::new());
        let scope = queue.scope("owner");
        let guard = drops.guard();
        queue.push(drops.call(1)).unwrap();
        push(
            if scoped { &scope } else { &queue },
            Box::new(move |_| (fail("second"), drop(guard)).0),
        );
        queue.push(drops.call(3)).unwrap();

        assert_eq!(panic_of(|| queue.flush(&mut ran)), "second");
        assert_eq!((ran, drops.get(), queue.is_flushing()), (vec![1], 2, false));
        assert!(!scope.close().still_running);
        assert_eq!((flushed(&mut queue), drops.get()), (vec![3], 3));
    }
}

#[test]
fn a_panicking_predicate_loses_nothing() {
    let mut queue = queue();
    (1..=2).for_each(|n| queue.push(log(n)).unwrap());
    panic_of(|| queue.flush_while(&mut Log::new(), |_| (fail("predicate"), true).1));
    assert_eq!(flushed(&mut queue), [2]);
}

#[test]
fn a_task_whose_work_panicked_says_so() {
    let mut queue = queue();
    let timer = queue.push_after(SECOND, |_| fail("timer")).unwrap();
    let coroutine = queue.spawn("name", async |_| fail("coroutine")).unwrap();
    let unstarted = queue.spawn("name", |co| (fail("closure"), idle(co)).1).unwrap();
    queue.advance(SECOND);
    for message in ["coroutine", "closure", "timer"] {
        assert_eq!(panic_of(|| flushed(&mut queue)), message);
    }
    assert_eq!([timer, coroutine, unstarted].map(output), [Err(WaitError::Panicked); 3]);
    assert_eq!((queue.running("name"), queue.memory().in_use), (0, 0));
}

#[test]
fn panicking_destructors_do_not_stop_a_cancel_and_the_first_panic_goes_on() {
    type Cancel = fn(&mut Option<CallQueue<Log>>, &mut Option<callqueue::Scope<Log>>);
    let cancels: [Cancel; 5] = [
        |queue, _| drop(queue.as_mut().unwrap().clear()),
        |queue, _| *queue = None,
        |_, scope| drop(scope.as_ref().unwrap().clear()),
        |_, scope| drop(scope.as_ref().unwrap().close()),
        |_, scope| *scope = None,
    ];
    for cancel in cancels {
        let (queue, drops) = (queue(), Counter::default());
        let scope = queue.scope("owner");
        let bomb = |message| (drops.guard(), on_drop(move || fail(message)));
        scope.push(holding(bomb("first"), 0)).unwrap();
        scope.sender().push(holding(bomb("later"), 0)).unwrap();
        scope.push_after(SECOND, holding(bomb("later"), 0)).unwrap();
        scope.spawn("name", keeping(bomb("later"))).unwrap();
        let (handle, mut queue, mut scope) = (queue.deferrer(), Some(queue), Some(scope));
        assert_eq!(panic_of(|| cancel(&mut queue, &mut scope)), "first");
        assert_eq!((drops.get(), handle.memory().in_use), (4, 0));
    }
}

#[test]
fn a_queue_dropped_by_an_unwinding_panic_does_not_abort() {
    let drops = Counter::default();
    let message = panic_of(|| {
        let queue = queue();
        let mut batch = queue.sender().batch();
        for _ in 0..2 {
            queue.push(holding((drops.guard(), on_drop(|| fail("destructor"))), 0)).unwrap();
            batch.push(holding((drops.guard(), on_drop(|| fail("destructor"))), 0)).unwrap();
        }
        fail("outer");
    });
    assert_eq!((message.as_str(), drops.get()), ("outer", 4));
}

#[test]
fn a_panic_payload_that_panics_when_dropped_does_not_stop_a_clear() {
    let (mut queue, drops) = (queue(), Counter::default());
    let nasty =
        || std::panic::resume_unwind(Box::new(on_drop(|| std::panic::resume_unwind(Box::new(())))));
    queue.push(holding(on_drop(|| fail("first")), 0)).unwrap();
    queue.push(holding(on_drop(nasty), 0)).unwrap();
    queue.push(drops.call(0)).unwrap();
    assert_eq!((panic_of(|| queue.clear()).as_str(), drops.get()), ("first", 1));
}

#[test]
fn dropping_the_queue_drops_work_that_holds_handles_to_it() {
    let drops = Counter::default();
    drop(queue()); // The first queue on a thread sets up its identity.
    let usage = measure(|| {
        let hook_handle = std::sync::Arc::new(std::sync::OnceLock::new());
        let in_hook = hook_handle.clone();
        let mut queue = CallQueue::with_config(Config::new().on_wake(move || _ = in_hook.get()));
        hook_handle.set(queue.sender()).unwrap();
        let (defer, sender, counter) = (queue.deferrer(), queue.sender(), drops.clone());
        let handles = move || {
            let late = defer.clone();
            let pushes = on_drop(move || assert_eq!(late.push(log(0)), Err(PushError::Closed)));
            (defer.scope("held"), sender.clone(), counter.guard(), pushes)
        };
        queue.spawn("suspended", keeping(handles())).unwrap();
        flushed(&mut queue);

        // One call in the front buffer, and one in the back.
        let (back, defer) = (handles(), queue.deferrer());
        queue.push(move |_| defer.push(holding(back, 0)).unwrap()).unwrap();
        queue.push(holding(handles(), 0)).unwrap();
        queue.flush_while(&mut Log::new(), |_| false).unwrap();
        queue.push_after(SECOND, holding(handles(), 0)).unwrap();
        queue.sender().push(holding((queue.sender(), drops.guard()), 0)).unwrap();
    });
    assert_eq!((drops.get(), usage.held), (5, 0));
}

#[test]
fn handles_that_outlive_the_queue_are_closed_and_hold_no_pages() {
    let queue = queue();
    let (defer, sender, scope) = (queue.deferrer(), queue.sender(), queue.scope("owner"));
    let task = scope.spawn("name", idle).unwrap();
    queue.push(log(0)).unwrap();
    drop(queue);
    for to in [&defer, &scope, &defer.scope("late")] {
        assert!(to.is_closed() && to.sender().is_closed() && to.is_empty());
        assert_eq!(to.push(log(0)), Err(PushError::Closed));
        assert_eq!(to.push_once(0, log(0)), Err(PushError::Closed));
        assert_eq!(to.spawn(0, idle).err(), Some(PushError::Closed));
    }
    assert_eq!(sender.push(log(0)), Err(PushError::Closed));
    assert_eq!((defer.memory().reserved, task.cancel()), (0, false));
    assert_eq!(output(task), Err(WaitError::Cancelled));
}

#[test]
fn a_destructor_may_flush_or_drop_the_queue_in_the_middle_of_a_cancel() {
    for drops_it in [false, true] {
        let (shared, drops) = (Rc::new(RefCell::new(Some(queue()))), Counter::default());
        let (root, queue) = (shared.borrow().as_ref().unwrap().deferrer(), shared.clone());
        let scope = root.scope("owner");
        let reenters = on_drop(move || match drops_it {
            true => drop(queue.take()),
            false => assert_eq!(flushed(queue.borrow_mut().as_mut().unwrap()), [2]),
        });
        scope.push(holding(reenters, 0)).unwrap();
        scope.push(drops.call(1)).unwrap();
        scope.push_once("key", drops.call(1)).unwrap();
        root.push(drops.call(2)).unwrap();
        assert_eq!((scope.clear().calls, drops.get(), root.memory().in_use), (3, 3, 0));
    }
}

#[test]
fn forgotten_handles_only_leak() {
    /// Keeps what is forgotten reachable, so that LeakSanitizer stays quiet.
    fn abandon<T>(value: T) {
        static KEPT: std::sync::Mutex<Vec<usize>> = std::sync::Mutex::new(Vec::new());
        let value = Box::new(value);
        KEPT.lock().unwrap().push(std::ptr::from_ref(&*value).addr());
        forget(value);
    }
    let (mut queue, drops) = (queue(), Counter::default());
    let (scope, mut batch) = (queue.scope("owner"), queue.sender().batch());
    batch.push(log(0)).unwrap();
    abandon(scope.sender().call(drops.call(1)).unwrap());
    abandon(scope.push_after(SECOND, drops.call(0)).unwrap());
    let forgets = async |co: callqueue::Co<Log>| {
        let mut sleep = co.sleep(SECOND);
        assert!(futures::poll!(&mut sleep).is_pending());
        abandon((sleep, co));
    };
    scope.spawn("name", forgets).unwrap();
    abandon((scope, batch, queue.deferrer(), queue.sender()));
    assert_eq!(flushed(&mut queue), [1]);
    drop(queue);
    assert_eq!(drops.get(), 2);
}

#[test]
fn a_coroutines_panic_leaves_a_flush_that_runs_during_unwinding() {
    let seen = RefCell::new(String::new());
    panic_of(|| {
        let mut queue = queue();
        queue.spawn("name", async |_| fail("coroutine")).unwrap();
        let _flushes = on_drop(|| *seen.borrow_mut() = panic_of(|| flushed(&mut queue)));
        fail("outer");
    });
    assert_eq!(seen.take(), "coroutine");
}
