use std::cell::Cell;
use std::rc::Rc;
use std::task::Waker;

use callqueue::{CallQueue, Deferrer, OomCause, PushError};

use crate::allocator::{failing_from, measure};
use crate::support::*;

const LIMIT: usize = 16 << 10;

#[test]
fn a_full_queue_refuses_with_typed_errors_and_loses_nothing() {
    let mut queue = limited(LIMIT);
    let (accepted, sender, drops) = (fill(&queue), queue.sender(), Counter::default());
    let (memory, report) = (queue.memory(), queue.report());

    let error = out_of_memory(queue.push(drops.call(0)));
    assert_eq!((error.requested, error.in_use, error.limit), (PAGE, LIMIT, LIMIT));
    assert_eq!((error.cause, drops.get()), (OomCause::Limit, 1));
    let usage = measure(|| {
        out_of_memory(queue.push(log(0)));
        out_of_memory(sender.push(log(0)));
        out_of_memory(sender.call(log(0)));
        out_of_memory(sender.batch().push(log(0)));
        out_of_memory(queue.push_next_frame(log(0)));
        out_of_memory(queue.push_after(SECOND, bulky::<100>(0)));
        out_of_memory(queue.push_once("key", log(0)));
        out_of_memory(queue.push_latest("key", log(0)));
        out_of_memory(queue.restart("name", idle));
    });
    assert_eq!(usage.allocations, 0);
    assert!(queue.scope("never refused").close().calls == 0);

    assert_eq!(report.sites[0].calls, accepted as usize);
    assert_eq!((queue.memory(), queue.report()), (memory, report));
    assert!(flushed(&mut queue).into_iter().eq(0..accepted));
    assert_eq!(fill(&queue), accepted);
}

#[test]
fn a_refused_closure_comes_back_whole() {
    let (queue, drops) = (limited(0), Counter::default());
    let refused = queue.push_or_return(drops.call(7)).unwrap_err();
    let refused = queue.sender().push_or_return(refused.into_call()).unwrap_err();
    let refused = queue.sender().batch().push_or_return(refused.into_call()).unwrap_err();
    assert_eq!(out_of_memory::<()>(Err(refused.error())).limit, 0);
    let mut ran = Log::new();
    assert_eq!(drops.get(), 0);
    refused.into_call()(&mut ran);
    assert_eq!((ran, drops.get()), (vec![7], 1));
}

#[test]
fn the_destructor_of_a_refused_closure_may_push() {
    let (queue, tries) = (limited(0), Counter::default());
    let pushes = || {
        let (sender, tries) = (queue.sender(), tries.clone());
        holding(on_drop(move || _ = sender.push(log(0)).inspect_err(|_| tries.add())), 0)
    };
    out_of_memory(queue.push(pushes()));
    out_of_memory(queue.push_next_frame(pushes()));
    out_of_memory(queue.sender().push(pushes()));
    out_of_memory(queue.sender().call(pushes()));
    assert_eq!(tries.get(), 4);
}

#[test]
fn calls_that_each_defer_two_more_end_in_an_error_not_an_abort() {
    struct World(Deferrer<World>, Option<PushError>);
    fn split(world: &mut World) {
        for _ in 0..2 {
            world.1 = world.0.push(split).err().or(world.1);
        }
    }
    let config = untimed().max_bytes(LIMIT).runaway_limit(50_000);
    let mut queue = CallQueue::with_config(config);
    let mut world = World(queue.deferrer(), None);
    split(&mut world);
    assert_eq!(queue.flush(&mut world).unwrap_err().calls, 50_002);
    out_of_memory(world.1.take().map_or(Ok(()), Err));
    assert!(queue.clear().calls > 0);
    queue.push(|_| ()).unwrap();
    assert_eq!(queue.flush(&mut world).unwrap().calls, 1);
}

#[test]
fn a_failing_allocator_is_a_typed_error_and_pushes_work_once_it_recovers() {
    let mut queue = queue();
    let sender = queue.sender();
    queue.push(log(1)).unwrap();
    // From 1 even the smallest allocation fails, and from 1000 only pages and tables do.
    for size in [1, 1000] {
        let refusals = failing_from(size, || {
            [
                queue.push(bulky::<4000>(0)),
                queue.push(bulky::<10_000>(0)),
                sender.push(log(0)),
                queue.push_next_frame(bulky::<2000>(0)),
                queue.push_after(SECOND, bulky::<2000>(0)).map(drop),
                queue.spawn("name", keeping_inline([0_u8; 2000])).map(drop),
                queue.reserve(1 << 20).map_err(PushError::from),
            ]
        });
        assert_eq!(refusals.map(|result| out_of_memory(result).cause), [OomCause::Allocator; 7]);
        assert_eq!(queue.memory().in_use, PAGE);
    }
    queue.push(bulky::<10_000>(2)).unwrap();
    sender.push(log(3)).unwrap();
    queue.push_next_frame(bulky::<2000>(4)).unwrap();
    assert_eq!(frame(&mut queue, SECOND), [1, 2, 3, 4]);
    queue.shrink_to(0);
    assert_eq!(queue.memory().reserved, 0);
}

fn keeping_inline<T>(value: T) -> impl FnOnce(callqueue::Co<Log>) -> std::future::Ready<T> {
    move |_| std::future::ready(value)
}

#[test]
fn a_failing_allocator_is_asked_for_a_single_page_before_a_refusal() {
    let mut queue = queue();
    queue.reserve(20 * PAGE).unwrap();
    assert!(failing_from(PAGE + 1, || (0..50_000).all(|n| queue.push(log(n)).is_ok())));
    assert_eq!(flushed(&mut queue).len(), 50_000);
}

