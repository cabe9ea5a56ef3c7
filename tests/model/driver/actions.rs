//! Actions that any code may take: the main loop, a call, a coroutine or a destructor.

use std::rc::Rc;

use callqueue::{Cancelled, WaitError};

use super::model::{self, ROOT, ScopeId, State, Work, WorkId};
use super::{attempt, byte, pick, pushes, with};

const MAX_DEPTH: usize = 4;
const MAX_SCOPES: usize = 24;

pub fn do_some() {
    if with(|driver| driver.depth) < MAX_DEPTH {
        with(|driver| driver.depth += 1);
        (0..[0, 0, 0, 1, 1, 1, 2, 3][usize::from(byte() % 8)]).for_each(|_| do_one());
        with(|driver| driver.depth -= 1);
    }
}

pub fn do_one() {
    let scope = usize::from(byte()) % with(|driver| driver.handles.len());
    match byte() % 32 {
        0..18 => pushes::push_something(scope),
        18 | 19 => add_scope(scope),
        20 | 21 => cancel_scope(scope),
        22 => stop(scope),
        23 => cancel_task(),
        24 | 25 => pushes::end_batch(),
        26 => check_reply(),
        27..30 => wake(),
        _ => inspect(scope),
    }
}

fn add_scope(parent: ScopeId) {
    with(|driver| {
        if driver.handles.len() < MAX_SCOPES {
            let scope = driver.handles[parent].0.scope(driver.handles.len());
            driver.handles.push((scope.deferrer(), scope.sender()));
            driver.owners.push(Some(Rc::new(scope)));
            driver
                .model
                .scopes
                .push(model::Scope { parent, closed: driver.model.scopes[parent].closed });
        }
    });
}

fn cancel_scope(scope: ScopeId) {
    let Some(owner) = with(|driver| driver.owners[scope].clone()) else { return };
    match byte() % 4 {
        0 => cancel(scope, true, || Some(owner.close())),
        1 if Rc::strong_count(&owner) == 2 => {
            with(|driver| driver.owners[scope] = None);
            cancel(scope, true, || {
                drop(owner);
                None
            });
        }
        _ => cancel(scope, false, || Some(owner.clear())),
    }
}

pub fn cancel(top: ScopeId, closes: bool, real: impl FnOnce() -> Option<Cancelled>) {
    let (victims, mut names, still_running) = with(|driver| {
        let model = &mut driver.model;
        for scope in 0..model.scopes.len() {
            model.scopes[scope].closed |= closes && model.is_within(scope, top);
        }
        let inside = |work: &Work| model.is_within(work.scope, top);
        let victims = model.select(|work| inside(work) && work.can_be_cancelled());
        let on_stack = model
            .select(|work| inside(work) && matches!(work.state, State::Running | State::Dropping));
        model.doom(&victims);
        let coroutines =
            victims.iter().map(|&id| &model.works[id]).filter(|work| work.is_coroutine);
        let names: Vec<_> =
            coroutines.flat_map(|work| work.key).map(|key| key.to_string()).collect();
        (victims, names, !on_stack.is_empty())
    });
    if let Some(Some(mut cancelled)) = attempt(real) {
        names.sort();
        cancelled.coroutines.sort();
        assert_eq!(cancelled.calls, victims.len() - names.len());
        assert_eq!(cancelled.coroutines, names);
        assert_eq!(cancelled.still_running, still_running);
    }
    with(|driver| driver.model.check_gone(&victims));
}

fn named(top: ScopeId, name: u8, wanted: fn(&Work) -> bool) -> Vec<WorkId> {
    with(|driver| {
        let model = &driver.model;
        model.select(|work| {
            work.is_coroutine
                && work.key == Some(name)
                && model.is_within(work.scope, top)
                && wanted(work)
        })
    })
}

fn cancel_these(victims: &[WorkId], real: impl FnOnce() -> usize) {
    with(|driver| driver.model.doom(victims));
    attempt(real).inspect(|&count| assert_eq!(count, victims.len()));
    with(|driver| driver.model.check_gone(victims));
}

fn stop(scope: ScopeId) {
    let (name, local) = (byte() % 4, with(|driver| driver.handles[scope].0.clone()));
    cancel_these(&named(scope, name, Work::can_be_cancelled), || local.stop(name));
}

fn cancel_task() {
    let Some((id, task)) = pick(|driver| &mut driver.tasks) else { return };
    let work = with(|driver| {
        driver.tasks.push((id, task.clone()));
        driver.model.works[id].clone()
    });
    assert_eq!(task.is_finished(), work.state == State::Dropped);
    cancel_these(work.can_be_cancelled().then_some(id).as_slice(), || task.cancel().into());
}

fn check_reply() {
    let Some((id, mut reply)) = pick(|driver| &mut driver.replies) else { return };
    let expected = match with(|driver| driver.model.works[id].clone()) {
        Work { state: State::Dropped, returned: true, .. } => Ok(id),
        Work { state: State::Dropped, panicked: true, .. } => Err(WaitError::Panicked),
        Work { state: State::Dropped, .. } => Err(WaitError::Cancelled),
        _ => Err(WaitError::WouldDeadlock),
    };
    assert_eq!(reply.wait(), expected);
    if expected == Err(WaitError::WouldDeadlock) {
        with(|driver| driver.replies.push((id, reply)));
    }
}

fn wake() {
    if let Some((id, waker)) = pick(|driver| &mut driver.wakers) {
        // Waking one that is about to run may or may not cause a second poll.
        if with(|driver| driver.model.wake(id) || !driver.handles[ROOT].0.is_flushing()) {
            waker.wake();
        }
    }
}

pub fn inspect(scope: ScopeId) {
    let (name, local) = (byte() % 4, with(|driver| driver.handles[scope].0.clone()));
    assert_eq!(local.running(name), named(scope, name, Work::is_pending).len());
    let (memory, report) = (local.memory(), local.report());
    assert!(memory.in_use <= memory.reserved && memory.reserved <= memory.limit);
    assert!(memory.in_use <= memory.peak);
    with(|driver| {
        let model = &driver.model;
        assert_eq!(local.is_closed(), model.scopes[scope].closed);
        assert_eq!(driver.handles[ROOT].1.is_closed(), model.scopes[ROOT].closed);
        // In the middle of a cancel, its victims may or may not show.
        if model.select(|work| work.doomed && work.state == State::Waiting).is_empty() {
            let pending = |coroutine| {
                model.select(|work| work.is_pending() && work.is_coroutine == coroutine).len()
            };
            assert_eq!(report.sites.iter().map(|site| site.calls).sum::<usize>(), pending(false));
            assert_eq!(
                report.coroutines.iter().map(|group| group.count).sum::<usize>(),
                pending(true)
            );
            assert_eq!(local.is_empty(), model.ready() == 0);
        }
    });
}
