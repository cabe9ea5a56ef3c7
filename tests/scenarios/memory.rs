//! Memory claims, checked against the allocator as well as the queue's own counters.

use std::time::Duration;

use callqueue::{CallQueue, Deferrer, PushError};

use crate::allocator::measure;
use crate::support::*;

/// What the queue may hold beyond its limit: bookkeeping for each slab.
fn with_overhead(limit: usize) -> usize {
    limit + limit / 100 + 256
}

#[test]
fn a_new_queue_takes_no_page() {
    let mut made = None;
    let usage = measure(|| made = Some(queue()));
    assert!(usage.peak < 5 << 10, "{usage:?}");
    assert_eq!(made.unwrap().memory().reserved, 0);
}

#[test]
fn a_million_step_chain_runs_in_one_flush_two_pages_and_a_flat_stack() {
    on_a_small_stack(|| {
        let mut queue = CallQueue::with_config(untimed());
        let mut chain = Chain(queue.deferrer());
        let usage = measure(|| {
            chain.start(1_000_000);
            let flushed = queue.flush(&mut chain).unwrap();
            assert_eq!((flushed.calls, flushed.rounds), (1_000_000, 1_000_000));
        });
        assert!(usage.peak <= 2 * PAGE, "{usage:?}");
        assert!(queue.memory().peak <= 2 * PAGE);
    });
}

#[test]
fn a_plain_call_takes_one_word_more_than_its_closure() {
    const CALLS: usize = 100_000;
    let words = if cfg!(feature = "track-location") { 2 } else { 1 };
    let bytes = CALLS * (16 + words * size_of::<usize>());
    let queue = queue();
    let usage = measure(|| (0..CALLS).for_each(|_| queue.push(bulky::<12>(0)).unwrap()));
    assert_eq!(queue.report().sites[0].bytes, bytes);
    assert!(usage.peak < bytes + bytes / 16, "{usage:?}");
}

#[test]
fn shrink_to_returns_the_memory_of_a_huge_frame() {
    let mut queue = queue();
    let usage = measure(|| {
        (0..200_000).for_each(|n| queue.push(log(n)).unwrap());
        (0..5_000).for_each(|n| queue.push_latest(n, log(n)).unwrap());
        (0..5_000).for_each(|n| drop(queue.push_after(SECOND, log(n)).unwrap()));
        (0..5_000).for_each(|n| drop(queue.spawn(n, |co| co.sleep(SECOND)).unwrap()));
        queue.push(bulky::<20_000>(0)).unwrap();
        flushed(&mut queue);
        frame(&mut queue, SECOND);
        let memory = queue.memory();
        assert!(memory.in_use == 0 && memory.reserved > 1 << 20 && memory.peak > 1 << 20);

        queue.shrink_to(memory.reserved);
        assert_eq!(queue.memory(), memory);
        queue.shrink_to(memory.reserved - 100_000);
        assert!((100_000..200_000).contains(&(memory.reserved - queue.memory().reserved)));
        queue.shrink_to(0);
    });
    assert_eq!(queue.memory().reserved, 0);
    assert!(usage.held < 1000, "{usage:?}");
}

#[test]
fn shrinking_keeps_pending_work_and_frees_the_rest() {
    let mut queue = queue();
    let burst = queue.scope("burst");
    for n in 0..10_000 {
        let to = if n % 2500 == 2499 { &*queue } else { &*burst };
        to.push_once(n, log(n)).unwrap();
        to.push_after(SECOND, log(n)).unwrap();
        to.spawn(n, idle).unwrap();
    }
    let before = queue.memory().reserved;
    drop(burst);
    queue.shrink_to(0);
    assert!(queue.memory().reserved < before / 50, "{:?}", queue.memory());
    assert_eq!((queue.push_once(2499, log(0)), queue.running(9999)), (Ok(false), 1));
    assert_eq!(frame(&mut queue, SECOND), [2499, 4999, 7499, 9999].repeat(2));
}

