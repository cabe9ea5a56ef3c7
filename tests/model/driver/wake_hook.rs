//! Checks that `on_wake` fires once for a burst, and that a loop which trusts it never oversleeps.

use std::time::Duration;

use callqueue::CallQueue;

use super::model::ROOT;
use super::{Driver, with};

#[derive(Default)]
pub struct WakeHook {
    /// During a flush it may be armed although this says no.
    is_armed: bool,
    /// From an `advance` until the flush ends, the loop is awake.
    is_quiet: bool,
    is_in_flush: bool,
    has_fired_at_end: bool,
    fired: usize,
    /// How long the loop was told that it may sleep, when the hook was armed.
    may_sleep: Option<Duration>,
}

impl WakeHook {
    pub fn new() -> Self {
        Self { is_armed: true, ..Self::default() }
    }
}

fn with_hook<R>(action: impl FnOnce(&mut WakeHook) -> R) -> Option<R> {
    with(|driver| driver.wake_hook.as_mut().map(action))
}

pub fn fire() {
    with(|Driver { wake_hook, handles, model, .. }| {
        let hook = wake_hook.as_mut().expect("the queue has one");
        assert!(hook.is_armed || hook.is_in_flush, "a burst caused two wakes");
        hook.has_fired_at_end = hook.is_in_flush && !handles[ROOT].0.is_flushing();
        (hook.is_armed, hook.fired) = (false, hook.fired + 1);
        model.saw("an on_wake");
    });
}

pub fn note_advance() {
    with_hook(|hook| hook.is_quiet = true);
}

pub fn begin_flush() {
    with_hook(|hook| (hook.is_in_flush, hook.has_fired_at_end) = (true, false));
}

pub fn end_flush(queue: &CallQueue) {
    let leaves_work = !queue.is_empty();
    arm(queue);
    with_hook(|hook| {
        assert!(hook.has_fired_at_end || !leaves_work, "a flush left work, and did not say so");
        (hook.is_armed, hook.is_in_flush) = (!leaves_work, false);
    });
}

pub fn rearm(queue: &CallQueue) {
    arm(queue);
    queue.rearm_wake();
}

fn arm(queue: &CallQueue) {
    let may_sleep = queue.next_deadline();
    with_hook(|hook| (hook.is_armed, hook.is_quiet, hook.may_sleep) = (true, false, may_sleep));
}

/// Call it between any two steps of the main loop.
pub fn check_that_none_is_lost(queue: &CallQueue) {
    let never = |time: Option<Duration>| time.unwrap_or(Duration::MAX);
    let next = never(queue.next_deadline());
    with_hook(|hook| {
        assert!(!hook.is_armed || hook.is_quiet || next >= never(hook.may_sleep), "it oversleeps");
    });
}

/// `push` says whether it added work, and ran no code that might add more.
pub fn check_push(is_sent: bool, push: impl FnOnce() -> bool) {
    let before = with_hook(|hook| (hook.is_armed, hook.fired));
    if let (true, Some((was_armed, fired))) = (push(), before) {
        with_hook(|hook| match is_sent || !(hook.is_quiet || hook.is_in_flush) {
            true => assert!(!was_armed || hook.fired > fired, "a push did not wake the loop"),
            false => assert_eq!(hook.fired, fired, "a push woke a loop that is awake"),
        });
    }
}
