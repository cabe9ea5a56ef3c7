//! The jobs that are ready, in the order they will run.

use std::collections::VecDeque;
use std::rc::Rc;

use super::coroutine::Coroutine;
use crate::tables::{Id, growth, next_capacity};

pub(super) enum Ready {
    Call(Id),
    Resume(Rc<Coroutine>),
}

struct Turn {
    /// It runs after the lane's calls before this position.
    position: u64,
    ready: Ready,
}

/// Has room for every job, so that becoming ready needs no memory.
///
/// Cancelled jobs stay until they surface, outnumber the rest or are in the way. Methods take
/// `is_live` to tell them apart.
#[derive(Default)]
pub(super) struct Line {
    turns: VecDeque<Turn>,
    stale: usize,
    /// How many at the front belong to the running round.
    in_round: usize,
}

/// A quarter more than the jobs, so that each purge makes room for many pushes.
fn wanted(jobs: usize) -> usize {
    jobs + jobs / 4
}

impl Line {
    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        self.turns.len() == self.stale
    }

    #[inline]
    pub(super) fn push(&mut self, position: u64, ready: Ready, is_live: impl Fn(&Ready) -> bool) {
        if self.turns.len() == self.turns.capacity() {
            self.purge(is_live);
        }
        self.turns.push_back(Turn { position, ready });
    }

    /// Notes that one more turn is no longer live.
    pub(super) fn cancelled_one(&mut self, is_live: impl Fn(&Ready) -> bool) {
        self.stale += 1;
        if self.stale > self.turns.len() / 2 {
            self.purge(is_live);
        }
    }

    #[cold]
    fn purge(&mut self, is_live: impl Fn(&Ready) -> bool) {
        self.in_round =
            self.turns.range(..self.in_round).filter(|turn| is_live(&turn.ready)).count();
        self.turns.retain(|turn| is_live(&turn.ready));
        self.stale = 0;
    }

    /// Makes the jobs that are ready now a round. Later ones wait for the next.
    pub(super) fn start_round(&mut self) {
        self.in_round = self.turns.len();
    }

    /// The position of the round's next turn.
    #[inline]
    pub(super) fn next_position(&self) -> Option<u64> {
        self.turns.front().filter(|_| self.in_round > 0).map(|turn| turn.position)
    }

    /// Takes the round's next job, unless the lane's call at `lane_start` comes first.
    #[inline]
    pub(super) fn pop(
        &mut self,
        lane_start: u64,
        is_live: impl Fn(&Ready) -> bool,
    ) -> Option<Ready> {
        while self.next_position()? <= lane_start {
            let ready = self.turns.pop_front()?.ready;
            self.in_round -= 1;
            if self.stale == 0 || is_live(&ready) {
                return Some(ready);
            }
            self.stale -= 1;
        }
        None
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = &Ready> {
        self.turns.iter().map(|turn| &turn.ready)
    }

    pub(super) fn bytes(&self) -> usize {
        self.turns.capacity() * size_of::<Turn>()
    }

    pub(super) fn growth(&self, jobs: usize) -> usize {
        growth::<Turn>(wanted(jobs), self.turns.capacity())
    }

    pub(super) fn grow(&mut self, jobs: usize) -> Option<()> {
        if self.growth(jobs) > 0 {
            self.turns.try_reserve_exact(next_capacity(wanted(jobs)) - self.turns.len()).ok()?;
        }
        Some(())
    }

    pub(super) fn shrink_to_fit(&mut self, jobs: usize, is_live: impl Fn(&Ready) -> bool) {
        self.purge(is_live);
        self.turns.shrink_to(wanted(jobs));
    }
}
