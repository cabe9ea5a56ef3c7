//! The places among the ready work where deadlines have their turns.
//!
//! A sleep has no room booked for a turn, and one coroutine may have many that are due. So deadlines
//! that cannot wait for a quiet moment stay in the due line, and a *fence* keeps their place. When a
//! flush reaches it, the work of each deadline is lined up there, one deadline after the other.

use super::line::Ready;
use crate::coroutines::{Coroutine, CoroutineState};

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

    pub(crate) fn len(&self) -> usize {
        self.turns.borrow().len()
    }

    /// Takes a coroutine's turn away, if it has one. It must be woken again.
    pub(crate) fn withdraw(&self, coroutine: &Coroutine) -> bool {
        let has_turn = coroutine.state() == CoroutineState::Ready;
        if has_turn {
            self.remove(coroutine.ticket.get());
            coroutine.mark_suspended();
        }
        has_turn
    }

    /// Moves the newest `count` turns before the first fence, and before the call at `lane_start`.
    pub(crate) fn send_to_front(&self, count: usize, lane_start: u64) {
        self.turns.borrow_mut().send_to_front(count, |turn| turn.move_to(lane_start));
    }
}
