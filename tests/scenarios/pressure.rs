//! Headroom, blocked producers, and calls from other threads that need their `Deferrer`.

use std::collections::HashSet;
use std::sync::{Barrier, Mutex};
use std::thread;
use std::time::Duration;

use callqueue::{CallQueue, Config, OomCause, PushError, Sender};

use crate::allocator::measure;
use crate::support::*;

fn with_headroom(limit: usize, headroom: usize) -> CallQueue<Log> {
    CallQueue::with_config(Config::new().max_bytes(limit).headroom(headroom))
}

/// Sends calls until one is refused, and counts them.
fn fill_from(sender: &Sender<Log>) -> usize {
    (0..).take_while(|&n| sender.push(log(n)).is_ok()).count()
}

fn until(is_done: impl Fn() -> bool) {
    while !is_done() {
        thread::yield_now();
    }
}

#[test]
fn a_worker_that_keeps_the_queue_full_leaves_the_frame_its_headroom() {
    let mut queue = with_headroom(64 * PAGE, 16 * PAGE);
    let (sender, own_runs) = (queue.sender(), Counter::default());
    let worker =
        thread::spawn(move || while sender.push_timeout(Duration::MAX, bulky::<200>(0)).is_ok() {});
    for _ in 0..50 {
        // Slabs that the frame's own work left partly used may keep the worker a little short.
        until(|| queue.memory().in_use >= 32 * PAGE);
        let [small, large, spawned] = [(); 3].map(|()| own_runs.guard());
        queue.push(holding(small, 1)).unwrap();
        queue.push(holding((large, [0_u8; 6000]), 1)).unwrap();
        queue.spawn("own", async move |_| drop(spawned)).unwrap();
        let expected = own_runs.get() + 3;
        while own_runs.get() < expected {
            queue.flush_for(&mut Log::new(), Duration::from_millis(2)).unwrap();
        }
    }
    drop(queue);
    worker.join().unwrap();
}

#[test]
fn producers_stop_at_the_headroom_and_the_flushing_thread_at_the_limit() {
    for (limit, headroom) in [(8, 2), (64, 1), (300, 77), (1024, 512)] {
        let mut queue = with_headroom(limit * PAGE, headroom * PAGE);
        let (sender, share) = (queue.sender(), (limit - headroom) * PAGE);
        // The second time, the pages of the headroom are there and idle.
        for round in 0..2 {
            let sent = fill_from(&sender);
            // The last flush may have kept a page.
            assert!((share - round * PAGE..=share).contains(&queue.memory().in_use));
            assert!(round > 0 || queue.memory().reserved == share);
            assert_eq!(out_of_memory(sender.batch().push(log(0))).cause, OomCause::Limit);
            assert_eq!(out_of_memory(sender.call(log(0))).cause, OomCause::Limit);

            let pushed = fill(&queue) as usize;
            assert_eq!(queue.memory().in_use, limit * PAGE);
            assert_eq!(flushed(&mut queue).len(), sent + pushed);
        }
    }
}

#[test]
fn producers_cannot_pin_the_headroom_with_one_page_of_each_slab() {
    let mut queue = with_headroom(256 * PAGE, 64 * PAGE);
    fill(&queue);
    flushed(&mut queue);
    let sender = queue.sender();
    let with_a_page = || {
        let mut batch = sender.batch();
        batch.push(log(0)).ok().map(|()| batch)
    };
    let batches: Vec<_> = std::iter::from_fn(with_a_page).collect();
    let _scattered: Vec<_> = batches.into_iter().step_by(2).collect();
    // Timers lie outside the pages, so whole slabs must make way for them.
    (0..12).for_each(|n| _ = queue.push_after(SECOND, bulky::<{ 4 * PAGE }>(n)).unwrap());
}

