//! Makes clean-ups, drops their guards and runs them.

use callqueue::{Cleanup, Co};

use super::by_hand::ByHand;
use super::model::{Role, State, Work, WorkId};
use super::work::{plans_a_panic, unwind};
use super::{actions, byte, failures, pick, with};

pub struct Guard {
    id: WorkId,
    owner: WorkId,
    /// `None` once it has been dismissed.
    real: Option<Cleanup<()>>,
}

/// What a clean-up's closure owns.
struct Witness {
    id: WorkId,
    owner: WorkId,
}

impl Witness {
    fn run(self) {
        let is_at_once = with(|driver| driver.model.cleanups.at_once.contains_key(&self.id));
        if with(|driver| driver.model.run_cleanup(self.id)) {
            failures::spend_wall_time();
        }
        actions::do_some();
        if (is_at_once || !with(|driver| driver.forbids_panics)) && plans_a_panic() {
            let culprit = if is_at_once { self.owner } else { self.id };
            with(|driver| {
                driver.model.panic(culprit);
                is_at_once.then(|| driver.model.saw("a panic of a clean-up that runs at once"));
            });
            unwind(culprit);
        }
    }
}

impl Drop for Witness {
    fn drop(&mut self) {
        with(|driver| driver.model.drop_cleanup(self.id));
    }
}

impl Guard {
    pub fn new(owner: WorkId, co: &Co) -> Self {
        let id = with(|driver| {
            let Work { scope, name, .. } = driver.model.works[owner].clone();
            driver.model.works.push(Work { role: Role::Cleanup, name, ..Work::call(scope) });
            driver.model.works.len() - 1
        });
        let witness = Witness { id, owner };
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
        let is_polled = with(|driver| driver.model.is_innermost(self.owner));
        if !is_polled || std::thread::panicking() || self.real.is_none() {
            return self.leave_waiting();
        }
        with(|driver| {
            let model = &mut driver.model;
            let before = if model.is_in_cleanup_loop() { &[][..] } else { &model.cleanups.waiting };
            model.cleanups.at_once.insert(self.id, before.to_vec());
        });
        let _by_hand = ByHand::begin(false);
        drop(self.real.take());
        with(|driver| {
            assert_eq!(driver.model.works[self.id].state, State::Dropped, "it must run at once");
            driver.model.saw("a clean-up that runs at once");
        });
    }
}

/// Drops a guard that has escaped, unless it would have to tell whether its coroutine has the context.
pub fn drop_escaped_guard() {
    let Some(guard) = pick(|driver| &mut driver.guards) else { return };
    if with(|driver| driver.model.is_innermost(guard.owner)) {
        return with(|driver| driver.guards.push(guard));
    }
    with(|driver| {
        let work = &mut driver.model.works[guard.id];
        work.is_stray = driver.model.scopes[work.scope].closed;
    });
}
