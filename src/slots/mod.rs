//! Keyed calls, and the next-frame calls that do not lie in pages.

mod slot;
mod store;

pub(crate) use slot::{Slot, SlotState};
pub(crate) use store::Slots;
