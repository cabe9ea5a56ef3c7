//! Small helpers that know nothing of queues.

mod nesting;
mod panics;
mod spill;
mod stack;
pub(crate) mod steps;
pub(crate) mod streak;
mod usage;

pub(crate) use nesting::{Nested, Nesting};
pub(crate) use panics::FirstPanic;
pub(crate) use spill::SpillVec;
pub(crate) use stack::Stack;
pub(crate) use usage::Usage;
