//! Actions that any code may take: the main loop, a call, a coroutine or a destructor.

use std::rc::Rc;
use std::task::Waker;

use callqueue::{Cancelled, WaitError};

use super::model::{ROOT, ScopeId, State, Work, WorkId};
use super::{
    attempt, by_hand, byte, cleanups, one_of, pick, pushes, roll, senders, signals, tasks, time,
    with,
};

const MAX_DEPTH: usize = 4;
const MAX_SCOPES: usize = 24;

pub fn do_some() {
    nest(|| (0..one_of([0, 0, 0, 1, 1, 1, 2, 3])).for_each(|_| do_one()));
}

/// Skips `action` if too many are on the stack.
pub fn nest(action: impl FnOnce()) {
    if with(|driver| driver.depth) < MAX_DEPTH {
        with(|driver| driver.depth += 1);
        action();
        with(|driver| driver.depth -= 1);
    }
}

pub fn do_one() {
    let scope = usize::from(byte()) % with(|driver| driver.handles.len());
    match roll(80, &[0, 0, 0, 35, 45, 50, 50, 61], &[0, 0, 34, 35, 35, 45, 74, 75, 76]) {
        64..74 => signals::use_one(scope),
        74 => by_hand::run_cleanups(),
        75 => cleanups::drop_escaped_guard(),
        76 => tasks::start_newest(scope),
        77..80 => pushes::push_something(scope),
        0..30 => pushes::push_something(scope),
        30 | 31 => add_scope(scope),
        32 | 33 => cancel_scope(scope),
        34 => stop(scope),
        35..41 => tasks::use_one(),
        41..44 => pushes::end_batch(),
        44 => check_reply(),
        45..50 => wake_one(),
        50..61 => time::change_scope(scope),
        _ => inspect(scope),
    }
}

pub fn add_scope(parent: ScopeId) {
    with(|driver| {
        if driver.handles.len() < MAX_SCOPES {
            let scope = driver.handles[parent].0.scope(driver.handles.len());
            driver.handles.push((scope.deferrer(), scope.sender()));
            driver.owners.push(Some(Rc::new(scope)));
            driver.model.scopes.add(parent);
        }
    });
}

