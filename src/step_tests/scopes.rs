//! Deep trees, cancels inside cancels, and the work of bystanders.

use std::rc::Rc;

use super::*;
use crate::Scope;

struct OnDrop(Box<dyn Fn()>);

impl Drop for OnDrop {
    fn drop(&mut self) {
        self.0();
    }
}

/// Is given the guard's own scope, that one's parent, and the queue.
type Meddle = fn(&Scope, &Scope, &Deferrer);

const MEDDLERS: [Meddle; 8] = [
    |own, _, _| drop(own.clear()),
    |own, _, _| drop(own.close()),
    |_, parent, _| drop(parent.clear()),
    |_, parent, _| drop(parent.close()),
    |own, _, _| drop(own.restart("x", idle)),
    |_, parent, _| _ = parent.stop("x"),
    |_, parent, root| drop((root.push(|_| ()), parent.clear())),
    |own, _, _| {
        drop((own.push(|_| ()), own.push_after(SECOND, |_| ()), own.clear(), own.spawn(0, idle)))
    },
];

/// Gives `items` guards to the children of a level, which has one child or one for each.
fn guarded_level(
    queue: &CallQueue,
    items: usize,
    form: usize,
    meddle: Meddle,
) -> (Rc<Scope>, Rc<()>) {
    let (level, alive) = (Rc::new(queue.scope("level")), Rc::new(()));
    let room = Rc::new(level.scope("room"));
    for n in 0..items {
        let own = if form % 2 == 0 { room.clone() } else { Rc::new(level.scope(n)) };
        let (to, parent, root) = (own.deferrer(), level.clone(), queue.deferrer());
        let witness = alive.clone();
        let guard = (OnDrop(Box::new(move || meddle(&own, &parent, &root))), witness);
        match form / 2 {
            0 => drop(to.spawn("x", async move |_| drop(guard)).unwrap()),
            1 => to.push(move |_| drop(guard)).unwrap(),
            2 => drop(to.push_after(SECOND, move |_| drop(guard)).unwrap()),
            _ => drop(to.push_once(n, move |_| drop(guard)).unwrap()),
        }
    }
    (level, alive)
}

/// A stack that is too small for a frame or two for each item.
fn on_a_small_stack(work: impl FnOnce() + Send + 'static) {
    std::thread::Builder::new().stack_size(512 << 10).spawn(work).unwrap().join().unwrap();
}

#[test]
fn guards_cancel_their_scope_its_parent_or_their_name() {
    on_a_small_stack(|| {
        for (meddle, form) in MEDDLERS.into_iter().flat_map(|it| (0..8).map(move |n| (it, n))) {
            for ending in 0..if form < 2 { 4 } else { 2 } {
                assert_linear(|queue, items| {
                    let (level, alive) = guarded_level(queue, items, form, meddle);
                    match ending {
                        0 => assert!(!level.clear().still_running),
                        1 => *queue = CallQueue::new(),
                        2 => assert_eq!(level.close().coroutines.len(), items),
                        _ => assert_eq!(level.stop("x"), items),
                    }
                    assert_eq!(Rc::strong_count(&alive), 1);
                    assert!(level.running("x") <= if form == 0 { 1 } else { items });
                });
            }
        }
    });
}

fn chain(queue: &CallQueue, depth: usize) -> Vec<Scope> {
    std::iter::successors(Some(queue.scope(0)), |parent| Some(parent.scope(0)))
        .take(depth)
        .collect()
}

#[test]
fn a_call_inside_a_deep_tree_closes_each_level() {
    for is_top_first in [true, false] {
        assert_linear(|queue, depth| {
            let mut levels = chain(queue, depth);
            let (leaf, top) = (levels[depth - 1].deferrer(), levels[0].deferrer());
            if !is_top_first {
                levels.reverse();
            }
            let close = move |_: &mut ()| assert!(levels.iter().all(|it| it.close().still_running));
            leaf.push(close).unwrap();
            queue.flush(&mut ()).unwrap();
            assert!(top.state().is_gone());
        });
    }
}

#[test]
fn guards_in_a_deep_tree_each_close_the_level_above() {
    on_a_small_stack(|| {
        assert_linear(|queue, depth| {
            let levels = Vec::from_iter(chain(queue, depth).into_iter().map(Rc::new));
            for pair in levels.windows(2) {
                let above = pair[0].clone();
                let guard = OnDrop(Box::new(move || drop(above.close())));
                pair[1].push(move |_| drop(guard)).unwrap();
            }
            assert_eq!(levels[0].close().calls, depth - 1);
            assert!(levels.iter().all(|it| it.state().is_gone()));
        });
    });
}

#[test]
fn each_level_of_a_deep_tree_is_paused_resumed_and_moved() {
    for is_top_first in [true, false] {
        assert_linear(|queue, depth| {
            let mut levels = chain(queue, depth);
            levels.iter().for_each(|level| drop(level.spawn("x", idle).unwrap()));
            if !is_top_first {
                levels.reverse();
            }
            levels.iter().for_each(|level| level.set_paused(true));
            assert!(queue.is_empty());
            levels.iter().for_each(|level| level.set_paused(false));
            levels.iter().for_each(|level| level.set_parent(queue).unwrap());
            assert_eq!(queue.flush(&mut ()).unwrap().calls, depth);
        });
    }
}

