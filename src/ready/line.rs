//! What runs now, and the coroutines that run in the next frame.
//!
//! Room is booked when work is accepted, so becoming ready needs no memory.

use std::cell::{Cell, RefCell};
use std::iter;

use super::fences::Fence;
use super::turn::{Turn, Work};
use crate::collections::{Table, Ticketed, Turns};
use crate::coroutines::{Coroutine, CoroutineState};
use crate::raw::Shared;

/// How many turns ahead a block is prefetched, and then the body that it points to.
const FAR: usize = 24;
const NEAR: usize = 8;

/// Where the next piece of work outside the pages comes from.
#[derive(Clone, Copy)]
pub(crate) enum Source {
    CoroutineTurns,
    CallTurns,
}

#[derive(Default)]
pub(crate) struct Ready {
    pub(super) turns: RefCell<Turns<Turn, Fence>>,
    frame_waiters: RefCell<Turns<Shared<Coroutine>>>,
    /// Held work is in no queue. It keeps its order by taking a rank from here.
    next_rank: Cell<u64>,
    flips: Cell<usize>,
}

impl Ticketed for Shared<Coroutine> {
    #[inline(always)]
    fn ticket(&self) -> u64 {
        self.ticket.get()
    }

    #[inline(always)]
    fn set_ticket(&self, ticket: u64) {
        self.ticket.set(ticket);
    }
}

impl Ready {
    #[inline(always)]
    pub(crate) fn turns_table(&self) -> &dyn Table {
        &self.turns
    }

    #[inline(always)]
    pub(crate) fn frame_table(&self) -> &dyn Table {
        &self.frame_waiters
    }

    #[inline(always)]
    pub(crate) fn book(&self, is_coroutine: bool) {
        self.turns.borrow_mut().book();
        if is_coroutine {
            self.frame_waiters.borrow_mut().book();
        }
    }

    #[inline(always)]
    pub(crate) fn unbook(&self, is_coroutine: bool) {
        self.turns.borrow_mut().unbook();
        if is_coroutine {
            self.frame_waiters.borrow_mut().unbook();
        }
    }

    #[inline(always)]
    pub(crate) fn is_empty(&self) -> bool {
        self.turns.borrow().is_empty()
    }

    #[inline(always)]
    pub(crate) fn push(&self, work: Work, position: u64) {
        self.turns.borrow_mut().push(Turn::new(work, position));
    }

    #[inline]
    pub(crate) fn remove(&self, ticket: u64) {
        self.turns.borrow_mut().remove(ticket);
    }

    #[inline]
    pub(crate) fn start_round(&self) {
        self.turns.borrow_mut().start_round();
    }

    /// Starts the next round, if this one is over and that one begins with a coroutine.
    #[inline(always)]
    pub(crate) fn flip_to_coroutines(&self) -> bool {
        let mut turns = self.turns.borrow_mut();
        let flips = turns.is_round_over() && matches!(turns.ahead(0), Some(Turn::Coroutine(..)));
        if flips {
            turns.start_round();
            self.flips.set(self.flips.get() + 1);
        }
        flips
    }

    /// How often that has happened since this was last asked.
    #[inline(always)]
    pub(crate) fn take_flips(&self) -> usize {
        self.flips.take()
    }

    /// The position in the lane of the round's next piece of work, and where that is.
    #[inline(always)]
    pub(crate) fn next_in_round(&self, lane_start: u64) -> Option<(u64, Source)> {
        let turns = self.turns.borrow();
        let next = turns.next_in_round()?;
        let source =
            if let Turn::Coroutine(..) = next { Source::CoroutineTurns } else { Source::CallTurns };
        Some((lane_start.wrapping_add_signed(next.distance_from(lane_start)), source))
    }

    /// Takes the round's next turn, if it comes before the call at `lane_start`, and is a
    /// coroutine's exactly if `IS_COROUTINE`.
    #[inline(always)]
    pub(crate) fn pop_before<const IS_COROUTINE: bool>(&self, lane_start: u64) -> Option<Work> {
        let mut turns = self.turns.borrow_mut();
        let next = turns.next_in_round()?;
        if matches!(next, Turn::Coroutine(..)) != IS_COROUTINE || !next.is_before(lane_start) {
            return None;
        }
        if let Some(far) = turns.ahead(FAR) {
            far.prefetch();
        }
        if let (true, Some(Turn::Coroutine(_, near))) = (IS_COROUTINE, turns.ahead(NEAR)) {
            near.prefetch_body();
        }
        turns.pop().map(Turn::into_work)
    }

    /// The ticket that the next turn will get.
    pub(crate) fn next_ticket(&self) -> u64 {
        self.turns.borrow().tickets().end
    }

    /// All the ready work, in order. Nothing is borrowed between two items.
    pub(crate) fn iter(&self) -> impl Iterator<Item = Work> {
        self.iter_from(0)
    }

