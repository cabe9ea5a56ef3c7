//! Faults that were found by reading the code, each cut down to its cause.

use std::rc::Rc;

use callqueue::{CallQueue, Config};

use crate::support::*;

#[test]
fn the_destructor_of_a_refused_replacement_may_cancel_the_call_it_was_to_replace() {
    for key in ["short", "a key that is too long to lie in its slot"] {
        let mut queue = limited(4 * PAGE);
        let scope = Rc::new(queue.scope("scope"));
        scope.push_latest(key, log(1)).unwrap();
        let inner = scope.clone();
        let guard = on_drop(move || {
            inner.clear();
            inner.push_latest(key, log(2)).unwrap();
        });
        out_of_memory(scope.push_latest(key, holding((guard, [0_u8; 4 * PAGE]), 3)));
        assert_eq!(flushed(&mut queue), [2]);
    }
}

#[test]
fn a_restart_wakes_the_loop_although_the_old_destructor_panics() {
    let wakes = Counter::default();
    let hook = wakes.clone();
    let config = Config::new().wake_on_local_work(true).on_wake(move || hook.add());
    let mut queue = CallQueue::with_config(config);
    queue.spawn("walk", keeping(on_drop(|| fail("old")))).unwrap();
    flushed(&mut queue);
    let before = wakes.get();
    assert_eq!(panic_of(|| queue.restart("walk", ticker(1))), "old");
    assert_eq!(wakes.get(), before + 1);
    assert_eq!(flushed(&mut queue), [1]);
}
