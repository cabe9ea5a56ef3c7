//! The order of the work that is ready, or would be but for a pause.

use super::{ScopeId, WorkId};

/// Why work was lined up. The model checks one strict order, except where a variant says otherwise.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cause {
    Push,
    Deadline,
    /// A clean-up may pass any earlier work but another clean-up.
    Cleanup,
    /// The order of such a resume among calls is not promised.
    Waker,
    /// Nor is the order among the coroutines that awaited one frame.
    Frame {
        advance: usize,
    },
    /// Another of its sleeps fell due first. This resume has no promised place in the flush.
    LaterSleep,
    /// Nor is it among those that missed an earlier flush of their phase.
    MissedPhase,
    /// The deadline had passed before the advance, at a moment that no other scope can compare with
    /// its own.
    Overdue {
        advance: usize,
        scope: ScopeId,
    },
}

#[derive(Clone, Copy, Debug)]
struct Turn {
    id: WorkId,
    cause: Cause,
    is_resume: bool,
    is_held: bool,
    /// Whether it waited when the flush began.
    is_early: bool,
    /// The number of the last change of settings that released it.
    release: Option<usize>,
}

impl Turn {
    fn floats_past(&self, call: &Self) -> bool {
        let has_a_place = self.release.is_some() && self.release != call.release;
        self.cause == Cause::Waker && !call.is_resume && !has_a_place
    }

    fn may_swap_with(&self, other: &Self) -> bool {
        match (self.cause, other.cause) {
            (_, Cause::Cleanup) => false,
            (Cause::Cleanup, _) => true,
            (Cause::LaterSleep, _) | (_, Cause::LaterSleep) => true,
            (Cause::Frame { .. }, Cause::Frame { .. }) => self.cause == other.cause,
            (Cause::MissedPhase, Cause::MissedPhase) => true,
            (Cause::Overdue { advance: one, .. }, Cause::Overdue { advance: another, .. }) => {
                one == another && self.cause != other.cause
            }
            _ => self.floats_past(other) || other.floats_past(self),
        }
    }
}

#[derive(Default)]
pub struct Line {
    turns: Vec<Turn>,
    changes: usize,
}

impl Line {
    pub fn push(&mut self, id: WorkId, cause: Cause, is_resume: bool, is_held: bool) {
        self.turns.push(Turn { id, cause, is_resume, is_held, is_early: false, release: None });
    }

    pub fn contains(&self, id: WorkId) -> bool {
        self.turns.iter().any(|turn| turn.id == id)
    }

    pub fn remove(&mut self, ids: &[WorkId]) {
        self.turns.retain(|turn| !ids.contains(&turn.id));
    }

    /// Holds what `is_held` picks, behind what is held already. The rest of what was held goes to the
    /// back, in the order that it was held in.
    pub fn hold(&mut self, is_held: impl Fn(WorkId) -> bool) {
        self.changes += 1;
        self.turns.sort_by_key(|turn| turn.is_held != is_held(turn.id));
        for turn in &mut self.turns {
            if std::mem::replace(&mut turn.is_held, is_held(turn.id)) && !turn.is_held {
                (turn.release, turn.is_early) = (Some(self.changes), false);
            }
        }
    }

    fn ready(&self) -> impl Iterator<Item = &Turn> {
        self.turns.iter().filter(|turn| !turn.is_held)
    }

    pub fn count_ready(&self) -> usize {
        self.ready().count()
    }

    pub fn begin_flush(&mut self) {
        self.turns.iter_mut().for_each(|turn| turn.is_early = true);
    }

    pub fn has_early_work(&self) -> bool {
        self.ready().any(|turn| turn.is_early)
    }

    /// Checks that it may run now, and says whether it waited when the flush began.
    pub fn take(&mut self, id: WorkId) -> bool {
        let place = self.turns.iter().position(|turn| turn.id == id).expect("it is not ready");
        let turn = self.turns.remove(place);
        assert!(!turn.is_held, "ran while it was paused: {turn:?}");
        for ahead in self.turns[..place].iter().filter(|ahead| !ahead.is_held) {
            assert!(turn.may_swap_with(ahead), "{turn:?} ran before {ahead:?}");
        }
        turn.is_early
    }
}
