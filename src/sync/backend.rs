//! The real primitives. `loom.rs` has the same items for model checking.

use std::cell::Cell;
pub(crate) use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU32, AtomicUsize};
pub(crate) use std::thread::ThreadId;
use std::time::{Duration, Instant};

pub(crate) use parking_lot::Condvar;
pub(super) use parking_lot::{Mutex, MutexGuard};

pub(super) fn current_thread() -> ThreadId {
    std::thread::current().id()
}

pub(super) fn now() -> Instant {
    Instant::now()
}

pub(super) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock()
}

/// parking_lot may allocate when a thread first sleeps. This gets that done with none of our locks held.
///
/// It cannot help with parking_lot's own. The sixth thread to sleep, and each doubling after that,
/// grows its table under all its bucket locks. Whoever parks or unparks meanwhile waits for that
/// thread's allocator, and so may a flush.
pub(super) fn prepare_to_wait() {
    thread_local!(static PREPARED: Cell<bool> = const { Cell::new(false) });
    if !PREPARED.replace(true) {
        Condvar::new().wait_for(&mut Mutex::new(()).lock(), Duration::ZERO);
    }
}

pub(super) fn wait<'a, T>(
    _: &'a Mutex<T>,
    changed: &Condvar,
    mut guard: MutexGuard<'a, T>,
    until: Option<Instant>,
) -> MutexGuard<'a, T> {
    match until {
        Some(instant) => _ = changed.wait_until(&mut guard, instant),
        None => changed.wait(&mut guard),
    }
    guard
}
