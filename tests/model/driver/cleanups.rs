//! Makes clean-ups, drops their guards and runs them.

use callqueue::{Cleanup, Co};

use super::model::{ROOT, Role, State, Work, WorkId};
use super::work::{plans_a_panic, unwind};
use super::{actions, attempt, byte, failures, pick, with};

pub struct Guard {
    id: WorkId,
    owner: WorkId,
    /// `None` once it has been dismissed.
    real: Option<Cleanup<()>>,
}

/// What a clean-up's closure owns.
struct Witness(WorkId);

impl Witness {
    fn run(self) {
        let is_by_flush = with(|driver| driver.model.run_cleanup(self.0));
        if is_by_flush {
            failures::spend_wall_time();
        }
        actions::do_some();
        if is_by_flush && plans_a_panic() {
            with(|driver| driver.model.panic(self.0));
            unwind(self.0);
        }
    }
}

impl Drop for Witness {
    fn drop(&mut self) {
        with(|driver| driver.model.drop_cleanup(self.0));
    }
}

/// Clean-ups that run during `action` are not run by the flush. Gives how many `action` itself ran.
fn running_cleanups(action: impl FnOnce()) -> usize {
    let outer = with(|driver| driver.model.cleanups.run_by_hand.replace(0));
    action();
    with(|driver| std::mem::replace(&mut driver.model.cleanups.run_by_hand, outer)).unwrap()
}

impl Guard {
    pub fn new(owner: WorkId, co: &Co) -> Self {
        let id = with(|driver| {
            let Work { scope, name, .. } = driver.model.works[owner].clone();
            driver.model.works.push(Work { role: Role::Cleanup, name, ..Work::call(scope) });
            driver.model.works.len() - 1
        });
        let witness = Witness(id);
        Self { id, owner, real: Some(co.cleanup(move |()| witness.run())) }
    }

    /// Dismisses it, lets it escape, or drops it inside or outside `with`.
    pub fn end(mut self, co: &Co) {
        match byte() % 8 {
            0 => {
                self.real.take().unwrap().dismiss();
                assert_eq!(with(|driver| driver.model.works[self.id].state), State::Dropped);
            }
            1 => with(|driver| driver.guards.push(self)),
            2 => co.with(|()| self.leave_waiting()),
            _ => {}
        }
    }

    fn leave_waiting(&mut self) {
        let Some(real) = self.real.take() else { return };
        with(|driver| driver.model.queue_cleanup(self.id));
        drop(real);
    }
}

impl Drop for Guard {
    fn drop(&mut self) {
        let is_polled = with(|driver| driver.model.works[self.owner].state == State::Running);
        if !is_polled || std::thread::panicking() || self.real.is_none() {
            return self.leave_waiting();
        }
        with(|driver| {
            let cleanups = &mut driver.model.cleanups;
            cleanups.at_once.insert(self.id, cleanups.waiting.clone());
        });
        running_cleanups(|| self.real = None);
        with(|driver| {
            assert_eq!(driver.model.works[self.id].state, State::Dropped, "it must run at once");
            driver.model.saw("a clean-up that runs at once");
        });
    }
}

/// Drops a guard that has escaped, unless it would have to tell who runs.
pub fn drop_escaped_guard() {
    let Some(guard) = pick(|driver| &mut driver.guards) else { return };
    if with(|driver| {
        matches!(driver.model.works[guard.owner].state, State::Running | State::Dropping)
    }) {
        return with(|driver| driver.guards.push(guard));
    }
    with(|driver| {
        let work = &mut driver.model.works[guard.id];
        work.is_stray = driver.model.scopes[work.scope].closed;
    });
}

pub fn run_all() {
    let (root, mut given) = (with(|driver| driver.handles[ROOT].0.clone()), None);
    let waited = with(|driver| driver.model.cleanups.waiting.clone());
    let ran = running_cleanups(|| given = attempt(|| root.run_cleanups(&mut ())));
    assert_eq!(given, Some(ran));
    with(|driver| {
        assert!(!waited.iter().any(|id| driver.model.cleanups.waiting.contains(id)));
        (ran > 0).then(|| driver.model.saw("a run_cleanups"));
    });
}
