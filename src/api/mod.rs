//! The public handles, one concept in each file. They hold no logic.

mod batch;
mod bounded;
mod co;
mod deferrer;
mod each_frame;
mod fingerprint;
mod queue;
mod reply;
mod scope;
mod seal;
mod sender;
mod signal;
mod task;
mod waits;
mod with_deferrer;

pub use batch::Batch;
pub use bounded::BoundedSender;
pub use co::Co;
pub use deferrer::Deferrer;
pub use fingerprint::fingerprint;
pub use queue::CallQueue;
pub use reply::Reply;
pub use scope::Scope;
pub use sender::Sender;
pub use signal::{Listener, Signal};
pub use task::{CancelOnDrop, Task};
pub use waits::{Interval, NextFrame, Sleep, YieldNow};
