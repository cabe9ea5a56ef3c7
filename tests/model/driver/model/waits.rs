//! What waits for a frame or a deadline, and the order in which `advance` lines it up.

use std::ops::RangeInclusive;

use super::line::Cause;
use super::scopes::scaled;
use super::{Model, Nanos, ScopeId, State, WorkId};

/// A delayed call, or the future that a coroutine has polled.
#[derive(Clone, Copy, Debug)]
pub struct Wait {
    pub id: WorkId,
    /// The scope whose time it is in. For a coroutine, that need not be its own.
    pub scope: ScopeId,
    /// `None` waits for the next frame.
    pub deadline: Option<Nanos>,
    /// A next-frame call that was queued during a pause which has not ended.
    pub is_held: bool,
}

/// A sleep that has fallen due, and that no poll has yet found ready.
#[derive(Clone, Copy, Debug)]
pub struct DueSleep {
    id: WorkId,
    deadline: Nanos,
    advance: usize,
}

impl Model {
    pub fn is_waiting(&self, id: WorkId) -> bool {
        self.waits.iter().any(|wait| wait.id == id)
    }

    pub fn begin_wait(&mut self, id: WorkId, scope: ScopeId, deadline: Option<Nanos>) {
        let work = &self.works[id];
        let is_held = !work.is_coroutine && deadline.is_none() && self.scopes.is_paused(scope);
        if !work.doomed {
            self.waits.push(Wait { id, scope, deadline, is_held });
        }
    }

    pub fn end_wait(&mut self, id: WorkId) {
        self.waits.retain(|wait| wait.id != id);
        self.phases.waiters.retain(|waiter| waiter.id != id);
        self.due_sleeps.retain(|sleep| sleep.id != id);
    }

    /// Checks the deadlines of the sleeps that one resume has found ready.
    pub fn end_sleeps(&mut self, id: WorkId, ended: &[Nanos]) {
        let due = Vec::from_iter(self.due_sleeps.iter().copied().filter(|sleep| sleep.id == id));
        assert!(ended.iter().all(|&end| due.iter().any(|it| it.deadline == end)), "an early end");
        let Some(first) = due.first() else { return };
        // What fell due in a later `advance` may share the resume, or not.
        for sleep in due.iter().filter(|sleep| sleep.advance == first.advance) {
            let is_first = sleep.deadline == first.deadline;
            assert_eq!(ended.contains(&sleep.deadline), is_first, "{ended:?} of {due:?}");
            (!is_first).then(|| self.saw("a sleep that waits for an earlier one"));
        }
        self.due_sleeps.retain(|sleep| sleep.id != id || !ended.contains(&sleep.deadline));
    }

    pub fn suspend(&mut self, id: WorkId) {
        if self.due_sleeps.iter().any(|sleep| sleep.id == id) {
            self.line_up(id, Cause::LaterSleep);
        }
        self.works[id].state = State::Waiting;
    }

    /// Call it after a pause or an inheritance has changed.
    pub fn apply_pauses(&mut self) {
        let Self { works, scopes, line, waits, .. } = self;
        line.hold(|id| works[id].is_coroutine && scopes.is_paused(works[id].scope));
        // Next-frame calls count as pushed when their pause ends.
        waits.sort_by_key(|wait| wait.is_held && !scopes.is_paused(wait.scope));
        waits.iter_mut().for_each(|wait| wait.is_held &= scopes.is_paused(wait.scope));
    }

    /// How much of `advance`'s time is left until its deadline. `None` if it would
    /// never end at the present settings.
    fn distance(&self, wait: &Wait) -> Option<Nanos> {
        if wait.deadline.is_none() && !self.works[wait.id].is_coroutine {
            return (!wait.is_held).then_some(0);
        }
        let left = wait.deadline.unwrap_or(0).saturating_sub(self.scopes[wait.scope].now);
        match self.scopes.rate(wait.scope) {
            _ if self.scopes.is_paused(wait.scope) => None,
            _ if left == 0 => Some(0),
            0.0 => None,
            rate => Some(scaled(left, rate.recip())),
        }
    }

    pub fn advance(&mut self, dt: Nanos) {
        self.advances += 1;
        let (advance, mut due) = (self.advances, Vec::new());
        for wait in std::mem::take(&mut self.waits) {
            let Some(distance) = self.distance(&wait).filter(|&it| it <= dt) else {
                self.waits.push(wait);
                continue;
            };
            let (rank, cause) = match wait.deadline {
                None if !self.works[wait.id].is_coroutine => ((0, 0), Cause::Push),
                None => ((1, 0), Cause::Frame { advance }),
                Some(at) if distance == 0 => {
                    ((2, at), Cause::Overdue { advance, scope: wait.scope })
                }
                Some(_) => ((3, distance), Cause::Deadline),
            };
            due.push((rank, wait, cause));
        }
        // The sort is stable, so ties go by the push or the first poll.
        due.sort_by_key(|&(rank, ..)| rank);
        for (_, Wait { id, deadline, .. }, cause) in due {
            if let (Some(deadline), true) = (deadline, self.works[id].is_coroutine) {
                self.due_sleeps.push(DueSleep { id, deadline, advance });
            }
            self.line_up(id, cause);
        }
        self.scopes.advance(dt);
    }

    /// What `next_deadline` may give.
    pub fn next_deadline(&self) -> Option<RangeInclusive<Nanos>> {
        if self.has_work() {
            return Some(0..=0);
        }
        let nearest = self.waits.iter().filter_map(|wait| self.distance(wait)).min()?;
        Some(nearest..=nearest)
    }
}
