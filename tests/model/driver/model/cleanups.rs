//! The clean-ups whose guards have been dropped. No pause or cancel touches them, so they are not
//! among the work that is `alive`.

use std::collections::BTreeMap;

use super::line::Cause;
use super::{Model, ROOT, Role, ScopeId, State, Work, WorkId};

#[derive(Default)]
pub struct Cleanups {
    /// In the order of their drops.
    pub waiting: Vec<WorkId>,
    /// Each with whether it had waited.
    running: Vec<(WorkId, bool)>,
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
        let has_waited = !at_once.contains_key(&id);
        running.push((id, has_waited));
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
            if has_waited {
                self.after_each.note_run(id);
            }
            return false;
        }
        let is_in_batch = self.last_batch.is_some()
            && !self.select(|work| work.is_pending() && work.batch == self.last_batch).is_empty();
        assert!(!is_in_batch, "a clean-up ran inside a batch");
        self.run(id);
        self.saw("a clean-up that waited");
        true
    }

    /// Whether a clean-up that had waited is running, or the hook after one. Those that wait are then left
    /// to the loop around it.
    pub fn is_in_cleanup_loop(&self) -> bool {
        self.cleanups.running.iter().any(|&(_, has_waited)| has_waited)
            || self.after_each.following.iter().any(|&id| self.works[id].role == Role::Cleanup)
    }

    pub fn drop_cleanup(&mut self, id: WorkId) {
        let state = std::mem::replace(&mut self.works[id].state, State::Dropped);
        assert!(state != State::Waiting || self.scopes[ROOT].closed, "a clean-up was lost");
        self.cleanups.waiting.retain(|&other| other != id);
        self.cleanups.running.retain(|&(other, _)| other != id);
        self.line.remove(&[id]);
    }

    /// How many wait in `top` and below, and how many are running, beside any work that the hook is
    /// following. One whose guard escaped and outlived its scope is a stray. Only that scope's own count
    /// must have it, and only while it waits.
    pub fn count_cleanups(&self, top: ScopeId, has_strays: bool) -> [usize; 2] {
        let is_within = |id: &&WorkId| {
            let Work { scope, is_stray, state, .. } = self.works[**id];
            self.scopes.is_within(scope, top)
                && (has_strays || !is_stray || (scope == top && state == State::Waiting))
        };
        let running = self.cleanups.running.iter().map(|&(id, _)| id);
        let running = Vec::from_iter(running.chain(self.after_each.following.iter().copied()));
        [&self.cleanups.waiting, &running].map(|ids| ids.iter().filter(is_within).count())
    }
}
