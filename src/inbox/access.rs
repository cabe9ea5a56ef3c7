//! Lets other threads into one scope, until it is closed or sealed.

use crate::raw::Owner;
use crate::sync::{AtomicBool, Relaxed};
use crate::values::PushError;

pub(crate) struct ScopeAccess {
    /// `None` for the queue itself, whose calls need no tag.
    owner: Option<Owner>,
    /// `Relaxed` is enough: a close sets it and then collects under the inbox's lock, and a push
    /// checks it under that lock. So the push is either collected or refused.
    closed: AtomicBool,
}

impl ScopeAccess {
    pub(crate) fn new(owner: Option<Owner>, closed: bool) -> Self {
        Self { owner, closed: AtomicBool::new(closed) }
    }

    #[inline]
    pub(crate) fn owner(&self) -> Option<Owner> {
        self.owner
    }

    pub(crate) fn close(&self) {
        self.closed.store(true, Relaxed);
    }

    #[inline]
    pub(crate) fn check(&self) -> Result<(), PushError> {
        if self.closed.load(Relaxed) { Err(PushError::Closed) } else { Ok(()) }
    }
}
