//! Tells the flushing thread from the others, in any dynamic library.

use super::backend::{self, ThreadId};

/// The thread that made the queue. Each dynamic library has its own thread ids, so this always asks
/// the code that made it.
///
/// Asking may allocate on a thread that Rust did not start, so hold no lock meanwhile.
#[derive(Clone, Copy)]
pub(crate) struct HostThread {
    id: ThreadId,
    current: fn() -> ThreadId,
}

impl HostThread {
    pub(crate) fn current() -> Self {
        Self { id: backend::current_thread(), current: backend::current_thread }
    }

    pub(crate) fn is_current(self) -> bool {
        self.id_of_caller() == self.id
    }

    /// The id that the host's code gives the calling thread.
    pub(crate) fn id_of_caller(self) -> ThreadId {
        (self.current)()
    }
}
