//! The places among the ready work where deadlines have their turns.
//!
//! A sleep has no room booked for a turn, and one coroutine may have many that are due. So deadlines
//! that cannot wait for a quiet moment stay in the due line, and a *fence* keeps their place. When a
//! flush reaches it, the work of each deadline is lined up there, one deadline after the other.

use super::line::Ready;
use super::turn::Work;
use crate::coroutines::{Coroutine, CoroutineState};
use crate::raw::Shared;

#[derive(Clone, Copy)]
pub(crate) struct Fence {
    /// Where the lane ended when it was set.
    pub(crate) position: u64,
    /// The ticket of the last wait that has its turn here.
    pub(crate) last_wait: u64,
}

impl Ready {
    /// Sets a fence behind all that is ready. The waits that are placed have `first_wait` and
    /// `fence.last_wait` as their lowest and highest tickets.
    pub(crate) fn set_fence(&self, fence: Fence, first_wait: u64) {
        let mut turns = self.turns.borrow_mut();
        while turns.marks().next().is_some_and(|it| it.last_wait < first_wait) {
            turns.pop_first_mark();
        }
        while turns.marks().nth_back(1).is_some_and(|it| it.last_wait >= fence.last_wait) {
            turns.pop_last_mark();
        }
        turns.push_mark(fence);
    }

    /// Makes the turns before the fence of `first_wait` a round, or else those before the last fence.
    /// Gives that fence, and whether it is the last.
    pub(crate) fn start_round_to_fence(&self, first_wait: Option<u64>) -> (Fence, bool) {
        let mut turns = self.turns.borrow_mut();
        loop {
            let fence = *turns.marks().next().expect("the flush has set one");
            let is_last = turns.marks().nth(1).is_none();
            if is_last || first_wait.is_some_and(|it| it <= fence.last_wait) {
                turns.start_round_to_mark();
                return (fence, is_last);
            }
            turns.pop_first_mark();
        }
    }

    /// No wait is placed.
    pub(crate) fn free_fences(&self) {
        self.turns.borrow_mut().free_marks();
    }

    /// The turns that are added from now on will go to the front.
    pub(crate) fn begin_jump(&self) -> Jump<'_> {
        Jump { ready: self, older: self.turns.borrow().len() }
    }
}

/// Turns that are lined up at the back as usual, and then go before all others.
pub(crate) struct Jump<'a> {
    ready: &'a Ready,
    /// How many turns are not among them.
    older: usize,
}

impl Jump<'_> {
    fn len(&self) -> usize {
        self.ready.turns.borrow().len().saturating_sub(self.older)
    }

    /// If the coroutine has a turn among the others, it gets one of these instead.
    pub(crate) fn bring_forward(&mut self, coroutine: Shared<Coroutine>, position: u64) {
        let is_older = coroutine.ticket.get() < self.ready.next_ticket() - self.len() as u64;
        if coroutine.state() == CoroutineState::Ready && is_older {
            self.ready.remove(coroutine.ticket.get());
            self.older = self.older.saturating_sub(1);
            self.ready.push(Work::Coroutine(coroutine), position);
        }
    }

    /// Makes them a round that comes before the first fence, and before the call at `lane_start`.
    pub(crate) fn end(self, lane_start: u64) {
        let count = self.len();
        self.ready.turns.borrow_mut().send_to_front(count, |turn| turn.move_to(lane_start));
    }
}
