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

/// A container whose memory counts toward the limit.
pub(crate) trait Table {
    /// What it holds from the allocator.
    fn bytes(&self) -> usize;
    /// What `grow` would allocate. Zero if it has room for one more item.
    fn growth(&self) -> usize;
    /// Makes room for one more item, or gives `None` if the allocator refuses.
    fn grow(&mut self) -> Option<()>;
    /// Never fails: if the allocator refuses a smaller block, it keeps the one it has.
    fn shrink(&mut self, how: Shrink);
}

/// The capacity for a list that must hold `needed` items. The step is small, as the limit must
/// hold both blocks while a list grows.
pub(crate) fn next_capacity(needed: usize) -> usize {
    needed.saturating_add(needed / 5 + 3)
}

/// Lets a store list its tables of different types.
pub(crate) type AnyTable<'a> = &'a RefCell<dyn Table>;

/// Grows `table`, and checks that it takes no more than it said.
#[cfg(test)]
pub(super) fn check_growth(table: &mut impl Table) {
    let (before, growth) = (table.bytes(), table.growth());
    table.grow().unwrap();
    assert!((before..=before + growth).contains(&table.bytes()));
    assert_eq!((table.growth(), table.bytes() > before), (0, growth > 0));
}
