//! Finds out what is wrong: what is slow, and what keeps a flush from ending.
//!
//! All of it copies the names that it keeps, so it outlives the library of the work that it names.

mod allowance;
mod guard;
mod profiler;
mod tally;
mod trace;
mod wall_clock;
mod watch;

pub(crate) use allowance::Allowance;
pub(crate) use guard::{RunawayGuard, RunawayLimits};
pub(crate) use profiler::Profiling;
pub(crate) use tally::Tally;
pub(crate) use trace::Tracer;
pub(crate) use wall_clock::{Moment, WallClock};
pub(crate) use watch::Watch;