#[test]
fn warm_frames_allocate_nothing() {
    let mut queue = queue();
    let (scope, sender) = (queue.scope("owner"), queue.sender());
    for n in 0..100 {
        let waits = async |co: callqueue::Co<Log>| loop {
            co.sleep(Duration::ZERO).await;
            co.yield_now().await;
        };
        queue.spawn(n, ticker(n)).unwrap();
        queue.spawn(n, waits).unwrap();
    }
    let mut ran = Log::with_capacity(10_000);
    let mut frame = || {
        queue.advance(SECOND);
        for n in 0..1000 {
            queue.push(log(n)).unwrap();
            scope.push(log(n)).unwrap();
            sender.push(log(n)).unwrap();
            scope.push_next_frame(log(n)).unwrap();
            scope.push_latest(("a short key", n % 100), log(n)).unwrap();
        }
        queue.push(bulky::<10_000>(0)).unwrap();
        let mut batch = sender.batch();
        batch.push(log(0)).unwrap();
        batch.submit().unwrap();
        ran.clear();
        queue.flush(&mut ran).unwrap();
    };
    (0..3).for_each(|_| frame());
    assert_eq!(measure(|| (0..10).for_each(|_| frame())).allocations, 0);
    assert_eq!(ran.len(), 4202);
}

#[test]
fn reserved_memory_spares_pushes_the_allocator() {
    let mut queue = limited(1 << 20);
    queue.push(bulky::<12>(0)).unwrap();
    let each = queue.report().sites[0].bytes;
    queue.reserve(10_000 * each).unwrap();
    let reserved = queue.memory().reserved;
    assert!(reserved < 11_500 * each);
    queue.reserve(10_000 * each).unwrap();
    let usage = measure(|| (0..10_000).for_each(|n| queue.push(bulky::<12>(n)).unwrap()));
    assert_eq!((usage.allocations, queue.memory().reserved), (0, reserved));
}

#[test]
fn reserve_takes_the_whole_limit_but_no_more() {
    let mut queue = limited(16 * PAGE);
    for too_much in [16 * PAGE + 1, usize::MAX] {
        assert_eq!(queue.reserve(too_much).unwrap_err().requested, too_much);
        assert_eq!(queue.memory().reserved, 0);
    }
    queue.push(bulky::<20_000>(0)).unwrap();
    queue.push_next_frame(log(0)).unwrap();
    frame(&mut queue, SECOND);
    queue.reserve(16 * PAGE).unwrap();
    assert_eq!(queue.memory().reserved, 16 * PAGE);
    assert!(limited(usize::MAX).reserve(usize::MAX).is_err());
}

#[test]
fn the_limit_bounds_what_every_kind_of_work_takes_from_the_allocator() {
    type Push = fn(&Deferrer<Log>, u32) -> Result<(), PushError>;
    let kinds: [Push; 9] = [
        |to, n| to.push(log(n)),
        |to, n| to.push(bulky::<8000>(n)),
        |to, n| to.sender().push(log(n)),
        |to, n| to.push_next_frame(log(n)),
        |to, n| to.push_next_frame(bulky::<500>(n)),
        |to, n| to.push_after(SECOND, log(n)).map(drop),
        |to, n| to.push_latest(n, log(n)),
        |to, n| to.push_latest(("a key that is too long to lie inline", n), log(n)),
        |to, n| to.spawn(n, idle).map(drop),
    ];
    for limit in [16 << 10, 100_000, 1 << 20] {
        let queue = limited(limit);
        let scope = queue.scope("owner");
        drop(scope.sender());
        let mut held = 0;
        // One after the other, so each must get back what the last one left idle.
        for push in kinds.iter().chain(&kinds) {
            let usage = measure(|| _ = out_of_memory((0..).try_for_each(|n| push(&scope, n))));
            assert!(held as usize + usage.peak <= with_overhead(limit), "{held} + {usage:?}");
            let memory = queue.memory();
            assert!(memory.reserved <= limit && memory.in_use > limit * 2 / 5, "{memory:?}");
            held += usage.held + measure(|| drop(scope.clear())).held;
            assert!(
                held.abs_diff(queue.memory().reserved as isize) <= with_overhead(limit) - limit
            );
        }
    }
}

