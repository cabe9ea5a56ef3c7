//! The plain data that goes into a queue or comes out of it: settings, keys, errors and results.

mod causes;
mod config;
mod error;
mod failure;
mod key;
mod label;
mod outcome;
mod profile;
mod report;
mod results;
mod runaway;
mod text;

pub(crate) use causes::{tells_of_a_cancel, with_causes};
pub use config::Config;
pub(crate) use config::{PageAllocator, ReadClock, WakeHook};
pub use error::{
    InvalidTimeScale, MoveError, OomCause, OutOfMemory, PushError, Refused, WaitError,
};
pub(crate) use error::{Refuser, Shortage};
pub use failure::Failure;
pub use key::Key;
pub use label::WorkLabel;
pub use outcome::{Outcome, Value};
pub(crate) use outcome::{VisitError, values};
pub use profile::{Profile, ProfileRow};
pub use report::{CoroutineGroup, Memory, PausedScope, Report, Site};
pub use results::{Cancelled, Flushed};
pub(crate) use runaway::Cause;
pub use runaway::Runaway;
