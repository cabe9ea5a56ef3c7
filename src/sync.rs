//! Locks and atomics: parking_lot's, or loom's under `cfg(callqueue_loom)`.

use std::ops::{Deref, DerefMut};
use std::time::{Duration, Instant};

pub(crate) use backend::{AtomicBool, AtomicU8, AtomicU32};
use backend::{Condvar, Mutex, MutexGuard, ThreadId};
pub(crate) use std::sync::atomic::Ordering::Relaxed;

#[cfg(not(callqueue_loom))]
mod backend {
    pub(super) use parking_lot::{Condvar, Mutex, MutexGuard};
    pub(crate) use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU32};
    pub(super) use std::thread::ThreadId;

    pub(super) fn current_thread() -> ThreadId {
        std::thread::current().id()
    }

    pub(super) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
        mutex.lock()
    }

    pub(super) fn wait<'a, T>(
        changed: &Condvar,
        mut guard: MutexGuard<'a, T>,
        deadline: super::Deadline,
    ) -> MutexGuard<'a, T> {
        match deadline.0 {
            Some(instant) => _ = changed.wait_until(&mut guard, instant),
            None => changed.wait(&mut guard),
        }
        guard
    }
}

#[cfg(callqueue_loom)]
mod backend {
    pub(crate) use loom::sync::atomic::{AtomicBool, AtomicU8, AtomicU32};
    pub(super) use loom::sync::{Condvar, Mutex, MutexGuard};
    pub(super) use loom::thread::ThreadId;

    pub(super) fn current_thread() -> ThreadId {
        loom::thread::current().id()
    }

    pub(super) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
        mutex.lock().unwrap()
    }

    /// Never times out, so a lost notification shows as a deadlock.
    pub(super) fn wait<'a, T>(
        changed: &Condvar,
        guard: MutexGuard<'a, T>,
        _: super::Deadline,
    ) -> MutexGuard<'a, T> {
        changed.wait(guard).unwrap()
    }
}

/// The thread that made the queue. Each dynamic library has its own thread ids, so this always asks
/// the code that made it.
#[derive(Clone, Copy)]
pub(crate) struct HostThread {
    id: ThreadId,
    current: fn() -> ThreadId,
}

impl HostThread {
    pub(crate) fn current() -> Self {
        Self { id: backend::current_thread(), current: backend::current_thread }
    }

    /// This may allocate, on a thread that Rust did not start.
    pub(crate) fn is_current(self) -> bool {
        (self.current)() == self.id
    }
}

/// A mutex with its condition variable, usable from any dynamic library.
///
/// Each library has its own table of parked threads, so a thread parked by one is never unparked
/// by another. A monitor therefore always calls the copy of parking_lot that made it.
///
/// Pad a busy `T` to whole cache lines. That keeps these pointers off the line of the lock.
pub(crate) struct Monitor<T> {
    mutex: Mutex<T>,
    changed: Condvar,
    lock: fn(&Mutex<T>) -> MutexGuard<'_, T>,
    unlock: fn(MutexGuard<'_, T>),
    wait: for<'a> fn(&Condvar, MutexGuard<'a, T>, Deadline) -> MutexGuard<'a, T>,
    notify: fn(&Condvar),
}

impl<T> Monitor<T> {
    pub(crate) fn new(value: T) -> Self {
        Self {
            mutex: Mutex::new(value),
            changed: Condvar::new(),
            lock: backend::lock,
            unlock: |guard| drop(guard),
            wait: backend::wait,
            notify: |changed| {
                changed.notify_all();
            },
        }
    }

    #[inline]
    pub(crate) fn lock(&self) -> Guard<'_, T> {
        Guard { monitor: self, held: Some((self.lock)(&self.mutex)) }
    }

    pub(crate) fn notify_all(&self) {
        (self.notify)(&self.changed);
    }
}

pub(crate) struct Guard<'a, T> {
    monitor: &'a Monitor<T>,
    /// `None` only inside `wait` and `drop`.
    held: Option<MutexGuard<'a, T>>,
}

impl<T> Guard<'_, T> {
    /// Unlocks until notified or `deadline`. May return early, so call it in a loop.
    pub(crate) fn wait(&mut self, deadline: Deadline) {
        let Monitor { wait, changed, .. } = self.monitor;
        self.held = self.held.take().map(|held| wait(changed, held, deadline));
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

/// A wall-clock time to give up at.
#[derive(Clone, Copy)]
pub(crate) struct Deadline(Option<Instant>);

impl Deadline {
    pub(crate) const NEVER: Self = Self(None);

    /// A timeout too long for the clock never passes.
    pub(crate) fn after(timeout: Duration) -> Self {
        Self(Instant::now().checked_add(timeout))
    }

    pub(crate) fn has_passed(self) -> bool {
        self.0.is_some_and(|instant| Instant::now() >= instant)
    }
}
