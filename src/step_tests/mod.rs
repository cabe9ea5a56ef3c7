//! Work that must not grow faster than its input.

mod deadlines;
mod keys;
mod locks;
mod scopes;

use std::collections::VecDeque;
use std::future::pending;
use std::time::Duration;

use futures::StreamExt;
use futures::stream::FuturesUnordered;

use crate::base::steps::STEPS;
use crate::{CallQueue, Co, Config, Deferrer};

const SECOND: Duration = Duration::from_secs(1);

fn steps(work: impl FnOnce()) -> usize {
    let before = STEPS.get();
    work();
    STEPS.get() - before
}

/// Quadratic work would take 16 times the steps for four times the items.
#[track_caller]
fn assert_linear(work: impl Fn(&mut CallQueue, usize)) {
    let [few, many] = [500, 2000].map(|items| steps(|| work(&mut CallQueue::new(), items)));
    assert!(few >= 500 && many < 5 * few, "{few} steps grew to {many}");
}

async fn idle(_: Co) {
    pending().await
}

#[test]
fn owners_are_freed_one_by_one() {
    assert_linear(|queue, items| {
        let mut owners = Vec::from_iter((0..items).map(|n| queue.scope(n)));
        owners.iter().for_each(|owner| owner.push(|_| ()).unwrap());
        fastrand::Rng::with_seed(1).shuffle(&mut owners);
        drop(owners);
        assert_eq!(queue.memory().in_use, 0);
    });
}

#[test]
fn a_frame_ends_many_waits_inside_combinators() {
    assert_linear(|queue, items| {
        let waits = |co: Co| FuturesUnordered::from_iter([(); 4].map(|()| co.next_frame())).count();
        (0..items).for_each(|n| drop(queue.spawn(n, waits).unwrap()));
        queue.flush(&mut ()).unwrap();
        queue.advance(SECOND);
        queue.flush(&mut ()).unwrap();
        assert_eq!(queue.memory().in_use, 0);
    });
}

#[test]
fn a_key_is_found_among_coroutines_of_the_same_name() {
    assert_linear(|queue, items| {
        (0..items).for_each(|_| drop(queue.spawn("x", idle).unwrap()));
        assert_eq!(queue.running("x"), items);
        assert_eq!((0..items).filter(|_| queue.push_once("x", |_| ()).unwrap()).count(), 1);
    });
}

#[test]
fn stop_searches_among_many_scopes_and_among_many_namesakes() {
    assert_linear(|queue, items| {
        let scopes = Vec::from_iter((0..items).map(|n| queue.scope(n)));
        for (n, scope) in scopes.iter().enumerate() {
            scope.spawn(n, idle).unwrap();
            scope.spawn("shared", idle).unwrap();
        }
        for (n, scope) in scopes.iter().enumerate() {
            assert_eq!((queue.stop(n), scope.stop("shared")), (1, 1));
        }
    });
}

#[test]
fn destructors_stop_their_own_name() {
    struct Stops(Deferrer);

    impl Drop for Stops {
        fn drop(&mut self) {
            self.0.stop("x");
        }
    }
    let check = || {
        assert_linear(|queue, items| {
            for guard in (0..items).map(|_| Stops(queue.deferrer())) {
                queue.spawn("x", async move |_| drop(guard)).unwrap();
            }
            assert_eq!((queue.stop("x"), queue.memory().in_use), (items, 0));
        });
    };
    // Each `stop` drops the rest before it returns, so they nest.
    std::thread::Builder::new().stack_size(64 << 20).spawn(check).unwrap().join().unwrap();
}

#[test]
fn coroutines_are_spawned_until_enough_are_running() {
    assert_linear(|queue, items| {
        while queue.running("a") + queue.running("b") < items {
            queue.spawn("a", idle).unwrap();
            queue.spawn("b", idle).unwrap();
        }
    });
}

#[test]
fn running_counts_on_top_of_a_chain_of_scopes() {
    assert_linear(|queue, items| {
        let mut chain = vec![queue.scope("top")];
        for depth in 0..items {
            chain.push(chain[depth].scope(depth));
            chain[depth + 1].spawn("x", idle).unwrap();
            assert_eq!(chain[0].running("x"), depth + 1);
        }
    });
}

#[test]
fn a_full_queue_makes_way_for_a_timer_at_a_cost_that_does_not_follow_its_limit() {
    let [small, large] = [256 << 10, 2 << 20].map(|limit| {
        let queue = CallQueue::<()>::with_config(Config::new().max_bytes(limit));
        let set = || queue.push_after(SECOND, |_| ()).ok();
        let mut timers = VecDeque::from_iter(std::iter::from_fn(set));
        steps(|| {
            for _ in 0..1000 {
                assert!(set().is_none() && timers.pop_front().unwrap().cancel());
                assert_eq!(queue.next_deadline(), Some(SECOND));
                timers.push_back(set().unwrap());
            }
        })
    });
    assert!(small >= 1000 && large < 2 * small, "{small} steps grew to {large}");
}

fn steps_of_a_frame(queue: &mut CallQueue) -> usize {
    steps(|| {
        queue.advance(SECOND / 60);
        assert_eq!(queue.flush(&mut ()).unwrap().calls, 0);
    })
}

#[test]
fn cancelled_timers_cost_later_frames_nothing() {
    let mut queue = CallQueue::new();
    let delays = (0..10_000).map(|n| SECOND * if n < 5000 { 1 } else { 100 } + SECOND * n / 5000);
    let timers = Vec::from_iter(delays.map(|delay| queue.push_after(delay, |_| ()).unwrap()));
    assert!(steps(|| assert!(timers[..5000].iter().all(|timer| timer.cancel()))) > 5000);
    assert!((0..180).all(|_| steps_of_a_frame(&mut queue) < 10));
}

#[test]
fn a_frame_passes_over_the_sleeps_that_are_not_due() {
    let mut queue = CallQueue::new();
    for n in 1..2000 {
        queue.spawn(n, async move |co| co.sleep(SECOND * n).await).unwrap();
    }
    queue.flush(&mut ()).unwrap();
    let frame = steps(|| {
        queue.advance(SECOND);
        assert_eq!(queue.flush(&mut ()).unwrap().calls, 1);
    });
    assert!(frame < 500, "{frame} steps");
}

#[test]
fn paused_work_costs_a_frame_nothing_and_the_same_setting_is_free() {
    let mut queue = CallQueue::new();
    let world = queue.scope("world");
    for n in 0..1000 {
        world.spawn(n, async |co| co.next_frame().await).unwrap();
        world.spawn(n, async |co| co.sleep(SECOND / 60).await).unwrap();
    }
    queue.flush(&mut ()).unwrap();
    assert!(steps(|| world.set_paused(true)) > 2000);
    assert!((0..10).all(|_| steps_of_a_frame(&mut queue) < 10));
    assert!(steps(|| world.set_paused(true)) + steps(|| world.set_time_scale(1.0).unwrap()) < 20);
}
