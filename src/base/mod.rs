//! Small helpers that know nothing of queues.

mod panics;
mod spill;
pub(crate) mod steps;
mod usage;

pub(crate) use panics::FirstPanic;
pub(crate) use spill::SpillVec;
pub(crate) use usage::Usage;
