//! Timers and sleeps, the turns that their deadlines take, and the time that waits count from.
//!
//! The queue does not say when it takes a deadline. So the model takes one when it sees work that
//! nothing else explains, and only if no other work is ready.

use std::cmp::Reverse;

use super::flush::Reach;
use super::line::Cause;
use super::scopes::scaled;
use super::{Model, Nanos, ScopeId, WorkId};

/// An older deadline carries no time.
const OLDEST_CARRIED: Nanos = 1_000_000_000;

/// When a wait fell due. Equal moments take their turn together.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Moment {
    /// In `advance`'s time.
    time: Nanos,
    /// How far its scope was past the deadline by then, and beyond four seconds, the deadline itself.
    /// The order of such waits is promised only within a scope.
    overdue: (Reverse<u32>, Option<Nanos>),
    /// Not if its deadline had passed when it began, or a pause has held it.
    is_on_time: bool,
}

impl Moment {
    fn new(time: Nanos, overdue: Nanos, deadline: Nanos) -> Self {
        let short = u32::try_from(overdue).ok();
        let rank = (Reverse(short.unwrap_or(u32::MAX)), short.is_none().then_some(deadline));
        Self { time, overdue: rank, is_on_time: overdue == 0 }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Stage {
    Pending,
    /// It has its turn once nothing is ready.
    Due(Moment),
    /// It has its turn at this fence in the line.
    Placed(Moment, usize),
    /// It fell due, but its scope is paused.
    Held(Moment),
    /// It has had its turn.
    Over(Moment),
}

/// A timer that has not run, or a sleep that has been polled.
#[derive(Clone, Copy, Debug)]
pub(super) struct Alarm {
    number: usize,
    pub id: WorkId,
    /// The scope whose time it is in. For a coroutine, that need not be its own.
    scope: ScopeId,
    deadline: Nanos,
    stage: Stage,
    /// It began and fell due in one flush.
    is_chained: bool,
    /// Whether it came from the `Co` of the coroutine that awaits it.
    is_own: bool,
    cause: Cause,
}

/// What the model knows of a sleep, a tick or the end of a tween.
#[derive(Clone, Copy, Debug)]
pub struct Sleep {
    pub scope: ScopeId,
    pub deadline: Nanos,
    /// The frame in which it cannot end.
    made_in: Option<usize>,
    /// The number of its alarm, once it has been polled.
    pub alarm: Option<usize>,
}

#[derive(Default)]
pub struct Deadlines {
    /// In the order of pushes and first polls, and then in that of falling due.
    pub(super) alarms: Vec<Alarm>,
    made: usize,
    fences: usize,
    /// All the time that `advance` has been given.
    now: Nanos,
    /// The time of the deadline that has caused the work which runs now.
    turn: Option<Nanos>,
    /// Whether the last flush left work.
    has_backlog: bool,
}

/// What waits count from.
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
}

/// Beginning and ending waits.
impl Model {
    fn may_end_in_this_frame(&self, sleep: &Sleep) -> bool {
        let scope = &self.scopes[sleep.scope];
        sleep.made_in != Some(scope.frame) && sleep.deadline <= scope.now
    }

    fn add_alarm(&mut self, id: WorkId, sleep: &Sleep, is_own: bool) -> usize {
        let Sleep { scope, deadline, .. } = *sleep;
        let is_chained = self.may_end_in_this_frame(sleep);
        let mut stage = Stage::Pending;
        if is_chained {
            let (now, rate) = (self.scopes[scope].now, self.scopes[scope].last_rate);
            let time = self.deadlines.now - scaled(now - deadline, rate.recip());
            stage = Stage::Due(Moment::new(time, 0, deadline));
        }
        self.deadlines.made += 1;
        let (number, cause) = (self.deadlines.made, Cause::Push);
        let alarm = Alarm { number, id, scope, deadline, stage, is_chained, is_own, cause };
        self.deadlines.alarms.push(alarm);
        number
    }

    /// Also moves one, as if it had been pushed now.
    pub fn set_timer(&mut self, id: WorkId, delay: Nanos) {
        self.line.remove(&[id]);
        self.end_wait(id);
        self.add_alarm(id, &self.sleep(self.works[id].scope, delay), false);
    }

