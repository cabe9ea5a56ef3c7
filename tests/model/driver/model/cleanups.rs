//! The clean-ups whose guards have been dropped. No pause or cancel touches them, so they are not
//! among the work that is `alive`.

use std::collections::BTreeMap;

use super::line::Cause;
use super::{Model, ROOT, ScopeId, State, Work, WorkId};

#[derive(Default)]
pub struct Cleanups {
    /// In the order of their drops.
    pub waiting: Vec<WorkId>,
    running: Vec<WorkId>,
    /// Those that are about to run at once, each after the clean-ups that waited at its drop.
    pub at_once: BTreeMap<WorkId, Vec<WorkId>>,
    /// How many have been run by the innermost `run_cleanups` or guard that is on the stack.
    pub run_by_hand: Option<usize>,
}

impl Model {
    pub fn queue_cleanup(&mut self, id: WorkId) {
        if !self.scopes[ROOT].closed {
            self.works[id].state = State::Waiting;
            self.cleanups.waiting.push(id);
            self.line.push(id, Cause::Cleanup, false, false);
        }
    }

    /// Says whether it is the flush that runs it.
    pub fn run_cleanup(&mut self, id: WorkId) -> bool {
        let Cleanups { waiting, running, at_once, run_by_hand } = &mut self.cleanups;
        running.push(id);
        if let Some(before) = at_once.remove(&id) {
            assert!(!before.iter().any(|it| waiting.contains(it)), "it ran before those that wait");
        } else {
            assert_eq!(waiting.first(), Some(&id), "a clean-up ran out of turn");
            waiting.remove(0);
        }
        if let Some(count) = run_by_hand {
            *count += 1;
            self.works[id].state = State::Running;
            self.line.remove(&[id]);
            return false;
        }
        let is_in_batch = self.last_batch.is_some()
            && !self.select(|work| work.is_pending() && work.batch == self.last_batch).is_empty();
        assert!(!is_in_batch, "a clean-up ran inside a batch");
        self.run(id);
        self.saw("a clean-up that waited");
        true
    }

    pub fn drop_cleanup(&mut self, id: WorkId) {
        let state = std::mem::replace(&mut self.works[id].state, State::Dropped);
        assert!(state != State::Waiting || self.scopes[ROOT].closed, "a clean-up was lost");
        self.cleanups.waiting.retain(|&other| other != id);
        self.cleanups.running.retain(|&other| other != id);
        self.line.remove(&[id]);
    }

    /// How many wait, and how many are running, in `top` and below. One whose guard escaped and
    /// outlived its scope is a stray, and only that scope's own count must have it.
    pub fn count_cleanups(&self, top: ScopeId, has_strays: bool) -> [usize; 2] {
        let is_within = |id: &&WorkId| {
            let Work { scope, is_stray, .. } = self.works[**id];
            self.scopes.is_within(scope, top) && (has_strays || !is_stray || scope == top)
        };
        [&self.cleanups.waiting, &self.cleanups.running]
            .map(|ids| ids.iter().filter(is_within).count())
    }
}
