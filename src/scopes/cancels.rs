//! What the cancels on the stack have yet to drop.

use std::cell::{Cell, RefCell};
use std::collections::LinkedList;
use std::iter;

use super::tree::ScopeState;
use crate::coroutines::Coroutine;
use crate::raw::{Owner, Shared};
use crate::scopes::TaskWork;
use crate::values::Key;

/// Work may own a `Scope` or a `CancelOnDrop`, whose work owns another, and so on. This many such
/// cancels may be on the stack, and as many restarts.
const MAX_DEPTH: usize = 16;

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
    /// That of the innermost `stop`.
    sweep: RefCell<Option<Shared<Sweep>>>,
    /// A closed scope that is still in the tree only because its work was running.
    lingering: Cell<Option<Shared<ScopeState>>>,
}

impl Cancels {
    pub(crate) fn is_nested(&self) -> bool {
        self.depth.get() > 0
    }

    /// Passes `victims` to `drop`, which must not unwind; or postpones them, if they `may_wait`.
    pub(crate) fn nest(
        &self,
        victims: impl Iterator<Item = Victims>,
        may_wait: bool,
        drop: impl FnMut(Victims),
    ) {
        if may_wait && self.depth.get() >= MAX_DEPTH {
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

    pub(crate) fn swap_sweep(&self, sweep: Option<Shared<Sweep>>) -> Option<Shared<Sweep>> {
        self.sweep.replace(sweep)
    }

    /// The innermost `stop`, if it is of this scope and name.
    pub(crate) fn sweep_of(&self, top: Owner, name: &Key) -> Option<Shared<Sweep>> {
        self.sweep.borrow().clone().filter(|sweep| sweep.top == top && sweep.name == *name)
    }
}

/// The coroutines that a `stop` has yet to drop.
pub(crate) struct Sweep {
    top: Owner,
    name: Key,
    victims: RefCell<LinkedList<Shared<Coroutine>>>,
    /// What `Coroutines::changes` gives as long as only this list's victims have come or gone.
    changes: Cell<u32>,
}

impl Sweep {
    pub(crate) fn new(top: Owner, name: Key) -> Shared<Self> {
        Shared::new(Self { top, name, victims: RefCell::default(), changes: Cell::new(0) })
    }

    pub(crate) fn refill(&self, victims: LinkedList<Shared<Coroutine>>, changes: u32) {
        self.victims.replace(victims);
        self.changes.set(changes);
    }

    /// `None` if a new search might find other victims.
    pub(crate) fn len_if_current(&self, changes: u32) -> Option<usize> {
        (self.changes.get() == changes).then(|| self.victims.borrow().len())
    }

    /// The caller drops it at once.
    pub(crate) fn next_victim(&self) -> Option<Shared<Coroutine>> {
        let victim =
            iter::from_fn(|| self.victims.borrow_mut().pop_front()).find(|it| it.awaits_drop())?;
        self.changes.set(self.changes.get().wrapping_add(1));
        Some(victim)
    }
}
