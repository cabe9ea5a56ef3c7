//! Delayed calls. They wait in the clock, beside the sleeps.

use std::cell::Cell;
use std::rc::Rc;
use std::time::Duration;

use super::wait::WaitState;
use super::wheel::Wheel;
use crate::collections::Blocks;
use crate::collections::{Shrink, Table};
use crate::coroutines::{QueueClock, Timer};
use crate::raw::{CallCells, Shared, StoredCall};
use crate::ready::Ready;
use crate::scopes::ScopeState;

pub(crate) struct Timers<C: ?Sized + 'static> {
    cells: Rc<CallCells<C>>,
    spares: Blocks<Timer>,
    levels: LevelsTable,
}

/// The wheel's levels. They count toward the limit only when timers need them, as sleeps never do.
struct LevelsTable {
    clock: Rc<QueueClock>,
    timers: Cell<usize>,
    /// From this many timers on, they are needed.
    needed_from: usize,
    is_charged: Cell<bool>,
}

impl Table for LevelsTable {
    fn bytes(&self) -> usize {
        if self.is_charged.get() { Wheel::<Timer>::LEVELS_BYTES } else { 0 }
    }

    #[inline(always)]
    fn has_room(&self) -> bool {
        self.is_charged.get() || self.timers.get() < self.needed_from
    }

    fn grown_bytes(&self) -> usize {
        Wheel::<Timer>::LEVELS_BYTES
    }

    fn grow(&self) -> Option<()> {
        self.clock.wheel.add_levels().map(|()| self.is_charged.set(true))
    }

    fn shrink(&self, how: Shrink) {
        if self.timers.get() < self.needed_from && (self.is_charged.get() || how == Shrink::Fully) {
            self.clock.wheel.remove_levels();
            self.is_charged.set(false);
        }
    }
}

impl<C: ?Sized> Timers<C> {
    pub(crate) fn new(cells: Rc<CallCells<C>>, clock: Rc<QueueClock>, limit: usize) -> Self {
        let maker = cells.clone();
        let make = move || Shared::try_new(|| Timer::new_timer(maker.new_cell()));
        let spares = Blocks::new(Shared::<Timer>::HEAP_BYTES, make);
        // Under a small limit they must not take the place of most timers.
        let is_roomy = limit / 16 >= Wheel::<Timer>::LEVELS_BYTES;
        let needed_from = Wheel::<Timer>::FEW * if is_roomy { 1 } else { 8 };
        let levels =
            LevelsTable { clock, timers: Cell::new(0), needed_from, is_charged: Cell::new(false) };
        Self { cells, spares, levels }
    }

    #[inline(always)]
    pub(crate) fn spares_table(&self) -> &dyn Table {
        &self.spares
    }

    #[inline(always)]
    pub(crate) fn levels_table(&self) -> &dyn Table {
        &self.levels
    }

    #[inline(always)]
    pub(crate) fn add(
        &self,
        scope: &ScopeState,
        delay: Duration,
        call: impl FnOnce() -> StoredCall<C>,
    ) -> Shared<Timer> {
        let mut timer = self.spares.take();
        self.cells.put(timer.call(), call);
        self.levels.timers.set(self.levels.timers.get() + 1);
        scope.time.start_timer(&mut timer, delay);
        timer
    }

    /// Makes sure that it never runs. False if it has begun or ended.
    #[inline]
    pub(crate) fn cancel(&self, timer: &Timer, ready: &Ready) -> bool {
        match timer.state.get() {
            WaitState::Pending => self.levels.clock.wheel.remove(timer),
            WaitState::Ready => ready.remove(timer.ticket.get()),
            WaitState::Running | WaitState::Ended(_) => return false,
            _ => {}
        }
        timer.state.set(WaitState::Cancelled);
        true
    }

    /// Forgets a timer that is in no queue.
    #[inline(always)]
    pub(crate) fn remove(&self, timer: &Timer, scope: &ScopeState) {
        timer.state.set(WaitState::Running);
        scope.time.timers.remove(timer);
        self.levels.timers.set(self.levels.timers.get() - 1);
    }

    #[inline(always)]
    pub(crate) fn take_call(&self, timer: &Timer) -> StoredCall<C> {
        self.cells.take(timer.call())
    }

    /// `timer` has been removed, and has no task.
    #[inline(always)]
    pub(crate) fn keep_spare(&self, timer: Shared<Timer>) {
        self.spares.put(timer);
    }
}
