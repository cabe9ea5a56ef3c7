//! What the containers that hold memory have in common.

use std::cell::RefCell;

/// How hard to shrink.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Shrink {
    /// Only as far as that needs no allocation, no time for items that stay, and at most this many
    /// steps.
    Idle { most: usize },
    /// As far as the allocator permits.
    Fully,
}

/// Something whose memory counts toward the limit.
pub(crate) trait Table {
    /// What it holds from the allocator.
    fn bytes(&self) -> usize;
    /// Whether one more item fits as it is.
    fn has_room(&self) -> bool;
    /// What it would hold after `grow`. Ask only if it has no room.
    fn grown_bytes(&self) -> usize;
    /// Makes room in a table that has none, or gives `None` if the allocator refuses.
    fn grow(&self) -> Option<()>;
    /// Never fails: if the allocator refuses a smaller block, it keeps the one it has.
    fn shrink(&self, how: Shrink);
}

/// A [`Table`] that needs a `RefCell` around it. The methods mean the same.
pub(crate) trait Container {
    fn bytes(&self) -> usize;
    fn has_room(&self) -> bool;
    fn grown_bytes(&self) -> usize;
    fn grow(&mut self) -> Option<()>;
    fn shrink(&mut self, how: Shrink);
}

impl<T: Container> Table for RefCell<T> {
    fn bytes(&self) -> usize {
        self.borrow().bytes()
    }

    #[inline(always)]
    fn has_room(&self) -> bool {
        // An exclusive borrow is the cheaper check, and the next use needs one anyway.
        self.borrow_mut().has_room()
    }

    fn grown_bytes(&self) -> usize {
        self.borrow().grown_bytes()
    }

    fn grow(&self) -> Option<()> {
        self.borrow_mut().grow()
    }

    fn shrink(&self, how: Shrink) {
        self.borrow_mut().shrink(how);
    }
}

/// The capacity for a list that must hold `needed` items. The step is small, as the limit must
/// hold both blocks while a list grows.
pub(crate) fn next_capacity(needed: usize) -> usize {
    needed.saturating_add(needed / 5 + 4)
}

/// Grows `table`, and checks that it takes no more than it said.
#[cfg(test)]
pub(super) fn check_growth(table: &mut impl Container) {
    if !table.has_room() {
        let grown = table.grown_bytes();
        table.grow().unwrap();
        assert!(table.has_room() && table.bytes() <= grown);
    }
}
