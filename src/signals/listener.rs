//! The kind of receiver that needs no queue: a listener's buffer.

use std::cell::{Cell, RefCell};
use std::collections::{LinkedList, VecDeque};
use std::rc::Rc;
use std::task::{Poll, Waker, ready};

use super::audience::{Audience, Membership, Receiver};
use crate::base::{Stack, streak};
use crate::values::PushError;

/// What a listener holds by default: this many bytes of values, or this many values if that is more.
const BACKLOG_BYTES: usize = 4 << 20;
const LEAST_BACKLOG: usize = 1024;
/// The room that one keeps once it has been drained.
const KEPT_BYTES: usize = 64 << 10;

/// What it does with a value when it is full.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum WhenFull {
    Refuse,
    DropOldest,
}

/// The values that have not been read, oldest first.
struct Unread<T> {
    values: VecDeque<T>,
    /// Those that came after the allocator had refused to grow `values`.
    spilled: LinkedList<T>,
}

impl<T> Unread<T> {
    #[inline(always)]
    fn len(&self) -> usize {
        self.values.len() + self.spilled.len()
    }

    /// It holds fewer than `backlog`.
    #[inline(always)]
    fn push(&mut self, value: T, backlog: usize) {
        let len = self.values.len();
        let grow = |values: &mut VecDeque<T>| {
            values.try_reserve_exact(len.max(4).min(backlog - len)).is_ok()
        };
        if self.spilled.is_empty() && (len < self.values.capacity() || grow(&mut self.values)) {
            self.values.push_back(value);
        } else {
            self.spilled.push_back(value);
        }
    }

    #[inline(always)]
    fn pop(&mut self) -> Option<T> {
        let Some(value) = self.values.pop_front() else { return self.spilled.pop_front() };
        if self.values.capacity() > values_in::<T>(KEPT_BYTES) && self.values.is_empty() {
            self.values = VecDeque::new();
            // Without it, it only grows again.
            _ = self.values.try_reserve_exact(values_in::<T>(KEPT_BYTES));
        }
        Some(value)
    }
}

const fn values_in<T>(bytes: usize) -> usize {
    if size_of::<T>() == 0 { usize::MAX } else { bytes / size_of::<T>() }
}

/// What a listener shares with its signal.
struct Heard<T> {
    unread: RefCell<Unread<T>>,
    backlog: Cell<usize>,
    when_full: WhenFull,
    /// A resume, and how many values have come in it. Reading those may be a loop that feeds itself.
    fresh: Cell<(u64, usize)>,
    waiter: Cell<Option<Waker>>,
    has_ended: Cell<bool>,
}

impl<T> Heard<T> {
    #[inline]
    fn wake(&self) {
        if let Some(waiter) = self.waiter.take() {
            waiter.wake();
        }
    }

    /// How many of the newest values have come since the present resume began.
    #[inline(always)]
    fn fresh(&self) -> usize {
        let (resume, count) = self.fresh.get();
        if resume == streak::resumes() { count } else { 0 }
    }

    /// Gives the values that no longer fit, since dropping them is user code.
    #[cold]
    fn make_room(&self) -> Result<Stack<T>, PushError> {
        if self.when_full == WhenFull::Refuse || self.backlog.get() == 0 {
            return Err(PushError::Full);
        }
        let (mut unread, mut oldest) = (self.unread.borrow_mut(), Stack::default());
        (self.backlog.get()..=unread.len())
            .filter_map(|_| unread.pop())
            .for_each(|it| oldest.push(it));
        Ok(oldest)
    }
}

impl<T> Receiver<T> for Heard<T> {
    fn receive(&self, value: T) -> Result<(), PushError> {
        let is_full = self.unread.borrow().len() >= self.backlog.get();
        let _dropped_last = if is_full { Some(self.make_room()?) } else { None };
        self.unread.borrow_mut().push(value, self.backlog.get());
        self.fresh.set((streak::resumes(), self.fresh().saturating_add(1)));
        self.wake();
        Ok(())
    }

    fn end(&self) {
        self.has_ended.set(true);
        self.wake();
    }
}

/// What a `Listener` holds.
pub(crate) struct Listening<T> {
    /// First, so that it has left when its values' destructors run.
    _seat: Membership<T>,
    heard: Rc<Heard<T>>,
}

impl<T: 'static> Listening<T> {
    pub(crate) fn new(audience: &Rc<Audience<T>>, when_full: WhenFull) -> Self {
        let backlog = match when_full {
            WhenFull::Refuse => values_in::<T>(BACKLOG_BYTES).max(LEAST_BACKLOG),
            WhenFull::DropOldest => 1,
        };
        let heard = Rc::new(Heard {
            unread: RefCell::new(Unread { values: VecDeque::new(), spilled: LinkedList::new() }),
            backlog: Cell::new(backlog),
            when_full,
            fresh: Cell::default(),
            waiter: Cell::new(None),
            has_ended: Cell::new(false),
        });
        Self { _seat: audience.join(heard.clone()), heard }
    }
}

impl<T> Listening<T> {
    #[inline(always)]
    pub(crate) fn len(&self) -> usize {
        self.heard.unread.borrow().len()
    }

    pub(crate) fn has_ended(&self) -> bool {
        self.heard.has_ended.get()
    }

    pub(crate) fn set_backlog(&self, values: usize) {
        self.heard.backlog.set(values);
    }

    #[inline]
    pub(crate) fn pop(&self) -> Option<T> {
        self.heard.unread.borrow_mut().pop()
    }

    #[inline]
    pub(crate) fn poll(&self, waker: &Waker) -> Poll<Option<T>> {
        let is_waiting = || self.len() == 0 && !self.has_ended();
        if is_waiting() {
            self.heard.waiter.set(Some(waker.clone()));
            // Look again: cloning or dropping a waker is user code, which might have emitted.
            if is_waiting() {
                return Poll::Pending;
            }
        }
        if self.len() <= self.heard.fresh() {
            ready!(streak::pass(waker));
        }
        Poll::Ready(self.pop())
    }

    #[inline]
    pub(crate) fn forget_waiter(&self) {
        self.heard.waiter.set(None);
    }
}
