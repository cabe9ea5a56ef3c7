//! Small helpers that know nothing of queues.

mod panics;
mod spill;
mod stack;
pub(crate) mod steps;
mod usage;

pub(crate) use panics::FirstPanic;
pub(crate) use spill::SpillVec;
pub(crate) use stack::Stack;
pub(crate) use usage::Usage;
