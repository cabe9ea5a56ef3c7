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
mod fingerprint;
mod key;
mod queue;
mod reply;
mod report;
mod scope;
mod sender;
mod task;
mod time;
mod with_deferrer;

// What lies behind them.
mod call;
mod engine;
mod inbox;
mod panics;
mod raw;
mod sync;
mod tables;
mod trace;

pub use batch::Batch;
pub use cancelled::Cancelled;
pub use co::Co;
pub use config::Config;
pub use deferrer::Deferrer;
pub use error::{OomCause, OutOfMemory, PushError, Refused, Runaway, WaitError};
pub use fingerprint::fingerprint;
pub use key::Key;
pub use queue::{CallQueue, Flushed};
pub use raw::{Family, Lent};
pub use reply::Reply;
pub use report::{CoroutineGroup, Memory, Report, Site};
pub use scope::Scope;
pub use sender::Sender;
pub use task::Task;
pub use time::{NextFrame, Sleep, YieldNow};

#[cfg(doctest)]
#[doc = include_str!("../docs/guide.md")]
struct Guide;
