//! loom's stand-ins for `backend.rs`.

use std::cell::Cell;
use std::time::{Duration, Instant};

pub(crate) use loom::sync::Condvar;
pub(crate) use loom::sync::atomic::{AtomicBool, AtomicU8, AtomicU32, AtomicUsize};
pub(super) use loom::sync::{Mutex, MutexGuard};
pub(crate) use loom::thread::ThreadId;

loom::thread_local! {
    /// How long this thread has pretended to sleep.
    static SKIPPED: Cell<Duration> = Cell::new(Duration::ZERO);
}

pub(super) fn current_thread() -> ThreadId {
    loom::thread::current().id()
}

pub(super) fn now() -> Instant {
    Instant::now() + SKIPPED.with(Cell::get)
}

pub(super) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap()
}

pub(super) fn prepare_to_wait() {}

/// A wait without a deadline never times out, so a lost notification shows as a deadlock.
/// One with a deadline lets other threads run, and then always times out.
pub(super) fn wait<'a, T>(
    mutex: &'a Mutex<T>,
    changed: &Condvar,
    guard: MutexGuard<'a, T>,
    until: Option<Instant>,
) -> MutexGuard<'a, T> {
    let Some(instant) = until else { return changed.wait(guard).unwrap() };
    drop(guard);
    let left = instant.saturating_duration_since(now());
    SKIPPED.with(|skipped| skipped.set(skipped.get() + left));
    loom::thread::yield_now();
    lock(mutex)
}
