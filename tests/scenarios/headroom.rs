//! The main thread and the other threads cannot starve each other, and the page that a flush keeps
//! is no loss to either.

use std::sync::Arc;
use std::thread;
use std::time::Duration;

use callqueue::{CallQueue, Config, Sender, Task};

use crate::allocator::measure;
use crate::support::page_allocator::Pages;
use crate::support::*;

/// Sends calls that take a page each until one is refused, and counts them.
fn flood(sender: &Sender<Log>) -> usize {
    (0..).take_while(|&n| sender.push(bulky::<3000>(n)).is_ok()).count()
}

fn keep_a_page(queue: &mut CallQueue<Log>) {
    queue.push(log(0)).unwrap();
    assert_eq!((flushed(queue), queue.memory().in_use), (vec![0], 0));
}

#[test]
fn a_flooding_worker_leaves_room_for_spawns_timers_and_pushes() {
    let mut queue = queue();
    let sender = queue.sender();
    let sent = thread::spawn(move || flood(&sender)).join().unwrap();
    assert_eq!(sent * PAGE, 28 * MIB);
    for n in 0..1000 {
        queue.spawn(n, async move |co| co.with(log(n))).unwrap();
        queue.push_after(Duration::ZERO, log(n)).unwrap();
        queue.push(log(n)).unwrap();
    }
    assert_eq!(frame(&mut queue, SECOND).len(), sent + 3000);
}

#[test]
fn the_default_is_an_eighth_in_whole_pages() {
    for (pages, share) in [(1, 1), (7, 7), (8, 7), (15, 14), (16, 14), (100, 88)] {
        assert_eq!(flood(&limited(pages * PAGE).sender()), share);
    }
}

#[test]
fn a_worker_gets_a_call_in_beside_100_000_coroutines() {
    let mut queue = queue();
    for n in 0..100_000 {
        let looping = async |co: callqueue::Co<Log>| {
            loop {
                co.next_frame().await;
            }
        };
        queue.spawn(n, looping).unwrap();
    }
    let sender = queue.sender();
    thread::spawn(move || sender.push(log(1)).unwrap()).join().unwrap();
    assert_eq!(flushed(&mut queue), [1]);
}

#[test]
fn producers_that_hold_no_page_get_exactly_one_from_the_headroom() {
    let mut queue = limited(256 * PAGE);
    while queue.memory().in_use < 228 * PAGE {
        queue.push_after(SECOND, bulky::<PAGE>(0)).unwrap();
    }
    let sender = queue.sender();
    for _ in 0..3 {
        assert_eq!(flood(&sender), 1);
        // The page is still theirs once a local push has moved it out of the inbox.
        queue.push(log(7)).unwrap();
        assert_eq!(flood(&sender), 0);
        assert_eq!(flushed(&mut queue), [0, 7]);
    }
    sender.push(bulky::<{ 2 * PAGE }>(1)).unwrap();
    assert_eq!(flushed(&mut queue), [1]);
}

#[test]
fn a_headroom_as_large_as_the_limit_still_lets_a_worker_through() {
    let mut queue = CallQueue::with_config(Config::new().max_bytes(4 * PAGE).headroom(usize::MAX));
    let (sender, mut ran) = (queue.sender(), Log::new());
    let worker = thread::spawn(move || {
        (0..50).for_each(|n| sender.push_timeout(Duration::MAX, bulky::<3000>(n)).unwrap());
    });
    while ran.len() < 50 {
        queue.wait(Duration::MAX);
        queue.flush_once(&mut ran);
    }
    worker.join().unwrap();
    assert_eq!(ran, Log::from_iter(0..50));
}

#[test]
fn a_kept_page_costs_producers_at_most_that_page() {
    for (limit, headroom) in [(1, 0), (8, 0), (8, 1), (64, 1), (64, 8), (300, 77)] {
        let config = Config::new().max_bytes(limit * PAGE).headroom(headroom * PAGE);
        let mut queue = CallQueue::with_config(config);
        let sender = queue.sender();
        for _ in 0..2 {
            keep_a_page(&mut queue);
            let sent = flood(&sender);
            assert!(sent > 0 && (limit - headroom - 1..=limit - headroom).contains(&sent));
            let pushed = (0..).take_while(|&n| queue.push(bulky::<3000>(n)).is_ok()).count();
            assert_eq!((pushed, flushed(&mut queue).len()), (limit - sent, limit));
        }
    }
}

#[test]
fn a_kept_page_is_not_in_the_way_of_the_largest_call() {
    let mut queue = limited(64 * PAGE);
    fill(&queue);
    flushed(&mut queue);
    keep_a_page(&mut queue);
    let sender = queue.sender();
    let send = move || sender.push(bulky::<{ 55 * PAGE }>(1));
    thread::Builder::new().stack_size(16 * MIB).spawn(send).unwrap().join().unwrap().unwrap();
    assert_eq!(queue.memory().in_use, 56 * PAGE);
}

