//! The blocks that hold work outside the pages, and the futures that wait for time.
//!
//! Each block is one allocation, which is kept for reuse when its work ends. None of them knows the
//! context type.

mod body;
mod coroutine;
mod identity;
mod ready;
mod slot;
mod task_work;
mod turn;
mod waits;

pub(crate) use body::{BodyMemory, BoxRoom, BoxedBody, Output, Room};
pub(crate) use coroutine::{
    Coroutine, CoroutineId, CoroutineState, DescribeError, QueueClock, ScopeTime, Timer,
};
pub(crate) use identity::Identity;
pub(crate) use ready::{Ready, Source};
pub(crate) use slot::{Slot, SlotState};
#[cfg(test)]
pub(crate) use task_work::no_host;
pub(crate) use task_work::{TaskHost, TaskWork};
pub(crate) use turn::{Turn, Work};
pub(crate) use waits::{FrameWait, Grid, TimeWait};