fn cancel_scope(scope: ScopeId) {
    let Some(owner) = with(|driver| driver.owners[scope].clone()) else { return };
    match byte() % 6 {
        5 if with(|driver| {
            driver.model.closing_soon.is_none() && !driver.model.scopes[scope].closed
        }) =>
        {
            owner.close_soon();
            with(|driver| driver.model.was_asked_to_close = true);
            with(|driver| {
                (driver.model.closing_soon, driver.model.is_flush_vague) = (Some(scope), true)
            });
            tasks::start_newest(scope);
        }
        4 => senders::seal(scope, || owner.seal()),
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

/// The place of the calls in a tally. The coroutines of each name come before it.
const CALLS: usize = 4;

fn tally<'a>(works: impl Iterator<Item = &'a Work>) -> [usize; CALLS + 1] {
    let mut counts = [0; CALLS + 1];
    for work in works {
        counts[work.key.filter(|_| work.is_coroutine).map_or(CALLS, usize::from)] += 1;
    }
    counts
}

pub fn cancel(top: ScopeId, closes: bool, real: impl FnOnce() -> Option<Cancelled>) {
    let (victims, expected, still_running) = with(|driver| {
        let model = &mut driver.model;
        if closes {
            model.close(top);
        }
        let inside = |work: &Work| model.scopes.is_within(work.scope, top);
        let victims = model.select(|work| inside(work) && work.can_be_cancelled());
        let on_stack = model
            .select(|work| inside(work) && matches!(work.state, State::Running | State::Dropping));
        // A cancel inside another drops what the outer one has marked, but does not count it.
        let expected =
            tally(victims.iter().map(|&id| &model.works[id]).filter(|work| !work.doomed));
        model.doom(&victims);
        (victims, expected, !on_stack.is_empty())
    });
    // A destructor may run them before the cancel returns.
    let had_cleanups = with(|driver| driver.model.count_cleanups(top, true)[0] > 0);
    with(|driver| driver.closes += usize::from(closes));
    let result = attempt(real);
    with(|driver| driver.closes -= usize::from(closes));
    if let Some(Some(cancelled)) = result {
        let mut given = [0, 0, 0, 0, cancelled.calls];
        cancelled.coroutines.iter().for_each(|name| given[name.parse::<usize>().unwrap()] += 1);
        assert_eq!(given, expected);
        let [least, most] =
            [false, true].map(|strays| with(|driver| driver.model.count_cleanups(top, strays)));
        assert!((least[0]..=most[0]).contains(&cancelled.cleanups), "{cancelled:?}, {least:?}");
        let allowed =
            [least, most].map(|[waiting, running]| still_running || waiting + running > 0);
        let is_stale = had_cleanups && cancelled.still_running;
        assert!(is_stale || allowed.contains(&cancelled.still_running), "{cancelled:?}, {least:?}");
    }
    with(|driver| driver.model.check_gone(&victims));
}

fn named(top: ScopeId, name: u8, wanted: fn(&Work) -> bool) -> Vec<WorkId> {
    with(|driver| {
        let model = &driver.model;
        model.select(|work| {
            work.is_coroutine
                && work.key == Some(name)
                && model.scopes.is_within(work.scope, top)
                && wanted(work)
        })
    })
}

/// The work itself, if a cancel would find it.
pub fn victim(id: WorkId) -> Vec<WorkId> {
    with(|driver| driver.model.works[id].can_be_cancelled()).then_some(id).into_iter().collect()
}

pub fn cancel_these(victims: &[WorkId], real: impl FnOnce() -> usize) {
    let unmarked =
        with(|driver| victims.iter().filter(|&&id| !driver.model.works[id].doomed).count());
    let family = with(|driver| driver.model.cancel(victims));
    attempt(real).inspect(|count| {
        assert!((unmarked..=victims.len()).contains(count), "cancelled {count} of {victims:?}")
    });
    with(|driver| driver.model.check_gone(&family));
}

fn stop(scope: ScopeId) {
    let (name, local) = (byte() % 4, with(|driver| driver.handles[scope].0.clone()));
    let expected = named(scope, name, Work::is_pending).len();
    cancel_these(&named(scope, name, Work::can_be_cancelled), || {
        assert_eq!(local.stop(name), expected);
        expected
    });
}

fn check_reply() {
    let Some((id, mut reply)) = pick(|driver| &mut driver.replies) else { return };
    let expected = match with(|driver| driver.model.works[id].clone()) {
        Work { state: State::Dropped, panicked: true, .. } => Err(WaitError::Panicked),
        Work { state: State::Dropped, returned: true, .. } => Ok(id),
        Work { state: State::Dropped, .. } => Err(WaitError::Cancelled),
        _ => Err(WaitError::WouldDeadlock),
    };
    assert_eq!(reply.wait(), expected);
    if expected == Err(WaitError::WouldDeadlock) {
        with(|driver| driver.replies.push((id, reply)));
    }
}

pub fn wake_one() {
    if let Some((id, waker)) = pick(|driver| &mut driver.wakers) {
        wake(id, &waker);
    }
}

pub fn wake(id: WorkId, waker: &Waker) {
    // Waking one that is about to run may or may not cause a second poll.
    if with(|driver| driver.model.wake(id) || !driver.handles[ROOT].0.is_flushing()) {
        waker.wake_by_ref();
    }
}

pub fn inspect(scope: ScopeId) {
    let (name, local) = (byte() % 4, with(|driver| driver.handles[scope].0.clone()));
    assert_eq!(local.running(name), named(scope, name, Work::is_pending).len());
    let call_name = pushes::call_name(name);
    time::check_clock(scope, &local);
    let (memory, report) = (local.memory(), local.report());
    assert!(memory.in_use <= memory.reserved && memory.reserved <= memory.limit);
    assert!(memory.in_use <= memory.peak);
    with(|driver| {
        let model = &driver.model;
        assert_eq!(local.is_closed(), model.scopes[scope].closed);
        assert_eq!(driver.handles[scope].1.is_closed(), model.scopes[scope].refuses_senders());
        if !model.is_cancelling() {
            let pending = |coroutine| {
                model.select(|work| work.is_pending() && work.is_coroutine == coroutine).len()
            };
            assert_eq!(
                report.sites.iter().map(|site| site.calls).sum::<usize>(),
                pending(false) + model.cleanups.waiting.len()
            );
            assert_eq!(
                report.coroutines.iter().map(|group| group.count).sum::<usize>(),
                pending(true)
            );
            let shown = report.sites.iter().filter(|site| site.name == call_name);
            let named =
                model.select(|work| work.is_pending() && work.name.as_ref() == Some(&call_name));
            assert_eq!(shown.map(|site| site.calls).sum::<usize>(), named.len());
            // A failure may count from the panic or the error, or only from when its work is dropped.
            // Whether one outlasts the queue is not promised.
            let is_failing = !model.failures.panicked.is_empty()
                || !model.select(|work| work.panicked || work.returned_error).is_empty();
            // The sleeps of a coroutine that is cancelled while it runs last until it is dropped.
            let is_ending = !model.select(|work| work.doomed_while_running).is_empty();
            if !(is_failing
                || is_ending
                || model.scopes[ROOT].closed && model.failures.any_pending())
            {
                model.check_has_work(!local.is_empty());
            }
        }
    });
}
