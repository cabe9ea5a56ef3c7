//! Lets a coroutine reach the context of the flush that is polling it.
//!
//! The cell holds a pointer only while the `lend` that stored it is on the stack, and `borrow` takes
//! the pointer out while it is in use. Both put back what they found, also when unwinding.

use std::cell::Cell;
use std::ptr::NonNull;

pub(crate) struct Loan<C: ?Sized>(Cell<Option<NonNull<C>>>);

struct Restore<'a, C: ?Sized>(&'a Loan<C>, Option<NonNull<C>>);

impl<C: ?Sized> Drop for Restore<'_, C> {
    #[inline]
    fn drop(&mut self) {
        self.0.0.set(self.1);
    }
}

impl<C: ?Sized> Loan<C> {
    pub(crate) fn new() -> Self {
        Self(Cell::new(None))
    }

    /// Makes `context` available to `borrow` while `during` runs.
    #[inline]
    pub(crate) fn lend<R>(&self, context: &mut C, during: impl FnOnce() -> R) -> R {
        let _restore = Restore(self, self.0.replace(Some(NonNull::from(context))));
        during()
    }

    /// `None` if nothing is lent, or it is already borrowed.
    #[inline]
    pub(crate) fn borrow<R>(&self, with: impl FnOnce(&mut C) -> R) -> Option<R> {
        let mut context = self.0.take()?;
        let _restore = Restore(self, Some(context));
        // SAFETY: `lend` holds the exclusive borrow further up this thread's stack, the cell is
        // empty meanwhile, and the reference cannot outlive `with`.
        Some(with(unsafe { context.as_mut() }))
    }
}
