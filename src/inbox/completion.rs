//! Tells a waiting thread or task that its call is over.

use std::mem;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::task::Waker;

use crate::base::FirstPanic;
use crate::sync::{AtomicU8, Deadline, Monitor, Relaxed};
use crate::values::WaitError;

/// The call is over.
const ENDED: u8 = 1;
/// It ended in a panic.
const PANICKED: u8 = 2;
/// A thread has gone to sleep or a task has left its waker, so `end` must take the lock.
const WATCHED: u8 = 4;

/// The part of a reply that the host's code makes. It cannot know the value's type.
///
/// A quick answer touches only `state`. That comes first, so that it shares a cache line with the
/// value before it.
#[repr(C)]
pub(crate) struct Completion {
    /// `ENDED` is released and acquired, which puts the call's effects before the end of the wait.
    ///
    /// `WATCHED` is set under the lock. Both are set by a read-modify-write, so either `end` sees
    /// the watcher, or the watcher sees the end.
    state: AtomicU8,
    waiter: Monitor<Option<Waker>>,
}

impl Completion {
    pub(super) fn new() -> Self {
        Self { state: AtomicU8::new(0), waiter: Monitor::new(None) }
    }

    /// Releases whoever waits.
    pub(crate) fn end(&self, panicked: bool) {
        let end = if panicked { ENDED | PANICKED } else { ENDED };
        if self.state.fetch_or(end, Release) & WATCHED != 0 {
            let waiter = self.waiter.lock().take();
            self.waiter.notify_all();
            if let Some(waiter) = waiter {
                // The call may be unwinding, and a second panic would abort.
                let mut panic = FirstPanic::default();
                panic.catch(|| waiter.wake());
                panic.resume();
            }
        }
    }

    /// If the call is over, the error for a wait that finds no value.
    pub(crate) fn ended(&self) -> Option<WaitError> {
        let state = self.state.load(Acquire);
        let error = if state & PANICKED == 0 { WaitError::Cancelled } else { WaitError::Panicked };
        (state & ENDED != 0).then_some(error)
    }

    /// Like `ended`, but waits until `deadline`.
    pub(crate) fn wait(&self, deadline: Deadline) -> Option<WaitError> {
        if !self.waiter.spin_until(deadline, || self.ended().is_some()) && !deadline.has_passed() {
            let mut waiter = self.waiter.lock_to_wait();
            self.state.fetch_or(WATCHED, Relaxed);
            while self.ended().is_none() && !deadline.has_passed() {
                waiter.wait(deadline);
            }
        }
        self.ended()
    }

    /// Like `ended`. If the call is not over, `waker` is woken when it is.
    pub(crate) fn watch(&self, waker: &Waker) -> Option<WaitError> {
        // Cloning and dropping a waker are user code, so both happen outside the lock.
        let mut other = Some(waker.clone());
        let mut waiter = self.waiter.lock();
        if self.state.fetch_or(WATCHED, Relaxed) & ENDED == 0 {
            mem::swap(&mut *waiter, &mut other);
        }
        drop(waiter);
        self.ended()
    }

    /// Drops the waker that `watch` left, if there is one.
    pub(crate) fn unwatch(&self) {
        if self.state.load(Relaxed) & WATCHED != 0 {
            let _waker = self.waiter.lock().take();
        }
    }
}
