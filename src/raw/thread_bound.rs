//! A value that any thread may hold, but only one can reach.

use std::cell::RefCell;
use std::mem;

use crate::sync::HostThread;

/// Lets a call from another thread carry a handle that only the flushing thread may use.
///
/// Empty it with [`take`](Self::take) when done: if another thread drops it, the value leaks.
pub(crate) struct ThreadBound<T> {
    value: RefCell<Option<T>>,
    /// The thread that made it. Thread ids are never reused.
    thread: HostThread,
}

// SAFETY: the value is used and dropped only on the thread that put it here.
unsafe impl<T> Send for ThreadBound<T> {}
// SAFETY: as for `Send`. No other thread touches the `RefCell` through a shared reference.
unsafe impl<T> Sync for ThreadBound<T> {}

impl<T> ThreadBound<T> {
    /// # Panics
    /// If `thread` is not the calling thread.
    pub(crate) fn new(value: T, thread: HostThread) -> Self {
        assert!(thread.is_current(), "a value is bound to the thread that has it");
        Self { value: RefCell::new(Some(value)), thread }
    }

    /// `None` on another thread, or after `take`.
    pub(crate) fn get(&self) -> Option<T>
    where
        T: Clone,
    {
        self.thread.is_current().then(|| self.value.borrow().clone())?
    }

    /// `None` on another thread, or the second time.
    pub(crate) fn take(&self) -> Option<T> {
        self.thread.is_current().then(|| self.value.take())?
    }
}

impl<T> Drop for ThreadBound<T> {
    fn drop(&mut self) {
        if self.value.get_mut().is_some() && !self.thread.is_current() {
            mem::forget(self.value.get_mut().take());
        }
    }
}

#[cfg(all(test, not(callqueue_loom)))]
mod tests {
    use std::rc::Rc;
    use std::thread;

    use super::*;

    #[test]
    fn only_its_own_thread_reaches_the_value() {
        let bound = ThreadBound::new(Rc::new(7), HostThread::current());
        thread::scope(|threads| {
            _ = threads.spawn(|| assert!(bound.get().or(bound.take()).is_none()))
        });
        assert_eq!(
            [bound.get(), bound.take(), bound.get()],
            [Some(7.into()), Some(7.into()), None]
        );
    }

    #[test]
    fn its_own_thread_drops_the_value() {
        let value = Rc::new(());
        drop(ThreadBound::new(value.clone(), HostThread::current()));
        assert_eq!(Rc::strong_count(&value), 1);
    }

    #[test]
    fn another_thread_never_drops_the_value() {
        let cell = RefCell::new(());
        let bound = ThreadBound::new(cell.borrow(), HostThread::current());
        thread::scope(|threads| _ = threads.spawn(move || drop(bound)));
        assert!(cell.try_borrow_mut().is_err());
    }
}
