//! The public handles, one concept in each file. They hold no logic.

// A type's page shows its methods in this order: its own file's first, and `hosting`'s last.
mod batch;
mod co;
mod deferrer;
mod fingerprint;
mod queue;
mod reply;
mod scope;
mod sender;
mod task;
mod waits;

mod bounded;
mod cleanup;
mod each_frame;
mod phase;
mod seal;
mod signal;
mod start;
mod with_deferrer;

mod hosting;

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
