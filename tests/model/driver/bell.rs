//! A waker that notes that it was used, for waits whose moment of waking is not promised.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::task::{Wake, Waker};

use super::actions;
use super::model::WorkId;

pub struct Bell {
    has_rung: AtomicBool,
    /// The coroutine that it wakes.
    sleeper: Option<(WorkId, Waker)>,
}

impl Bell {
    pub fn new(sleeper: Option<(WorkId, Waker)>) -> Arc<Self> {
        Arc::new(Self { has_rung: AtomicBool::new(false), sleeper })
    }

    pub fn has_rung(&self) -> bool {
        self.has_rung.load(Relaxed)
    }
}

impl Wake for Bell {
    fn wake(self: Arc<Self>) {
        self.has_rung.store(true, Relaxed);
        if let Some((id, waker)) = &self.sleeper {
            actions::wake(*id, waker);
        }
    }
}
