//! Which coroutine is whose child, and what ends a child.

use super::line::Cause;
use super::{Model, State, Work, WorkId};

impl Model {
    /// Oldest first.
    fn children(&self, parent: WorkId) -> Vec<WorkId> {
        self.select(|work| work.parent == Some(parent))
    }

    /// Those that a cancel of `top` would be the first to cancel.
    pub(super) fn live_descendants(&self, top: WorkId) -> Vec<WorkId> {
        let live = self.children(top).into_iter().filter(|&id| self.works[id].is_pending());
        live.flat_map(|id| [id].into_iter().chain(self.live_descendants(id))).collect()
    }

    /// Whether no coroutine has been started from inside its resume, and is still running.
    pub fn is_innermost(&self, id: WorkId) -> bool {
        self.polled.last() == Some(&(id, true))
    }

    pub fn begin_resume(&mut self, id: WorkId) {
        self.polled.push((id, true));
        for child in self.children(id) {
            self.works[child].is_held = true;
        }
    }

    /// It has suspended, returned or unwound.
    pub fn end_resume(&mut self, id: WorkId) {
        assert_eq!(self.polled.pop(), Some((id, true)));
        let Work { panicked, returned, returned_error, doomed, .. } = self.works[id];
        self.polled.extend((panicked || returned || doomed).then_some((id, false)));
        if panicked || returned_error {
            let orphans = self.live_descendants(id);
            orphans.iter().for_each(|&orphan| self.works[orphan].drops_quietly = true);
            (!orphans.is_empty()).then(|| self.saw("a child of a parent that fails"));
            self.doom(&orphans);
            // It has ended, although its children are dropped first.
            self.works[id].doomed = true;
            self.line.remove(&[id]);
            self.end_wait(id);
        }
    }

    /// Whether to drop its task now is to cancel it.
    pub fn is_abandoned(&mut self, id: WorkId) -> bool {
        let child = &self.works[id];
        let Some(parent) = child.parent.filter(|_| child.is_pending()) else { return false };
        let is_by_parent = self.is_innermost(parent) || self.works[parent].state == State::Dropping;
        let is_abandoned = is_by_parent && child.is_held;
        self.saw(match (is_abandoned, is_by_parent) {
            (true, _) => "a child that is abandoned",
            (false, true) => "a child that is let go at once",
            (false, false) => "a child whose task another drops",
        });
        is_abandoned
    }

    pub fn detach(&mut self, id: WorkId) {
        if self.works[id].is_pending() && self.works[id].parent.take().is_some() {
            self.saw("a detached child");
        }
    }

    /// A destructor that cancels may change the order, so it is checked only outside all others.
    pub(super) fn check_order_of_drops(&self, id: WorkId) {
        if !self.select(|work| work.state == State::Dropping).is_empty() {
            return;
        }
        let is_left =
            |&id: &WorkId| self.works[id].doomed && self.works[id].state == State::Waiting;
        assert!(!self.children(id).iter().any(is_left), "a parent is dropped before its child");
        let has_failed = |it: &Work| it.panicked || it.returned_error;
        let is_ending = |it: &Work| (it.doomed && it.state == State::Waiting) || has_failed(it);
        let parent = self.works[id].parent.filter(|&it| is_ending(&self.works[it]));
        if let Some(parent) = parent.filter(|_| is_left(&id)) {
            assert_eq!(self.children(parent).into_iter().rfind(is_left), Some(id));
        }
    }

    pub(super) fn note_ending_ancestors(&mut self, mut id: WorkId) {
        while let Some(parent) = self.works[id].parent.filter(|&it| self.works[it].doomed) {
            self.works[parent].may_be_ending = true;
            id = parent;
        }
    }

    /// It has been dropped.
    pub(super) fn leave_family(&mut self, id: WorkId) {
        self.polled.retain(|&(other, _)| other != id);
        for child in self.children(id) {
            self.works[child].parent = None;
        }
        if let Some(waiter) = self.works[id].awaited_by.take() {
            self.line_up(waiter, Cause::Push);
        }
    }
}
