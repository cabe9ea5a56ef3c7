use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::thread;

use callqueue::{Cancelled, Co, Deferrer, PushError, Scope};
use futures::channel::oneshot;

use crate::allocator::measure;
use crate::support::*;

/// Queues six calls and one coroutine, each of which counts its drop.
fn one_of_each(to: &Deferrer<Log>, drops: &Counter) {
    to.push(drops.call(1)).unwrap();
    to.push_next_frame(drops.call(1)).unwrap();
    to.push_after(SECOND, drops.call(1)).unwrap();
    to.push_once("once", drops.call(1)).unwrap();
    to.push_latest("latest", drops.call(1)).unwrap();
    to.spawn("patrol", keeping(drops.guard())).unwrap();
    let (sender, call) = (to.sender(), drops.call(1));
    thread::spawn(move || sender.push(call).unwrap()).join().unwrap();
}

#[test]
fn a_call_that_frees_an_owner_cancels_the_call_right_behind_it() {
    let mut queue = queue();
    let (enemy, root) = (queue.scope("enemy"), queue.deferrer());
    let (old, successor) = (enemy.deferrer(), Rc::new(Cell::new(None)));
    let keep = successor.clone();
    let replace = move |_: &mut Log| {
        drop(enemy);
        let enemy = root.scope("enemy");
        enemy.push(log(2)).unwrap();
        keep.set(Some(enemy));
    };
    queue.push(replace).unwrap();
    old.push(log(1)).unwrap();
    assert_eq!(flushed(&mut queue), [2]);
    assert_eq!(old.push(log(1)), Err(PushError::Closed));
}

#[test]
fn close_drops_all_kinds_of_work_at_once_in_the_whole_subtree() {
    let (mut queue, drops) = (queue(), Counter::default());
    let (parent, sibling) = (queue.scope("parent"), queue.scope("sibling"));
    let children = [parent.scope(0), parent.scope(1)];
    let grandchild = children[0].scope("grandchild");
    [&parent, &children[1], &grandchild].iter().for_each(|to| one_of_each(to, &drops));
    sibling.push(log(2)).unwrap();

    let cancelled = parent.close();
    assert_eq!((cancelled.calls, cancelled.still_running, drops.get()), (18, false, 21));
    assert_eq!(cancelled.to_string(), "cancelled 18 calls and 3 coroutines: `patrol` x3");
    assert!(grandchild.is_closed() && !sibling.is_closed());
    assert_eq!(grandchild.sender().push(log(0)), Err(PushError::Closed));
    assert_eq!(parent.close(), Cancelled::default());
    assert_eq!(frame(&mut queue, SECOND), [2]);
}

#[test]
fn clear_cancels_the_same_work_but_old_handles_still_work() {
    let (mut queue, drops) = (queue(), Counter::default());
    let parent = queue.scope("parent");
    let child = parent.scope("child");
    let sender = child.sender();
    one_of_each(&child, &drops);
    assert_eq!((parent.clear().calls, drops.get()), (6, 7));
    one_of_each(&child, &drops);
    one_of_each(&queue, &drops);
    assert_eq!((queue.clear().calls, drops.get()), (12, 21));
    sender.push(log(2)).unwrap();
    assert_eq!(child.push_once("once", log(3)), Ok(true));
    assert_eq!(frame(&mut queue, SECOND), [2, 3]);
}

#[test]
fn an_owner_freed_three_awaits_deep_never_resumes_and_its_guards_may_queue_clean_up() {
    async fn level(co: Co<Log>, root: Deferrer<Log>, depth: u32) {
        let (guard_co, guard_root) = (co.clone(), root.clone());
        let _guard = on_drop(move || {
            assert_eq!(guard_co.try_with(|_| ()), None);
            guard_root.push(log(depth)).unwrap();
        });
        match depth {
            3 => co.next_frame().await,
            _ => Box::pin(level(co.clone(), root, depth + 1)).await,
        }
        co.with(log(0));
    }
    let mut queue = queue();
    let (owner, root) = (queue.scope("owner"), queue.deferrer());
    owner.spawn("deep", |co| level(co, root, 1)).unwrap();
    flushed(&mut queue);
    queue.advance(SECOND);
    assert!(!queue.is_empty());
    drop(owner);
    assert_eq!(queue.report().sites[0].calls, 3);
    assert_eq!(flushed(&mut queue), [3, 2, 1]);
}

