//! Admits work, runs it and cancels it. This is the only place that runs or drops user code, and
//! all of it is safe code.
//!
//! Plain calls wait in the lane's pages. Other work waits in a block of its own, which a store
//! keeps. A block that is ready takes a *turn*, which notes where the lane ended at that moment, and
//! a flush merges turns and calls by position. So becoming ready needs no memory.
//!
//! No lock is held and nothing is borrowed while user code runs.
//!
//! Each file uses only those above it:
//!
//! | File | Job |
//! |---|---|
//! | `state` | The parts of a queue, and what is ready in it |
//! | `reclaim` | Gives idle memory back |
//! | `collect` | Takes in other threads' work, and tells a sleeping loop of our own |
//! | `admit` | Finds room for work, or refuses it |
//! | `end` | Takes work and closed scopes out of the stores |
//! | `cancel` | Cancels scopes and tasks |
//! | `stop` | Cancels coroutines by name |
//! | `task` | What a `Task` holds |
//! | `push` | Adds each kind of work |
//! | `named` | Counts a call's long name toward the limit |
//! | `signal` | Gives an emitted value to each receiver |
//! | `connection` | Connects a handler to a signal |
//! | `time` | Starts frames |
//! | `catch_up` | Makes game time follow the wall clock |
//! | `seal` | Closes scopes to other threads |
//! | `pace` | Pauses, scales and moves scopes |
//! | `phase` | Begins and ends the flush of a phase |
//! | `cleanup` | Runs clean-ups, at once or later |
//! | `run` | Runs the next calls or turns |
//! | `close_soon` | Closes scopes between two pieces of work |
//! | `after_each` | Runs the hook that follows each piece of work |
//! | `inspect` | Looks at waiting work, for reports and runaways |
//! | `observe` | Runs one piece of work for a profile or that hook |
//! | `flush` | Runs round after round, in bulk or step by step |
//! | `runaway` | Ends a flush that does not end by itself |

mod admit;
mod after_each;
mod budget;
mod cancel;
mod catch_up;
mod cleanup;
mod close_soon;
mod collect;
mod connection;
mod end;
mod flush;
mod inspect;
mod named;
mod observe;
mod pace;
mod phase;
mod push;
mod reclaim;
mod run;
mod runaway;
mod seal;
mod signal;
mod state;
mod stop;
mod task;
mod time;

pub(crate) use cancel::Cancel;
pub(crate) use flush::Flusher;
pub(crate) use signal::{Audience, Listening};
pub(crate) use state::{Engine, EngineLink};
pub(crate) use task::TaskHandle;
