//! The failures that a flush has yet to deliver.

use std::any::Any;
use std::cell::{Cell, RefCell};
use std::collections::LinkedList;

use crate::values::Failure;

type Inspect = fn(&dyn Any) -> Option<Box<dyn Any + Send + Sync>>;

#[derive(Default)]
pub(crate) struct Failures {
    /// Linked, so that adding one needs no large allocation.
    pending: RefCell<LinkedList<Failure>>,
    /// Spares the flush a borrow after each call.
    is_pending: Cell<bool>,
    catches_panics: Cell<bool>,
    /// Says what a failure keeps of an error.
    pub(crate) inspect: Cell<Option<Inspect>>,
}

impl Failures {
    /// Whether a panic becomes a failure, rather than unwinding from the flush.
    #[inline(always)]
    pub(crate) fn catches_panics(&self) -> bool {
        self.catches_panics.get()
    }

    pub(crate) fn catch_panics(&self) {
        self.catches_panics.set(true);
    }

    #[inline(always)]
    pub(crate) fn is_pending(&self) -> bool {
        self.is_pending.get()
    }

    pub(crate) fn push(&self, failure: Failure) {
        self.pending.borrow_mut().push_back(failure);
        self.is_pending.set(true);
    }

    pub(crate) fn pop(&self) -> Option<Failure> {
        let mut pending = self.pending.borrow_mut();
        self.is_pending.set(pending.len() > 1);
        pending.pop_front()
    }
}
