//! Destructors that use the queue in the middle of a cancel or a flush.

use std::cell::RefCell;
use std::rc::Rc;

use callqueue::{CallQueue, Scope};

use crate::allocator::measure;
use crate::support::*;

/// Runs `innermost` inside many more nested cancels than a dropped scope is eager in.
fn inside_nested_closes(queue: &CallQueue<Log>, innermost: impl FnOnce() + 'static) {
    let mut action: Box<dyn FnOnce()> = Box::new(innermost);
    for depth in 0..40_u32 {
        let scope = queue.scope(depth);
        scope.push(holding(on_drop(action), 0)).unwrap();
        action = Box::new(move || drop(scope.close()));
    }
    action();
}

#[test]
fn close_is_eager_at_any_depth_and_takes_over_a_postponed_timer() {
    let (queue, drops) = (queue(), Counter::default());
    let (scope, seen) = (queue.scope("victim"), drops.clone());
    let timer = scope.push_after(SECOND, drops.call(1)).unwrap().cancel_on_drop();
    inside_nested_closes(&queue, move || {
        drop(timer);
        scope.close();
        assert_eq!(seen.get(), 1);
    });
    assert_eq!((drops.get(), queue.memory().in_use), (1, 0));
}

#[test]
fn however_many_guards_clear_their_level_each_clear_cancels_what_came_before_it() {
    let (mut queue, drops) = (queue(), Counter::default());
    let level = Rc::new(queue.scope("level"));
    let room = level.scope("room");
    for n in 0..100 {
        let (level, to, drops) = (level.clone(), room.deferrer(), drops.clone());
        let guard = on_drop(move || {
            let (sender, call, late) = (to.sender(), drops.call(1), to.scope("late"));
            match n % 5 {
                0 => to.push(call).unwrap(),
                1 => to.push_next_frame(call).unwrap(),
                2 => drop(to.push_after(SECOND, call).unwrap()),
                3 => late.push(call).unwrap(),
                _ => std::thread::spawn(move || sender.push(call).unwrap()).join().unwrap(),
            }
            let [first, second] = [level.clear(), level.clear()];
            assert_eq!((first.calls, second.calls, second.still_running), (1, 0, true));
            if n == 0 {
                to.push(log(2)).unwrap();
            }
        });
        room.spawn(n, keeping(guard)).unwrap();
    }
    assert_eq!((level.clear().coroutines.len(), drops.get()), (100, 100));
    assert_eq!(frame(&mut queue, SECOND), [2]);
}

#[test]
fn thousands_of_guards_that_restart_their_name_leave_one_coroutine_and_nothing_else() {
    on_a_small_stack(|| {
        let (queue, drops) = (queue(), Counter::default());
        for _ in 0..4000 {
            let (to, drops) = (queue.deferrer(), drops.clone());
            let guard = on_drop(move || drop(to.restart("x", keeping(drops.guard()))));
            queue.spawn("x", keeping(guard)).unwrap();
        }
        assert_eq!((queue.stop("x"), queue.running("x"), drops.get()), (4000, 1, 3999));
    });
}

#[test]
fn the_memory_of_ended_scopes_comes_back_although_the_newest_lives_on() {
    let (mut queue, mut last) = (queue(), None);
    let usage = measure(|| {
        drop(Vec::from_iter((0..50_000).map(|n| queue.scope(n))));
        last = Some(queue.scope("last"));
        queue.shrink_to(0);
    });
    assert!(usage.held < 4096, "{usage:?}");
    let all = Vec::from_iter(last.into_iter().chain((0..60_000).map(|n| queue.scope(n))));
    (0..).zip(&all).for_each(|(n, scope)| scope.push(log(n)).unwrap());
    assert_eq!(all[0].clear().calls, 1);
    assert!(flushed(&mut queue).into_iter().eq(1..=60_000));
}

#[test]
fn a_scope_that_its_own_call_drops_is_freed_by_that_flush() {
    let mut queue = queue();
    let scope: Scope<Log> = queue.scope("x".repeat(MIB));
    scope.deferrer().push(move |_| drop(scope)).unwrap();
    assert!(measure(|| drop(flushed(&mut queue))).held < -(MIB as isize) / 2);
}

#[test]
fn a_frame_that_starts_inside_a_clear_keeps_new_calls_and_drops_the_cancelled() {
    let (queue, drops) = (Rc::new(RefCell::new(queue())), Counter::default());
    let scope = queue.borrow().scope("scope");
    let (inner, defer) = (queue.clone(), scope.deferrer());
    let guard = on_drop(move || {
        defer.push(log(3)).unwrap();
        inner.borrow_mut().advance(SECOND);
    });
    scope.push(holding(guard, 1)).unwrap();
    scope.push_next_frame(drops.call(2)).unwrap();
    assert_eq!((scope.clear().calls, drops.get()), (2, 1));
    assert_eq!(flushed(&mut queue.borrow_mut()), [3]);
}

#[test]
fn a_stop_in_a_destructor_drops_the_outer_ones_victims_and_counts_only_new_ones() {
    for spawns in [0, 1] {
        let queue = queue();
        let scope = Rc::new(queue.scope("scope"));
        let inner = scope.clone();
        let guard = on_drop(move || {
            (0..spawns).for_each(|_| drop(inner.spawn("walk", idle).unwrap()));
            assert_eq!((inner.stop("walk"), inner.memory().in_use), (spawns, 0));
        });
        scope.spawn("walk", keeping(guard)).unwrap();
        (0..2).for_each(|_| drop(scope.spawn("walk", idle).unwrap()));
        assert_eq!(scope.stop("walk"), 3);
        assert_eq!(queue.memory().in_use, 0);
    }
}

#[test]
fn an_output_whose_task_a_panic_kept_back_is_dropped_as_part_of_its_coroutine() {
    let mut queue = queue();
    queue.on_failure(|log, _| log.push(1));
    queue.spawn("walk", keeping(on_drop(|| fail("old")))).unwrap();
    assert_eq!(panic_of(|| queue.restart("walk", async |_| on_drop(|| fail("output")))), "old");
    assert_eq!(flushed(&mut queue), [1]);
}

#[test]
fn a_call_that_a_destructor_pushes_while_next_frame_calls_are_cleared_runs() {
    let mut queue = queue();
    let root = queue.deferrer();
    queue.push_next_frame(holding(on_drop(move || root.push(log(2)).unwrap()), 1)).unwrap();
    flushed(&mut queue);
    queue.clear();
    assert_eq!(flushed(&mut queue), [2]);
}

#[test]
fn a_restart_stops_what_the_old_destructor_spawns_although_it_panics() {
    let mut queue = queue();
    let root = queue.deferrer();
    let respawn = on_drop(move || {
        root.spawn("walk", ticker(2)).unwrap();
        fail("old");
    });
    queue.spawn("walk", keeping(respawn)).unwrap();
    flushed(&mut queue);
    assert_eq!(panic_of(|| queue.restart("walk", ticker(1))), "old");
    assert_eq!(flushed(&mut queue), [1]);
}
