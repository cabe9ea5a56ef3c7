//! A lock that works across dynamic libraries.

use std::ops::{Deref, DerefMut};
use std::time::Instant;

use super::backend::{self, Condvar, Mutex, MutexGuard};
use super::deadline::Deadline;

#[cfg(test)]
thread_local! {
    /// How many locks this thread has taken.
    pub(crate) static LOCKS: std::cell::Cell<usize> = const { std::cell::Cell::new(0) };
}

type WaitFn<T> =
    for<'a> fn(&'a Mutex<T>, &Condvar, MutexGuard<'a, T>, Option<Instant>) -> MutexGuard<'a, T>;

/// A mutex with its condition variable, usable from any dynamic library.
///
/// Each library has its own table of parked threads, so a thread parked by one is never unparked
/// by another. A monitor therefore always calls the copy of parking_lot that made it.
///
/// The lock comes first, then `T`, then pointers that every thread reads. So a contended `T` should
/// begin with what is written often, and end with what is not.
#[repr(C)]
pub(crate) struct Monitor<T> {
    mutex: Mutex<T>,
    changed: Condvar,
    lock: fn(&Mutex<T>) -> MutexGuard<'_, T>,
    unlock: fn(MutexGuard<'_, T>),
    spin_until: fn(Deadline, &dyn Fn() -> bool) -> bool,
    prepare_to_wait: fn(),
    wait: WaitFn<T>,
    notify: fn(&Condvar),
}

impl<T> Monitor<T> {
    pub(crate) fn new(value: T) -> Self {
        Self {
            mutex: Mutex::new(value),
            changed: Condvar::new(),
            lock: backend::lock,
            unlock: |guard| drop(guard),
            spin_until: Deadline::spin_until,
            prepare_to_wait: backend::prepare_to_wait,
            wait: backend::wait,
            notify: |changed| {
                changed.notify_all();
            },
        }
    }

    #[inline]
    pub(crate) fn lock(&self) -> Guard<'_, T> {
        #[cfg(test)]
        LOCKS.set(LOCKS.get() + 1);
        Guard { monitor: self, held: Some((self.lock)(&self.mutex)) }
    }

    /// See [`Deadline::spin_until`]. It uses a thread-local, so it must be the host's code.
    pub(crate) fn spin_until(&self, deadline: Deadline, is_done: impl Fn() -> bool) -> bool {
        (self.spin_until)(deadline, &is_done)
    }

    /// Like `lock`, for a caller that may then wait. That wait allocates nothing under the lock,
    /// although a thread that first parks in a contended `lock` may.
    pub(crate) fn lock_to_wait(&self) -> Guard<'_, T> {
        (self.prepare_to_wait)();
        self.lock()
    }

    pub(crate) fn notify_all(&self) {
        self.notify(&self.changed);
    }

    /// Wakes the threads in [`Guard::wait_on`] for `condition`.
    pub(crate) fn notify(&self, condition: &Condvar) {
        (self.notify)(condition);
    }
}

pub(crate) struct Guard<'a, T> {
    monitor: &'a Monitor<T>,
    /// `None` only inside its own methods.
    held: Option<MutexGuard<'a, T>>,
}

impl<T> Guard<'_, T> {
    /// Unlocks until notified or `deadline`. May return early, so call it in a loop.
    pub(crate) fn wait(&mut self, deadline: Deadline) {
        self.wait_on(&self.monitor.changed, deadline);
    }

    /// Like `wait`, on a condition of the caller's own. Use that only through this monitor.
    pub(crate) fn wait_on(&mut self, condition: &Condvar, deadline: Deadline) {
        let Monitor { wait, mutex, .. } = self.monitor;
        self.held = self.held.take().map(|held| wait(mutex, condition, held, deadline.instant()));
    }

    /// Unlocks while `work` runs.
    pub(crate) fn unlocked<R>(&mut self, work: impl FnOnce() -> R) -> R {
        let monitor = self.monitor;
        *self = Guard { monitor, held: None };
        let result = work();
        *self = monitor.lock();
        result
    }
}

impl<T> Deref for Guard<'_, T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        self.held.as_ref().expect("the lock is held")
    }
}

impl<T> DerefMut for Guard<'_, T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut T {
        self.held.as_mut().expect("the lock is held")
    }
}

impl<T> Drop for Guard<'_, T> {
    #[inline]
    fn drop(&mut self) {
        if let Some(held) = self.held.take() {
            (self.monitor.unlock)(held);
        }
    }
}
