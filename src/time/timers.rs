//! Delayed calls. They wait in the clock, beside the sleeps.

use std::cell::Cell;
use std::rc::Rc;
use std::time::Duration;

use super::base::Clock;
use super::scope_clock::ScopeClock;
use super::wait::{Wait, WaitState};
use super::wheel::Wheel;
use crate::collections::{Blocks, Shrink, Table};
use crate::raw::{CallCells, Shared, StoredCall};

pub(crate) struct Timers<C: ?Sized + 'static, S: 'static> {
    cells: Rc<CallCells<C>>,
    spares: Blocks<Wait<S>>,
    levels: LevelsTable<S>,
}

/// The wheel's levels. They count toward the limit only when timers need them, as sleeps never do.
struct LevelsTable<S> {
    clock: Rc<Clock<S>>,
    timers: Cell<usize>,
    /// From this many timers on, they are needed.
    needed_from: usize,
    is_charged: Cell<bool>,
}

impl<S> Table for LevelsTable<S> {
    fn bytes(&self) -> usize {
        if self.is_charged.get() { Wheel::<Wait<S>>::LEVELS_BYTES } else { 0 }
    }

    #[inline(always)]
    fn has_room(&self) -> bool {
        self.is_charged.get() || self.timers.get() < self.needed_from
    }

    fn grown_bytes(&self) -> usize {
        Wheel::<Wait<S>>::LEVELS_BYTES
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

impl<C: ?Sized, S> Timers<C, S> {
    pub(crate) fn new(cells: Rc<CallCells<C>>, clock: Rc<Clock<S>>, limit: usize) -> Self {
        let maker = cells.clone();
        let make = move || Shared::try_new(|| Wait::new_timer(maker.new_cell()));
        let spares = Blocks::new(Shared::<Wait<S>>::HEAP_BYTES, make);
        // Under a small limit they must not take the place of most timers.
        let is_roomy = limit / 16 >= Wheel::<Wait<S>>::LEVELS_BYTES;
        let needed_from = Wheel::<Wait<S>>::FEW * if is_roomy { 1 } else { 8 };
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
        scope: &ScopeClock<S>,
        delay: Duration,
        call: impl FnOnce() -> StoredCall<C>,
    ) -> Shared<Wait<S>> {
        let mut timer = self.spares.take();
        self.cells.put(timer.call(), call);
        self.levels.timers.set(self.levels.timers.get() + 1);
        scope.start_timer(&mut timer, delay);
        timer
    }

    /// Makes sure that it never runs, once the caller has taken it out of the ready queue. False if
    /// it has begun or ended.
    #[inline]
    pub(crate) fn cancel(&self, timer: &Wait<S>) -> bool {
        match timer.state.get() {
            WaitState::Pending => self.levels.clock.wheel.remove(timer),
            WaitState::Due => self.levels.clock.due.remove(timer),
            WaitState::Running | WaitState::Ended(_) => return false,
            _ => {}
        }
        timer.state.set(WaitState::Cancelled);
        true
    }

    /// Forgets a timer that is in no queue.
    #[inline(always)]
    pub(crate) fn remove(&self, timer: &Wait<S>, scope: &ScopeClock<S>) {
        timer.state.set(WaitState::Running);
        scope.timers.remove(timer);
        self.levels.timers.set(self.levels.timers.get() - 1);
    }

    #[inline(always)]
    pub(crate) fn take_call(&self, timer: &Wait<S>) -> StoredCall<C> {
        self.cells.take(timer.call())
    }

    /// `timer` has been removed, and has no task.
    #[inline(always)]
    pub(crate) fn keep_spare(&self, timer: Shared<Wait<S>>) {
        self.spares.put(timer);
    }
}
