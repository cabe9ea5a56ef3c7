//! Stackful fibers, which can leave a stack frame unfinished.

use std::cell::RefCell;
use std::process::Output;
use std::rc::Rc;

use callqueue::{CallQueue, Co, Deferrer};
use corosensei::{Coroutine as Fiber, CoroutineResult, Yielder};

#[test]
fn a_fiber_that_stays_inside_with_aborts_with_a_reason() {
    let output = crate::in_child_process("a_fiber_that_stays_inside_with", || {
        let (mut queue, kept) = (CallQueue::<u32>::new(), Rc::new(RefCell::new(None)));
        let keep = kept.clone();
        let suspends = async move |co: Co<u32>| {
            let mut fiber =
                Fiber::new(move |yielder, ()| co.with(|hp| (yielder.suspend(()), *hp = 0).0));
            fiber.resume(());
            keep.replace(Some(fiber));
        };
        queue.spawn("suspends", suspends).unwrap();
        queue.flush(&mut Box::new(100)).unwrap();
        println!("the flush returned");
    });
    assert_aborted(output);
}

#[track_caller]
fn assert_aborted(output: Option<Output>) {
    let Some(output) = output else { return };
    assert!(!output.status.success() && output.status.code() != Some(101), "{output:?}");
    assert!(
        String::from_utf8_lossy(&output.stderr).contains("a fiber was still inside `Co::with`")
    );
    assert!(!String::from_utf8_lossy(&output.stdout).contains("the flush returned"));
}

/// Starts a coroutine with a context of the fiber's own, and suspends inside its `with`.
fn suspended_in_a_start(queue: &Deferrer<u32>) -> Fiber<(), (), ()> {
    let defer = queue.deferrer();
    suspended_in(move |suspends| {
        let start = async |co: Co<u32>| co.with(|hp| (drop(suspends), *hp += 1).1);
        let mut hp = Box::new(0);
        assert!(defer.start_now(&mut hp, &defer.spawn("suspends", start).unwrap()) && *hp == 1);
    })
}

#[test]
fn starts_on_fibers_may_end_in_the_reverse_order() {
    let mut queue = CallQueue::<u32>::new();
    let mut fibers = [(); 3].map(|()| suspended_in_a_start(&queue));
    queue.spawn("whole", async |co| co.with(|hp| *hp += 5)).unwrap();
    let mut hp = 0;
    queue.flush(&mut hp).unwrap();
    assert!(
        hp == 5 && fibers.iter_mut().rev().all(|it| it.resume(()) == CoroutineResult::Return(()))
    );
}

#[test]
fn a_start_that_ends_before_a_later_one_aborts() {
    assert_aborted(crate::in_child_process("a_start_that_ends_before_a_later_one", || {
        let queue = CallQueue::<u32>::new();
        let mut fibers = [(); 2].map(|()| suspended_in_a_start(&queue));
        fibers[0].resume(());
        println!("the flush returned");
    }));
}

#[test]
fn a_start_that_outlives_the_flush_around_it_aborts() {
    assert_aborted(crate::in_child_process("a_start_that_outlives_the_flush", || {
        let (mut queue, kept) = (CallQueue::<u32>::new(), Rc::new(RefCell::new(None)));
        let keep = kept.clone();
        queue
            .spawn("outer", async move |co| drop(keep.replace(Some(suspended_in_a_start(&co)))))
            .unwrap();
        queue.flush(&mut Box::new(100)).unwrap();
        println!("the flush returned");
    }));
}

#[test]
fn a_whole_flush_may_suspend_while_others_push_and_cancel() {
    let mut queue = CallQueue::<Vec<u32>>::new();
    let (defer, scope) = (queue.deferrer(), queue.scope("owner"));
    let mut fiber = Fiber::new(move |yielder, ()| {
        let (mut log, yielder): (_, *const Yielder<(), ()>) = (Vec::new(), yielder);
        // SAFETY: the call runs in the flush below, on this fiber.
        queue.push(move |_| unsafe { &*yielder }.suspend(())).unwrap();
        queue.flush(&mut log).unwrap();
        log
    });
    assert_eq!(fiber.resume(()), CoroutineResult::Yield(()));
    (0..1000).for_each(|n| scope.push(move |log| log.push(n)).unwrap());
    defer.push(|log| log.push(7)).unwrap();
    assert_eq!(scope.close().calls, 1000);
    assert_eq!(fiber.resume(()), CoroutineResult::Return(vec![7]));
}

/// Suspends the fiber that drops it.
struct Suspends(*const Yielder<(), ()>);

impl Drop for Suspends {
    fn drop(&mut self) {
        // SAFETY: `suspended_in` has it dropped on the yielder's own fiber.
        unsafe { &*self.0 }.suspend(());
    }
}

/// Runs `cancel` on a fiber, up to where it drops its argument.
fn suspended_in(cancel: impl FnOnce(Suspends) + 'static) -> Fiber<(), (), ()> {
    let mut fiber = Fiber::new(|yielder, ()| cancel(Suspends(yielder)));
    assert_eq!(fiber.resume(()), CoroutineResult::Yield(()));
    fiber
}

async fn keep<T>(_value: T) {
    std::future::pending().await
}

#[test]
fn restarts_that_overlap_on_fibers_do_not_count_as_nested_afterwards() {
    let queue = CallQueue::<()>::new();
    for _ in 0..20 {
        let fibers = ["first", "second"].map(|name| {
            let defer = queue.deferrer();
            suspended_in(move |suspends| {
                defer.restart(name, |_| keep(suspends)).unwrap();
                defer.restart(name, |_| keep(())).unwrap();
            })
        });
        for mut fiber in fibers {
            assert_eq!(fiber.resume(()), CoroutineResult::Return(()));
        }
    }
}

#[test]
fn a_drop_that_waits_for_cancels_on_fibers_is_done_when_they_end_in_any_order() {
    let queue = CallQueue::<()>::new();
    let close = || {
        let scope = queue.scope("closes");
        suspended_in(move |suspends| {
            scope.push(move |_| drop(suspends)).unwrap();
            scope.close();
        })
    };
    let mut fibers: Vec<_> = (0..20).map(|_| close()).collect();
    let mut last = fibers.split_off(16);
    fibers.pop().unwrap().resume(());

    let (scope, value) = (queue.scope("dropped"), Rc::new(()));
    let kept = value.clone();
    scope.push(move |_| drop(kept)).unwrap();
    drop(scope);
    for fiber in fibers.iter_mut().chain(&mut last) {
        assert_eq!(fiber.resume(()), CoroutineResult::Return(()));
    }
    assert_eq!(Rc::strong_count(&value), 1);
}

#[test]
fn waits_outside_a_coroutine_never_yield_after_two_resumes_have_ended_out_of_order() {
    let fiber = || {
        Fiber::<(), (), ()>::new(|yielder, ()| {
            let (mut queue, yielder) = (CallQueue::<()>::new(), std::ptr::from_ref(yielder));
            // SAFETY: the yielder outlives the queue, which is flushed only on this fiber.
            queue.spawn("suspends", async move |_| unsafe { (*yielder).suspend(()) }).unwrap();
            queue.flush(&mut ()).unwrap();
        })
    };
    let mut fibers = [fiber(), fiber()];
    [0, 1, 0, 1].into_iter().for_each(|index| _ = fibers[index].resume(()));

    let mut listener = callqueue::Signal::<()>::new().listen();
    let mut context = std::task::Context::from_waker(std::task::Waker::noop());
    assert!((0..200).all(|_| listener.poll_next(&mut context).is_ready()));
}
