//! `Config::page_allocator`.

use std::alloc::GlobalAlloc;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::thread;
use std::time::Duration;

use callqueue::{CallQueue, Config, OomCause, PushError};

use crate::allocator::measure;
use crate::support::page_allocator::Pages;
use crate::support::*;

fn queue_in(pages: &Arc<impl GlobalAlloc + Send + Sync + 'static>) -> CallQueue<Log> {
    CallQueue::with_config(Config::new().page_allocator(pages.clone()))
}

#[test]
fn it_supplies_all_pages_and_gets_them_back() {
    let pages = Pages::refusing(|_| false);
    let mut queue = queue_in(&pages);
    assert_eq!(pages.requests(), 0);
    let (sender, mut batch) = (queue.sender(), queue.sender().batch());
    let global = measure(|| {
        for n in 0..100 {
            queue.push(bulky::<1000>(n)).unwrap();
            sender.push(bulky::<20_000>(n)).unwrap();
            batch.push(bulky::<3000>(n)).unwrap();
        }
    });
    assert_eq!(pages.held(), queue.memory().reserved);
    assert!(global.peak < pages.held() / 100, "{global:?}");

    batch.submit().unwrap();
    assert_eq!(flushed(&mut queue).len(), 300);
    queue.shrink_to(0);
    assert_eq!(pages.held(), 0);
}

#[test]
fn stale_handles_keep_no_page_but_a_batch_does() {
    let pages = Pages::refusing(|_| false);
    let queue = queue_in(&pages);
    let (scope, sender, mut batch) = (queue.scope("owner"), queue.sender(), queue.sender().batch());
    batch.push(log(0)).unwrap();
    scope.push(bulky::<9000>(1)).unwrap();
    let reply = sender.call(log(2)).unwrap();

    drop(queue);
    assert_eq!(pages.held(), PAGE);
    drop(batch);
    assert_eq!(pages.held(), 0);
    drop((scope, sender, reply));
    assert_eq!(Arc::strong_count(&pages), 1);
}

/// Queues a seeded mix of work, and checks that exactly what was accepted runs, in order. Gives the
/// number of refusals.
fn run_a_mix(pages: &Arc<Pages>) -> usize {
    let (mut queue, mut random) = (queue_in(pages), fastrand::Rng::with_seed(7));
    let (scope, sender, drops) = (queue.scope("owner"), queue.sender(), Counter::default());
    let (mut accepted, mut ran, mut refusals) = (Log::new(), Log::new(), 0);
    for n in 0..200 {
        let before = queue.memory().in_use;
        let guard = drops.guard();
        let result = match random.u8(..7) {
            0 => queue.push(holding((guard, [0_u8; 1500]), n)),
            1 => scope.push(holding((guard, [0_u8; 9000]), n)),
            2 => sender.push(holding((guard, [0_u8; 1500]), n)),
            3 => sender.push_timeout(SECOND, holding((guard, [0_u8; 5000]), n)).map_err(Into::into),
            4 => sender.call(holding((guard, [0_u8; 3000]), n)).map(drop),
            5 => sender.push_with_deferrer(move |log, _| holding(guard, n)(log)),
            _ => {
                let mut batch = sender.batch();
                batch.push(holding(guard, n)).and_then(|()| batch.submit())
            }
        };
        if result.is_ok() {
            accepted.push(n);
        } else {
            assert_eq!(out_of_memory(result).cause, OomCause::Allocator);
            assert!(queue.memory().in_use <= before);
            refusals += 1;
        }
        if n % 50 == 49 {
            ran.extend(flushed(&mut queue));
            queue.shrink_to(random.usize(..8 * PAGE));
            if let Err(refusal) = queue.reserve(10 * PAGE) {
                assert_eq!(refusal.cause, OomCause::Allocator);
            }
        }
        assert_eq!(queue.memory().reserved, pages.held());
    }
    drop(queue);
    assert_eq!((ran, drops.get(), pages.held()), (accepted, 200, 0));
    refusals
}

