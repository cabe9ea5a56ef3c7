//! Bounds the clean-ups that clean-ups make.
//!
//! The guards that exist when a run of clean-ups begins are finitely many, so all of theirs run. Only
//! newer guards can keep it going for ever. Those get an allowance. Once that is spent, each must wait
//! for a round of its own, where the runaway guard sees it.

use std::cell::Cell;

use crate::base::{Nested, Nesting};
use crate::diagnostics::Allowance;
use crate::engine::state::Engine;

const LONGEST_CHAIN: usize = 1024;

#[derive(Default)]
pub(in crate::engine) struct Cleanups {
    /// How many have ever had to wait. It wraps.
    pub(in crate::engine) added: Cell<usize>,
    guards: Cell<u64>,
    /// The first guard that is newer than the run, and what is left for such.
    chain: Cell<Option<(u64, Allowance)>>,
    /// That guard, if the last run left some. They stay new, or each run would be longer than the last.
    unfinished_from: Cell<Option<u64>>,
    loops: Nesting,
    pub(super) is_dropping: Cell<bool>,
}

impl Cleanups {
    /// While this lives, a loop further out will run the clean-ups that are left.
    pub(super) fn enter(&self) -> Nested<'_> {
        self.loops.enter()
    }

    pub(super) fn is_in_loop(&self) -> bool {
        self.loops.depth() > 0
    }
}

/// Ends the count that it began, unless the flush has yet to see what is left of the chain.
pub(super) struct ChainCount<'a, C: ?Sized + 'static>(Option<&'a Engine<C>>);

impl<C: ?Sized> Drop for ChainCount<'_, C> {
    fn drop(&mut self) {
        if let Some(engine) = self.0.filter(|it| !(it.is_flushing() && it.agenda.has_cleanups())) {
            engine.end_cleanup_chain();
        }
    }
}

impl<C: ?Sized> Engine<C> {
    pub(crate) fn number_guard(&self) -> u64 {
        self.cleanups.guards.replace(self.cleanups.guards.get() + 1)
    }

    pub(super) fn count_cleanup_chain(&self) -> ChainCount<'_, C> {
        ChainCount(self.begin_cleanup_chain().then_some(self))
    }

    /// False if one is being counted already.
    pub(super) fn begin_cleanup_chain(&self) -> bool {
        let is_new = self.cleanups.chain.get().is_none();
        if is_new {
            let allowance = Allowance::new(LONGEST_CHAIN, self.limits.time);
            let first_new =
                self.cleanups.unfinished_from.take().unwrap_or(self.cleanups.guards.get());
            self.cleanups.chain.set(Some((first_new, allowance)));
            self.agenda.set_has_chain(true);
        }
        is_new
    }

    pub(super) fn end_cleanup_chain(&self) {
        if let Some((first_new, _)) = self.cleanups.chain.take() {
            self.cleanups.unfinished_from.set(self.agenda.has_cleanups().then_some(first_new));
            self.agenda.set_has_chain(false);
        }
    }

    /// The clean-up of this guard has run. It may read the clock, which is user code.
    #[inline]
    pub(super) fn spend_on_cleanup(&self, guard: u64) {
        if let Some((first_new, mut allowance)) =
            self.cleanups.chain.get().filter(|it| guard >= it.0)
        {
            allowance.spend(1);
            allowance.begin_link(&self.wall_time.clock());
            self.cleanups.chain.set(self.cleanups.chain.get().map(|_| (first_new, allowance)));
        }
    }

    /// Lets one more of a long chain run.
    #[cold]
    pub(super) fn start_cleanup_round(&self) {
        self.agenda.first_cleanup(|first| first.guard = 0);
    }

    /// The position of the first. `None` if none waits, or it must wait for the next round.
    pub(super) fn next_cleanup_in_round(&self) -> Option<u64> {
        let spent_from = self.cleanups.chain.get().filter(|it| it.1.is_spent()).map(|it| it.0);
        let may_run = |guard| spent_from.is_none_or(|first_new| guard < first_new);
        self.agenda.first_cleanup(|it| may_run(it.guard).then_some(it.position))?
    }
}
