//! Where accepted work is kept, and how it is found again.
//!
//! A store never runs or drops user code. It hands that up to the engine.

mod blocks;
mod budget;
mod cancels;
mod coroutines;
mod names;
mod scopes;
mod slots;
mod timers;

pub(crate) use budget::Budget;
pub(crate) use cancels::{Cancels, Sweep, Victims};
pub(crate) use coroutines::Coroutines;
pub(crate) use names::hash_name;
pub(crate) use scopes::{Pace, ScopeState, Scopes};
pub(crate) use slots::Slots;
pub(crate) use timers::Timers;
