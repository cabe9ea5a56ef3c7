//! Safe containers for the work that waits outside the pages. None of them knows what it holds.
//!
//! They are written here because the byte limit must know what each will allocate before it does,
//! and because an empty std or hashbrown map points to a static in the library that made it.

mod arena;
mod blocks;
mod index;
mod list;
mod sorter;
mod spares;
mod table;
mod turns;

pub(crate) use arena::Arena;
pub(crate) use blocks::Blocks;
pub(crate) use index::Index;
pub(crate) use list::{Chain, InLine, InScope, Link, Linked, List};
pub(crate) use sorter::Sorter;
pub(crate) use spares::Spares;
pub(crate) use table::{Container, Shrink, Table, next_capacity};
pub(crate) use turns::{Ticketed, Turns};
