//! The hook that follows each piece of work. It acts like any other code.

use callqueue::CallQueue;

use super::model::HookKind;
use super::work::{plans_a_panic, unwind};
use super::{actions, by_hand, byte, one_of, with};

pub fn set(queue: &mut CallQueue) {
    let kind = one_of([HookKind::Closure, HookKind::Function]);
    match kind {
        HookKind::Closure => queue.after_each(hook),
        HookKind::Function => queue.after_each_fn(hook),
    }
    with(|driver| driver.model.after_each.kind = Some(kind));
}

fn hook((): &mut ()) {
    let Some(id) = with(|driver| driver.model.begin_hook()) else { return };
    match byte() % 8 {
        6 => actions::do_some(),
        7 => actions::nest(by_hand::run_cleanups),
        _ => {}
    }
    let panics = byte() % 4 == 3 && plans_a_panic() && !with(|driver| driver.forbids_panics);
    with(|driver| driver.model.end_hook(panics));
    if panics {
        with(|driver| driver.model.failures.note_panic(id));
        unwind(id);
    }
}
