use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use callqueue::{CallQueue, Config};

use crate::allocator::measure;
use crate::support::*;

#[test]
fn a_call_pushed_during_a_flush_goes_to_the_back_of_that_flush() {
    let mut queue = queue();
    let defer = queue.deferrer();
    queue
        .push(move |_| {
            assert!(defer.is_flushing() && !defer.is_empty());
            defer.push(log(2)).unwrap();
        })
        .unwrap();
    queue.push(log(1)).unwrap();
    let mut ran = Log::new();
    let flushed = queue.flush(&mut ran).unwrap();
    assert_eq!((flushed.calls, flushed.rounds, flushed.remaining), (3, 2, false));
    assert_eq!(ran, [1, 2]);
    assert!(queue.is_empty() && !queue.is_flushing());
    assert_eq!(queue.flush(&mut ran).unwrap().rounds, 0);
}

#[test]
fn every_kind_of_work_keeps_push_order_across_threads_and_scopes() {
    let mut queue = queue();
    let scope = queue.scope("owner");
    let from_worker = |entry| {
        let sender = if entry % 4 == 0 { queue.sender() } else { scope.sender() };
        thread::spawn(move || sender.push(log(entry)).unwrap()).join().unwrap();
    };
    from_worker(0);
    queue.push(log(1)).unwrap();
    from_worker(2);
    scope.push(log(3)).unwrap();
    from_worker(4);
    scope.push_once("key", log(5)).unwrap();
    from_worker(6);
    queue.spawn("start", ticker(7)).unwrap();
    queue.push_next_frame(log(9)).unwrap();
    from_worker(8);
    queue.advance(SECOND);
    queue.push(log(10)).unwrap();
    assert_eq!(flushed(&mut queue), Vec::from_iter(0..=10));
}

#[test]
fn taking_turns_with_a_worker_keeps_order_in_at_most_twice_the_bytes() {
    const PUSHES: u32 = 100_000;
    let mut queue = queue();
    let (sender, workers_turn) = (queue.sender(), &AtomicBool::new(false));
    let take_turn = |worker, push: &dyn Fn()| {
        while workers_turn.load(SeqCst) != worker {
            thread::yield_now();
        }
        push();
        workers_turn.store(!worker, SeqCst);
    };
    thread::scope(|threads| {
        threads.spawn(|| {
            (1..PUSHES).step_by(2).for_each(|n| take_turn(true, &|| sender.push(log(n)).unwrap()));
        });
        (0..PUSHES).step_by(2).for_each(|n| take_turn(false, &|| queue.push(log(n)).unwrap()));
    });
    let own_bytes: usize = queue.report().sites.iter().map(|site| site.bytes).sum();
    assert!(queue.memory().reserved <= 2 * own_bytes);
    assert!(flushed(&mut queue).into_iter().eq(0..PUSHES));
}

#[test]
fn alternating_lanes_take_at_most_twice_the_bytes_from_the_allocator() {
    let queue = queue();
    let sender = queue.sender();
    let usage = measure(|| {
        for n in 0..10_000 {
            queue.push(bulky::<100>(n)).unwrap();
            sender.push(bulky::<100>(n)).unwrap();
        }
    });
    assert!(usage.peak < 2 * 20_000 * 112, "{usage:?}");
}

#[test]
fn a_worker_can_push_while_a_call_waits_for_it() {
    let mut queue = queue();
    let sender = queue.sender();
    queue
        .push(move |_| thread::spawn(move || sender.push(log(1)).unwrap()).join().unwrap())
        .unwrap();
    assert_eq!(flushed(&mut queue), [1]);
}

