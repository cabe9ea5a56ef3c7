//! The public handles, one concept in each file. They hold no logic.

mod batch;
mod bounded;
mod cleanup;
mod co;
mod deferrer;
mod each_frame;
mod fingerprint;
mod phase;
mod queue;
mod reply;
mod scope;
mod seal;
mod sender;
mod signal;
mod start;
mod task;
mod waits;
mod with_deferrer;

pub use batch::Batch;
pub use bounded::BoundedSender;
pub use cleanup::Cleanup;
pub use co::Co;
pub use deferrer::Deferrer;
pub use fingerprint::fingerprint;
pub use phase::NextPhase;
pub use queue::CallQueue;
pub use reply::Reply;
pub use scope::Scope;
pub use sender::Sender;
pub use signal::{Listener, Signal};
pub use task::{CancelOnDrop, Task};
pub use waits::{Interval, NextFrame, Sleep, YieldNow};

use crate::values::values;

values!([] Interval, NextFrame, NextPhase, Sleep, YieldNow);
values!([T] CancelOnDrop<T>, Listener<T>, Reply<T>, Signal<T>, Task<T>);
values!([C: ?Sized] Batch<C>, BoundedSender<C>, CallQueue<C>, Cleanup<C>, Co<C>, Deferrer<C>, Scope<C>, Sender<C>);
