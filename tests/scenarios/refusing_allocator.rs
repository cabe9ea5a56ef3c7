//! The global allocator is user code: it may refuse, and it may even call the queue.

use std::cell::RefCell;
use std::panic::{AssertUnwindSafe, catch_unwind};

use callqueue::{CallQueue, OomCause, Task};

use crate::allocator::{failing_from, failing_once, with_hook};
use crate::support::*;

/// Uses every table, and gives how many pieces of work were accepted.
fn play(coroutines: u32, drops: &Counter) -> usize {
    let mut queue = queue();
    let (level, mut accepted) = (queue.scope("level"), 0);
    for n in 0..coroutines {
        let guard = drops.guard();
        let sleeper = async move |co: callqueue::Co<Log>| {
            let _guard = guard;
            co.next_frame().await;
            co.sleep(SECOND * (n % 3)).await;
            co.yield_now().await;
        };
        let to = if n % 2 == 0 { &*level } else { &*queue };
        accepted += usize::from(to.spawn(n % 7, sleeper).is_ok());
        if n % 8 == 0 {
            let guard = drops.guard();
            _ = to.push_after(SECOND, move |_| drop(guard));
            let guard = drops.guard();
            _ = to.push_once(n, move |_| drop(guard));
            let guard = drops.guard();
            _ = to.push_next_frame(move |_| drop(guard));
        }
    }
    for step in 0..3 {
        frame(&mut queue, SECOND);
        level.set_paused(step == 0);
        queue.stop(step);
        queue.shrink_to(0);
    }
    accepted
}

fn guards_of(coroutines: u32) -> usize {
    (coroutines + 3 * coroutines.div_ceil(8)) as usize
}

#[test]
fn nothing_aborts_whichever_large_allocation_is_refused() {
    let refusals = (0..).take_while(|&nth| {
        let drops = Counter::default();
        let was_refused = failing_once(PAGE + 1, nth, || assert_eq!(play(700, &drops), 700));
        assert_eq!(drops.get(), guards_of(700));
        was_refused
    });
    assert!(refusals.count() > 20);
}

#[test]
fn thirty_thousand_coroutines_run_stop_and_drop_without_large_blocks() {
    let (mut queue, drops) = (queue(), Counter::default());
    let level = queue.scope("level");
    for n in 0..30_000 {
        let guard = drops.guard();
        let sleeper = async move |co: callqueue::Co<Log>| {
            let _guard = guard;
            loop {
                co.next_frame().await;
                co.sleep(SECOND).await;
            }
        };
        if n % 2 == 0 { &*level } else { &*queue }.spawn(n % 3, sleeper).unwrap();
    }
    failing_from(PAGE + 1, || {
        for _ in 0..3 {
            assert_eq!(queue.flush(&mut Log::new()).unwrap().calls, 30_000);
            queue.advance(SECOND);
        }
        assert_eq!(queue.stop(0), 10_000);
        queue.shrink_to(0);
        drop(level);
        drop(queue);
    });
    assert_eq!(drops.get(), 30_000);
}

#[test]
fn a_profiled_flush_needs_no_large_block() {
    let mut queue = queue();
    queue.set_profiling(true);
    (0..1200).for_each(|n| queue.push_named(n, |_| ()).unwrap());
    failing_from(PAGE + 1, || flushed(&mut queue));
    let rows = queue.take_profile().rows;
    assert_eq!((rows.len(), rows.iter().map(|row| row.runs).sum::<usize>()), (1001, 1200));
}

#[test]
fn scopes_are_never_refused() {
    let mut queue = queue();
    let mut scopes = Vec::with_capacity(2000);
    queue.reserve(100 * PAGE).unwrap();
    failing_from(PAGE + 1, || scopes.extend((0..2000).map(|n| queue.scope(n))));
    (0..).zip(&scopes).for_each(|(n, scope)| scope.push(log(n)).unwrap());
    scopes.drain(1..1999);
    assert_eq!(flushed(&mut queue), [0, 1999]);
}

#[test]
fn the_memory_for_a_large_output_is_taken_at_spawn() {
    let mut queue = queue();
    let spawn = |queue: &CallQueue<Log>| queue.spawn("map", async |_| [7_u8; 100_000]);
    assert_eq!(out_of_memory(failing_from(100_000, || spawn(&queue))).cause, OomCause::Allocator);
    assert_eq!(queue.memory().in_use, 0);
    let task: Task<_> = spawn(&queue).unwrap();
    failing_from(PAGE + 1, || flushed(&mut queue));
    assert_eq!(output(task).unwrap()[99_999], 7);
}

#[test]
fn an_allocator_that_clears_the_queue_in_the_middle_of_a_report_does_no_harm() {
    thread_local! {
        static QUEUE: RefCell<Option<CallQueue<Log>>> = const { RefCell::new(None) };
    }
    fn clear() {
        QUEUE.with_borrow_mut(|queue| {
            let queue = queue.as_mut().unwrap();
            // The queue may refuse to be used from here, but an allocator must not unwind.
            _ = catch_unwind(AssertUnwindSafe(|| {
                queue.clear();
                queue.shrink_to(0);
            }));
        });
    }
    for nth in 0..40 {
        let (queue, drops) = (queue(), Counter::default());
        let defer = queue.deferrer();
        for n in 0..1000 {
            defer.push_named(n % 50, drops.call(n)).unwrap();
            defer.push_next_frame(drops.call(n)).unwrap();
        }
        QUEUE.set(Some(queue));
        let report = with_hook(nth * 3, clear, || defer.report());
        // The walk ends where the calls were taken from under it.
        assert!(report.sites.iter().map(|site| site.calls).sum::<usize>() <= nth * 3 + 1);
        assert_eq!((drops.get(), defer.memory().reserved), (2000, 0));
        QUEUE.take();
    }
}