#[test]
fn a_producer_gets_the_kept_page_when_timers_have_taken_the_rest() {
    let mut queue = limited(64 * PAGE);
    keep_a_page(&mut queue);
    while queue.memory().in_use + 2 * PAGE < 64 * PAGE && queue.memory().reserved < 63 * PAGE {
        queue.push_after(SECOND, bulky::<1100>(0)).unwrap();
    }
    queue.sender().push(log(1)).unwrap();
    assert_eq!(flushed(&mut queue), [1]);
}

#[test]
fn a_producer_gets_the_only_page_of_a_shared_allocator() {
    let pages = Pages::refusing(|request| request.total > PAGE);
    let mut queue = CallQueue::with_config(Config::new().page_allocator(Arc::clone(&pages) as _));
    keep_a_page(&mut queue);
    queue.sender().push(log(1)).unwrap();
    assert_eq!(flushed(&mut queue), [1]);
}

#[test]
fn a_kept_page_shows_as_in_use_only_while_it_holds_calls_and_can_be_shrunk_away() {
    let mut queue = queue();
    keep_a_page(&mut queue);
    let _timer = queue.push_after(SECOND, log(1)).unwrap();
    let timer = queue.memory().in_use;
    assert_eq!(queue.memory().peak, PAGE + timer);
    queue.push(log(2)).unwrap();
    assert_eq!(frame(&mut queue, SECOND), [2, 1]);
    assert_eq!((queue.memory().in_use, queue.memory().peak), (0, PAGE + timer));
    drop(_timer);
    queue.shrink_to(0);
    assert_eq!(queue.memory().reserved, 0);
}

#[test]
fn a_kept_page_that_holds_a_call_counts_in_refusals() {
    let with_a_call = || {
        let mut queue = limited(MIB);
        keep_a_page(&mut queue);
        queue.push(log(1)).unwrap();
        queue
    };
    let mut queue = with_a_call();
    let usage = measure(|| assert_eq!(queue.reserve(MIB).unwrap_err().in_use, PAGE));
    assert_eq!(usage.peak, 0);

    let queue = with_a_call();
    let refusal = (0..).try_for_each(|n| queue.push_after(SECOND, log(n)).map(drop));
    assert_eq!(out_of_memory(refusal).in_use, queue.memory().in_use);
}

#[test]
fn a_kept_page_counts_in_the_peak_beside_a_page_that_comes_and_goes() {
    let sent = |queue: &mut CallQueue<Log>| {
        queue.sender().push(log(2)).unwrap();
        flushed(queue);
    };
    let cancelled = |queue: &mut CallQueue<Log>| queue.scope(0).push_next_frame(log(2)).unwrap();
    for come_and_go in [sent, cancelled] {
        let mut queue = queue();
        keep_a_page(&mut queue);
        queue.push(log(1)).unwrap();
        come_and_go(&mut queue);
        assert_eq!(queue.memory().peak, 2 * PAGE);
    }
}

#[test]
fn a_kept_page_that_held_a_call_counts_in_the_peak_although_nobody_looked() {
    let ends: [fn(&mut CallQueue<Log>, Task); 3] =
        [|it, _| _ = flushed(it), |it, _| _ = it.clear(), |_, timer| _ = timer.cancel()];
    for end in ends {
        let mut queue = queue();
        keep_a_page(&mut queue);
        let timer = queue.push_after(SECOND, log(0)).unwrap();
        let timer_bytes = queue.memory().in_use;
        queue.push(log(1)).unwrap();
        end(&mut queue, timer);
        assert_eq!(queue.memory().peak, timer_bytes + PAGE);
    }
}

#[test]
fn a_flood_leaves_the_same_headroom_whether_or_not_memory_was_read() {
    let accepted = [false, true].map(|reads| {
        let mut queue = limited(32 << 10);
        queue.push(log(0)).unwrap();
        flushed(&mut queue);
        queue.push(log(0)).unwrap();
        if reads {
            assert_eq!(queue.memory().in_use, PAGE);
        }
        let sender = queue.sender();
        let accepted = (0..).find(|&n| sender.push(log(n)).is_err());
        queue.spawn("fits", idle).unwrap();
        accepted
    });
    assert_eq!(accepted[0], accepted[1]);
}

#[test]
fn the_peak_never_falls() {
    let mut queue = limited(64 << 10);
    queue.push(log(0)).unwrap();
    flushed(&mut queue);
    let sender = queue.sender();
    while sender.push(log(0)).is_ok() {}
    let flooded = queue.memory().peak;
    queue.advance(MS);
    let advanced = queue.memory().peak;
    flushed(&mut queue);
    assert!(48 << 10 < flooded && flooded <= advanced && advanced <= queue.memory().peak);
}
