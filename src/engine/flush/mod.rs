//! Runs work.
//!
//! | File | Job |
//! |---|---|
//! | `flusher` | Picks the way that a flush takes |
//! | `rounds` | Runs round after round, in bulk or step by step |
//! | `runaway` | Ends a flush that does not end by itself |
//! | `settle` | Closes scopes and delivers failures between two pieces of work |
//! | `run` | Runs the next calls or turns |
//! | `finish` | Ends work that has run |
//! | `observe` | Runs one piece of work for a profile or a hook |
//! | `after_each` | Runs the hook that follows each piece of work |
//! | `cleanup` | Runs clean-ups, at once or later |
//! | `cleanup_chain` | Bounds the clean-ups that clean-ups make |
//! | `start` | Starts a coroutine at once |
//! | `phase` | Begins and ends the flush of a phase |

mod after_each;
mod cleanup;
mod cleanup_chain;
mod finish;
mod flusher;
mod observe;
mod phase;
mod rounds;
mod run;
mod runaway;
mod settle;
mod start;

pub(super) use after_each::AfterEach;
pub(super) use cleanup_chain::Cleanups;
pub(crate) use flusher::Flusher;
pub(super) use run::Next;
pub(super) use start::Starts;
