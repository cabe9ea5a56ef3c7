//! What a flush must see to besides the lane's calls. One word tells it whether there is anything.

use std::cell::{Cell, RefCell};
use std::collections::LinkedList;

use super::identity::Identity;
use crate::raw::Origin;
use crate::values::{Failure, WorkLabel};

/// There may be turns, deadlines that are due, or a closed scope to take out of the tree.
const TURNS: u8 = 1;
/// The wake hook may have fired since it was last armed.
const ARMING: u8 = 2;
/// Each of these is set exactly while its list holds something.
const CLEANUPS: u8 = 4;
const CLOSES: u8 = 8;
const FAILURES: u8 = 16;
/// The last flush left work.
const BACKLOG: u8 = 32;
/// A chain of clean-ups is being counted.
const CHAIN: u8 = 64;

pub(crate) type Undo<C> = Box<dyn FnOnce(&mut C)>;

pub(crate) struct WaitingCleanup<C: ?Sized, S> {
    pub(crate) undo: Undo<C>,
    pub(crate) scope: S,
    /// That of its coroutine.
    pub(crate) identity: Identity,
    pub(crate) origin: Origin,
    /// Where the lane ended when its guard was dropped.
    pub(crate) position: u64,
    /// How many guards had been made before its own.
    pub(crate) guard: u64,
}

/// Linked, so that adding one needs no large allocation.
type ChoreList<T> = RefCell<LinkedList<T>>;

/// Its *chores* are the clean-ups, closes and failures. They come before other work, and are never
/// refused. `S` is a handle to a scope.
pub(crate) struct Agenda<C: ?Sized, S> {
    bits: Cell<u8>,
    cleanups: ChoreList<WaitingCleanup<C, S>>,
    closes: ChoreList<S>,
    failures: ChoreList<Failure>,
}

impl<C: ?Sized, S> Default for Agenda<C, S> {
    fn default() -> Self {
        let (bits, cleanups, closes, failures) = Default::default();
        Self { bits, cleanups, closes, failures }
    }
}

impl<C: ?Sized, S> Agenda<C, S> {
    #[inline(always)]
    fn has(&self, bits: u8) -> bool {
        self.bits.get() & bits != 0
    }

    #[inline(always)]
    fn set(&self, bit: u8, is_on: bool) {
        self.bits.set(if is_on { self.bits.get() | bit } else { self.bits.get() & !bit });
    }

    fn push<T>(&self, list: &ChoreList<T>, bit: u8, chore: T) {
        list.borrow_mut().push_back(chore);
        self.set(bit, true);
    }

    fn pop<T>(&self, list: &ChoreList<T>, bit: u8) -> Option<T> {
        let mut list = list.borrow_mut();
        self.set(bit, list.len() > 1);
        list.pop_front()
    }

    #[inline(always)]
    pub(crate) fn is_empty(&self) -> bool {
        self.bits.get() == 0
    }

    #[inline(always)]
    pub(crate) fn has_chores(&self) -> bool {
        self.has(CLEANUPS | CLOSES | FAILURES)
    }

    #[inline(always)]
    pub(crate) fn has_only_turns(&self) -> bool {
        !self.has(!(TURNS | BACKLOG))
    }

    #[inline(always)]
    pub(crate) fn has_cleanups(&self) -> bool {
        self.has(CLEANUPS)
    }

    #[inline(always)]
    pub(crate) fn has_closes_or_failures(&self) -> bool {
        self.has(CLOSES | FAILURES)
    }

    /// Whether a flush has something to do between two pieces of work.
    #[inline(always)]
    pub(crate) fn needs_settling(&self) -> bool {
        self.has(CLOSES | FAILURES | CHAIN)
    }

    pub(crate) fn set_has_chain(&self, has_chain: bool) {
        self.set(CHAIN, has_chain);
    }

    pub(crate) fn closes_and_failures(&self) -> usize {
        self.closes.borrow().len() + self.failures.borrow().len()
    }

    /// The work of the first failure, or else the first scope that is to be closed.
    pub(crate) fn first_label(&self, of_close: impl FnOnce(&S) -> WorkLabel) -> Option<WorkLabel> {
        let failed = self.failures.borrow().front().map(|it| it.work.clone());
        failed.or_else(|| self.closes.borrow().front().map(of_close))
    }

    #[inline(always)]
    pub(crate) fn note_turns(&self) {
        self.set(TURNS, true);
    }

    #[inline(always)]
    pub(crate) fn end_flush(&self, leaves_work: bool) {
        self.set(TURNS | BACKLOG, leaves_work);
    }

    pub(crate) fn forget_backlog(&self) {
        self.set(BACKLOG, false);
    }

    #[inline(always)]
    pub(crate) fn has_backlog(&self) -> bool {
        self.has(BACKLOG)
    }

    #[inline(always)]
    pub(crate) fn ask_for_arming(&self) {
        self.set(ARMING, true);
    }

    #[inline(always)]
    pub(crate) fn take_arming(&self) -> bool {
        self.bits.replace(self.bits.get() & !ARMING) & ARMING != 0
    }

    pub(crate) fn push_cleanup(&self, cleanup: WaitingCleanup<C, S>) {
        self.push(&self.cleanups, CLEANUPS, cleanup);
    }

    pub(crate) fn pop_cleanup(&self) -> Option<WaitingCleanup<C, S>> {
        self.pop(&self.cleanups, CLEANUPS)
    }

    /// `look` must run no user code, like `visit` below.
    pub(crate) fn first_cleanup<R>(
        &self,
        look: impl FnOnce(&mut WaitingCleanup<C, S>) -> R,
    ) -> Option<R> {
        self.cleanups.borrow_mut().front_mut().map(look)
    }

    pub(crate) fn each_newest_cleanup(
        &self,
        count: usize,
        visit: impl FnMut(&WaitingCleanup<C, S>),
    ) {
        self.cleanups.borrow().iter().rev().take(count).for_each(visit);
    }

    pub(crate) fn push_close(&self, scope: S) {
        self.push(&self.closes, CLOSES, scope);
    }

    pub(crate) fn pop_close(&self) -> Option<S> {
        self.pop(&self.closes, CLOSES)
    }

    pub(crate) fn push_failure(&self, failure: Failure) {
        self.push(&self.failures, FAILURES, failure);
    }

    pub(crate) fn pop_failure(&self) -> Option<Failure> {
        self.pop(&self.failures, FAILURES)
    }
}
