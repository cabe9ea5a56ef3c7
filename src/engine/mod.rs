//! Admits work, runs it and cancels it. This is the only place where a queue runs or drops user
//! code, and all of it is safe code.
//!
//! Plain calls wait in the lane's pages. Other work waits in a block of its own, which a store
//! keeps. A block that is ready takes a *turn*, which notes where the lane ended at that moment, and
//! a flush merges turns and calls by position. So becoming ready needs no memory.
//!
//! No lock is held and nothing is borrowed while user code runs.
//!
//! | File | Job |
//! |---|---|
//! | `state` | The parts of a queue |
//! | `intake` | Takes in other threads' work |
//! | `wake_hook` | Tells a sleeping loop of this thread's own work |
//! | `sleep` | Tells a loop how long it may sleep |
//! | `seal` | Closes scopes to other threads |
//! | `memory` | A folder: finds room for work, and gives idle memory back |
//! | `push` | Adds each kind of call |
//! | `spawn` | Adds a coroutine |
//! | `connection` | Connects a handler to a signal |
//! | `task` | What a `Task` holds |
//! | `host` | What a `Task` can ask of its queue |
//! | `time` | A folder: moves time, and lines up what is due |
//! | `cancel` | A folder: ends work and scopes |
//! | `inspect` | Looks at waiting work, for reports and runaways |
//! | `flush` | A folder: runs work |

mod cancel;
mod connection;
mod flush;
mod host;
mod inspect;
mod intake;
mod memory;
mod push;
mod seal;
mod sleep;
mod spawn;
mod state;
mod task;
mod time;
mod wake_hook;

pub(crate) use cancel::Cancel;
pub(crate) use flush::Flusher;
pub(crate) use spawn::Standing;
pub(crate) use state::{Engine, EngineLink};
pub(crate) use task::TaskHandle;
