//! The jobs that are ready, in the order they will run.

use std::collections::VecDeque;
use std::mem::{self, ManuallyDrop};
use std::rc::Rc;
use std::vec::Drain;

use super::coroutine::Coroutine;
use super::job::Status;
use crate::tables::{Id, growth, next_capacity, with_slack};

/// How many turns ahead to prefetch a job, and then what it points to. Jobs lie scattered in memory.
pub(super) const FAR: usize = 24;
pub(super) const NEAR: usize = 8;

/// Two words, so that it moves in registers.
struct Turn {
    /// It runs after the lane's calls before this position.
    position: u64,
    /// `None` stands for the first of the line's `calls`. It is always taken out before the turn
    /// is dropped, which makes clearing a spent line free.
    coroutine: ManuallyDrop<Option<Rc<Coroutine>>>,
}

/// Has room for every job, so that becoming ready needs no memory.
///
/// Cancelled jobs stay until they surface, outnumber the rest or are in the way. Methods that
/// purge them take `is_ready`, to tell which calls are not cancelled.
#[derive(Default)]
pub(super) struct Line {
    /// Those before `next` have been taken.
    turns: Vec<Turn>,
    next: usize,
    calls: VecDeque<Id>,
    stale: usize,
    /// Where the running round ends in `turns`.
    round_end: usize,
}

impl Line {
    #[inline]
    fn len(&self) -> usize {
        self.turns.len() - self.next
    }

    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        self.len() == self.stale
    }

    /// Makes room for `count` jobs that are not in line yet.
    pub(super) fn make_room(&mut self, count: usize, is_ready: impl Fn(Id) -> bool) {
        if self.turns.capacity() - self.turns.len() < count {
            self.purge(is_ready);
        }
    }

    pub(super) fn push_call(&mut self, id: Id, position: u64) {
        self.turns.push(Turn { position, coroutine: ManuallyDrop::new(None) });
        self.calls.push_back(id);
    }

    pub(super) fn push_coroutine(&mut self, coroutine: Rc<Coroutine>, position: u64) {
        self.turns.push(Turn { position, coroutine: ManuallyDrop::new(Some(coroutine)) });
    }

    /// Adds them without looking at them, since each look would be a cache miss.
    pub(super) fn push_coroutines(&mut self, all: Drain<'_, Option<Rc<Coroutine>>>, position: u64) {
        self.turns.extend(
            all.map(|coroutine| Turn { position, coroutine: ManuallyDrop::new(coroutine) }),
        );
    }

    /// Notes that one more turn is cancelled.
    pub(super) fn cancelled_one(&mut self, is_ready: impl Fn(Id) -> bool) {
        self.stale += 1;
        if self.stale > self.len() / 2 {
            self.purge(is_ready);
        }
    }

    /// Notes that a cancelled turn was popped.
    pub(super) fn skipped_one(&mut self) {
        self.stale -= 1;
    }

    #[cold]
    fn purge(&mut self, is_ready: impl Fn(Id) -> bool) {
        let Self { turns, next, calls, stale, round_end } = self;
        turns.drain(..*next);
        *round_end -= mem::take(next);
        let (mut ids, mut places, round) = (calls.iter(), 0.., *round_end);
        turns.retain_mut(|turn| {
            let keep = match &*turn.coroutine {
                Some(coroutine) => coroutine.status.get() != Status::Doomed,
                None => ids.next().is_some_and(|&id| is_ready(id)),
            };
            let in_round = places.next() < Some(round);
            if !keep {
                *turn.coroutine = None;
                *round_end -= usize::from(in_round);
            }
            keep
        });
        calls.retain(|&id| is_ready(id));
        *stale = 0;
    }

    /// Starts again at the front of its memory, if every turn has been taken.
    pub(super) fn rewind(&mut self) {
        if self.next == self.turns.len() {
            self.turns.clear();
            (self.next, self.round_end) = (0, 0);
        }
    }

    /// Makes the jobs that are ready now a round. Later ones wait for the next.
    pub(super) fn start_round(&mut self) {
        self.round_end = self.turns.len();
    }

    /// The position of the round's next turn.
    #[inline]
    pub(super) fn next_position(&self) -> Option<u64> {
        self.turns.get(self.next).filter(|_| self.next < self.round_end).map(|turn| turn.position)
    }

    /// Takes the round's next turn, unless the lane's call at `lane_start` comes first.
    /// If it holds no coroutine, `pop_call` must follow.
    #[inline]
    pub(super) fn pop(&mut self, lane_start: u64) -> Option<Option<Rc<Coroutine>>> {
        self.next_position().filter(|&position| position <= lane_start)?;
        let at = self.next;
        self.next += 1;
        if let Some(ahead) = self.turns[at..].first_chunk::<FAR>() {
            ahead[FAR - 1].coroutine.as_deref().inspect(|coroutine| coroutine.prefetch());
            ahead[NEAR].coroutine.as_deref().inspect(|coroutine| coroutine.prefetch_body());
        }
        Some(self.turns[at].coroutine.take())
    }

    pub(super) fn pop_call(&mut self) -> Id {
        self.calls.pop_front().expect("each turn without a coroutine has a call")
    }

    /// The call that will run after `skipped` others.
    pub(super) fn later_call(&self, skipped: usize) -> Option<Id> {
        self.calls.get(skipped).copied()
    }

    /// The index of every job that is ready.
    pub(super) fn jobs(&self, is_ready: impl Fn(Id) -> bool) -> impl Iterator<Item = u32> {
        let coroutines = self.turns.iter().flat_map(|turn| &*turn.coroutine);
        let coroutines = coroutines.filter(|coroutine| coroutine.status.get() != Status::Doomed);
        let calls = self.calls.iter().filter(move |&&id| is_ready(id));
        coroutines.map(|coroutine| coroutine.job).chain(calls.map(|id| id.index))
    }

    pub(super) fn bytes(&self) -> usize {
        self.turns.capacity() * size_of::<Turn>() + self.calls.capacity() * size_of::<Id>()
    }

    pub(super) fn growth(&self, jobs: usize) -> usize {
        growth::<(Turn, Id)>(with_slack(jobs), self.turns.capacity())
    }

    pub(super) fn grow(&mut self, jobs: usize) -> Option<()> {
        if self.growth(jobs) > 0 {
            let capacity = next_capacity(with_slack(jobs));
            self.calls.try_reserve_exact(capacity - self.calls.len()).ok()?;
            self.turns.try_reserve_exact(capacity - self.turns.len()).ok()?;
        }
        Some(())
    }

    pub(super) fn shrink_to_fit(&mut self, jobs: usize, is_ready: impl Fn(Id) -> bool) {
        self.purge(is_ready);
        self.turns.shrink_to(with_slack(jobs));
        self.calls.shrink_to(self.turns.capacity());
    }
}
