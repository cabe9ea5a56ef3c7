//! Changes pauses, scales, parents and inheritance, and checks the clocks.

use std::time::Duration;

use callqueue::{CallQueue, Deferrer, InvalidTimeScale, Scope};

use super::model::{self, Nanos, ROOT, ScopeId, WorkId};
use super::{byte, one_of, wake_hook, with};

/// Later scopes get no scale but 0 and 1. So a rate is within a factor of 2^10 of 1, and the
/// smallest unit of time, 2^20 ns, can be multiplied by one rate and divided by another exactly.
const SCALED_SCOPES: usize = 5;

/// A delay or a period. Most are short, so that deadlines often tie.
pub fn span() -> Nanos {
    one_of([0, 1, 1, 2, 2, 3, 4, 70]) * with(|driver| driver.time_unit)
}

/// The settings of a closed scope do not change.
fn note(scope: ScopeId, change: impl FnOnce(&mut model::Scope)) {
    with(|driver| {
        if !driver.model.scopes[scope].closed {
            change(&mut driver.model.scopes[scope]);
            driver.model.apply_pauses();
        }
    });
}

fn set_paused(scope: ScopeId, set: impl FnOnce(bool)) {
    let paused = one_of([false, true, false]);
    note(scope, |scope| scope.paused = paused);
    set(paused);
}

fn set_scale(scope: ScopeId, set: impl FnOnce(f64) -> Result<(), InvalidTimeScale>) {
    let scale = if scope < SCALED_SCOPES {
        one_of([1.0, 1.0, 0.0, 0.25, 0.5, 0.5, 2.0, 2.0, 4.0, -1.0, f64::NAN, f64::INFINITY])
    } else {
        one_of([1.0, 1.0, 0.0])
    };
    let is_valid = scale.is_finite() && scale >= 0.0;
    if is_valid {
        note(scope, |scope| scope.scale = scale);
    }
    assert_eq!(set(scale).is_ok(), is_valid);
}

fn set_parent(scope: ScopeId, owner: &Scope) {
    let choice = usize::from(byte());
    let (parent, expected) = with(|driver| {
        let parent = choice % driver.handles.len();
        let expected = driver.model.scopes.set_parent(scope, parent);
        driver.model.apply_pauses();
        driver.model.saw(if expected.is_ok() { "a move" } else { "a refused move" });
        (driver.handles[parent].0.clone(), expected)
    });
    assert_eq!(owner.set_parent(&parent), expected);
}

pub fn change_scope(scope: ScopeId) {
    let Some(owner) = with(|driver| driver.owners[scope].clone()) else { return };
    match byte() % 10 {
        0..4 => set_paused(scope, |paused| owner.set_paused(paused)),
        4..7 => set_scale(scope, |scale| owner.set_time_scale(scale)),
        7 | 8 => set_parent(scope, &owner),
        _ => {
            let inherits = one_of([true, false]);
            note(scope, |scope| scope.inherits = inherits);
            owner.set_inherits_time(inherits);
        }
    }
}

pub fn change_queue(queue: &CallQueue) {
    match byte() % 4 {
        0..3 => set_paused(ROOT, |paused| queue.set_paused(paused)),
        _ => set_scale(ROOT, |scale| queue.set_time_scale(scale)),
    }
}

pub fn advance(queue: &mut CallQueue) {
    let dt = one_of([0, 1, 1, 2, 2, 5, 9, 67]) * with(|driver| driver.time_unit);
    wake_hook::note_advance();
    with(|driver| driver.is_advancing = true);
    queue.advance(Duration::from_nanos(dt));
    with(|driver| driver.is_advancing = false);
    with(|driver| driver.model.advance(dt));
}

pub fn check_clock_of(work: WorkId) {
    let scope = with(|driver| driver.model.works[work].scope);
    check_clock(scope, &with(|driver| driver.handles[scope].0.clone()));
}

pub fn check_clock(id: ScopeId, local: &Deferrer) {
    with(|driver| {
        let (scopes, scope) = (&driver.model.scopes, &driver.model.scopes[id]);
        assert_eq!(local.now(), Duration::from_nanos(scope.now));
        assert_eq!(local.overshoot(), Duration::from_nanos(scope.now - driver.model.origin(id)));
        assert_eq!(local.delta(), Duration::from_nanos(scope.delta));
        assert_eq!(local.is_paused(), scopes.is_paused(id));
        assert!(scope.closed || local.time_scale() == scope.scale);
    });
}

pub fn check_next_deadline(queue: &CallQueue) {
    let given = queue.next_deadline().map(|time| Nanos::try_from(time.as_nanos()).unwrap());
    with(|driver| {
        if given != Some(0) || !driver.model.is_vague() {
            assert_eq!(given, driver.model.next_deadline());
        }
    });
}
