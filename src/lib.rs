// The README's links are for the repository. The first definition of a link wins, so these replace them.
#![doc = include_str!("docs_links.md")]
#![doc = include_str!("../docs/speed-inline.md")]
#![doc = include_str!("../README.md")]
#![deny(unsafe_code, unsafe_op_in_unsafe_fn)]
#![warn(missing_docs, missing_debug_implementations, unreachable_pub, unnameable_types)]
#![warn(clippy::undocumented_unsafe_blocks, clippy::missing_errors_doc)]
#![warn(clippy::print_stdout, clippy::print_stderr)]

// One file for each public concept.
mod batch;
mod cancelled;
mod co;
mod config;
mod deferrer;
mod error;
mod failure;
mod fingerprint;
mod flushed;
mod key;
mod label;
mod profile;
mod queue;
mod reply;
mod report;
mod runaway;
mod scope;
mod sender;
mod task;
mod time;
mod with_deferrer;

// What lies behind them.
mod clock;
mod diagnostics;
mod engine;
mod inbox;
mod panics;
mod raw;
mod spill;
mod steps;
mod stores;
mod sync;
mod tables;
mod trace;
mod work;

pub use batch::Batch;
pub use cancelled::Cancelled;
pub use co::Co;
pub use config::Config;
pub use deferrer::Deferrer;
pub use error::{InvalidTimeScale, OomCause, OutOfMemory, PushError, Refused, WaitError};
pub use failure::Failure;
pub use fingerprint::fingerprint;
pub use flushed::Flushed;
pub use key::Key;
pub use label::WorkLabel;
pub use profile::{Profile, ProfileRow};
pub use queue::CallQueue;
pub use raw::{Family, Lent};
pub use reply::Reply;
pub use report::{CoroutineGroup, Memory, Report, Site};
pub use runaway::Runaway;
pub use scope::Scope;
pub use sender::Sender;
pub use task::{CancelOnDrop, Task};
pub use time::{Interval, NextFrame, Sleep, YieldNow};

#[cfg(any(doc, doctest))]
pub mod docs;
