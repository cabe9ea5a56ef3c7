//! The kind of receiver that needs no queue: a listener's buffer.

use std::cell::{Cell, RefCell};
use std::collections::{LinkedList, VecDeque};
use std::rc::Rc;
use std::task::{Poll, Waker};

use super::audience::{Audience, Membership, Receiver};
use crate::values::PushError;

/// What a listener has heard, and has yet to give.
struct Heard<T> {
    values: RefCell<VecDeque<T>>,
    /// Those that came after the allocator had refused to grow `values`.
    spilled: RefCell<LinkedList<T>>,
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
}

impl<T> Receiver<T> for Heard<T> {
    fn receive(&self, value: T) -> Result<(), PushError> {
        {
            let (mut values, mut spilled) = (self.values.borrow_mut(), self.spilled.borrow_mut());
            if spilled.is_empty() && values.try_reserve(1).is_ok() {
                values.push_back(value);
            } else {
                spilled.push_back(value);
            }
        }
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
    pub(crate) fn new(audience: &Rc<Audience<T>>) -> Self {
        let heard = Rc::new(Heard {
            values: RefCell::default(),
            spilled: RefCell::default(),
            waiter: Cell::new(None),
            has_ended: Cell::new(false),
        });
        Self { _seat: audience.join(heard.clone()), heard }
    }
}

impl<T> Listening<T> {
    pub(crate) fn len(&self) -> usize {
        self.heard.values.borrow().len() + self.heard.spilled.borrow().len()
    }

    pub(crate) fn has_ended(&self) -> bool {
        self.heard.has_ended.get()
    }

    #[inline]
    pub(crate) fn pop(&self) -> Option<T> {
        let value = self.heard.values.borrow_mut().pop_front();
        value.or_else(|| self.heard.spilled.borrow_mut().pop_front())
    }

    #[inline]
    pub(crate) fn poll(&self, waker: &Waker) -> Poll<Option<T>> {
        let is_waiting = || self.len() == 0 && !self.has_ended();
        if is_waiting() {
            self.heard.waiter.set(Some(waker.clone()));
        }
        // Look again: cloning or dropping a waker is user code, which might have emitted.
        if is_waiting() { Poll::Pending } else { Poll::Ready(self.pop()) }
    }

    #[inline]
    pub(crate) fn forget_waiter(&self) {
        self.heard.waiter.set(None);
    }
}
