//! What the cancels on the stack have yet to drop.

use std::cell::{Cell, RefCell};
use std::collections::LinkedList;
use std::iter;

use super::state::ScopeState;
use crate::base::{Nested, Nesting};
use crate::raw::Shared;
use crate::scopes::TaskWork;

/// Work may own a `Scope` or a guard that cancels, whose victims own another, and so on. Inside this
/// many cancels, a further one does as little as it may, which keeps time and stack linear and flat.
const MAX_DEPTH: u32 = 16;

/// How many nested `stop`s and `restart`s may each list the victims of an outer cancel again.
const MAX_TAKEOVERS: u32 = 4;

/// Work that is marked as cancelled.
pub(crate) enum Victims {
    Scope(Shared<ScopeState>),
    Task(TaskWork),
}

#[derive(Default)]
pub(crate) struct Cancels {
    nesting: Nesting,
    /// What the cancel at `MAX_DEPTH` drops for those inside it.
    postponed: RefCell<LinkedList<Victims>>,
    restarts: Nesting,
    takeovers: Nesting,
    /// A closed scope that is still in the tree only because its work was running.
    lingering: Cell<Option<Shared<ScopeState>>>,
}

impl Cancels {
    pub(crate) fn is_nested(&self) -> bool {
        self.nesting.depth() > 0
    }

    #[inline]
    pub(crate) fn is_deep(&self) -> bool {
        self.nesting.depth() >= MAX_DEPTH
    }

    /// Whether a cancel that begins now will have nothing to do with postponed work.
    #[inline(always)]
    pub(crate) fn is_shallow(&self) -> bool {
        self.nesting.depth() + 1 < MAX_DEPTH
    }

    /// Stands in for `nest`, in a cancel that `is_shallow`.
    #[inline(always)]
    pub(crate) fn enter_shallow(&self) -> Nested<'_> {
        self.nesting.enter()
    }

    /// Whether a `stop` or `restart` also drops the coroutines that outer cancels have marked.
    #[inline]
    pub(crate) fn takes_over_names(&self) -> bool {
        self.takeovers.depth() < MAX_TAKEOVERS
    }

    /// Counts a `stop` or `restart` that has taken over.
    #[inline]
    pub(crate) fn enter_takeover(&self) -> Nested<'_> {
        self.takeovers.enter()
    }

    /// Passes `victims` to `drop`, which must not unwind; or postpones them, if they `may_wait`.
    pub(crate) fn nest(
        &self,
        victims: impl Iterator<Item = Victims>,
        may_wait: bool,
        drop: impl FnMut(Victims),
    ) {
        if may_wait && self.is_deep() {
            return self.postponed.borrow_mut().extend(victims);
        }
        let _nested = self.nesting.enter();
        // Deeper cancels leave the postponed alone, or each would start on the next. The depth is read
        // each time, as cancels on fibers may end in any order.
        let drains = || self.nesting.depth() == MAX_DEPTH;
        let postponed =
            iter::from_fn(|| drains().then(|| self.postponed.borrow_mut().pop_front())?);
        victims.chain(postponed).for_each(drop);
    }

    /// Counts a `restart`, and says whether it is too deep to drop anything.
    #[inline]
    pub(crate) fn enter_restart(&self) -> (Nested<'_>, bool) {
        (self.restarts.enter(), self.restarts.depth() > MAX_DEPTH)
    }

    #[inline]
    pub(crate) fn swap_lingering(
        &self,
        scope: Option<Shared<ScopeState>>,
    ) -> Option<Shared<ScopeState>> {
        self.lingering.replace(scope)
    }
}
