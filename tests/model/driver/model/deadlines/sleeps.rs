//! What a new wait counts from, and when a poll finds it over.

use super::{Deadlines, OLDEST_CARRIED, Stage};
use crate::driver::model::scopes::scaled;
use crate::driver::model::{Model, Nanos, ScopeId, WorkId};

/// What the model knows of a sleep, a tick or the end of a tween.
#[derive(Clone, Copy, Debug)]
pub struct Sleep {
    pub scope: ScopeId,
    pub deadline: Nanos,
    /// The frame in which it cannot end.
    pub(super) made_in: Option<usize>,
    /// The number of its alarm, once it has been polled.
    pub alarm: Option<usize>,
}

impl Model {
    /// The scope's time at the deadline whose turn it is.
    fn time_of_turn(&self, id: ScopeId) -> Option<Nanos> {
        let (scope, turn) = (&self.scopes[id], self.deadlines.turn?);
        let overshoot = scaled(self.deadlines.now - turn, scope.last_rate);
        (!self.scopes.is_paused(id)).then(|| scope.now - overshoot)
    }

    fn carried_time(&self, scope: ScopeId) -> Option<Nanos> {
        let Deadlines { now, turn, .. } = self.deadlines;
        self.time_of_turn(scope).filter(|_| turn.is_some_and(|it| now - it <= OLDEST_CARRIED))
    }

    pub fn origin(&self, scope: ScopeId) -> Nanos {
        self.carried_time(scope).unwrap_or(self.scopes[scope].now)
    }

    pub fn sleep_until(&self, scope: ScopeId, deadline: Nanos) -> Sleep {
        let may_end_in_this_frame = self.carried_time(scope).is_some_and(|it| it < deadline);
        let made_in = (!may_end_in_this_frame).then_some(self.scopes[scope].frame);
        Sleep { scope, deadline, made_in, alarm: None }
    }

    pub fn sleep(&self, scope: ScopeId, length: Nanos) -> Sleep {
        if length > 0 {
            return self.sleep_until(scope, self.origin(scope) + length);
        }
        let (deadline, made_in) = (self.scopes[scope].now, Some(self.scopes[scope].frame));
        Sleep { scope, deadline, made_in, alarm: None }
    }

    /// Checks a poll by `id`, unless that has been cancelled.
    pub fn check_sleep(&mut self, id: WorkId, sleep: &mut Sleep, is_own: bool, is_ready: bool) {
        if !self.works[id].doomed {
            let expected = self.poll_sleep(id, sleep, is_own);
            assert_eq!(is_ready, expected, "{sleep:?} at {}", self.origin(sleep.scope));
        }
    }

    /// Says whether it is over.
    fn poll_sleep(&mut self, id: WorkId, sleep: &mut Sleep, is_own: bool) -> bool {
        if let Some(number) = sleep.alarm {
            let is_over = matches!(self.alarm(number).stage, Stage::Over(_));
            self.deadlines.alarms.retain(|it| !is_over || it.number != number);
            return is_over;
        }
        let has_had_turn = self.time_of_turn(sleep.scope).is_none_or(|it| sleep.deadline <= it);
        if has_had_turn && self.may_end_in_this_frame(sleep) {
            self.saw("a wait that is over at its first poll");
            return true;
        }
        sleep.alarm = Some(self.add_alarm(id, sleep, is_own));
        false
    }
}
