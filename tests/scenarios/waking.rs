//! Sleeping loops, and producers that wait for memory.

use std::sync::{Arc, OnceLock, mpsc};
use std::thread;
use std::time::Duration;

use callqueue::{CallQueue, Co, Config, PushError, Sender};
use futures::channel::oneshot;

use crate::support::*;

#[test]
fn a_burst_of_pushes_causes_one_wake() {
    let (mut queue, wakes) = watched(Config::new());
    for burst in 1..=3 {
        let sender = queue.sender();
        thread::spawn(move || (0..20_000).for_each(|n| sender.push(log(n)).unwrap()))
            .join()
            .unwrap();
        // This takes in the worker's calls, and is no reason to wake again.
        queue.push(log(0)).unwrap();
        queue.sender().push(log(0)).unwrap();
        assert_eq!((wakes.get(), flushed(&mut queue).len()), (burst, 20_002));
    }
}

#[test]
fn every_way_a_flush_can_end_arms_the_hook_again() {
    let ends: [fn(&mut CallQueue<Log>); 5] = [
        |queue| _ = queue.flush_once(&mut Log::new()),
        |queue| drop(queue.flush_while(&mut Log::new(), |_| false)),
        |queue| drop((queue.clear(), flushed(queue))),
        |queue| {
            queue.push(|_| fail("call")).unwrap();
            panic_of(|| flushed(queue));
        },
        |queue| {
            let sender = queue.sender();
            queue.push(move |_| sender.push(log(0)).unwrap()).unwrap();
            queue.flush(&mut Log::new()).unwrap_err();
        },
    ];
    for end in ends {
        let (mut queue, wakes) = watched(Config::new().runaway_limit(0));
        (0..2).for_each(|n| queue.sender().push(log(n)).unwrap());
        end(&mut queue);
        // Work that is left fires it at once, and otherwise the next work does.
        assert_eq!(wakes.get(), if queue.is_empty() { 1 } else { 2 });
        queue.sender().batch().submit().unwrap();
        assert_eq!(wakes.get(), 2);
    }
}

#[test]
fn a_sleeping_loop_learns_of_frames_from_next_deadline_and_of_events_from_the_hook() {
    let (mut queue, wakes) = watched(Config::new());
    let (click, clicked) = oneshot::channel();
    let waits = async |co: Co<Log>| {
        co.next_frame().await;
        let button = clicked.await.unwrap();
        co.with(log(button));
    };
    queue.spawn("waits", waits).unwrap();
    flushed(&mut queue);
    assert_eq!(queue.next_deadline(), Some(Duration::ZERO));
    frame(&mut queue, SECOND);
    assert_eq!((queue.next_deadline(), wakes.get()), (None, 1), "only the spawn has woken it");
    click.send(7).unwrap();
    assert_eq!((wakes.get(), flushed(&mut queue)), (2, vec![7]));
}

#[test]
fn the_hook_may_push_or_panic() {
    let slot = Arc::new(OnceLock::<Sender<Log>>::new());
    let sender = slot.clone();
    let hook = move || {
        sender.get().unwrap().push(log(2)).unwrap();
        fail("hook");
    };
    let mut queue = CallQueue::with_config(Config::new().on_wake(hook));
    let sender = slot.get_or_init(|| queue.sender());
    assert_eq!(panic_of(|| sender.push(log(1))), "hook");
    assert_eq!(flushed(&mut queue), [1, 2]);
}

#[test]
fn wait_ends_when_there_is_work_or_time_is_up() {
    let mut queue = queue();
    queue.push_next_frame(log(0)).unwrap();
    assert!(!queue.wait(Duration::from_millis(1)));
    let sender = queue.sender();
    let worker = thread::spawn(move || sender.push(log(1)).unwrap());
    assert!(queue.wait(Duration::MAX) && queue.wait(Duration::ZERO));
    assert_eq!(flushed(&mut queue), [1]);
    worker.join().unwrap();
}

#[test]
fn fast_producers_lose_nothing_under_a_small_limit() {
    for limit in [PAGE, 4 * PAGE] {
        let mut queue = limited(limit);
        let produce = |producer: u32| {
            let sender = queue.sender();
            let push = move |n: u32| {
                sender.push_timeout(Duration::MAX, bulky::<100>(n * 4 + producer)).unwrap()
            };
            thread::spawn(move || (0..2000).for_each(push))
        };
        let (producers, mut ran) = ([0, 1, 2, 3].map(produce), Log::new());
        while ran.len() < 8000 {
            queue.wait(Duration::MAX);
            queue.flush(&mut ran).unwrap();
        }
        producers.into_iter().for_each(|producer| producer.join().unwrap());
        for producer in 0..4 {
            assert!(ran.iter().filter(|&n| n % 4 == producer).map(|n| n / 4).eq(0..2000));
        }
        assert!(queue.memory().peak <= limit);
    }
}

