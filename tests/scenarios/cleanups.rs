//! A clean-up runs once, with the context, however its coroutine ends.

use std::cell::RefCell;
use std::pin::Pin;
use std::rc::Rc;

use callqueue::{CallQueue, Co, Deferrer};

use crate::allocator::failing_from;
use crate::support::*;

/// Logs `entry` as it starts, and `entry + 1` as it is cleaned up.
fn stun(entry: u32) -> impl FnOnce(Co<Log>) -> Pin<Box<dyn Future<Output = ()>>> {
    move |co| {
        Box::pin(async move {
            co.with(log(entry));
            let _icon = co.cleanup(log(entry + 1));
            idle(co).await;
        })
    }
}

/// A coroutine called "stun" that has started, and whose clean-up is `undo`.
fn with_cleanup(
    queue: &mut CallQueue<Log>,
    to: &Deferrer<Log>,
    undo: impl FnOnce(&mut Log) + 'static,
) {
    to.spawn("stun", |co| keeping(co.cleanup(undo))(co)).unwrap();
    flushed(queue);
}

#[test]
fn the_old_clean_up_runs_before_the_replacement_starts() {
    let mut queue = queue();
    queue.restart("stun", stun(10)).unwrap();
    flushed(&mut queue);
    queue.restart("stun", stun(20)).unwrap();
    assert_eq!(flushed(&mut queue), [11, 20]);

    // Also when the restart comes from a coroutine, and others are ready behind that.
    queue.spawn("hit", async |co| co.restart("stun", stun(30))).unwrap();
    queue.spawn("other", async |co| co.with(log(1))).unwrap();
    assert_eq!(flushed(&mut queue), [21, 1, 30]);
}

#[test]
fn it_runs_once_after_a_close_a_double_clear_a_pause_or_in_a_full_queue() {
    for way in 0..4 {
        let mut queue = limited(64 << 10);
        let enemy = queue.scope("enemy");
        with_cleanup(&mut queue, &enemy, log(u32::MAX));
        match way {
            0 => assert_eq!(enemy.close().cleanups, 1),
            1 => assert_eq!((enemy.clear().cleanups, queue.clear().cleanups), (1, 1)),
            2 => queue.set_paused(true),
            _ => assert!(fill(&queue) > 0),
        }
        enemy.stop("stun");
        assert!(!queue.is_empty());
        assert_eq!(flushed(&mut queue).iter().filter(|&&it| it == u32::MAX).count(), 1);
        assert!(queue.is_empty());
    }
}

#[test]
fn dropped_by_its_own_coroutine_it_runs_at_once_and_a_childs_runs_first() {
    let mut queue = queue();
    let parent = async |co: Co<Log>| {
        for turn in [10, 20] {
            let _turn = co.cleanup(log(turn));
            let _child = co.spawn("child", stun(turn + 1)).unwrap().cancel_on_drop();
            co.yield_now().await;
        }
        co.cleanup(log(0)).dismiss();
        let inside = co.cleanup(log(31));
        co.with(|log| (drop(inside), log.push(30)));
    };
    queue.spawn("parent", parent).unwrap();
    assert_eq!(flushed(&mut queue), [11, 12, 10, 21, 22, 20, 30, 31]);
}

#[test]
fn it_runs_after_a_panic_and_its_own_panic_is_a_failure_under_its_coroutines_name() {
    let mut queue = queue();
    let failures = Rc::new(RefCell::new(Vec::new()));
    let seen = failures.clone();
    queue
        .on_failure(move |_, it| seen.borrow_mut().push((it.work.name, it.work.scope, it.message)));
    let boss = queue.scope("boss");
    let attack = async |co: Co<Log>| {
        let _guards = (co.cleanup(|_| fail("undo")), co.cleanup(log(1)));
        fail("attack");
    };
    boss.spawn("attack", attack).unwrap();
    assert_eq!(flushed(&mut queue), [1]);
    let failure = |message: &str| ("attack".into(), "boss".into(), message.into());
    assert_eq!(*failures.borrow(), [failure("attack"), failure("undo")]);
}

#[test]
fn the_panic_of_one_that_waits_does_not_kill_the_coroutine_that_ran_it() {
    let mut queue = queue();
    queue.on_failure(|log, failure| log.push(failure.work.name.len() as u32));
    let root = queue.deferrer();
    with_cleanup(&mut queue, &root, |_| fail("undo"));
    let bystander = async |co: Co<Log>| {
        co.stop("stun");
        drop(co.cleanup(log(1)));
        co.with(log(2));
    };
    queue.spawn("bystander", bystander).unwrap();
    assert_eq!(flushed(&mut queue), [1, 2, 4]);
}

