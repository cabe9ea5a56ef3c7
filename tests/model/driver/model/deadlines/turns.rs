//! Gives the deadlines that are due their turns.
//!
//! The queue does not say when it takes a deadline. So the model takes one when it sees work that
//! nothing else explains, and only if no other work is ready.

use super::{Alarm, Moment, OLDEST_CARRIED, Stage};
use crate::driver::model::line::Cause;
use crate::driver::model::{Model, Reach, WorkId};

impl Model {
    /// The timers and sleeps that count as ready work.
    pub fn due_work(&self) -> impl Iterator<Item = WorkId> {
        let is_due = |it: &&Alarm| matches!(it.stage, Stage::Due(_) | Stage::Placed(..));
        self.deadlines.alarms.iter().filter(is_due).map(|it| it.id)
    }

    pub fn has_unplaced_deadlines(&self) -> bool {
        self.deadlines.alarms.iter().any(|it| matches!(it.stage, Stage::Due(_)))
    }

    /// Gives the deadlines that are due a place behind what is ready.
    pub fn place_deadlines(&mut self) {
        if !self.has_unplaced_deadlines() {
            return;
        }
        self.deadlines.fences += 1;
        self.line.push_fence(self.deadlines.fences);
        for alarm in &mut self.deadlines.alarms {
            if let Stage::Due(moment) = alarm.stage {
                alarm.stage = Stage::Placed(moment, self.deadlines.fences);
            }
        }
    }

    /// Ends the earliest of the waits that `moment_of` picks, with its ties, and gives them with their causes.
    fn take_earliest(
        &mut self,
        moment_of: impl Fn(Stage) -> Option<Moment>,
    ) -> Vec<(Alarm, Cause)> {
        self.deadlines.turns += 1;
        let turn = self.deadlines.turns;
        let alarms = &mut self.deadlines.alarms;
        let Some(first) = alarms.iter().filter_map(|it| moment_of(it.stage)).min() else {
            return Vec::new();
        };
        let ties = alarms.iter_mut().filter(|it| moment_of(it.stage) == Some(first));
        ties.map(|alarm| {
            alarm.stage = Stage::Over(first);
            let late = Cause::Late { turn, scope: alarm.scope, times_held: alarm.times_held };
            (*alarm, if first.is_on_time { Cause::Push } else { late })
        })
        .collect()
    }

    /// False unless the line begins with a fence.
    pub fn take_placed_deadline(&mut self) -> bool {
        let fence = self.line.fence_in_front().filter(|_| self.flush.reach != Reach::Waiters);
        let Some(fence) = fence else { return false };
        let ties = self.take_earliest(|stage| match stage {
            Stage::Placed(moment, at) if at == fence => Some(moment),
            _ => None,
        });
        if ties.is_empty() {
            self.line.remove_fence(fence);
        }
        for (Alarm { id, is_own, .. }, cause) in ties {
            if is_own && self.line.withdraw_from_behind(fence, id) {
                self.saw("a coroutine that a deadline brings forward");
            }
            if self.line_up(id, cause) {
                self.line.move_last_before(fence);
            }
            self.saw("a placed deadline");
        }
        true
    }

    /// False unless a deadline is due, and nothing is ready.
    fn take_due_deadline(&mut self) -> bool {
        if self.line.count_ready() > 0 || self.flush.reach != Reach::All {
            return false;
        }
        let ties = self.take_earliest(|stage| match stage {
            Stage::Due(moment) => Some(moment),
            _ => None,
        });
        let Some(&(Alarm { stage: Stage::Over(moment), is_chained, .. }, _)) = ties.first() else {
            return false;
        };
        self.deadlines.turn = moment.is_on_time.then_some(moment.time);
        self.flush.begin_turn(is_chained);
        ties.iter().for_each(|&(alarm, cause)| _ = self.line_up(alarm.id, cause));
        self.line.excuse_all();
        self.saw(match self.deadlines.now - moment.time {
            _ if !moment.is_on_time => "a deadline that is late",
            _ if is_chained => "a chained deadline",
            0..=OLDEST_CARRIED => "a deadline that carries time",
            _ => "a deadline that is too old to carry time",
        });
        true
    }

    /// Does what the queue does next, unless that is to run work. False if there is nothing to do.
    pub fn go_on(&mut self) -> bool {
        self.take_placed_deadline() || self.take_due_deadline() || self.open_phase_after_deadlines()
    }

    /// The queue has used the waker of this sleep. False if its deadline's turn cannot be the reason.
    pub fn explain_wake(&mut self, number: usize) -> bool {
        let is_due =
            |model: &Self| matches!(model.alarm(number).stage, Stage::Due(_) | Stage::Placed(..));
        while is_due(self) && self.go_on() {}
        matches!(self.alarm(number).stage, Stage::Over(_))
    }

    pub fn end_turn(&mut self) {
        self.deadlines.turn = None;
    }

    /// Call it after each flush. One that ran only a phase's waiters was never meant to catch up.
    pub fn leave_deadlines(&mut self, leaves_work: bool, has_unwound: bool) {
        self.end_turn();
        if self.flush.reach == Reach::Waiters && !has_unwound {
            self.deadlines.has_backlog &= leaves_work;
        } else {
            self.deadlines.has_backlog = leaves_work;
            self.place_deadlines();
        }
    }
}