#[test]
fn push_timeout_does_not_wait_in_vain() {
    let queue = limited(PAGE);
    fill(&queue);
    let sender = queue.sender();
    out_of_memory(sender.push_timeout(Duration::MAX, log(0)).map_err(PushError::from));
    let worker = thread::spawn(move || {
        out_of_memory(
            sender.push_timeout(Duration::MAX, bulky::<PAGE>(0)).map_err(PushError::from),
        );
        out_of_memory(
            sender.push_timeout(Duration::from_millis(1), log(0)).map_err(PushError::from),
        );
    });
    worker.join().unwrap();
}

#[test]
fn a_blocked_producer_is_released_when_its_scope_closes() {
    let queue = limited(PAGE);
    fill(&queue);
    let scope = queue.scope("owner");
    let (sender, (started, has_started)) = (scope.sender(), mpsc::channel());
    let worker = thread::spawn(move || {
        started.send(()).unwrap();
        sender.push_timeout(Duration::MAX, log(0)).unwrap_err().error()
    });
    has_started.recv().unwrap();
    drop(scope);
    assert_eq!(worker.join().unwrap(), PushError::Closed);
}

#[test]
fn a_flush_that_returns_early_frees_the_tables_that_starve_a_producer() {
    let mut queue = limited(4 * PAGE);
    let (sender, large) = (queue.sender(), bulky::<13_000>(1));
    queue.push_once("key", move |_| _ = out_of_memory(sender.push(large))).unwrap();
    assert!(!queue.flush_once(&mut Log::new()).remaining);
    queue.sender().push(large).unwrap();
}

#[test]
fn the_end_of_a_pause_wakes_the_loop_but_its_start_does_not() {
    let (queue, wakes) = watched(Config::new());
    let scope = queue.scope("world");
    for (is_paused, expected) in [(false, 0), (true, 0), (false, 1)] {
        scope.set_paused(is_paused);
        assert_eq!(wakes.get(), expected);
    }
}

#[test]
fn a_restart_wakes_the_loop_although_the_old_destructor_panics() {
    let (mut queue, wakes) = watched(Config::new());
    queue.spawn("walk", keeping(on_drop(|| fail("old")))).unwrap();
    flushed(&mut queue);
    let before = wakes.get();
    assert_eq!(panic_of(|| queue.restart("walk", ticker(1))), "old");
    assert_eq!(wakes.get(), before + 1);
    assert_eq!(flushed(&mut queue), [1]);
}

#[test]
fn by_default_a_callback_that_adds_work_wakes_the_loop_once() {
    let (mut queue, wakes) = watched(Config::new());
    for turn in 1..=3 {
        queue.push(log(1)).unwrap();
        queue.push_next_frame(log(2)).unwrap();
        assert_eq!((wakes.get(), queue.next_deadline()), (2 * turn - 1, Some(Duration::ZERO)));
        assert_eq!(frame(&mut queue, MS), [1, 2]);
        queue.push_after(SECOND, log(3)).unwrap();
        assert_eq!((wakes.get(), queue.next_deadline()), (2 * turn, Some(SECOND)));
        assert_eq!(frame(&mut queue, SECOND), [3]);
    }
}

#[test]
fn a_flush_that_leaves_work_wakes_the_loop() {
    let (mut queue, wakes) = watched(Config::new());
    queue.advance(MS);
    [log(1), log(2)].into_iter().for_each(|call| queue.push(call).unwrap());
    queue.push(|_| fail("call")).unwrap();
    queue.push(log(3)).unwrap();
    queue.flush_for(&mut Log::new(), Duration::ZERO).unwrap();
    assert_eq!((wakes.get(), queue.next_deadline()), (1, Some(Duration::ZERO)));
    panic_of(|| queue.flush(&mut Log::new()));
    assert_eq!((wakes.get(), flushed(&mut queue)), (2, vec![3]));
    assert_eq!((wakes.get(), queue.next_deadline()), (2, None));
}

#[test]
fn between_advance_and_the_end_of_the_flush_only_other_threads_wake_the_loop() {
    let (mut queue, wakes) = watched(Config::new());
    for _ in 0..3 {
        queue.advance(MS);
        let defer = queue.deferrer();
        queue.push(move |_| defer.push(log(1)).unwrap()).unwrap();
        assert_eq!((flushed(&mut queue), wakes.get()), (vec![1], 0));
    }
    queue.advance(MS);
    queue.push_after(1000 * SECOND, log(2)).unwrap();
    let sender = queue.sender();
    std::thread::spawn(move || sender.push(log(3)).unwrap()).join().unwrap();
    assert_eq!(wakes.get(), 1);
}

#[test]
fn an_idle_flush_after_advance_lets_callbacks_wake_the_loop_again() {
    let (mut queue, wakes) = watched(Config::new());
    assert!(frame(&mut queue, MS).is_empty());
    queue.push(log(1)).unwrap();
    assert_eq!(wakes.get(), 1);
}
