//! Spare blocks of one kind, as a table that counts toward the limit.

use super::{InScope, Linked, Shrink, Spares, Table};
use crate::raw::Shared;

/// It has room for one more item when it has a spare block.
pub(crate) struct Blocks<T: Linked<InScope>> {
    spares: Spares<T>,
    bytes_each: usize,
    make: Box<dyn Fn() -> Option<Shared<T>>>,
}

impl<T: Linked<InScope>> Blocks<T> {
    pub(crate) fn new(bytes_each: usize, make: impl Fn() -> Option<Shared<T>> + 'static) -> Self {
        Self { spares: Spares::default(), bytes_each, make: Box::new(make) }
    }

    /// It must have room.
    #[inline(always)]
    pub(crate) fn take(&self) -> Shared<T> {
        self.spares.pop().expect("room is made before work is added")
    }

    #[inline(always)]
    pub(crate) fn put(&self, block: Shared<T>) {
        self.spares.push(block);
    }
}

impl<T: Linked<InScope>> Table for Blocks<T> {
    fn bytes(&self) -> usize {
        self.spares.len() * self.bytes_each
    }

    #[inline(always)]
    fn has_room(&self) -> bool {
        self.spares.len() > 0
    }

    fn grown_bytes(&self) -> usize {
        self.bytes_each
    }

    fn grow(&self) -> Option<()> {
        (self.make)().map(|block| self.spares.push(block))
    }

    fn shrink(&self, how: Shrink) {
        self.spares.free(if let Shrink::Idle { most } = how { most } else { usize::MAX });
    }
}
