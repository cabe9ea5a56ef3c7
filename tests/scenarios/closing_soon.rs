//! `Scope::close_soon` drops nothing itself, and yet no more of the scope's work runs.

use std::rc::Rc;
use std::sync::mpsc;
use std::time::Duration;

use callqueue::{CallQueue, Config, Deferrer};

type Log = Vec<&'static str>;
type Action = Box<dyn FnOnce(&mut Log)>;

/// The ways to queue work that a flush runs in bulk.
const WAYS: [fn(&Deferrer<Log>, u32, Action); 5] = [
    |to, _, action| to.push(action).unwrap(),
    |to, _, action| to.push_next_frame(action).unwrap(),
    |to, key, action| _ = to.push_once(key, action).unwrap(),
    |to, _, action| _ = to.push_after(Duration::ZERO, action).unwrap(),
    |to, _, action| _ = to.spawn("work", async |co| co.with(action)).unwrap(),
];

#[test]
fn the_work_behind_the_caller_is_dropped_before_any_other_runs() {
    for (way, is_own) in WAYS.into_iter().flat_map(|way| [(way, false), (way, true)]) {
        let (mut queue, mut log) = (CallQueue::new(), Log::new());
        let (enemy, held) = (Rc::new(queue.scope("enemy")), Rc::new(()));
        let (closing, seen, probe) = (enemy.clone(), Rc::downgrade(&held), Rc::downgrade(&held));
        let close = move |log: &mut Log| {
            closing.close_soon();
            log.push(if seen.strong_count() == 1 { "still held" } else { "dropped early" });
        };
        let look = move |log: &mut Log| log.push(["gone", "held"][probe.strong_count()]);
        way(if is_own { &enemy } else { &queue }, 0, Box::new(close));
        way(&queue, 1, Box::new(look));
        way(&enemy, 2, Box::new(move |log| log.push(["", "ran"][Rc::strong_count(&held)])));
        queue.advance(Duration::ZERO);
        queue.flush(&mut log).unwrap();
        assert_eq!(log, ["still held", "gone"]);
        assert!(enemy.is_closed() && queue.is_empty());
    }
}

#[test]
fn outside_a_flush_it_wakes_the_loop_and_the_next_flush_closes_descendants_too() {
    let (wake, wakes) = mpsc::channel();
    let mut queue = CallQueue::<()>::with_config(Config::new().on_wake(move || _ = wake.send(())));
    let room = queue.scope("room");
    let enemy = room.scope("enemy");
    room.close_soon();
    assert_eq!((wakes.try_iter().count(), queue.is_empty(), enemy.is_closed()), (1, false, false));
    queue.flush_once(&mut ());
    assert!(queue.is_empty() && enemy.is_closed());
}

#[test]
fn a_scope_may_be_dropped_first_and_one_that_follows_it_is_not_harmed() {
    let (mut queue, mut log) = (CallQueue::new(), Log::new());
    queue.scope("old").close_soon();
    let new = queue.scope("new");
    new.push(|log: &mut Log| log.push("ran")).unwrap();
    queue.flush(&mut log).unwrap();
    assert_eq!((log, new.is_closed()), (vec!["ran"], false));
}

#[test]
fn a_destructors_panic_is_a_failure_and_a_handler_may_close_more() {
    struct Bomb;
    impl Drop for Bomb {
        fn drop(&mut self) {
            panic!("bad destructor");
        }
    }
    let (mut queue, mut log) = (CallQueue::<Vec<String>>::new(), Vec::new());
    let (first, second, bomb) = (queue.scope("first"), queue.scope("second"), Bomb);
    first.push(move |_| drop(bomb)).unwrap();
    second.push(|log| log.push("ran".into())).unwrap();
    queue.on_failure(move |log, failure| {
        log.push(failure.to_string());
        second.close_soon();
    });
    first.close_soon();
    queue.flush(&mut log).unwrap();
    assert_eq!(log, ["`close_soon` in `first` panicked: bad destructor"]);
}

#[test]
fn the_predicate_of_a_flush_may_ask_for_it() {
    for way in WAYS {
        let (mut queue, mut log) = (CallQueue::new(), Log::new());
        let enemy = queue.scope("enemy");
        way(&enemy, 0, Box::new(|log| log.push("first")));
        way(&enemy, 1, Box::new(|log| log.push("second")));
        queue.advance(Duration::ZERO);
        let close = |_: &Log| {
            enemy.close_soon();
            true
        };
        queue.flush_while(&mut log, close).unwrap();
        assert_eq!((log, enemy.is_closed()), (vec!["first"], true));
    }
}
