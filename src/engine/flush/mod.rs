//! Runs work.
//!
//! | File | Job |
//! |---|---|
//! | `flusher` | Picks the way that a flush takes |
//! | `rounds` | Runs round after round, in bulk or step by step |
//! | `runaway` | Ends a flush that does not end by itself |
//! | `run` | Runs the next calls or turns |
//! | `finish` | Ends work that has run |
//! | `observe` | Runs one piece of work for a profile or a hook |
//! | `after_each` | Runs the hook that follows each piece of work |
//! | `cleanup` | Runs clean-ups, at once or later |
//! | `phase` | Begins and ends the flush of a phase |

mod after_each;
mod cleanup;
mod finish;
mod flusher;
mod observe;
mod phase;
mod rounds;
mod run;
mod runaway;

pub(super) use after_each::AfterEach;
pub(super) use cleanup::Cleanups;
pub(crate) use flusher::Flusher;
pub(super) use run::Next;
