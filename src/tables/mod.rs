//! Safe containers for the work that waits outside the pages.
//!
//! They are written here because the byte limit must know what each will allocate before it does,
//! and because an empty std or hashbrown map points to a static in the library that made it.
//!
//! Those that hold memory share five methods:
//!
//! - `bytes`: what it holds from the allocator.
//! - `growth`: what `grow` would allocate.
//! - `grow`: makes room for one more item, or gives `None` if the allocator refuses.
//! - `free_idle`: frees what it can without allocating.
//! - `shrink_to_fit`: frees all it can.

mod arena;
mod index;
mod list;
mod timeline;

pub(crate) use arena::Arena;
pub(crate) use index::{Hashed, Index};
pub(crate) use list::{Link, Linked, List};
pub(crate) use timeline::Timeline;

/// Names an item in an arena. No serial is used twice, so a stale id never matches a new item.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Id {
    pub(crate) serial: u64,
    pub(crate) index: u32,
}

/// The capacity that a full table grows to.
pub(crate) fn next_capacity(capacity: usize) -> usize {
    capacity.saturating_add(capacity / 2).max(4)
}

/// The room that a list needs for `len` items if it also keeps dead ones until it is full.
/// The extra quarter lets each purge make room for many pushes.
pub(crate) fn with_slack(len: usize) -> usize {
    len + len / 4
}

/// The bytes that a table of `T` must allocate before it can take one more.
pub(crate) fn growth<T>(len: usize, capacity: usize) -> usize {
    if len < capacity { 0 } else { next_capacity(len).saturating_mul(size_of::<T>()) }
}
