//! Timers and sleeps, and the steps of time that make them due.

mod sleeps;
mod turns;

use std::cmp::Reverse;

pub use sleeps::Sleep;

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
    /// How often a pause has held it: before its turn, and once that had begun.
    times_held: [usize; 2],
}

#[derive(Default)]
pub struct Deadlines {
    /// In the order of pushes and first polls, and then in that of falling due.
    pub(super) alarms: Vec<Alarm>,
    made: usize,
    fences: usize,
    turns: usize,
    /// All the time that `advance` has been given.
    now: Nanos,
    /// The time of the deadline that has caused the work which runs now.
    turn: Option<Nanos>,
    /// Whether the last flush left work.
    has_backlog: bool,
}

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
        let (number, times_held) = (self.deadlines.made, [0, 0]);
        let alarm = Alarm { number, id, scope, deadline, stage, is_chained, is_own, times_held };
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
                    alarm.times_held[0] += 1;
                }
                (Stage::Over(moment), true) if !self.works[alarm.id].is_coroutine => {
                    alarm.stage = Stage::Held(moment);
                    alarm.times_held[1] += 1;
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
        self.deadlines.alarms.sort_by_key(|it| it.stage == Stage::Pending);
        for place in 0..self.deadlines.alarms.len() {
            let alarm = self.deadlines.alarms[place];
            let Some(distance) = self.distance(&alarm).filter(|&it| it <= dt) else { continue };
            let overdue = self.scopes[alarm.scope].now.saturating_sub(alarm.deadline);
            let moment = Moment::new(self.deadlines.now + distance, overdue, alarm.deadline);
            self.deadlines.alarms[place].stage = Stage::Due(moment);
        }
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
