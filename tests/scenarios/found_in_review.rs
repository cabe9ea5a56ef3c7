//! Faults that were found by reading the code, each cut down to its cause.

use std::rc::Rc;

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
