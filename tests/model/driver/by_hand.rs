//! Runs work outside the flush's own loop: `run_cleanups` and `start_now`.

use std::mem::replace;

use callqueue::{Deferrer, Task};

use super::model::{ROOT, WorkId};
use super::{attempt, with};

/// While this lives, it is not the flush that runs clean-ups.
pub struct ByHand {
    outer_count: Option<usize>,
    outer_may_panic: bool,
}

impl ByHand {
    /// Unless a panic `can_unwind` to the caller, the work that runs meanwhile needs a handler to plan one.
    pub fn begin(can_unwind: bool) -> Self {
        with(|driver| {
            let may_panic = can_unwind || driver.model.failures.has_handler;
            Self {
                outer_count: driver.model.cleanups.run_by_hand.replace(0),
                outer_may_panic: !replace(&mut driver.forbids_panics, !may_panic),
            }
        })
    }

    fn cleanups_run(&self) -> usize {
        with(|driver| driver.model.cleanups.run_by_hand).expect("it has begun")
    }
}

impl Drop for ByHand {
    fn drop(&mut self) {
        with(|driver| {
            driver.model.cleanups.run_by_hand = self.outer_count;
            driver.forbids_panics = !self.outer_may_panic;
        });
    }
}

/// Gives the result, or `None` after a panic that no handler takes, and how many clean-ups have run.
fn run_work<R>(action: impl FnOnce(&Deferrer) -> R) -> (Option<R>, usize) {
    let (root, unwinds, unfollowed, waited, is_in_loop) = with(|driver| {
        let (root, model) = (driver.handles[ROOT].0.clone(), &mut driver.model);
        let unwinds = replace(&mut model.failures.unwinds, false);
        let (unfollowed, waited) = (&model.after_each.unfollowed, &model.cleanups.waiting);
        (root, unwinds, unfollowed.clone(), waited.len(), model.is_in_cleanup_loop())
    });
    let by_hand = ByHand::begin(true);
    let (result, ran) = (attempt(|| action(&root)), by_hand.cleanups_run());
    with(|driver| {
        let model = &mut driver.model;
        assert_eq!(result.is_none(), replace(&mut model.failures.unwinds, unwinds));
        assert_eq!(model.after_each.unfollowed, unfollowed, "the hook has missed some work");
        if is_in_loop && waited > 0 {
            assert_eq!(ran, 0, "clean-ups nest");
            model.saw("clean-ups that are left to the loop around");
        }
    });
    (result, ran)
}

pub fn run_cleanups() {
    let (given, ran) = run_work(|root| root.run_cleanups(&mut ()));
    assert!(given.is_none_or(|given| given == ran));
    with(|driver| {
        let model = &mut driver.model;
        assert!(model.cleanups.waiting.is_empty() || model.is_in_cleanup_loop());
        (ran > 0).then(|| model.saw("a run_cleanups"));
    });
}

pub fn start_now<T>(id: WorkId, task: &Task<T>) {
    let (had_started, could_start) = with(|driver| {
        driver.model.starting.push(id);
        (driver.model.works[id].started, driver.model.may_start(id))
    });
    let (given, ran) = run_work(|root| root.start_now(&mut (), task));
    with(|driver| {
        let model = &mut driver.model;
        model.starting.pop();
        let has_started = model.works[id].started && !had_started;
        assert!(could_start || (given, ran) == (Some(false), 0));
        match given {
            Some(true) => assert!(has_started),
            // One of the clean-ups may have started it.
            Some(false) if has_started => assert!(ran > 0),
            Some(false) if model.may_start(id) => {
                assert!(model.is_in_cleanup_loop() && !model.cleanups.waiting.is_empty());
            }
            _ => {}
        }
    });
}