    pub fn time_left(&self, timer: WorkId) -> Nanos {
        let alarm = self.deadlines.alarms.iter().find(|it| it.id == timer).expect("it waits");
        alarm.deadline.saturating_sub(self.origin(alarm.scope))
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

    fn alarm(&self, number: usize) -> &Alarm {
        self.deadlines.alarms.iter().find(|it| it.number == number).expect("it has not ended")
    }

    /// Call it after a pause or an inheritance has changed.
    pub(super) fn hold_deadlines(&mut self) {
        for place in 0..self.deadlines.alarms.len() {
            let alarm = &mut self.deadlines.alarms[place];
            match (alarm.stage, self.scopes.is_paused(alarm.scope)) {
                (Stage::Due(moment) | Stage::Placed(moment, _), true) => {
                    alarm.stage = Stage::Held(moment);
                }
                (Stage::Over(moment), true) if !self.works[alarm.id].is_coroutine => {
                    alarm.stage = Stage::Held(moment);
                    if alarm.cause == Cause::Push {
                        alarm.cause = Cause::HeldTie { pause: self.line.changes };
                    }
                    self.line.remove(&[alarm.id]);
                    self.saw("a timer that a tie pauses");
                }
                (Stage::Held(moment), false) => {
                    alarm.stage = Stage::Due(Moment { is_on_time: false, ..moment });
                    alarm.is_chained = false;
                    self.saw("a deadline that a pause held");
                }
                _ => {}
            }
        }
    }
}

/// Steps of time.
impl Model {
    /// How much of `advance`'s time is left until it falls due. `None` if it has, or if it never
    /// would at the present settings.
    fn distance(&self, alarm: &Alarm) -> Option<Nanos> {
        let left = alarm.deadline.saturating_sub(self.scopes[alarm.scope].now);
        match self.scopes.rate(alarm.scope) {
            _ if alarm.stage != Stage::Pending || self.scopes.is_paused(alarm.scope) => None,
            _ if left == 0 => Some(0),
            0.0 => None,
            rate => Some(scaled(left, rate.recip())),
        }
    }

    pub fn advance(&mut self, dt: Nanos) {
        self.place_deadlines();
        self.begin_frame();
        for place in 0..self.deadlines.alarms.len() {
            let alarm = self.deadlines.alarms[place];
            let Some(distance) = self.distance(&alarm).filter(|&it| it <= dt) else { continue };
            let overdue = self.scopes[alarm.scope].now.saturating_sub(alarm.deadline);
            let moment = Moment::new(self.deadlines.now + distance, overdue, alarm.deadline);
            self.deadlines.alarms[place].stage = Stage::Due(moment);
        }
        self.deadlines.alarms.sort_by_key(|it| it.stage == Stage::Pending);
        self.deadlines.now += dt;
        self.scopes.advance(dt);
        if self.deadlines.has_backlog {
            self.place_deadlines();
        }
    }

    /// What `next_deadline` must give.
    pub fn next_deadline(&self) -> Option<Nanos> {
        if self.has_work() || self.wants_frame() {
            return Some(0);
        }
        self.deadlines.alarms.iter().filter_map(|alarm| self.distance(alarm)).min()
    }
}

/// Taking turns.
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

    /// Ends the earliest of the waits that `moment_of` picks, with its ties, and gives them.
    fn take_earliest(&mut self, moment_of: impl Fn(Stage) -> Option<Moment>) -> Vec<Alarm> {
        let alarms = &mut self.deadlines.alarms;
        let Some(first) = alarms.iter().filter_map(|it| moment_of(it.stage)).min() else {
            return Vec::new();
        };
        let ties = alarms.iter_mut().filter(|it| moment_of(it.stage) == Some(first));
        ties.map(|alarm| {
            alarm.stage = Stage::Over(first);
            *alarm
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
        for Alarm { id, is_own, cause, .. } in ties {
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
        let Some(&Alarm { stage: Stage::Over(moment), is_chained, .. }) = ties.first() else {
            return false;
        };
        self.deadlines.turn = moment.is_on_time.then_some(moment.time);
        self.flush.begin_turn(is_chained);
        ties.iter().for_each(|alarm| _ = self.line_up(alarm.id, alarm.cause));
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
    pub(super) fn go_on(&mut self) -> bool {
        self.take_placed_deadline() || self.take_due_deadline() || self.open_phase_after_deadlines()
    }

    /// The queue has used the waker of this sleep. False if its deadline's turn cannot be the reason.
    pub fn explain_wake(&mut self, number: usize) -> bool {
        let is_due =
            |model: &Self| matches!(model.alarm(number).stage, Stage::Due(_) | Stage::Placed(..));
        while is_due(self) && self.go_on() {}
        matches!(self.alarm(number).stage, Stage::Over(_))
    }

    pub(super) fn end_turn(&mut self) {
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
