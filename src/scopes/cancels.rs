//! What the cancels on the stack have yet to drop.

use std::cell::{Cell, RefCell};
use std::collections::LinkedList;
use std::iter;

use super::state::ScopeState;
use crate::raw::Shared;
use crate::scopes::TaskWork;

/// Work may own a `Scope` or a guard that cancels, whose victims own another, and so on. Inside this
/// many cancels, a further one does as little as it may, which keeps time and stack linear and flat.
const MAX_DEPTH: usize = 16;

/// How many nested `stop`s and `restart`s may each list the victims of an outer cancel again.
const MAX_TAKEOVERS: usize = 4;

/// Work that is marked as cancelled.
pub(crate) enum Victims {
    Scope(Shared<ScopeState>),
    Task(TaskWork),
}

#[derive(Default)]
pub(crate) struct Cancels {
    depth: Cell<usize>,
    /// What the cancel at `MAX_DEPTH` drops for those inside it.
    postponed: RefCell<LinkedList<Victims>>,
    restart_depth: Cell<usize>,
    takeovers: Cell<usize>,
    /// A closed scope that is still in the tree only because its work was running.
    lingering: Cell<Option<Shared<ScopeState>>>,
}

impl Cancels {
    pub(crate) fn is_nested(&self) -> bool {
        self.depth.get() > 0
    }

    #[inline]
    pub(crate) fn is_deep(&self) -> bool {
        self.depth.get() >= MAX_DEPTH
    }

    /// Whether a cancel that begins now will have nothing to do with postponed work.
    #[inline(always)]
    pub(crate) fn is_shallow(&self) -> bool {
        self.depth.get() + 1 < MAX_DEPTH
    }

    /// Like `nest`, for a cancel that `is_shallow`.
    #[inline(always)]
    pub(crate) fn nest_shallow(&self, drop: impl FnOnce()) {
        self.depth.set(self.depth.get() + 1);
        drop();
        self.depth.set(self.depth.get() - 1);
    }

    /// Whether a `stop` or `restart` also drops the coroutines that outer cancels have marked.
    #[inline]
    pub(crate) fn takes_over_names(&self) -> bool {
        self.takeovers.get() < MAX_TAKEOVERS
    }

    /// Runs `drop`, which must not unwind, for a `stop` or `restart` that may have taken over.
    #[inline]
    pub(crate) fn nest_takeover(&self, is_takeover: bool, drop: impl FnOnce()) {
        self.takeovers.set(self.takeovers.get() + usize::from(is_takeover));
        drop();
        self.takeovers.set(self.takeovers.get() - usize::from(is_takeover));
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
        self.depth.set(self.depth.get() + 1);
        // Deeper cancels leave the postponed alone, or each would start on the next. The depth is read
        // each time, as cancels on fibers may end in any order.
        let drains = || self.depth.get() == MAX_DEPTH;
        let postponed =
            iter::from_fn(|| drains().then(|| self.postponed.borrow_mut().pop_front())?);
        victims.chain(postponed).for_each(drop);
        self.depth.set(self.depth.get() - 1);
    }

    /// Runs `restart`, which must not unwind, and tells it whether it is too deep to drop anything.
    #[inline]
    pub(crate) fn nest_restart(&self, restart: impl FnOnce(bool)) {
        let depth = self.restart_depth.replace(self.restart_depth.get() + 1);
        restart(depth >= MAX_DEPTH);
        // Not `depth`, as restarts on fibers may end in any order.
        self.restart_depth.set(self.restart_depth.get() - 1);
    }

    #[inline]
    pub(crate) fn swap_lingering(
        &self,
        scope: Option<Shared<ScopeState>>,
    ) -> Option<Shared<ScopeState>> {
        self.lingering.replace(scope)
    }
}