fn stays_flat(mut step: impl FnMut(&mut CallQueue<Log>, u32)) {
    let mut queue = queue();
    let usage = measure(|| (0..1_000_000).for_each(|n| step(&mut queue, n)));
    assert!(usage.peak < 4 * PAGE, "{usage:?}");
}

#[test]
fn memory_is_flat_over_a_million_restarts() {
    stays_flat(|queue, n| {
        let waits = async |co: callqueue::Co<Log>| _ = co.timeout(SECOND, co.next_frame()).await;
        queue.restart("updater", waits).unwrap();
        if n % 8 == 0 && n < 800_000 {
            flushed(queue);
        }
    });
}

#[test]
fn memory_is_flat_over_a_million_cancelled_timers() {
    stays_flat(|queue, n| {
        let task = queue.push_after(SECOND * n, log(n)).unwrap();
        assert!(n < 3 || task.cancel());
    });
}

#[test]
fn memory_is_flat_over_a_million_replaced_keys() {
    stays_flat(|queue, n| queue.push_latest(n % 3, log(n)).unwrap());
}

#[test]
fn memory_is_flat_over_owners_that_close_themselves() {
    let mut queue = queue();
    let usage = measure(|| {
        for _ in 0..5_000 {
            for _ in 0..3 {
                let scope = queue.scope("short-lived");
                scope.deferrer().push(move |_| drop(scope)).unwrap();
            }
            queue.scope("unused").spawn("idle", idle).unwrap();
            flushed(&mut queue);
        }
    });
    assert!(usage.peak < 4 * PAGE, "{usage:?}");
}

#[test]
fn shrink_to_returns_what_closed_scopes_took() {
    let mut queue = queue();
    let kept = queue.scope("kept");
    kept.push(log(1)).unwrap();
    let usage = measure(|| {
        drop(Vec::from_iter((0..10_000).map(|n| queue.scope(n))));
        queue.shrink_to(0);
    });
    assert!(usage.held < 1000, "{usage:?}");
    assert_eq!(kept.close().calls, 1);
}

#[test]
fn a_queue_grows_in_steps_that_are_small_beside_its_size_and_its_limit() {
    for (limit, largest_step) in [(32 * PAGE, 2 * PAGE), (512 * PAGE, 16 * PAGE)] {
        let (queue, mut reserved) = (limited(limit), 0);
        while queue.push(bulky::<3000>(0)).is_ok() {
            let before = std::mem::replace(&mut reserved, queue.memory().reserved);
            assert!(reserved - before <= (before / 2).clamp(PAGE, largest_step));
        }
        assert_eq!(reserved, limit);
    }
}

#[test]
fn a_reserve_that_cannot_fit_beside_pending_work_takes_nothing() {
    let mut queue = limited(16 * PAGE);
    (0..8).for_each(|n| queue.push(bulky::<3000>(n)).unwrap());
    assert!(queue.reserve(9 * PAGE).is_err());
    assert_eq!(queue.memory().reserved, 8 * PAGE);
}

#[test]
fn large_pages_of_different_sizes_are_reused() {
    let test = || {
        let mut queue = queue();
        let mut frame = || {
            queue.push(bulky::<{ 200 << 10 }>(1)).unwrap();
            queue.push(bulky::<{ 140 << 10 }>(2)).unwrap();
            assert_eq!(flushed(&mut queue), [1, 2]);
            queue.memory().reserved
        };
        assert_eq!(frame(), frame());
    };
    std::thread::Builder::new().stack_size(32 << 20).spawn(test).unwrap().join().unwrap();
}
