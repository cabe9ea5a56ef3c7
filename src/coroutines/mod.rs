//! Coroutines: their blocks and bodies, how they are found by name, and the insides of their waits.

mod body;
mod coroutine;
mod families;
mod ids;
mod names;
mod notes;
mod phases;
mod store;
mod waiter;
mod waits;

pub(crate) use body::{Body, BodyMemory, BoxRoom, BoxedBody, Output, OutputRoom};
pub(crate) use coroutine::{Coroutine, CoroutineId, CoroutineState, QueueClock, ScopeTime, Timer};
pub(crate) use families::Families;
pub(crate) use notes::{Note, Notes};
pub(crate) use phases::{Phase, PhaseWait, Phases};
pub(crate) use store::{Coroutines, ScopeTree};
pub(crate) use waiter::Waiter;
pub(crate) use waits::{FrameWait, Grid, TimeWait};
