//! Counts how often something is on the stack.

use std::cell::Cell;

#[derive(Default)]
pub(crate) struct Nesting(Cell<u32>);

/// Leaves when it is dropped. On fibers, that may happen in any order.
#[must_use]
pub(crate) struct Nested<'a>(&'a Nesting);

impl Nesting {
    #[inline(always)]
    pub(crate) fn depth(&self) -> u32 {
        self.0.get()
    }

    #[inline(always)]
    pub(crate) fn enter(&self) -> Nested<'_> {
        self.0.set(self.depth() + 1);
        Nested(self)
    }
}

impl Drop for Nested<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        self.0.0.set(self.0.depth() - 1);
    }
}
