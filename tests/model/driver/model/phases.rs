//! Who awaits a phase, and the order in which `flush_phase` lines them up.

use super::flush::Reach;
use super::line::Cause;
use super::scopes::scaled;
use super::{Model, Nanos, WorkId};

/// Their names are the numbers below this.
pub const PHASES: usize = 2;

#[derive(Default)]
pub struct Phases {
    /// How many flushes of each have begun.
    pub begun: [usize; PHASES],
    /// The name and the step of the flush that is under way.
    current: Option<(usize, Nanos)>,
    /// Whether that still sees to the deadlines, before it lines up its waiters.
    is_coming: bool,
    pub(super) waiters: Vec<Waiter>,
}

#[derive(Clone, Copy)]
pub(super) struct Waiter {
    pub id: WorkId,
    name: usize,
    /// How many flushes of it had begun at its first poll.
    since: usize,
    /// Whether it has missed a flush of this phase, as in a pause.
    has_missed: bool,
}

impl Model {
    pub fn await_phase(&mut self, id: WorkId, name: usize, since: usize) {
        let Phases { begun, waiters, .. } = &mut self.phases;
        if !waiters.iter().any(|waiter| waiter.id == id) {
            waiters.push(Waiter { id, name, since, has_missed: since < begun[name] });
        }
    }

    pub fn is_phase_awaited(&self, name: usize) -> bool {
        self.phases.waiters.iter().any(|waiter| waiter.name == name)
    }

    /// Call it after `begin_flush`.
    pub fn begin_phase(&mut self, name: usize, step: Nanos) {
        self.phases.begun[name] += 1;
        (self.phases.current, self.phases.is_coming) = (Some((name, step)), true);
        if self.flush.reach != Reach::All || !self.has_unplaced_deadlines() {
            self.open_phase();
        }
    }

    /// False unless a phase has waited for all other work, and that has run.
    pub(super) fn open_phase_after_deadlines(&mut self) -> bool {
        let is_time = self.phases.is_coming && self.line.count_ready() == 0;
        if is_time {
            self.end_turn();
            self.flush.count_afresh();
            self.open_phase();
            (self.line.count_ready() > 0).then(|| self.saw("a phase that follows deadlines"));
        }
        is_time
    }

    pub fn end_phase(&mut self) {
        (self.phases.current, self.phases.is_coming) = (None, false);
    }

    fn open_phase(&mut self) {
        self.phases.is_coming = false;
        let (name, _) = self.phases.current.expect("one is coming");
        let begun = self.phases.begun[name];
        let (mut due, rest): (Vec<_>, _) =
            self.phases.waiters.iter().partition(|it| it.name == name && it.since < begun);
        self.phases.waiters = rest;
        due.sort_by_key(|waiter: &Waiter| !waiter.has_missed);
        let (jumps, mut lined_up) = (self.flush.reach == Reach::Waiters, Vec::new());
        for Waiter { id, has_missed, .. } in due {
            if jumps && self.line.is_ready(id) {
                self.line.remove(&[id]);
                self.saw("a coroutine that a phase brings forward");
            }
            if self.line_up(id, if has_missed { Cause::MissedPhase } else { Cause::Push }) {
                lined_up.push(id);
            }
        }
        if jumps { self.line.send_to_front(&lined_up) } else { self.line.excuse_all() }
    }

    /// What a poll must give now, for a wait whose first poll came after `since` flushes.
    pub fn phase_step(&self, id: WorkId, name: usize, since: usize) -> Option<Nanos> {
        let (current, step) = self.phases.current?;
        let is_due = current == name && since < self.phases.begun[name];
        is_due.then(|| scaled(step, self.scopes.rate(self.works[id].scope)))
    }
}
