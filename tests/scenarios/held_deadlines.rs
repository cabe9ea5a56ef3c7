//! A deadline that a pause has held, beside others of the same moment.

use callqueue::{CallQueue, Deferrer};

use crate::support::*;

/// Sets a timer that logs its overshoot, in milliseconds.
fn log_overshoot_after(millis: u32, scope: &Deferrer<Log>) {
    let handle = scope.clone();
    let call = move |log: &mut Log| log.push(handle.overshoot().as_millis() as u32);
    scope.push_after(millis * MS, call).unwrap();
}

#[test]
fn it_carries_no_time_and_costs_a_bystander_none() {
    for order in [[0, 1], [1, 0]] {
        let mut queue = queue();
        let scopes = [queue.scope("menu"), queue.scope("bystander")];
        order.into_iter().for_each(|place| log_overshoot_after(200, &scopes[place]));
        queue.advance(300 * MS);
        scopes[0].set_paused(true);
        scopes[0].set_paused(false);
        assert_eq!(flushed(&mut queue), [0, 100]);
    }
}

#[test]
fn it_does_not_jump_the_line_with_a_tie_that_has_kept_its_place() {
    let mut queue: CallQueue<Log> = queue();
    let scopes = [queue.scope("first"), queue.scope("second")];
    let pause_briefly = |place: usize| [true, false].map(|it| scopes[place].set_paused(it));
    scopes[0].push_after(MS, log(1)).unwrap();
    scopes[1].push_after(MS, log(3)).unwrap();
    queue.advance(MS);
    (0..2).for_each(|place| _ = pause_briefly(place));
    queue.advance(MS);
    queue.push(log(2)).unwrap();
    pause_briefly(1);
    assert_eq!(flushed(&mut queue), [1, 2, 3]);
}
