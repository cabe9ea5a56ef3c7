//! Checks failures, their labels, and profiles.

use std::any::Any;
use std::cell::Cell;
use std::collections::BTreeMap;
use std::fmt;
use std::mem::take;
use std::time::Duration;

use callqueue::{CallQueue, Failure, PushError, WaitError};

use super::model::{ROOT, Role, WorkId};
use super::work::{plans_a_panic, unwind};
use super::{Planned, actions, one_of, with};

/// What every call and resume of a flush takes on the fake wall clock. Nothing else takes any time.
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

/// What an error has been caused by.
#[derive(Clone, Copy)]
pub enum Reason {
    Nothing,
    Wait(WaitError),
    ClosedScope,
}

impl Reason {
    pub fn is_a_cancel(self) -> bool {
        matches!(self, Self::Wait(WaitError::Cancelled) | Self::ClosedScope)
    }
}

/// The error that a coroutine returns. Like anyhow's, it shows its cause only for `{:#}`.
pub struct PlannedError(pub WorkId, pub Reason);

impl fmt::Display for PlannedError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "planned error {}", self.0)?;
        match self.1 {
            Reason::Wait(error) if f.alternate() => write!(f, " ({error})"),
            Reason::ClosedScope if f.alternate() => write!(f, " ({})", PushError::Closed),
            _ => Ok(()),
        }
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
    let (label, payload) =
        ((given_name(label.name), label.scope, label.is_coroutine), failure.into_panic());
    with(|driver| {
        let model = &mut driver.model;
        let has_label = |&id: &WorkId| {
            let work = &model.works[id];
            let scope = if work.scope == ROOT { String::new() } else { work.scope.to_string() };
            label == (work.name.clone(), scope, work.is_coroutine || work.role == Role::Cleanup)
        };
        let id = match payload.map(|payload| payload.downcast::<Planned>()) {
            None => unhandled_error(&line),
            Some(Ok(planned)) => Some(planned.0),
            // Work that was run by hand leaves only its message.
            Some(Err(payload)) => {
                assert!(payload.is::<String>());
                model.failures.panicked.iter().copied().find(has_label)
            }
        };
        let id = id.filter(has_label).unwrap_or_else(|| panic!("a wrong label: {line}"));
        model.handle(id, is_panic);
        id
    })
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
    let has_fake_clock = with(|driver| driver.has_fake_clock);
    // Coroutines and connections have numbers for names.
    let is_checked = |name: &str| !is_vague || name.parse::<u8>().is_err();
    expected.retain(|name, _| name.as_deref().is_none_or(is_checked));
    for row in rows.into_iter().filter(|row| is_checked(&row.name)) {
        assert!((row.longest..=row.longest * row.runs as u32).contains(&row.total));
        assert!(!has_fake_clock || row.longest <= RUN_TIME);
        let (count, timed): &mut (usize, usize) = runs.entry(given_name(row.name)).or_default();
        *count += row.runs;
        *timed +=
            if has_fake_clock { row.total.div_duration_f64(RUN_TIME).round() as usize } else { 0 };
    }
    if !has_fake_clock {
        expected.values_mut().for_each(|(_, timed)| *timed = 0);
    }
    assert_eq!(runs, expected);
}
