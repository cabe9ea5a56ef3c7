//! `Scope::set_parent`.

use std::rc::Rc;
use std::thread;
use std::time::Duration;

use callqueue::{CallQueue, Config, MoveError, PushError};

use crate::allocator::measure;
use crate::support::*;

#[test]
fn a_picked_up_item_keeps_its_countdown_outlives_the_room_and_pauses_with_the_player() {
    let mut queue = queue();
    let (room, player) = (queue.scope("room"), queue.scope("player"));
    let item = room.scope("item");
    let countdown = item.push_after(SECOND * 3, log(1)).unwrap();
    frame(&mut queue, SECOND);

    assert_eq!(item.set_parent(&player), Ok(()));
    drop(room);
    player.set_paused(true);
    assert_eq!(frame(&mut queue, SECOND * 10), []);
    assert_eq!((item.now(), countdown.time_left()), (SECOND, Some(SECOND * 2)));
    player.set_paused(false);
    assert_eq!([frame(&mut queue, SECOND), frame(&mut queue, SECOND)], [vec![], vec![1]]);
    drop(player);
    assert!(item.is_closed());
}

#[test]
fn descendants_follow_the_new_pause_at_once_and_the_new_scale_from_the_next_frame() {
    let mut queue = queue();
    let (frozen, fast) = (queue.scope("frozen"), queue.scope("fast"));
    frozen.set_paused(true);
    fast.set_time_scale(4.0).unwrap();
    let moved = queue.scope("moved");
    let [child, menu, stunned] = [1, 2, 3].map(|n| moved.scope(n));
    menu.set_inherits_time(false);
    stunned.set_paused(true);
    (1..).zip([&child, &menu, &stunned]).for_each(|(n, to)| drop(to.spawn(n, ticker(n)).unwrap()));

    moved.set_parent(&frozen).unwrap();
    assert_eq!(frame(&mut queue, SECOND), [2]);
    moved.set_parent(&fast).unwrap();
    assert_eq!((flushed(&mut queue), child.now()), (vec![1], Duration::ZERO));
    stunned.set_paused(false);
    assert_eq!(frame(&mut queue, SECOND), [3, 2, 1]);
    assert_eq!([&child, &menu, &stunned].map(|it| it.delta().as_secs()), [4, 1, 4]);
    moved.set_parent(&queue).unwrap();
    frame(&mut queue, SECOND);
    assert_eq!(child.now(), SECOND * 5);
}

#[test]
fn names_are_found_through_the_new_parent_and_keys_and_order_stay() {
    // The search differs with whether scopes or namesakes are more numerous.
    for idle_scopes in [0, 50] {
        let mut queue = queue();
        let (old, new) = (queue.scope("old"), queue.scope("new"));
        let _idle = Vec::from_iter((0..idle_scopes).flat_map(|n| [old.scope(n), new.scope(n)]));
        let moved = old.scope("moved");
        moved.spawn("burn", idle).unwrap();
        moved.push(log(1)).unwrap();
        new.push_once("key", log(2)).unwrap();
        moved.push_once("key", log(3)).unwrap();
        assert_eq!(old.running("burn"), 1);
        moved.spawn("burn", idle).unwrap();
        assert_eq!(old.running("burn"), 2);

        moved.set_parent(&new).unwrap();
        assert_eq!(old.running("burn"), 0);
        moved.spawn("burn", idle).unwrap();
        assert_eq!((old.running("burn"), new.running("burn"), old.stop("burn")), (0, 3, 0));
        assert_eq!((moved.push_once("key", log(0)), new.stop("burn")), (Ok(false), 3));
        assert_eq!(flushed(&mut queue), [1, 2, 3]);
    }
}

#[test]
fn a_sender_goes_on_working_and_closes_with_the_new_parent() {
    let mut queue = queue();
    let (old, new) = (queue.scope("old"), queue.scope("new"));
    let moved = old.scope("moved");
    let send = |entry| {
        let sender = moved.sender();
        move || thread::spawn(move || sender.push(log(entry))).join().unwrap()
    };
    let [before, after, unrun, refused] = [1, 2, 3, 4].map(send);
    before().unwrap();
    moved.set_parent(&new).unwrap();
    assert_eq!((old.close().calls, after()), (0, Ok(())));
    assert_eq!(flushed(&mut queue), [1, 2]);
    unrun().unwrap();
    assert_eq!((new.close().calls, refused()), (1, Err(PushError::Closed)));
}