#[test]
fn a_flush_returns_although_a_worker_never_stops_pushing() {
    let mut queue = CallQueue::<()>::with_config(Config::new().runaway_limit(100));
    let sender = queue.sender();
    let (pushed, next_push) = mpsc::sync_channel(0);
    let next_push = std::sync::Arc::new(std::sync::Mutex::new(next_push));
    // Each call returns only when the worker has pushed another, so the queue is never empty.
    let worker = thread::spawn(move || {
        for n in 0.. {
            let next_push = next_push.clone();
            let accepted = sender.push(move |_| next_push.lock().unwrap().recv().unwrap()).is_ok();
            if !accepted {
                return;
            }
            if n > 0 {
                while pushed.try_send(()).is_err() && !sender.is_closed() {
                    thread::yield_now();
                }
            }
        }
    });
    assert!(queue.wait(Duration::MAX));
    assert!(queue.flush(&mut ()).unwrap_err().calls > 100);
    drop(queue);
    worker.join().unwrap();
}

#[test]
fn flush_once_leaves_what_its_calls_add() {
    let mut queue = queue();
    let defer = queue.deferrer();
    queue.push(move |_| defer.push(log(2)).unwrap()).unwrap();
    queue.sender().push(log(1)).unwrap();
    let mut ran = Log::new();
    let flushed = queue.flush_once(&mut ran);
    assert_eq!((flushed.calls, flushed.rounds, flushed.remaining), (2, 1, true));
    queue.push(log(3)).unwrap();
    assert!(!queue.flush_once(&mut ran).remaining);
    assert_eq!(ran, [1, 2, 3]);
}

#[test]
fn a_partial_flush_runs_one_call_and_leaves_the_rest_at_the_front() {
    let mut queue = queue();
    (0..5).for_each(|n| queue.push(log(n)).unwrap());
    let mut ran = Log::new();
    assert_eq!(queue.flush_while(&mut ran, |_| false).unwrap().calls, 1);
    assert_eq!(queue.flush_for(&mut ran, Duration::ZERO).unwrap().calls, 1);
    assert!(queue.flush_while(&mut ran, |ran| ran.len() < 4).unwrap().remaining);
    queue.push(log(5)).unwrap();
    assert!(!queue.flush_for(&mut ran, Duration::MAX).unwrap().remaining);
    assert_eq!(ran, [0, 1, 2, 3, 4, 5]);
}

#[test]
fn partial_flushes_starve_neither_calls_nor_coroutines() {
    let mut queue = queue();
    let spin = async |co: callqueue::Co<Log>| loop {
        co.with(log(0));
        co.yield_now().await;
    };
    queue.spawn("spin", spin).unwrap();
    let mut ran = Log::new();
    for _ in 0..20 {
        queue.push(log(1)).unwrap();
        queue.flush_while(&mut ran, |_| false).unwrap();
    }
    assert!(ran[5..].contains(&0) && ran[5..].contains(&1), "{ran:?}");
}

#[test]
fn chains_side_by_side_count_one_round_for_each_step() {
    // The longer rounds straddle pages, which ends a run in the middle of one.
    for chains in [1, 3, 7, 50] {
        let mut queue = CallQueue::new();
        let mut chain = Chain(queue.deferrer());
        (0..chains).for_each(|_| chain.start(1000));
        let flushed = queue.flush(&mut chain).unwrap();
        assert_eq!((flushed.calls, flushed.rounds), (chains * 1000, 1000));
    }
}

#[test]
fn a_round_counts_once_whatever_the_number_and_size_of_its_calls() {
    fn rounds<const WORDS: usize>(calls: usize) -> usize {
        let mut queue = CallQueue::<usize>::new();
        let (defer, words) = (queue.deferrer(), [1; WORDS]);
        let call = move |sum: &mut usize| *sum += words.iter().sum::<usize>();
        queue.push(move |_| (0..calls).for_each(|_| defer.push(call).unwrap())).unwrap();
        queue.flush(&mut 0).unwrap().rounds
    }
    for calls in 1..100 {
        assert_eq!([rounds::<1>(calls), rounds::<3>(calls), rounds::<9>(calls)], [2; 3], "{calls}");
    }
}
