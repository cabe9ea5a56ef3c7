use std::rc::Rc;

use callqueue::{Co, Deferrer, WaitError};

use crate::support::*;

#[test]
fn fourteen_restarts_leave_two_updaters_and_a_stale_task_cannot_stop_them() {
    let mut queue = queue();
    let mut stale = Vec::new();
    for _ in 0..14 {
        stale.push(queue.restart("terrain", ticker(1)).unwrap());
        stale.push(queue.restart("ocean", ticker(2)).unwrap());
        assert_eq!(frame(&mut queue, SECOND), [1, 2]);
    }
    stale.truncate(26);
    assert!(stale.iter().all(|task| task.is_finished() && !task.cancel()));
    assert_eq!(frame(&mut queue, SECOND), [1, 2]);
    assert_eq!(output(&mut stale[0]), Err(WaitError::Cancelled));
}

#[test]
fn spawned_duplicates_show_in_the_report_and_stop_counts_them() {
    let mut queue = queue();
    let level = queue.scope("level");
    let spawn_terrain = || level.spawn("terrain", ticker(1)).unwrap();
    for _ in 0..14 {
        spawn_terrain();
        level.spawn("ocean", ticker(2)).unwrap();
        frame(&mut queue, SECOND);
    }
    spawn_terrain();
    let groups = queue.report().coroutines;
    let groups: Vec<_> =
        groups.iter().map(|group| (&*group.scope, &*group.name, group.count)).collect();
    assert_eq!(groups, [("level", "terrain", 15), ("level", "ocean", 14)]);
    assert_eq!((level.stop("terrain"), queue.stop("ocean"), queue.stop("ocean")), (15, 14, 0));
    assert_eq!(frame(&mut queue, SECOND), []);
}

#[test]
fn stop_reaches_descendants_only_and_restart_this_scope_only() {
    // The search differs with whether scopes or namesakes are more numerous.
    for idle_scopes in [0, 50] {
        let queue = queue();
        let (parent, sibling) = (queue.scope("parent"), queue.scope("sibling"));
        let child = parent.scope("child");
        let _idle: Vec<_> = (0..idle_scopes).map(|n| child.scope(n)).collect();
        for to in [&*queue, &parent, &sibling, &child, &child] {
            to.spawn("name", idle).unwrap();
            to.spawn("other", idle).unwrap();
            to.push_once("name", log(0)).unwrap();
        }
        parent.restart("name", idle).unwrap();
        assert_eq!([&*queue, &parent, &child].map(|to| to.running("name")), [5, 3, 2]);
        assert_eq!((parent.stop("name"), queue.running("name"), queue.running("other")), (3, 2, 5));
    }
}

/// `src/steps/tests.rs` bounds the steps that this takes.
#[test]
fn stop_is_quick_among_many_scopes_and_among_many_namesakes() {
    let queue = limited(1 << 28);
    let scopes: Vec<_> = (0..30_000).map(|n| queue.scope(n)).collect();
    for (n, scope) in scopes.iter().enumerate() {
        scope.spawn(n, idle).unwrap();
        scope.spawn("shared", idle).unwrap();
    }
    assert!(
        scopes.iter().enumerate().all(|(n, scope)| queue.stop(n) == 1 && scope.stop("shared") == 1)
    );
}

#[test]
fn the_old_coroutine_is_dropped_before_the_new_one_first_runs() {
    let (mut queue, drops) = (queue(), Counter::default());
    queue.spawn("name", keeping(drops.guard())).unwrap();
    flushed(&mut queue);
    queue.restart("name", ticker(1)).unwrap();
    assert_eq!((drops.get(), flushed(&mut queue)), (1, vec![1]));
}

#[test]
fn one_is_left_even_if_the_old_ones_destructor_restarts_or_spawns_the_name() {
    let revivals: [fn(&Deferrer<Log>); 2] =
        [|to| drop(to.restart("name", ticker(1))), |to| drop(to.spawn("name", ticker(1)))];
    for revive in revivals {
        let mut queue = queue();
        for _ in 0..2 {
            let defer = queue.deferrer();
            queue.spawn("name", keeping(on_drop(move || revive(&defer)))).unwrap();
        }
        queue.restart("name", ticker(1)).unwrap();
        assert_eq!((queue.running("name"), flushed(&mut queue)), (1, vec![1]));
    }
}

#[test]
fn a_destructor_that_always_respawns_does_not_freeze_restart() {
    fn immortal(defer: Deferrer<Log>) {
        if !defer.is_closed() {
            defer.clone().spawn("name", keeping(on_drop(move || immortal(defer)))).unwrap();
        }
    }
    let queue = queue();
    immortal(queue.deferrer());
    assert!(!queue.restart("name", idle).unwrap().is_finished());
}

#[test]
fn a_coroutine_that_cancels_itself_is_dropped_when_it_suspends_and_its_successor_survives() {
    type Cancel = fn(&Co<Log>, &callqueue::Scope<Log>, &Deferrer<Log>);
    let cancels: [Cancel; 4] = [
        |co, _, _| {
            assert_eq!((co.stop("name"), co.stop("name"), co.running("name")), (1, 0, 0));
            co.spawn("name", ticker(2)).unwrap();
        },
        |co, _, _| drop(co.restart("name", ticker(2)).unwrap()),
        |co, scope, _| {
            assert!(scope.clear().still_running);
            co.spawn("name", ticker(2)).unwrap();
        },
        |_, scope, root| {
            assert_eq!(scope.close().coroutines, ["name"]);
            assert!(scope.close().coroutines.is_empty());
            root.spawn("name", ticker(2)).unwrap();
        },
    ];
    for cancel in cancels {
        let (mut queue, drops) = (queue(), Counter::default());
        let scope = Rc::new(queue.scope("owner"));
        let (own, root, counter) = (scope.clone(), queue.deferrer(), drops.clone());
        let body = async move |co: Co<Log>| {
            let _guard = counter.guard();
            cancel(&co, &own, &root);
            co.with(log(1 + counter.get() as u32));
            co.yield_now().await;
            co.with(log(0));
        };
        let task = scope.spawn("name", body).unwrap();
        assert_eq!((flushed(&mut queue), drops.get()), (vec![1, 2], 1));
        assert_eq!((frame(&mut queue, SECOND), output(task)), (vec![2], Err(WaitError::Cancelled)));
    }
}

#[test]
fn set_up_code_that_runs_twice_reconnects_one_handler() {
    let (mut queue, hit) = (queue(), callqueue::Signal::new());
    let other = queue.scope("other");
    other.connect("flash", &hit, |log, _| log.push(0)).unwrap();
    for version in 1..=2 {
        queue.reconnect("flash", &hit, move |log, n: u32| log.push(version * n)).unwrap();
    }
    hit.emit(10).unwrap();
    assert_eq!((flushed(&mut queue), queue.running("flash")), (vec![0, 20], 2));
}
