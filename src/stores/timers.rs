//! Delayed calls. They wait in the clock, beside the sleeps.

use std::cell::RefCell;
use std::rc::Rc;

use super::blocks::Blocks;
use super::scopes::ScopeState;
use crate::clock::{Nanos, WaitState};
use crate::raw::{CallCells, Shared, StoredCall};
use crate::tables::{AnyTable, Shrink, Table, Wheel};
use crate::work::{QueueClock, Ready, Timer};

pub(crate) struct Timers<C: ?Sized + 'static> {
    cells: Rc<CallCells<C>>,
    spares: RefCell<Blocks<Timer>>,
    levels: RefCell<Levels>,
}

/// The wheel's levels. They count toward the limit only when timers need them, as sleeps never do.
struct Levels {
    clock: Rc<QueueClock>,
    timers: usize,
    is_charged: bool,
}

impl Table for Levels {
    fn bytes(&self) -> usize {
        if self.is_charged { Wheel::<Timer>::LEVELS_BYTES } else { 0 }
    }

    #[inline(always)]
    fn growth(&self) -> usize {
        let is_wanted = !self.is_charged && self.timers >= Wheel::<Timer>::FEW;
        if is_wanted { Wheel::<Timer>::LEVELS_BYTES } else { 0 }
    }

    fn grow(&mut self) -> Option<()> {
        if self.growth() > 0 {
            self.clock.wheel.add_levels()?;
            self.is_charged = true;
        }
        Some(())
    }

    fn shrink(&mut self, how: Shrink) {
        if self.timers < Wheel::<Timer>::FEW && (self.is_charged || how == Shrink::Fully) {
            self.clock.wheel.remove_levels();
            self.is_charged = false;
        }
    }
}

impl<C: ?Sized> Timers<C> {
    pub(crate) fn new(cells: Rc<CallCells<C>>, clock: Rc<QueueClock>) -> Self {
        let maker = cells.clone();
        let make = move || Shared::try_new(|| Timer::new_timer(maker.new_cell()));
        let spares = RefCell::new(Blocks::new(Shared::<Timer>::HEAP_BYTES, make));
        Self { cells, spares, levels: RefCell::new(Levels { clock, timers: 0, is_charged: false }) }
    }

    #[inline(always)]
    pub(crate) fn spares_table(&self) -> AnyTable<'_> {
        &self.spares
    }

    #[inline(always)]
    pub(crate) fn levels_table(&self) -> AnyTable<'_> {
        &self.levels
    }

    #[inline(always)]
    pub(crate) fn add(
        &self,
        scope: &ScopeState,
        delay: Nanos,
        call: StoredCall<C>,
    ) -> Shared<Timer> {
        let mut timer = self.spares.borrow_mut().take();
        self.cells.put(timer.call(), call);
        self.levels.borrow_mut().timers += 1;
        scope.time.start_timer(&mut timer, delay);
        timer
    }

    /// Makes sure that it never runs. False if it has begun or ended.
    #[inline]
    pub(crate) fn cancel(&self, timer: &Timer, ready: &Ready) -> bool {
        match timer.state.get() {
            WaitState::Pending => self.levels.borrow().clock.wheel.remove(timer),
            WaitState::Ready => ready.remove(timer.ticket.get()),
            WaitState::Due | WaitState::Cancelled => {}
            WaitState::Running | WaitState::Ended(_) => return false,
        }
        timer.state.set(WaitState::Cancelled);
        true
    }

    /// Takes the call out of a timer that is in no queue.
    #[inline(always)]
    pub(crate) fn remove(&self, timer: &Timer, scope: &ScopeState) -> StoredCall<C> {
        timer.state.set(WaitState::Running);
        scope.time.timers.remove(timer);
        self.levels.borrow_mut().timers -= 1;
        self.cells.take(timer.call())
    }

    /// `timer` has been removed, and has no task.
    #[inline(always)]
    pub(crate) fn keep_spare(&self, timer: Shared<Timer>) {
        self.spares.borrow_mut().put(timer);
    }
}