#[test]
fn a_refused_move_changes_nothing() {
    let (queue, other) = (queue(), queue());
    let parent = queue.scope("parent");
    let moved = parent.scope("moved");
    let (child, closed) = (moved.scope("child"), queue.scope("closed"));
    let grandchild = child.scope("grandchild");
    closed.close();
    parent.set_paused(true);
    assert_eq!(moved.set_parent(&moved), Err(MoveError::Cycle));
    assert_eq!(moved.set_parent(&grandchild), Err(MoveError::Cycle));
    assert_eq!(moved.set_parent(&closed), Err(MoveError::Closed));
    assert_eq!(closed.set_parent(&moved), Err(MoveError::Closed));
    assert_eq!(moved.set_parent(&other), Err(MoveError::OtherQueue));
    assert!(grandchild.is_paused());
    parent.close();
    assert!(grandchild.is_closed());

    let (survivor, root) = (queue.scope("survivor"), queue.deferrer());
    drop(queue);
    assert_eq!(survivor.set_parent(&root), Err(MoveError::Closed));
}

#[test]
fn a_coroutine_that_moves_itself_under_a_pause_goes_on_until_it_suspends() {
    let mut queue = queue();
    let (old, frozen) = (queue.scope("old"), queue.scope("frozen"));
    frozen.set_paused(true);
    let moved = Rc::new(old.scope("moved"));
    let (own, target) = (moved.clone(), frozen.deferrer());
    let walk = async move |co: callqueue::Co<Log>| {
        own.set_parent(&target).unwrap();
        assert!(!old.close().still_running);
        co.with(log(1));
        co.yield_now().await;
        co.with(log(3));
    };
    moved.spawn("walk", walk).unwrap();
    moved.spawn("next", async |co| co.with(log(2))).unwrap();
    assert_eq!(flushed(&mut queue), [1]);
    frozen.set_paused(false);
    assert_eq!(flushed(&mut queue), [2, 3]);
}

#[test]
fn a_destructor_cannot_rescue_cancelled_work_and_what_it_moves_into_a_clear_stays() {
    for closes in [false, true] {
        let (mut queue, drops) = (queue(), Counter::default());
        let room = queue.scope("room");
        let (item, trap) = (Rc::new(room.scope("item")), room.scope("trap"));
        let visitor = Rc::new(queue.scope("visitor"));
        item.push(drops.call(1)).unwrap();
        visitor.push(log(2)).unwrap();
        let (own, guest) = (item.clone(), visitor.clone());
        let (root, inside) = (queue.deferrer(), room.deferrer());
        let guard = on_drop(move || {
            let expected = if closes { Err(MoveError::Closed) } else { Ok(()) };
            assert_eq!([own.set_parent(&root), guest.set_parent(&inside)], [expected; 2]);
        });
        trap.push(holding(guard, 0)).unwrap();
        let cancelled = if closes { room.close() } else { room.clear() };
        assert_eq!((cancelled.calls, drops.get(), flushed(&mut queue)), (2, 1, vec![2]));
        drop(room);
        assert_eq!((item.is_closed(), visitor.is_closed()), (closes, !closes));
    }
}

#[test]
fn a_move_out_of_a_pause_needs_no_memory_and_wakes_the_loop() {
    let wakes = Counter::default();
    let hook = wakes.clone();
    let config = Config::new().on_wake(move || hook.add());
    let mut queue = CallQueue::<Log>::with_config(config);
    let frozen = queue.scope("frozen");
    let moved = frozen.scope("moved");
    frozen.set_paused(true);
    (0..100).for_each(|n| drop(moved.spawn(n, ticker(n)).unwrap()));
    flushed(&mut queue);
    let before = wakes.get();
    assert_eq!(measure(|| moved.set_parent(&queue).unwrap()).allocations, 0);
    assert_eq!((wakes.get(), flushed(&mut queue)), (before + 1, Vec::from_iter(0..100)));
}