#[test]
fn a_call_that_could_never_fit_is_refused_at_once() {
    for headroom in [7 * PAGE, 8 * PAGE, usize::MAX] {
        let mut queue = with_headroom(8 * PAGE, headroom);
        let sender = queue.sender();
        let worker =
            thread::spawn(move || sender.push_timeout(Duration::MAX, bulky::<PAGE>(1)).err());
        let refused = worker.join().unwrap().unwrap();
        assert_eq!(out_of_memory::<()>(Err(refused.error())).cause, OomCause::Limit);
        queue.push(refused.into_call()).unwrap();
        assert_eq!(flushed(&mut queue), [1]);
    }
}

/// Leaves it with idle job tables, and with no other memory.
fn warm_the_tables(queue: &mut CallQueue<Log>) -> usize {
    (0..40).for_each(|n| _ = queue.push_after(SECOND, log(n)).unwrap());
    frame(queue, SECOND);
    queue.memory().reserved
}

#[test]
fn idle_tables_are_freed_for_a_producer_only_if_that_could_admit_it() {
    let mut queue = with_headroom(64 * PAGE, 62 * PAGE);
    let (sender, tables) = (queue.sender(), warm_the_tables(&mut queue));
    assert!(tables > 0);
    out_of_memory(sender.push(bulky::<{ 2 * PAGE }>(1)));
    flushed(&mut queue);
    assert_eq!(queue.memory().reserved, tables);

    // This needs all that producers may have, so it must wake the loop to free the tables.
    let worker =
        thread::spawn(move || sender.push_timeout(Duration::MAX, bulky::<PAGE>(2)).unwrap());
    assert!(queue.wait(Duration::MAX));
    worker.join().unwrap();
    assert_eq!(flushed(&mut queue), [2]);
}

#[test]
fn a_call_that_the_headroom_refuses_allocates_no_reply() {
    let queue = with_headroom(2 * PAGE, PAGE);
    let sender = queue.sender();
    fill_from(&sender);
    assert_eq!(measure(|| _ = out_of_memory(sender.call(log(0)))).allocations, 0);
}

#[test]
fn none_of_64_blocked_producers_starves() {
    const PRODUCERS: u32 = 64;
    const LIMIT: usize = 256 << 10;
    let (mut queue, start) = (limited(LIMIT), &Barrier::new(PRODUCERS as usize));
    let mut shares = [0; PRODUCERS as usize];
    thread::scope(|threads| {
        for id in 0..PRODUCERS {
            let sender = queue.sender();
            threads.spawn(move || {
                start.wait();
                while sender.push_timeout(Duration::MAX, bulky::<3000>(id)).is_ok() {}
            });
        }
        let mut next_frame = || {
            until(|| queue.memory().in_use == LIMIT - LIMIT / 8);
            let mut ran = Log::new();
            queue.flush_once(&mut ran);
            ran
        };
        // Count only once every producer has shown up.
        let mut seen = HashSet::new();
        while seen.len() < shares.len() {
            seen.extend(next_frame());
        }
        (0..100).flat_map(|_| next_frame()).for_each(|id| shares[id as usize] += 1);
        drop(queue);
    });
    shares.sort_unstable();
    println!("{shares:?}");
    // The scheduler decides how soon a producer is back in line, so this leaves a wide margin.
    assert!(shares[0] * 3 > shares[shares.len() / 2], "{shares:?}");
}

#[test]
fn a_blocked_producer_holds_back_later_ones_but_not_a_push() {
    let mut queue = limited(4 * PAGE);
    let (sender, mut batch) = (queue.sender(), queue.sender().batch());
    batch.push(log(0)).unwrap();
    let on_a_worker = |work: &(dyn Fn() -> bool + Sync)| {
        thread::scope(|threads| threads.spawn(work).join().unwrap())
    };
    thread::scope(|threads| {
        // It needs all four pages, so it waits for the batch.
        threads.spawn(|| sender.push_timeout(Duration::MAX, bulky::<{ 3 * PAGE }>(1)).unwrap());
        // These get through only until it has joined the line.
        while on_a_worker(&|| sender.push_timeout(Duration::ZERO, |_| ()).is_ok()) {
            flushed(&mut queue);
        }
        assert!(on_a_worker(&|| sender.push(log(2)).is_ok()));
        assert_eq!(flushed(&mut queue), [2]);
        drop(batch);
    });
    assert_eq!(flushed(&mut queue), [1]);
}

