//! The clean-ups whose guards have been dropped, and that wait for the context.

use std::cell::{Cell, RefCell};
use std::collections::LinkedList;

use super::identity::Identity;
use crate::raw::Origin;

/// A clean-up may cause another, and so on. A round ends at a chain of this length, so that the
/// runaway guard sees one that has no end.
const LONGEST_CHAIN: u32 = 1024;

pub(crate) type Undo<C> = Box<dyn FnOnce(&mut C)>;

pub(crate) struct WaitingCleanup<C: ?Sized, S> {
    pub(crate) undo: Undo<C>,
    pub(crate) scope: S,
    /// That of its coroutine.
    pub(crate) identity: Identity,
    pub(crate) origin: Origin,
    /// Where the lane ended when its guard was dropped.
    pub(crate) position: u64,
    /// How many clean-ups led to this one.
    pub(crate) depth: u32,
}

/// `S` is a handle to a scope.
pub(crate) struct Cleanups<C: ?Sized, S> {
    /// Linked, so that adding one needs no large allocation.
    waiting: RefCell<LinkedList<WaitingCleanup<C, S>>>,
    /// Spares the flush a borrow after each resume.
    is_empty: Cell<bool>,
    added: Cell<usize>,
    /// The depth for those that are added now.
    pub(crate) depth: Cell<u32>,
}

impl<C: ?Sized, S> Default for Cleanups<C, S> {
    fn default() -> Self {
        Self {
            waiting: RefCell::default(),
            is_empty: Cell::new(true),
            added: Cell::new(0),
            depth: Cell::new(0),
        }
    }
}

impl<C: ?Sized, S> Cleanups<C, S> {
    /// How many have ever been added. It wraps.
    pub(crate) fn added(&self) -> usize {
        self.added.get()
    }

    #[inline(always)]
    pub(crate) fn is_empty(&self) -> bool {
        self.is_empty.get()
    }

    pub(crate) fn push(&self, cleanup: WaitingCleanup<C, S>) {
        self.waiting.borrow_mut().push_back(cleanup);
        self.is_empty.set(false);
        self.added.set(self.added().wrapping_add(1));
    }

    pub(crate) fn pop(&self) -> Option<WaitingCleanup<C, S>> {
        let mut waiting = self.waiting.borrow_mut();
        self.is_empty.set(waiting.len() <= 1);
        waiting.pop_front()
    }

    /// Lets a long chain go on.
    #[cold]
    pub(crate) fn start_round(&self) {
        if let Some(first) = self.waiting.borrow_mut().front_mut() {
            first.depth = 0;
        }
    }

    /// The position of the first. `None` if none waits, or it must wait for the next round.
    pub(crate) fn next_in_round(&self) -> Option<u64> {
        self.waiting.borrow().front().filter(|it| it.depth < LONGEST_CHAIN).map(|it| it.position)
    }

    pub(crate) fn first_identity(&self) -> Option<Identity> {
        self.waiting.borrow().front().map(|first| first.identity.clone())
    }

    pub(crate) fn first_scope(&self) -> Option<S>
    where
        S: Clone,
    {
        self.waiting.borrow().front().map(|first| first.scope.clone())
    }

    /// Shows `visit` the newest `count`. It must run no user code.
    pub(crate) fn each_of_newest(&self, count: usize, visit: impl FnMut(&WaitingCleanup<C, S>)) {
        self.waiting.borrow().iter().rev().take(count).for_each(visit);
    }
}
