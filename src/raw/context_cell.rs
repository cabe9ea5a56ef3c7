//! Lets a coroutine reach the context of the flush that is polling it.
//!
//! The cell holds a pointer only while the `lend` that stored it has not returned, and `borrow`
//! takes the pointer out while it is in use. On one stack, a `borrow` always ends before the `lend`
//! around it. A stackful fiber can break that by suspending inside `borrow`. So `lend` ends only if
//! it finds the pointer back in the cell, and otherwise aborts.

use std::cell::Cell;
use std::ptr::NonNull;

pub(crate) struct ContextCell<C: ?Sized> {
    context: Cell<Option<NonNull<C>>>,
    is_lent: Cell<bool>,
}

/// Ends a `lend`, also when unwinding.
struct Recall<'a, C: ?Sized>(&'a ContextCell<C>);

impl<C: ?Sized> Drop for Recall<'_, C> {
    #[inline(always)]
    fn drop(&mut self) {
        if self.0.context.take().is_none() {
            still_borrowed();
        }
        self.0.is_lent.set(false);
    }
}

/// A panic cannot leave an `extern "C"` function, so this gives its reason and then aborts.
#[cold]
extern "C" fn still_borrowed() -> ! {
    panic!(
        "the flush went on while a fiber was still inside `Co::with`; \
         the context cannot be taken back, so the process must abort"
    );
}

/// Ends a `borrow`, also when unwinding.
struct GiveBack<'a, C: ?Sized>(&'a ContextCell<C>, NonNull<C>);

impl<C: ?Sized> Drop for GiveBack<'_, C> {
    #[inline(always)]
    fn drop(&mut self) {
        self.0.context.set(Some(self.1));
    }
}

impl<C: ?Sized> ContextCell<C> {
    pub(crate) fn new() -> Self {
        Self { context: Cell::new(None), is_lent: Cell::new(false) }
    }

    /// Makes `context` available to `borrow` while `during` runs.
    ///
    /// # Panics
    /// Inside another `lend`.
    #[inline(always)]
    pub(crate) fn lend<R>(&self, context: &mut C, during: impl FnOnce() -> R) -> R {
        assert!(!self.is_lent.replace(true), "the context is lent once at a time");
        self.context.set(Some(NonNull::from(context)));
        let _recall = Recall(self);
        during()
    }

    /// `None` if nothing is lent, or it is already borrowed.
    #[inline]
    pub(crate) fn borrow<R>(&self, with: impl FnOnce(&mut C) -> R) -> Option<R> {
        let mut context = self.context.take()?;
        let _give_back = GiveBack(self, context);
        // SAFETY: `lend` holds the exclusive borrow, and cannot end until the pointer is back. The
        // cell is empty meanwhile, and the reference cannot outlive `with`.
        Some(with(unsafe { context.as_mut() }))
    }
}
