//! Stackful fibers, which can leave a stack frame unfinished.

use std::cell::RefCell;
use std::rc::Rc;

use callqueue::{CallQueue, Co};
use corosensei::{Coroutine as Fiber, CoroutineResult};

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
    let Some(output) = output else { return };
    assert!(!output.status.success() && output.status.code() != Some(101), "{output:?}");
    assert!(
        String::from_utf8_lossy(&output.stderr).contains("a fiber was still inside `Co::with`")
    );
    assert!(!String::from_utf8_lossy(&output.stdout).contains("the flush returned"));
}

#[test]
fn a_whole_flush_may_suspend_while_others_push_and_cancel() {
    let mut queue = CallQueue::<Vec<u32>>::new();
    let (defer, scope) = (queue.deferrer(), queue.scope("owner"));
    let mut fiber = Fiber::new(move |yielder, ()| {
        let (mut log, yielder): (_, *const corosensei::Yielder<(), ()>) = (Vec::new(), yielder);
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