#[test]
fn a_freed_owners_calls_make_room_without_a_flush() {
    let mut queue = limited(LIMIT);
    queue.push(log(1)).unwrap();
    let free_an_owner_of_all_memory = || {
        let owner = queue.scope("owner");
        fill(&owner);
        out_of_memory(queue.push(bulky::<100>(0)));
    };
    free_an_owner_of_all_memory();
    queue.sender().push(log(2)).unwrap();
    free_an_owner_of_all_memory();
    queue.push(bulky::<100>(3)).unwrap();
    assert_eq!(flushed(&mut queue), [1, 2, 3]);
}

#[test]
fn a_page_that_is_partly_run_and_partly_cancelled_is_reclaimed() {
    let mut queue = limited(PAGE);
    let (owner, sender) = (queue.scope("owner"), queue.sender());
    let root = queue.deferrer();
    queue
        .push(move |_| {
            fill(&owner);
            drop(owner);
            assert_eq!(root.memory().in_use, 0);
            sender.push(log(2)).unwrap();
        })
        .unwrap();
    assert_eq!(flushed(&mut queue), [2]);
}

#[test]
fn other_threads_get_the_memory_that_cancelled_timers_took() {
    let queue = limited(1 << 20);
    let owner = queue.scope("owner");
    out_of_memory((0..).try_for_each(|n| owner.push_after(SECOND, log(n)).map(drop)));
    drop(owner);
    out_of_memory((0..).try_for_each(|n| queue.sender().push(log(n))));
    assert_eq!(queue.memory().in_use, (1 << 20) / 8 * 7);
}

#[test]
fn idle_pages_make_way_for_a_large_call_and_back() {
    let mut queue = limited(32 * PAGE);
    for _ in 0..2 {
        fill(&queue);
        assert_eq!(queue.memory().in_use, 32 * PAGE);
        flushed(&mut queue);
        queue.push(bulky::<{ 8 * PAGE }>(1)).unwrap();
        assert_eq!(flushed(&mut queue), [1]);
    }
}

#[test]
fn a_refused_replacement_keeps_the_old_work() {
    let mut queue = limited(LIMIT);
    queue.push_latest("key", log(1)).unwrap();
    queue.restart("name", ticker(2)).unwrap();
    out_of_memory(queue.push_latest("key", bulky::<LIMIT>(0)));
    out_of_memory(queue.restart("name", keeping_inline([0_u8; LIMIT])));
    assert_eq!(flushed(&mut queue), [1, 2]);
}

#[test]
fn wakes_timers_and_next_frame_calls_get_through_a_full_queue() {
    let mut queue = limited(LIMIT);
    let parked = Rc::new(Cell::new(None::<Waker>));
    let waker = parked.clone();
    let woken = move |co: callqueue::Co<Log>| {
        std::future::poll_fn(move |context| {
            co.with(log(1_000_003));
            waker.set(Some(context.waker().clone()));
            std::task::Poll::<()>::Pending
        })
    };
    queue.spawn("woken", woken).unwrap();
    queue.push_after(SECOND, log(1_000_002)).unwrap();
    queue.push_next_frame(log(1_000_001)).unwrap();
    flushed(&mut queue);
    let accepted = fill(&queue) as usize;

    let mut ran = Log::with_capacity(10_000);
    failing_from(1, || {
        queue.advance(SECOND);
        parked.take().unwrap().wake();
        queue.flush(&mut ran).unwrap();
    });
    assert_eq!(ran[accepted..], [1_000_001, 1_000_003, 1_000_002]);
}

#[test]
fn the_destructor_of_a_cancelled_call_may_use_the_memory_it_lay_in() {
    let mut queue = limited(LIMIT);
    let (owner, sender) = (queue.scope("owner"), queue.sender());
    let cleans_up = on_drop(move || sender.push(log(1)).unwrap());
    owner.push(holding((cleans_up, [0_u8; 13_000]), 0)).unwrap();
    drop(owner);
    assert_eq!(flushed(&mut queue), [1]);
}

#[test]
fn a_page_is_free_for_its_last_destructor_after_earlier_cancels_were_skipped() {
    let mut queue = limited(PAGE);
    let (first, last, sender) = (queue.scope("first"), queue.scope("last"), queue.sender());
    first.push(log(0)).unwrap();
    last.push(holding(on_drop(move || sender.push(log(1)).unwrap()), 0)).unwrap();
    drop(first);
    drop(last);
    assert_eq!(flushed(&mut queue), [1]);
}

#[test]
fn idle_job_tables_do_not_starve_other_threads() {
    let mut queue = limited(LIMIT);
    let (sender, large) = (queue.sender(), bulky::<13_000>(1));
    let warm_the_tables = |queue: &mut CallQueue<Log>| {
        queue.push_once("key", log(0)).unwrap();
        flushed(queue);
    };
    warm_the_tables(&mut queue);
    out_of_memory(sender.push(large));
    flushed(&mut queue);
    sender.push(large).unwrap();
    flushed(&mut queue);

    warm_the_tables(&mut queue);
    out_of_memory(sender.batch().push(large));
    flushed(&mut queue);
    sender.batch().push(large).unwrap();

    warm_the_tables(&mut queue);
    let worker = std::thread::spawn(move || sender.push_timeout(SECOND * 60, large).is_ok());
    assert!(queue.wait(SECOND * 60) && worker.join().unwrap());
    assert_eq!(flushed(&mut queue), [1]);
}
