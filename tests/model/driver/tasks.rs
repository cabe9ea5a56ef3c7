//! Actions on the tasks of timers and coroutines.

use std::any::Any;
use std::rc::Rc;
use std::task::Poll;
use std::time::Duration;

use callqueue::{Task, WaitError};

use super::actions::{cancel_these, victim};
use super::failures::PlannedError;
use super::model::{Role, ScopeId, State, When, Work, WorkId};
use super::script::Output;
use super::{Driver, by_hand, byte, one_of, pick, poll_once, time, wake_hook, with};

/// Keeps chains of ties short of 16 nested cancels, beyond which dropping is no longer eager.
const MAX_TIES: usize = 5;

pub enum Handle {
    Timer(Task),
    Coroutine(Task<Output>),
}

/// A `CancelOnDrop` for `child`, which the destructor of `holder` drops.
pub struct Tie {
    holder: WorkId,
    child: WorkId,
    /// `None` while it is being dropped.
    guard: Option<Box<dyn Any>>,
}

/// Evaluates `$action` with the task, whichever type it has.
macro_rules! either {
    ($handle:expr, $task:ident => $action:expr) => {
        match $handle {
            Handle::Timer($task) => $action,
            Handle::Coroutine($task) => $action,
        }
    };
}

fn work(id: WorkId) -> Work {
    with(|driver| driver.model.works[id].clone())
}

/// Keeps the task for later actions. It may first ask for the error to be reported.
pub fn keep(id: WorkId, handle: Handle) {
    let handle = match handle {
        Handle::Coroutine(task) if !work(id).reports_error && one_of([false, false, true]) => {
            with(|driver| driver.model.report_error(id));
            Handle::Coroutine(task.report_error())
        }
        handle => handle,
    };
    with(|driver| driver.tasks.push((id, Rc::new(handle))));
}

pub fn use_one() {
    let Some((id, handle)) = pick(|driver| &mut driver.tasks) else { return };
    either!(&*handle, task => check(id, task));
    if byte() % 4 == 3 {
        either!(&*handle, task => set_time_left(id, task));
    }
    if byte() % 4 == 3 {
        either!(&*handle, task => by_hand::start_now(id, task));
    }
    // Few children's tasks get here, so those are mostly dropped.
    let way = if work(id).parent.is_some() && byte() % 4 > 0 { 5 } else { byte() % 8 };
    match (way, Rc::try_unwrap(handle)) {
        (0 | 1, Ok(handle)) => keep(id, handle),
        (2, Ok(handle)) if work(id).state == State::Dropped => check_output(id, handle),
        (3 | 4, Ok(handle)) => tie(id, either!(handle, task => Box::new(task.cancel_on_drop()))),
        (5, Ok(Handle::Timer(task))) => keep(id, Handle::Timer(task.cancel_on_drop().detach())),
        (5, Ok(Handle::Coroutine(task))) => let_go(id, task),
        (_, handle) => {
            // It stays in the list, so that the work's destructor can use it too.
            let handle = handle.map_or_else(|shared| shared, Rc::new);
            with(|driver| driver.tasks.push((id, handle.clone())));
            cancel_these(&victim(id), || either!(&*handle, task => task.cancel()).into());
        }
    }
}

/// Tries to start the newest coroutine in `top` and below that has yet to start.
pub fn start_newest(top: ScopeId) {
    let newest = with(|Driver { model, tasks, .. }| {
        let is_new = |it: &Work| it.is_coroutine && it.is_pending() && !it.started;
        let is_wanted = |it: &Work| is_new(it) && model.scopes.is_within(it.scope, top);
        tasks.iter().rfind(|(id, _)| is_wanted(&model.works[*id])).cloned()
    });
    if let Some((id, handle)) = newest {
        either!(&*handle, task => by_hand::start_now(id, task));
    }
}

/// Drops a task. That cancels only a child, and only if its parent drops it.
pub fn let_go(id: WorkId, task: Task<Output>) {
    let victims = if with(|driver| driver.model.is_abandoned(id)) { vec![id] } else { vec![] };
    with(|driver| driver.model.drop_task(id));
    cancel_these(&victims, || {
        drop(task);
        victims.len()
    });
}

fn check<T>(id: WorkId, task: &Task<T>) {
    let (work, given) = (work(id), task.time_left());
    assert_eq!(task.is_finished(), work.state == State::Dropped);
    with(|driver| match (work.when, work.state) {
        // In the middle of a cancel, its victims may or may not show.
        (When::After(_), State::Waiting) if work.doomed => {}
        (When::After(_), State::Waiting) => {
            assert_eq!(given, Some(Duration::from_nanos(driver.model.time_left(id))));
        }
        _ => assert_eq!(given, None),
    });
}

fn set_time_left<T>(id: WorkId, task: &Task<T>) {
    let (left, is_timer) = (time::span(), task.time_left().is_some());
    wake_hook::check_push(false, || {
        assert_eq!(task.set_time_left(Duration::from_nanos(left)), is_timer);
        is_timer
    });
    if is_timer && !work(id).doomed {
        with(|driver| {
            driver.model.set_timer(id, left);
            driver.model.saw("a moved timer");
        });
    }
}

fn check_output(id: WorkId, handle: Handle) {
    let given = match handle {
        Handle::Timer(task) => poll_once(task).map_ok(|()| Ok(id)),
        Handle::Coroutine(task) => poll_once(task),
    };
    let Poll::Ready(given) = given else { panic!("a finished task is pending") };
    check_given(id, given);
}

pub fn check_given(id: WorkId, given: Result<Output, WaitError>) {
    let work = work(id);
    let is_allowed = match given {
        Ok(Ok(value)) => value == id && work.returned && (work.is_coroutine || !work.panicked),
        Ok(Err(PlannedError(value, _))) => value == id && work.returned_error,
        Err(WaitError::Panicked) => work.panicked,
        Err(WaitError::Cancelled) => {
            work.doomed_while_running && work.is_coroutine || !work.returned && !work.panicked
        }
        Err(_) => false,
    };
    assert!(is_allowed, "wrong output for {work:?}");
}

/// Hands the guard to some other work, or else drops it.
fn tie(child: WorkId, guard: Box<dyn Any>) {
    let choice = usize::from(byte() % 8);
    let holder = with(|driver| {
        let holders = driver.model.select(|work| work.is_pending() && work.role == Role::Ordinary);
        holders.into_iter().nth_back(choice).filter(|_| driver.ties.len() < MAX_TIES)
    });
    match holder {
        Some(holder) => with(|driver| driver.ties.push(Tie { holder, child, guard: Some(guard) })),
        None => drop_guard(child, guard),
    }
}

fn drop_guard(child: WorkId, guard: Box<dyn Any>) {
    let victim = victim(child);
    with(|driver| driver.model.drop_task(child));
    cancel_these(&victim, || {
        drop(guard);
        victim.len()
    });
}

pub fn drop_ties_of(holder: WorkId) {
    let take = |tie: &mut Tie| Some((tie.child, tie.guard.take_if(|_| tie.holder == holder)?));
    while let Some((child, guard)) = with(|driver| driver.ties.iter_mut().find_map(take)) {
        drop_guard(child, guard);
    }
    with(|driver| driver.ties.retain(|tie| tie.holder != holder));
}