#[test]
fn reloading_a_script_cancels_only_its_functions_in_all_its_instances() {
    let mut queue = queue();
    let (door, lamp) = (queue.scope("door.gd"), queue.scope("lamp.gd"));
    let instances = [door.scope(1), door.scope(2), lamp.scope(1)];
    let waits = |(entry, instance): (u32, &Scope<Log>)| {
        let (signal, fired) = oneshot::channel::<()>();
        let name = format!("wait_{entry}");
        instance.spawn(name, async move |co| fired.await.map(|()| co.with(log(entry)))).unwrap();
        signal
    };
    let signals: Vec<_> = (0..).zip(&instances).map(waits).collect();
    let old_sender = instances[0].sender();
    flushed(&mut queue);

    assert_eq!(door.close().coroutines, ["wait_0", "wait_1"]);
    let door = queue.scope("door.gd");
    let worker = thread::spawn(move || {
        signals.into_iter().for_each(|signal| _ = signal.send(()));
        old_sender.push(log(9))
    });
    assert_eq!(worker.join().unwrap(), Err(PushError::Closed));
    assert_eq!(flushed(&mut queue), [2]);
    door.spawn("fresh", ticker(3)).unwrap();
    assert_eq!(flushed(&mut queue), [3]);
}

#[test]
fn closing_frees_a_coroutine_that_waits_for_ever_and_holds_its_own_scope() {
    let mut queue = queue();
    let usage = measure(|| {
        let scope = Rc::new(queue.scope("owner"));
        let (signal, never) = oneshot::channel::<()>();
        let held = (scope.clone(), scope.sender(), signal);
        scope.spawn("waits", async move |_| (never.await, drop(held))).unwrap();
        flushed(&mut queue);
        assert_eq!(scope.close().coroutines, ["waits"]);
        assert_eq!(Rc::strong_count(&scope), 1);
        queue.shrink_to(0);
    });
    assert!(usage.held <= 256, "{usage:?}");
}

#[test]
fn work_that_closes_its_own_scope_is_still_running() {
    let mut queue = queue();
    let parent = Rc::new(queue.scope("parent"));
    let closes = |scope: &Rc<Scope<Log>>| {
        let (scope, parent, other) = (scope.clone(), parent.clone(), queue.scope("other"));
        move |ran: &mut Log| {
            let cancels = [scope.close(), scope.close(), other.close()];
            assert_eq!(cancels.map(|cancelled| cancelled.still_running), [true, true, false]);
            assert!(scope.close().to_string().ends_with("still running"));
            ran.push(u32::from(parent.is_closed()));
        }
    };
    let scopes = [0, 1, 2].map(|n| Rc::new(parent.scope(n)));
    let calls = scopes.each_ref().map(closes);
    let [plain, keyed, resumed] = calls;
    scopes[0].push(plain).unwrap();
    scopes[1].push_once(0, keyed).unwrap();
    scopes[2].spawn(0, async |co| co.with(resumed)).unwrap();
    assert_eq!(flushed(&mut queue), [0, 0, 0]);
    assert!(scopes.iter().all(|scope| !scope.close().still_running));
}

#[test]
fn a_parent_sees_the_running_call_of_a_child_that_is_already_closed() {
    let mut queue = queue();
    let parent = queue.scope("parent");
    let child = parent.scope("child");
    let call = move |ran: &mut Log, child| {
        drop(child);
        ran.push(parent.close().still_running.into());
    };
    child.deferrer().push(move |ran| call(ran, child)).unwrap();
    assert_eq!(flushed(&mut queue), [1]);
}

#[test]
fn a_cancel_inside_a_destructor_drops_the_remaining_victims_and_leaves_the_count_to_the_outer() {
    let (queue, drops, seen) = (queue(), Counter::default(), Rc::new(RefCell::new(None)));
    let scope = Rc::new(queue.scope("owner"));
    let (inner, counter, out) = (scope.clone(), drops.clone(), seen.clone());
    scope
        .push(holding(on_drop(move || *out.borrow_mut() = Some((inner.close(), counter.get()))), 0))
        .unwrap();
    one_of_each(&scope, &drops);
    let outer = scope.close();
    let (inner, dropped_by_then) = seen.take().unwrap();
    assert_eq!((inner.calls, inner.still_running, dropped_by_then), (0, true, 7));
    assert_eq!((outer.calls, outer.still_running), (7, false));
}