    /// The turns from this ticket on. Nothing is borrowed between two items.
    pub(crate) fn iter_from(&self, mut ticket: u64) -> impl Iterator<Item = Work> {
        iter::from_fn(move || {
            let turns = self.turns.borrow();
            let turn = turns.iter_from(ticket).next()?;
            ticket = turn.ticket() + 1;
            Some(turn.to_work())
        })
    }

    pub(crate) fn take_rank(&self) -> u64 {
        self.next_rank.replace(self.next_rank.get() + 1)
    }
}

/// Moving coroutines between the queues.
impl Ready {
    /// Whether a wake would put it in the ready queue.
    pub(crate) fn would_run(coroutine: &Coroutine) -> bool {
        use CoroutineState::*;
        matches!(coroutine.state(), Suspended | AwaitsFrame) && !coroutine.is_held_up()
    }

    /// Does nothing if it has been woken already, or is not live.
    #[inline(always)]
    pub(crate) fn wake(&self, coroutine: Shared<Coroutine>, position: u64) {
        match coroutine.state() {
            CoroutineState::Suspended | CoroutineState::HeldForFrame => {}
            CoroutineState::AwaitsFrame => self.remove_frame_waiter(&coroutine),
            _ => return,
        }
        self.line_up(coroutine, position);
    }

    /// It is live, and in no queue.
    #[inline(always)]
    pub(crate) fn line_up(&self, coroutine: Shared<Coroutine>, position: u64) {
        if coroutine.is_held_up() {
            coroutine.mark_held();
            coroutine.ticket.set(self.take_rank());
        } else {
            coroutine.mark_ready();
            self.push(Work::Coroutine(coroutine), position);
        }
    }

    #[inline(never)]
    fn remove_frame_waiter(&self, coroutine: &Coroutine) {
        self.frame_waiters.borrow_mut().remove(coroutine.ticket.get());
    }

    #[inline(always)]
    pub(crate) fn await_frame(&self, coroutine: Shared<Coroutine>, is_paused: bool) {
        if is_paused {
            coroutine.mark_held_for_frame();
            coroutine.ticket.set(self.take_rank());
        } else {
            coroutine.mark_awaiting_frame();
            self.frame_waiters.borrow_mut().push(coroutine);
        }
    }

    #[inline]
    pub(crate) fn has_frame_waiters(&self) -> bool {
        !self.frame_waiters.borrow().is_empty()
    }

    pub(crate) fn wake_frame_waiters(&self, position: u64) {
        self.turns.borrow_mut().take_from(&mut self.frame_waiters.borrow_mut(), |coroutine| {
            coroutine.mark_ready();
            Turn::new(Work::Coroutine(coroutine), position)
        });
    }

    /// Takes a live coroutine out of the queue that it is in, for good.
    #[inline]
    pub(crate) fn cancel(&self, coroutine: &Coroutine) {
        match coroutine.state() {
            CoroutineState::Ready => self.remove(coroutine.ticket.get()),
            CoroutineState::AwaitsFrame => self.remove_frame_waiter(coroutine),
            _ => {}
        }
        coroutine.mark_cancelled();
    }

    /// Takes coroutines out of the queues, and ranks them in the order that they had there.
    pub(crate) fn hold(&self, coroutines: impl Iterator<Item = Shared<Coroutine>>) {
        // Each queue gets a block of ranks. Taking an item out changes no other item's ticket.
        let tickets = [self.turns.borrow().tickets(), self.frame_waiters.borrow().tickets()];
        let [turns, waiters] = tickets.map(|tickets| {
            let first_rank =
                self.next_rank.replace(self.next_rank.get() + (tickets.end - tickets.start));
            move |ticket| first_rank + (ticket - tickets.start)
        });
        for coroutine in coroutines.filter(|it| it.is_held_up()) {
            let ticket = coroutine.ticket.get();
            let rank = match coroutine.state() {
                CoroutineState::Ready => {
                    self.remove(ticket);
                    coroutine.mark_held();
                    turns(ticket)
                }
                CoroutineState::AwaitsFrame => {
                    self.remove_frame_waiter(&coroutine);
                    coroutine.mark_held_for_frame();
                    waiters(ticket)
                }
                _ => continue,
            };
            coroutine.ticket.set(rank);
        }
    }

    /// Puts those of the coroutines that are held back in their queues, by rank.
    pub(crate) fn release<I>(&self, coroutines: impl Fn() -> I, position: u64)
    where
        I: Iterator<Item = Shared<Coroutine>>,
    {
        let with = |state| coroutines().filter(move |coroutine| coroutine.state() == state);
        let woken = with(CoroutineState::Held).inspect(|coroutine| coroutine.mark_ready());
        let turns = woken.map(|coroutine| Turn::new(Work::Coroutine(coroutine), position));
        self.turns.borrow_mut().push_sorted(turns);
        let waiters = with(CoroutineState::HeldForFrame).inspect(|it| it.mark_awaiting_frame());
        self.frame_waiters.borrow_mut().push_sorted(waiters);
    }
}