#[test]
fn it_precedes_later_calls_but_never_splits_a_batch() {
    thread_local!(static QUEUE: RefCell<Option<Deferrer<Log>>> = const { RefCell::new(None) });
    let mut queue = queue();
    let root = queue.deferrer();
    with_cleanup(&mut queue, &root, log(3));
    QUEUE.set(Some(root));
    let mut batch = queue.sender().batch();
    let first = |_: &mut Log| {
        let root = QUEUE.take().unwrap();
        root.stop("stun");
        root.push(log(4)).unwrap();
    };
    batch.push(first).unwrap();
    [1, 2].into_iter().for_each(|entry| batch.push(log(entry)).unwrap());
    batch.submit().unwrap();
    assert_eq!(flushed(&mut queue), [1, 2, 3, 4]);
}

#[test]
fn a_close_counts_it_until_run_cleanups_has_run_it() {
    let mut queue = queue();
    let (plugin, other) = (queue.scope("plugin"), queue.scope("other"));
    let script = plugin.scope("script");
    with_cleanup(&mut queue, &script, log(1));
    let nested = queue.deferrer();
    with_cleanup(&mut queue, &other, move |log| assert_eq!(nested.run_cleanups(log), 0));
    drop(other);
    for _ in 0..2 {
        let cancelled = plugin.close();
        assert_eq!((cancelled.cleanups, cancelled.still_running), (1, true));
    }
    let mut log = Log::new();
    assert_eq!((queue.run_cleanups(&mut log), log), (2, vec![1]));
    assert!(!plugin.close().still_running && queue.is_empty());
}

#[test]
fn run_cleanups_runs_the_rest_before_a_panic_goes_on() {
    let (mut queue, mut log) = (queue(), Log::new());
    let root = queue.deferrer();
    with_cleanup(&mut queue, &root, |_| fail("undo"));
    with_cleanup(&mut queue, &root, |log| log.push(1));
    queue.clear();
    assert_eq!(panic_of(|| queue.run_cleanups(&mut log)), "undo");
    assert_eq!(log, [1]);
}

#[test]
fn dropping_the_queue_drops_them_unrun() {
    let (mut queue, drops) = (queue(), Counter::default());
    let (root, enemy) = (queue.deferrer(), queue.scope("enemy"));
    with_cleanup(&mut queue, &root, holding((drops.guard(), root.clone()), 1));
    with_cleanup(&mut queue, &enemy, drops.call(2));
    enemy.close();
    drop(queue);
    assert_eq!((drops.get(), root.run_cleanups(&mut Log::new())), (2, 0));
}

#[test]
fn an_endless_chain_of_clean_ups_is_a_runaway_with_a_name() {
    fn again(co: Co<Log>) {
        drop(co.clone().cleanup(move |_| again(co)));
    }
    let mut queue = guarded(5000);
    queue.spawn("loops", async |co| again(co)).unwrap();
    assert_eq!(queue.flush(&mut Log::new()).unwrap_err().culprits[0].name, "loops");
    assert!(queue.run_cleanups(&mut Log::new()) > 0 && !queue.is_empty());
}

#[test]
fn ending_many_takes_no_large_block() {
    let mut queue = queue();
    (0..5000).for_each(|_| drop(queue.spawn("stun", stun(0))));
    let mut log = flushed(&mut queue);
    log.reserve(5000);
    failing_from(PAGE + 1, || (queue.stop("stun"), queue.flush(&mut log).unwrap()));
    assert_eq!(log.len(), 10_000);
}

#[test]
fn a_guard_that_outlives_its_scope_is_counted_and_profiled_under_that_scope() {
    let mut queue = queue();
    let enemy = queue.scope("enemy");
    let task = enemy.spawn("stun", async |co| Some(co.cleanup(log(1)))).unwrap();
    flushed(&mut queue);
    let guard = output(task).unwrap();
    assert!(!enemy.close().still_running);
    drop(guard);
    let cancelled = enemy.close();
    assert_eq!((cancelled.cleanups, cancelled.still_running), (1, true));

    let _successor = queue.scope("successor");
    queue.set_profiling(true);
    assert_eq!(flushed(&mut queue), [1]);
    assert_eq!(queue.take_profile().rows[0].scope, "enemy");
}

#[test]
fn a_chain_of_guards_is_dropped_with_the_queue_or_after_it_on_a_flat_stack() {
    on_a_small_stack(|| {
        for outlives_the_queue in [false, true] {
            let (mut queue, drops) = (queue(), Counter::default());
            let task = queue.spawn("maker", async |co| co).unwrap();
            flushed(&mut queue);
            let co = output(task).unwrap();
            let first = (0..100_000)
                .fold(co.cleanup(|_| ()), |next, _| co.cleanup(holding((next, drops.guard()), 0)));
            if outlives_the_queue {
                drop((queue, first));
            } else {
                drop((first, queue));
            }
            assert_eq!(drops.get(), 100_000);
        }
    });
}
