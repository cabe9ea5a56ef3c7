//! Tells a waiting thread or task that its call is over.

use std::mem;
use std::task::Waker;

use crate::error::WaitError;
use crate::sync::{AtomicBool, Deadline, Monitor, Relaxed};

/// The part of a reply that the host's code makes. It cannot know the value's type.
pub(crate) struct Signal {
    progress: Monitor<Progress>,
    /// Ends a waiter's spin. `Relaxed` is enough, as the waiter then takes the lock.
    is_over: AtomicBool,
}

#[derive(Default)]
struct Progress {
    /// Set when the call is over, to the error for a wait that finds no value.
    ended: Option<WaitError>,
    waiter: Option<Waker>,
}

impl Signal {
    pub(super) fn new() -> Self {
        Self { progress: Monitor::new(Progress::default()), is_over: AtomicBool::new(false) }
    }

    /// Releases whoever waits. They get `error` if they find no value.
    pub(crate) fn end(&self, error: WaitError) {
        let mut progress = self.progress.lock();
        progress.ended = Some(error);
        let waiter = progress.waiter.take();
        drop(progress);
        self.is_over.store(true, Relaxed);
        self.progress.notify_all();
        if let Some(waiter) = waiter {
            waiter.wake();
        }
    }

    /// What `end` was given, if the call is over.
    pub(crate) fn ended(&self) -> Option<WaitError> {
        self.progress.lock().ended
    }

    /// Like `ended`, but waits until `deadline`.
    pub(crate) fn wait(&self, deadline: Deadline) -> Option<WaitError> {
        if deadline.spin_until(|| self.is_over.load(Relaxed)) || deadline.has_passed() {
            return self.ended();
        }
        let mut progress = self.progress.lock_to_wait();
        while progress.ended.is_none() && !deadline.has_passed() {
            progress.wait(deadline);
        }
        progress.ended
    }

    /// Like `ended`. If the call is not over, `waiter` is woken when it is.
    pub(crate) fn set_waiter(&self, mut waiter: Option<Waker>) -> Option<WaitError> {
        let mut progress = self.progress.lock();
        let ended = progress.ended;
        if ended.is_none() {
            mem::swap(&mut progress.waiter, &mut waiter);
        }
        // Dropping a waker is user code.
        drop(progress);
        ended
    }
}