#[test]
fn what_a_destructor_queues_during_clear_stays() {
    let mut queue = queue();
    let scope = queue.scope("owner");
    for to in [queue.deferrer(), scope.deferrer()] {
        let again = to.clone();
        let requeues = on_drop(move || {
            again.push(log(1)).unwrap();
            assert_eq!(again.push_once("key", log(2)), Ok(true));
            again.spawn("name", async |co| co.with(log(3))).unwrap();
        });
        to.push(holding(requeues, 0)).unwrap();
        to.push_once("key", log(0)).unwrap();
        assert_eq!(queue.clear().calls, 2);
        assert_eq!(flushed(&mut queue), [1, 2, 3]);
    }
}

/// `src/steps/tests.rs` bounds the steps that this takes.
#[test]
fn a_hundred_thousand_owners_are_freed_one_by_one() {
    let (mut queue, drops) = (queue(), Counter::default());
    let mut owners: Vec<_> = (0..100_000).map(|n| queue.scope(n)).collect();
    owners.iter().for_each(|owner| owner.push(drops.call(0)).unwrap());
    fastrand::Rng::with_seed(1).shuffle(&mut owners);
    for (freed, owner) in (1..).zip(owners) {
        drop(owner);
        assert_eq!(drops.get(), freed);
    }
    assert_eq!((queue.memory().in_use, flushed(&mut queue)), (0, vec![]));
}

#[test]
fn a_very_deep_tree_closes_on_a_flat_stack() {
    on_a_small_stack(|| {
        let queue = queue();
        let top = queue.scope("top");
        let mut parent = top.deferrer();
        // Each scope is owned by a call of its parent.
        for depth in 0..50_000 {
            let child = parent.scope(depth);
            let next = child.deferrer();
            parent.push(holding(child, 0)).unwrap();
            parent = next;
        }
        parent.spawn("leaf", idle).unwrap();
        assert_eq!((top.running("leaf"), top.close().calls), (1, 50_000));
        assert!(parent.is_closed());
    });
}

#[test]
fn a_long_chain_of_scopes_that_own_each_other_drops_on_a_flat_stack() {
    on_a_small_stack(|| {
        let (queue, drops) = (queue(), Counter::default());
        let mut last = queue.scope(0);
        for n in 1..=10_000 {
            let scope = queue.scope(n);
            let other = queue.scope("other");
            let guards = (drops.guard(), on_drop(move || drop(other.clear())));
            scope.push(holding((last, guards), 0)).unwrap();
            last = scope;
        }
        assert_eq!((last.close().calls, drops.get(), queue.memory().in_use), (1, 10_000, 0));
    });
}

#[test]
fn a_page_keeps_its_live_calls_whatever_was_cancelled_and_skipped_before_them() {
    for (skipped, live) in (0..4).flat_map(|skipped| (1..8).map(move |live| (skipped, live))) {
        let mut queue = queue();
        let [early, late, kept] = [0, 1, 2].map(|n| queue.scope(n));
        (0..skipped).for_each(|n| early.push(log(n)).unwrap());
        late.push(log(0)).unwrap();
        (0..live).for_each(|n| kept.push(log(n)).unwrap());
        drop((early, late));
        assert!(flushed(&mut queue).into_iter().eq(0..live));
    }
}

#[test]
fn a_warm_queue_makes_and_ends_scopes_without_allocating() {
    let mut queue = queue();
    let mut live = || {
        let entities = [0, 1, 2].map(|n| queue.scope(("entity", n)));
        entities[0].push(|_| ()).unwrap();
        entities[1].push_after(SECOND, |_| ()).unwrap();
        flushed(&mut queue);
    };
    live();
    assert_eq!(measure(live).allocations, 0);
}

#[test]
fn a_new_scope_has_nothing_of_one_that_has_ended() {
    let mut queue = queue();
    // This one's handle outlives it, and must not come to life again.
    let stale = queue.scope("stale").deferrer();
    let old = queue.scope("a name that is too long to lie in its key");
    let old_sender = old.sender();
    old.set_time_scale(3.0).unwrap();
    old.set_inherits_time(false);
    frame(&mut queue, SECOND);
    old.set_paused(true);
    old.seal();
    drop(old);

    queue.set_time_scale(2.0).unwrap();
    for new in [0, 1].map(|n| queue.scope(n)) {
        new.sender().push(log(1)).unwrap();
        assert_eq!([old_sender.push(log(2)), stale.push(log(3))], [Err(PushError::Closed); 2]);
        assert_eq!(frame(&mut queue, SECOND), [1]);
        assert_eq!((new.now(), new.delta(), new.is_paused()), (queue.now(), SECOND * 2, false));
    }
}
