//! Checks failures, their labels, and profiles.

use std::any::Any;
use std::cell::Cell;
use std::collections::BTreeMap;
use std::fmt;
use std::mem::take;
use std::time::Duration;

use callqueue::{CallQueue, Failure, WaitError};

use super::model::{ROOT, Role, WorkId};
use super::work::{plans_a_panic, unwind};
use super::{Planned, actions, one_of, with};

/// What every call and resume takes on the fake wall clock. Nothing else takes any time.
pub const RUN_TIME: Duration = Duration::from_micros(10);

thread_local! {
    static WALL_TIME: Cell<Duration> = const { Cell::new(Duration::ZERO) };
}

pub fn wall_clock() -> Duration {
    WALL_TIME.get()
}

pub fn pass_wall_time(time: Duration) {
    WALL_TIME.set(WALL_TIME.get() + time);
}

pub fn spend_wall_time() {
    pass_wall_time(RUN_TIME);
}

/// The error that a coroutine returns, and whether it holds the text of a cancel.
pub struct PlannedError(pub WorkId, pub bool);

impl fmt::Display for PlannedError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "planned error {}", self.0)?;
        if self.1 { write!(f, " ({})", WaitError::Cancelled) } else { Ok(()) }
    }
}

/// The work whose error this is, if a flush without a handler panicked with `payload` to report one.
pub fn unhandled_error(payload: &dyn Any) -> Option<WorkId> {
    let (label, id) = payload.downcast_ref::<String>()?.split_once(" failed: planned error ")?;
    id.split(' ').next()?.parse().ok().filter(|_| label.starts_with("coroutine `"))
}

/// Gives a name as `Work::name` has it: `None` for the type name of one of the driver's closures.
fn given_name(name: String) -> Option<String> {
    (!name.contains("::driver::")).then_some(name)
}

pub fn set_handler(queue: &mut CallQueue) {
    with(|driver| driver.model.failures.has_handler = true);
    queue.on_failure(|(), failure| {
        let id = check_failure(failure);
        actions::do_some();
        if plans_a_panic() {
            with(|driver| driver.model.failures.handler_panics());
            unwind(id);
        }
    });
}

fn check_failure(failure: Failure) -> WorkId {
    let (label, line, is_panic) = (failure.work.clone(), failure.to_string(), failure.is_panic());
    let id = match failure.into_panic() {
        Some(payload) => payload.downcast_ref::<Planned>().expect("the payload is kept").0,
        None => unhandled_error(&line).expect("the line has the error's text"),
    };
    with(|driver| {
        driver.model.handle(id, is_panic);
        let work = &driver.model.works[id];
        let scope = if work.scope == ROOT { String::new() } else { work.scope.to_string() };
        assert_eq!(
            (given_name(label.name), label.scope, label.is_coroutine),
            (work.name.clone(), scope, work.is_coroutine || work.role == Role::Cleanup)
        );
    });
    id
}

pub fn set_profiling(queue: &mut CallQueue) {
    let on = one_of([false, true]);
    queue.set_profiling(on);
    with(|driver| driver.model.is_profiling = on);
}

pub fn check_profile(queue: &mut CallQueue) {
    let (rows, mut runs) = (queue.take_profile().rows, BTreeMap::new());
    assert!(rows.is_sorted_by(|above, below| above.total >= below.total));
    let (mut expected, is_vague) =
        with(|driver| (take(&mut driver.model.profile), take(&mut driver.model.is_profile_vague)));
    // Coroutines and connections have numbers for names.
    let is_checked = |name: &str| !is_vague || name.parse::<u8>().is_err();
    expected.retain(|name, _| name.as_deref().is_none_or(is_checked));
    for row in rows.into_iter().filter(|row| is_checked(&row.name)) {
        assert!((row.longest..=row.longest * row.runs as u32).contains(&row.total));
        if with(|driver| driver.has_fake_clock) {
            assert_eq!((row.total, row.longest), (RUN_TIME * row.runs as u32, RUN_TIME));
        }
        *runs.entry(given_name(row.name)).or_default() += row.runs;
    }
    assert_eq!(runs, expected);
}
