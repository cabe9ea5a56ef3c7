//! Small helpers that know nothing of queues.

mod panics;
mod spill;
pub(crate) mod steps;

pub(crate) use panics::FirstPanic;
pub(crate) use spill::SpillVec;