#[test]
#[cfg(target_os = "linux")]
fn a_long_wait_sleeps() {
    /// This thread's user and system time, in hundredths of a second.
    fn cpu_time() -> u64 {
        let stat = std::fs::read_to_string("/proc/thread-self/stat").unwrap();
        let fields = stat.rsplit_once(") ").unwrap().1.split(' ');
        fields.skip(11).take(2).map(|ticks| ticks.parse::<u64>().unwrap()).sum()
    }
    let sleeps = |wait: &mut dyn FnMut(Duration)| {
        let before = cpu_time();
        wait(Duration::from_millis(200));
        assert!(cpu_time() - before < 5);
    };
    let (idle, full) = (queue(), limited(PAGE));
    let sender = full.sender();
    let mut reply = sender.call(bulky::<3000>(1)).unwrap();
    thread::scope(|threads| {
        threads.spawn(|| sleeps(&mut |time| assert!(reply.wait_timeout(time).is_err())));
        threads.spawn(|| {
            sleeps(&mut |time| assert!(sender.push_timeout(time, bulky::<3000>(2)).is_err()));
        });
        sleeps(&mut |time| assert!(!idle.wait(time)));
    });
}

#[test]
fn a_worker_starts_work_in_its_senders_scope() {
    let mut queue = queue();
    let enemy = queue.scope("enemy");
    let sender = enemy.sender();
    let worker = thread::spawn(move || {
        sender.push_with_deferrer(|log, defer| {
            log.push(1);
            defer.push_after(SECOND, |log| log.push(3)).unwrap();
            defer.spawn("patrol", ticker(2)).unwrap();
        })
    });
    worker.join().unwrap().unwrap();
    assert_eq!(flushed(&mut queue), [1, 2]);
    let cancelled = enemy.close();
    assert_eq!((cancelled.calls, cancelled.coroutines.len()), (1, 1));
}

#[test]
fn a_call_with_a_deferrer_is_a_plain_call_in_all_else() {
    let (mut queue, drops) = (queue(), Counter::default());
    let scope = queue.scope("owner");
    let send = |sender: &Sender<Log>, entry| {
        let call = drops.call(entry);
        sender.push_with_deferrer(move |log, _| call(log))
    };
    let (to_queue, to_scope) = (queue.sender(), scope.sender());
    send(&to_queue, 1).unwrap();
    queue.push(log(2)).unwrap();
    send(&to_scope, 3).unwrap();
    assert!(queue.report().sites.iter().any(|site| site.name.contains("is_a_plain_call")));
    assert_eq!((scope.close().calls, drops.get()), (1, 1));
    assert_eq!(send(&to_scope, 4), Err(PushError::Closed));
    assert_eq!(flushed(&mut queue), [1, 2]);

    send(&to_queue, 5).unwrap();
    drop(queue);
    assert_eq!((send(&to_queue, 6), drops.get()), (Err(PushError::Closed), 5));
}

#[test]
fn a_sender_that_outlives_its_queue_on_another_thread_leaks_nothing() {
    let stale = Mutex::new(Vec::with_capacity(2));
    let made = measure(|| {
        let queue = queue();
        let deferrer = queue.deferrer();
        stale.lock().unwrap().push(queue.sender());
        drop(queue);
        stale.lock().unwrap().push(deferrer.sender());
    });
    let drop_them = || measure(|| stale.lock().unwrap().clear()).held;
    assert_eq!(made.held + thread::scope(|threads| threads.spawn(drop_them).join().unwrap()), 0);
}
