//! Gives the deadlines that are due their turns.

use crate::base::FirstPanic;
use crate::coroutines::{Coroutine, CoroutineState, Timer, Waiter};
use crate::engine::state::Engine;
use crate::raw::Shared;
use crate::ready::{Fence, Work};
use crate::time::WaitState;

impl<C: ?Sized> Engine<C> {
    /// True only if a deadline is due, and nothing else is ready.
    #[inline(always)]
    pub(in crate::engine) fn has_only_deadlines(&self) -> bool {
        !self.clock.due.is_empty()
            && self.lane.is_drained()
            && !(self.inbox.has_news() | self.agenda.has_chores())
            && self.ready.is_empty()
    }

    /// Begins the turn of the next deadline, and gives its first wait.
    #[inline(always)]
    pub(in crate::engine) fn begin_deadline(&self, may_be_chained: bool) -> Option<Shared<Timer>> {
        self.clock.begin_turn(may_be_chained, |owner| self.scopes.get(owner).time.clone())
    }

    /// Gives the work of a deadline's only wait, if a loop over that kind of turn can run it at once.
    /// Most deadlines are such, and sparing them the ready queue saves a tenth of a timer or a sleep.
    #[inline(always)]
    pub(in crate::engine) fn take_lone_work<const IS_COROUTINE: bool>(
        &self,
        first: Shared<Timer>,
    ) -> Result<Work, Shared<Timer>> {
        if first.is_timer() == IS_COROUTINE || self.clock.has_tie(&first) {
            return Err(first);
        }
        if !IS_COROUTINE {
            return Ok(Work::Timer(first));
        }
        if self.clock.is_crowded() {
            // The ready queue would have done so.
            self.clock.next_unchained(|next| next.copy_sleeper().inspect(|it| it.prefetch_body()));
        }
        let is_direct =
            |it: &Shared<Coroutine>| it.state() == CoroutineState::Suspended && !first.has_waker();
        match first.sleeper().take() {
            Some(sleeper) if is_direct(&sleeper) => {
                first.state.set(WaitState::Over);
                sleeper.mark_ready();
                Ok(Work::Coroutine(sleeper))
            }
            sleeper => {
                first.sleeper().set(sleeper);
                Err(first)
            }
        }
    }

    /// Makes the work of the deadline that has just begun a round, and gives the number of its waits.
    #[inline(never)]
    pub(in crate::engine) fn start_deadline_round(&self, first: Shared<Timer>) -> usize {
        let waits = self.line_up_ties(first, u64::MAX, |_| ());
        self.ready.start_round();
        waits
    }

    /// Lines up `first` and the waits that fall due with it, up to the one with the ticket `last`.
    #[inline(always)]
    fn line_up_ties(
        &self,
        first: Shared<Timer>,
        last: u64,
        mut before: impl FnMut(&Timer),
    ) -> usize {
        let (mut position, mut waits, mut panic) = (self.lane.end(), 0, FirstPanic::default());
        // A waker is user code, and may cancel or move the waits behind its own.
        let mut next = Some(first.clone());
        while let Some(wait) = next {
            before(&wait);
            position = self.line_up(wait, position, &mut panic);
            (next, waits) = (self.clock.take_tie(&first, last), waits + 1);
        }
        panic.resume();
        waits
    }

    /// Gives the position for the next turn.
    #[inline(always)]
    pub(super) fn line_up(
        &self,
        wait: Shared<Timer>,
        position: u64,
        panic: &mut FirstPanic,
    ) -> u64 {
        if wait.is_timer() {
            wait.state.set(WaitState::Ready);
            self.ready.push(Work::Timer(wait), position);
            return position;
        }
        wait.state.set(WaitState::Over);
        let sleeper = wait.sleeper().take();
        let waiter = wait.waker.take().map(Waiter::Waker).or(sleeper.map(Waiter::Coroutine));
        waiter.map_or(position, |waiter| self.wake(waiter, position, panic))
    }

    /// Puts the deadlines that are due behind what is ready. They then wait for nothing that comes
    /// later, not even for each other's consequences.
    #[inline(always)]
    pub(in crate::engine) fn place_deadlines(&self) {
        #[inline(never)]
        fn place<C: ?Sized>(engine: &Engine<C>) {
            if engine.clock.due.has_unplaced() {
                engine.clock.due.place_all();
                engine.set_fence();
            }
        }
        if !self.clock.due.is_empty() {
            place(self);
        }
    }

    /// Marks where the ready work ends. Some deadline is placed.
    pub(in crate::engine) fn set_fence(&self) {
        let waits = self.clock.due.placed_tickets().expect("the caller has seen one");
        let fence = Fence { position: self.next_position(), last_wait: *waits.end() };
        self.ready.set_fence(fence, *waits.start());
    }

    /// Makes what lies before the next fence a round. Gives that fence, and whether it is the last.
    pub(in crate::engine) fn start_round_to_fence(&self) -> (Fence, bool) {
        let (fence, is_last) = self.ready.start_round_to_fence(self.clock.due.first_placed());
        self.lane.flip_at(fence.position);
        (fence, is_last)
    }

    /// Lines up the work of the next deadline before `fence`. False if it has none left.
    pub(in crate::engine) fn take_deadline_at(&self, fence: Fence) -> bool {
        if self.clock.due.first_placed().is_none_or(|first| first > fence.last_wait) {
            return false;
        }
        self.collect();
        let (mut jump, mut panic) = (self.ready.begin_jump(), FirstPanic::default());
        let bring_forward = |wait: &Timer| {
            wait.copy_sleeper().into_iter().for_each(|it| jump.bring_forward(it, self.lane.end()));
        };
        panic.catch(|| {
            self.begin_deadline(true)
                .map(|it| self.line_up_ties(it, fence.last_wait, bring_forward))
        });
        jump.end(self.lane.start());
        panic.resume();
        true
    }
}
