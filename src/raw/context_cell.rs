//! Lets a coroutine reach the context of whoever is polling it.
//!
//! The cell holds the pointer of the innermost `lend` that has not returned, and `borrow` takes that
//! out while it is in use. A `lend` inside another sets the outer pointer aside, or its absence, and
//! puts that back as it ends.
//!
//! On one stack, lends and borrows end in the reverse order of their beginnings. A stackful fiber can
//! break that by suspending inside one. So each checks as it ends that it is the innermost, and
//! otherwise aborts:
//!
//! - Each remembers the `depth` of lends at which it began, and ends only at that depth. So the lends
//!   that live have the depths 1, 2, 3 and so on, and a pointer goes back only to the lend it came from.
//! - A lend ends only if its pointer is back in the cell, so no borrow outlives it.

use std::cell::Cell;
use std::ptr::NonNull;

pub(crate) struct ContextCell<C: ?Sized> {
    context: Cell<Option<NonNull<C>>>,
    depth: Cell<usize>,
}

/// Ends a `lend`, also when unwinding.
struct Recall<'a, C: ?Sized> {
    cell: &'a ContextCell<C>,
    outer: Option<NonNull<C>>,
    depth: usize,
}

impl<C: ?Sized> Drop for Recall<'_, C> {
    #[inline(always)]
    fn drop(&mut self) {
        if self.cell.depth.get() != self.depth || self.cell.context.replace(self.outer).is_none() {
            out_of_order();
        }
        self.cell.depth.set(self.depth - 1);
    }
}

/// Ends a `borrow`, also when unwinding.
struct GiveBack<'a, C: ?Sized> {
    cell: &'a ContextCell<C>,
    context: NonNull<C>,
    depth: usize,
}

impl<C: ?Sized> Drop for GiveBack<'_, C> {
    #[inline(always)]
    fn drop(&mut self) {
        if self.cell.depth.get() != self.depth {
            out_of_order();
        }
        self.cell.context.set(Some(self.context));
    }
}

/// A panic cannot leave an `extern "C"` function, so this gives its reason and then aborts.
#[cold]
extern "C" fn out_of_order() -> ! {
    panic!(
        "the queue went on while a fiber was still inside `Co::with` or `start_now`; \
         the context cannot be taken back, so the process must abort"
    );
}

impl<C: ?Sized> ContextCell<C> {
    pub(crate) fn new() -> Self {
        Self { context: Cell::new(None), depth: Cell::new(0) }
    }

    /// Makes `context` available to `borrow` while `during` runs.
    #[inline(always)]
    pub(crate) fn lend<R>(&self, context: &mut C, during: impl FnOnce() -> R) -> R {
        // Each lend that lives has a stack frame, unless a fiber was leaked with it.
        let depth = self.depth.get().checked_add(1).unwrap_or_else(|| out_of_order());
        self.depth.set(depth);
        let outer = self.context.replace(Some(NonNull::from(context)));
        let _recall = Recall { cell: self, outer, depth };
        during()
    }

    /// `None` if nothing is lent, or it is already borrowed.
    #[inline]
    pub(crate) fn borrow<R>(&self, with: impl FnOnce(&mut C) -> R) -> Option<R> {
        let mut context = self.context.take()?;
        let _give_back = GiveBack { cell: self, context, depth: self.depth.get() };
        // SAFETY: the pointer's `lend` holds the exclusive borrow, and cannot end until the pointer is
        // back. Nothing else has the pointer meanwhile, and the reference cannot outlive `with`.
        Some(with(unsafe { context.as_mut() }))
    }
}