/// The steps of `work` on one scope do not follow the size of a `crowd`, once it is warm.
#[track_caller]
fn assert_level(
    crowd: impl Fn(&mut CallQueue, usize) -> Vec<Scope>,
    work: impl Fn(&mut CallQueue, &Scope),
) {
    let [few, many] = [10, 5000].map(|items| {
        let mut queue = CallQueue::new();
        let _crowd = crowd(&mut queue, items);
        let own = queue.scope("own");
        own.spawn("x", async |co| co.next_frame().await).unwrap();
        queue.flush(&mut ()).unwrap();
        work(&mut queue, &own);
        steps(|| (0..1000).for_each(|_| work(&mut queue, &own)))
    });
    assert!(few >= 1000 && many < 3 * few, "{few} steps grew to {many}");
}

#[test]
fn one_enemy_is_paused_beside_a_crowd() {
    let crowd = |queue: &mut CallQueue, items| {
        (0..items).for_each(|n| drop(queue.spawn(n, async |co| co.next_frame().await).unwrap()));
        Vec::new()
    };
    assert_level(crowd, |_, own| [true, false].into_iter().for_each(|it| own.set_paused(it)));
}

#[test]
fn a_name_is_sought_while_a_deep_tree_uses_it() {
    let crowd = |queue: &mut CallQueue, depth| {
        let levels = chain(queue, depth);
        levels[depth - 1].spawn("y", idle).unwrap();
        levels
    };
    assert_level(crowd, |_, own| {
        let _children = [own.scope(1), own.scope(2)];
        assert_eq!((own.stop("y"), own.running("y"), own.running("x")), (0, 0, 1));
    });
}

#[test]
fn a_report_and_a_shrink_follow_the_scopes_that_are_left() {
    let crowd = |queue: &mut CallQueue, items| {
        let last = Vec::from_iter((0..items).map(|n| queue.scope(n))).pop();
        queue.shrink_to(0);
        Vec::from_iter(last)
    };
    assert_level(crowd, |queue, _| {
        queue.shrink_to(0);
        assert_eq!(queue.report().coroutines.len(), 1);
    });
}

#[test]
fn guards_close_a_level_whose_clean_ups_wait() {
    on_a_small_stack(|| {
        assert_linear(|queue, items| {
            let level = Rc::new(queue.scope("level"));
            let enemies = Vec::from_iter((0..items).map(|n| level.scope(n)));
            for (enemy, level) in enemies.iter().zip(std::iter::repeat(level.clone())) {
                let guard = OnDrop(Box::new(move || assert!(level.close().still_running)));
                let stun = async move |co: Co| {
                    let _guards = (co.cleanup(|_| ()), guard);
                    idle(co).await
                };
                enemy.spawn("stun", stun).unwrap();
            }
            queue.flush(&mut ()).unwrap();
            assert_eq!(level.close().cleanups, items);
        });
    });
}

#[test]
fn two_keys_are_replaced_in_turn_behind_a_crowd_of_ready_calls() {
    let [few, many] = [0, 5000].map(|crowd| {
        let queue = CallQueue::<()>::new();
        (0..crowd).for_each(|n| assert!(queue.push_once(("other", n), |_| ()).unwrap()));
        steps(|| (0..10_000).for_each(|n| queue.push_latest(n % 2, |_| ()).unwrap()))
    });
    assert!(few >= 10_000 && many < few + few / 4, "{few} steps grew to {many}");
}

#[test]
fn a_name_is_counted_after_each_move_beside_many_scopes_that_use_it() {
    for counts_all in [true, false] {
        let [few, many] = [10, 5000].map(|items| {
            let queue = CallQueue::<()>::new();
            let (level, outside) = (queue.scope("level"), queue.scope("outside"));
            let crowd = Vec::from_iter((0..items).map(|n| level.scope(n)));
            crowd.iter().for_each(|it| drop(it.spawn("x", idle).unwrap()));
            let top = if counts_all { queue.deferrer() } else { level.deferrer() };
            assert_eq!(top.running("x"), items);
            steps(|| {
                for parent in [&crowd[1], &outside, &level].into_iter().cycle().take(999) {
                    crowd[0].set_parent(parent).unwrap();
                    let is_out = !counts_all && std::ptr::eq(parent, &outside);
                    assert_eq!(top.running("x"), items - usize::from(is_out));
                }
            })
        });
        assert!(few >= 1000 && many < 3 * few, "{few} steps grew to {many}");
    }
}

#[test]
fn a_deep_chain_is_closed_level_by_level_while_its_clean_ups_wait() {
    for is_top_first in [true, false] {
        assert_linear(|queue, depth| {
            let levels = chain(queue, depth);
            let stun = async |co: Co| {
                let _undo = co.cleanup(|_| ());
                idle(co).await
            };
            levels.iter().for_each(|level| drop(level.spawn("stun", stun).unwrap()));
            queue.flush(&mut ()).unwrap();
            for at in (0..depth).map(|n| if is_top_first { n } else { depth - 1 - n }) {
                assert_eq!(levels[at].close().cleanups, depth - at);
            }
            assert_eq!((queue.run_cleanups(&mut ()), levels[0].close().cleanups), (depth, 0));
        });
    }
}