#[test]
fn failing_at_each_allocation_in_turn_loses_nothing() {
    let willing = Pages::refusing(|_| false);
    assert_eq!(run_a_mix(&willing), 0);
    assert!(willing.requests() > 50);
    let mut refusals = 0;
    for nth in 0..willing.requests() {
        // The queue asks a second time, for one page, so one failure never shows in a push.
        assert_eq!(run_a_mix(&Pages::refusing(move |request| request.number == nth)), 0);
        refusals += run_a_mix(&Pages::refusing(move |it| (nth..nth + 2).contains(&it.number)));
        run_a_mix(&Pages::refusing(move |request| request.number >= nth));
    }
    assert!(refusals > 0);
}

#[test]
fn two_queues_share_a_cap() {
    let pages = Pages::refusing(|request| request.total > 20 * PAGE);
    let [mut greedy, mut other] = [(); 2].map(|()| queue_in(&pages));
    let pushed = fill(&greedy);
    assert_eq!(pages.held(), 20 * PAGE);
    assert_eq!(out_of_memory(other.push(log(1))).cause, OomCause::Allocator);

    assert_eq!(flushed(&mut greedy), Log::from_iter(0..pushed));
    assert_eq!(out_of_memory(other.sender().push(log(1))).cause, OomCause::Allocator);
    greedy.shrink_to(0);
    other.push(log(2)).unwrap();
    assert_eq!(flushed(&mut other), [2]);
}

#[test]
fn idle_pages_go_back_to_make_way_for_a_large_one() {
    let pages = Pages::refusing(|request| request.total > 4 * PAGE);
    let mut queue = queue_in(&pages);
    fill(&queue);
    flushed(&mut queue);
    queue.sender().push(bulky::<{ 3 * PAGE }>(1)).unwrap();
    assert_eq!(flushed(&mut queue), [1]);
}

#[test]
fn push_timeout_asks_a_refusing_allocator_again() {
    static REFUSES: AtomicBool = AtomicBool::new(true);
    let pages = Pages::refusing(|_| REFUSES.load(SeqCst));
    let mut queue = queue_in(&pages);
    let sender = queue.sender();
    let worker = thread::spawn(move || sender.push_timeout(Duration::MAX, log(1)).unwrap());
    // The queue stays untouched, so only the worker's own clock can make it ask again.
    while pages.requests() < 10 {
        thread::yield_now();
    }
    REFUSES.store(false, SeqCst);
    worker.join().unwrap();
    assert_eq!(flushed(&mut queue), [1]);
}

#[test]
fn push_timeout_gives_up_on_an_allocator_without_spinning() {
    let pages = Pages::refusing(|_| true);
    let queue = queue_in(&pages);
    let (sender, timeout) = (queue.sender(), Duration::from_millis(20));
    let worker = thread::spawn(move || sender.push_timeout(timeout, log(1)));
    let result = worker.join().unwrap().map_err(PushError::from);
    assert_eq!(out_of_memory(result).cause, OomCause::Allocator);
    assert!(pages.requests() < 20);
}

#[test]
fn a_heap_of_a_fixed_size_serves_it() {
    let heap = Pages::refusing(|request| request.total > 64 * PAGE);
    let mut queue = queue_in(&heap);
    let pushed = fill(&queue);
    assert_eq!(out_of_memory(queue.push(log(0))).cause, OomCause::Allocator);
    assert!(heap.held() > 63 * PAGE);
    assert_eq!(flushed(&mut queue), Log::from_iter(0..pushed));

    // This is ten times what the heap holds.
    let (sender, mut ran) = (queue.sender(), Log::new());
    let worker = thread::spawn(move || {
        (0..320).for_each(|n| sender.push_timeout(Duration::MAX, bulky::<6000>(n)).unwrap());
    });
    while ran.len() < 320 {
        queue.wait(Duration::MAX);
        queue.flush_once(&mut ran);
    }
    worker.join().unwrap();
    drop(queue);
    assert_eq!((ran, heap.held()), (Log::from_iter(0..320), 0));
}
