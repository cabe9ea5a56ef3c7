//! The order of the work that is ready, or would be but for a pause.

use super::{ScopeId, WorkId};

/// Why work was lined up. The model checks one strict order, except where a variant says otherwise.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cause {
    Push,
    /// A clean-up may pass any earlier work but another clean-up.
    Cleanup,
    /// The order of such a resume among calls is not promised.
    Waker,
    /// Nor is the order among the coroutines that awaited one frame.
    Frame {
        advance: usize,
    },
    /// Nor is it among those that missed an earlier flush of their phase.
    MissedPhase,
    /// Nor is it among late ties that were not held alike.
    Late {
        turn: usize,
        scope: ScopeId,
        times_held: [usize; 2],
    },
    /// No work, but the place of the deadlines that were given this number.
    Fence(usize),
}

#[derive(Clone, Copy, Debug)]
struct Turn {
    /// `None` for a fence.
    id: Option<WorkId>,
    cause: Cause,
    is_resume: bool,
    is_held: bool,
    /// Whether it waited when the flush began, or is a deadline's own.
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
            (_, Cause::Fence(_)) => false,
            (Cause::Late { turn, .. }, Cause::Late { turn: another, .. }) => {
                turn == another && self.cause != other.cause
            }
            (Cause::Frame { .. }, Cause::Frame { .. }) => self.cause == other.cause,
            (Cause::MissedPhase, Cause::MissedPhase) => true,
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
        self.turns.push(Turn {
            id: Some(id),
            cause,
            is_resume,
            is_held,
            is_early: false,
            release: None,
        });
    }

    pub fn contains(&self, id: WorkId) -> bool {
        self.turns.iter().any(|turn| turn.id == Some(id))
    }

    pub fn remove(&mut self, ids: &[WorkId]) {
        self.turns.retain(|turn| turn.id.is_none_or(|id| !ids.contains(&id)));
    }

    /// Holds what `is_held` picks, behind what is held already. The rest of what was held goes to the
    /// back, in the order that it was held in.
    pub fn hold(&mut self, is_held: impl Fn(WorkId) -> bool) {
        self.changes += 1;
        self.turns.sort_by_key(|turn| turn.is_held != turn.id.is_some_and(&is_held));
        for turn in &mut self.turns {
            if std::mem::replace(&mut turn.is_held, turn.id.is_some_and(&is_held)) && !turn.is_held
            {
                (turn.release, turn.is_early) = (Some(self.changes), false);
            }
        }
    }

    fn ready(&self) -> impl Iterator<Item = &Turn> {
        self.turns.iter().filter(|turn| !turn.is_held && turn.id.is_some())
    }

    pub fn count_ready(&self) -> usize {
        self.ready().count()
    }

    /// What it holds now is no follow-up work.
    pub fn excuse_all(&mut self) {
        self.turns.iter_mut().for_each(|turn| turn.is_early = true);
    }

    pub fn is_ready(&self, id: WorkId) -> bool {
        self.ready().any(|turn| turn.id == Some(id))
    }

    /// Makes these the only early work, and puts them before all other.
    pub fn send_to_front(&mut self, ids: &[WorkId]) {
        for turn in &mut self.turns {
            turn.is_early = !turn.is_held && turn.id.is_some_and(|id| ids.contains(&id));
        }
        self.turns.sort_by_key(|turn| !turn.is_early);
    }

    pub fn has_early_work(&self) -> bool {
        self.ready().any(|turn| turn.is_early)
    }

    /// Checks that it may run now, and says whether it is early.
    pub fn take(&mut self, id: WorkId) -> bool {
        let place =
            self.turns.iter().position(|turn| turn.id == Some(id)).expect("it is not ready");
        let turn = self.turns.remove(place);
        assert!(!turn.is_held, "ran while it was paused: {turn:?}");
        for ahead in self.turns[..place].iter().filter(|ahead| !ahead.is_held) {
            assert!(turn.may_swap_with(ahead), "{turn:?} ran before {ahead:?}");
        }
        turn.is_early
    }
}

/// Fences.
impl Line {
    pub fn push_fence(&mut self, fence: usize) {
        let (is_resume, is_held, is_early, release) = Default::default();
        let cause = Cause::Fence(fence);
        self.turns.push(Turn { id: None, cause, is_resume, is_held, is_early, release });
    }

    pub fn fence_in_front(&self) -> Option<usize> {
        match self.turns.iter().find(|turn| !turn.is_held)?.cause {
            Cause::Fence(fence) => Some(fence),
            _ => None,
        }
    }

    fn place_of(&self, fence: usize) -> usize {
        self.turns.iter().position(|turn| turn.cause == Cause::Fence(fence)).expect("it was set")
    }

    pub fn remove_fence(&mut self, fence: usize) {
        self.turns.remove(self.place_of(fence));
    }

    /// Says whether it had a turn there.
    pub fn withdraw_from_behind(&mut self, fence: usize, id: WorkId) -> bool {
        let is_behind = self.turns[self.place_of(fence)..].iter().any(|turn| turn.id == Some(id));
        if is_behind {
            self.remove(&[id]);
        }
        is_behind
    }

    /// Makes the newest turn that of a deadline at this fence.
    pub fn move_last_before(&mut self, fence: usize) {
        if let Some(&turn) = self.turns.last().filter(|turn| !turn.is_held) {
            self.turns.pop();
            self.turns.insert(self.place_of(fence), Turn { is_early: true, ..turn });
        }
    }
}
