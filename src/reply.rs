use std::any::type_name;
use std::pin::Pin;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::{Context, Poll, Waker};
use std::time::Duration;
use std::{fmt, mem};

use crate::WaitError;
use crate::call::Call;
use crate::engine::Host;
use crate::sync::{Deadline, Monitor};

/// The result of a [`Sender::call`](crate::Sender::call), once it has run. Wait for it, or await it.
///
/// It gives its value once, and [`WaitError::Cancelled`] after that. Dropping it lets the call run
/// all the same.
///
/// ```
/// use std::time::Duration;
///
/// let mut queue = callqueue::CallQueue::<u32>::new();
/// let sender = queue.sender();
/// let worker = std::thread::spawn(move || sender.call(|hp| *hp).unwrap().wait());
///
/// queue.wait(Duration::MAX);
/// queue.flush(&mut 100)?;
/// assert_eq!(worker.join().unwrap(), Ok(100));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Reply<T> {
    shared: Arc<Shared<T>>,
    host: Host,
}

struct Shared<T> {
    /// Made by the host's code, which cannot know `T`. So the value lies beside it.
    signal: Signal,
    /// Never contended: it is written before the signal, and read after.
    value: Mutex<Option<T>>,
}

impl<T> Shared<T> {
    fn value(&self) -> MutexGuard<'_, Option<T>> {
        self.value.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

pub(crate) type Signal = Monitor<Progress>;

#[derive(Default)]
pub(crate) struct Progress {
    /// Set when the call is over, to the error for a wait that finds no value.
    ended: Option<WaitError>,
    waiter: Option<Waker>,
}

/// A call that answers a [`Reply`].
pub(crate) struct Answering<F, T> {
    call: F,
    answer: Answer<T>,
}

/// Releases the waiter when it is dropped, however the call ended.
struct Answer<T> {
    shared: Arc<Shared<T>>,
    error: WaitError,
}

impl<C: ?Sized, F: FnOnce(&mut C) -> T + 'static, T: 'static> Call<C> for Answering<F, T> {
    fn call(self, context: &mut C) {
        let Self { call, mut answer } = self;
        answer.error = WaitError::Panicked; // Unless it returns.
        let value = call(context);
        *answer.shared.value() = Some(value);
        answer.error = WaitError::Cancelled;
    }

    fn name() -> &'static str {
        type_name::<F>()
    }
}

impl<T> Drop for Answer<T> {
    fn drop(&mut self) {
        let mut progress = self.shared.signal.lock();
        progress.ended = Some(self.error);
        let waiter = progress.waiter.take();
        drop(progress);
        self.shared.signal.notify_all();
        if let Some(waiter) = waiter {
            waiter.wake();
        }
    }
}

impl<T> Reply<T> {
    pub(crate) fn new<F>(host: Host, call: F) -> (Self, Answering<F, T>) {
        let shared = Arc::new(Shared { signal: host.new_signal(), value: Mutex::new(None) });
        let answer = Answer { shared: shared.clone(), error: WaitError::Cancelled };
        (Self { shared, host }, Answering { call, answer })
    }

    /// Blocks until the call has run.
    ///
    /// # Errors
    /// `Cancelled` if the call was dropped, `Panicked` if it panicked, and `WouldDeadlock` at once
    /// if it has not run and this is the flushing thread.
    pub fn wait(&mut self) -> Result<T, WaitError> {
        self.wait_until(Deadline::NEVER)
    }

    /// Like [`wait`](Self::wait), for at most `timeout`.
    ///
    /// # Errors
    /// Also `TimedOut`. The call stays queued, and may be waited for again.
    pub fn wait_timeout(&mut self, timeout: Duration) -> Result<T, WaitError> {
        self.wait_until(Deadline::after(timeout))
    }

    /// Whether a wait would end at once, with the value or the reason there is none.
    pub fn is_finished(&self) -> bool {
        self.shared.signal.lock().ended.is_some()
    }

    fn wait_until(&mut self, deadline: Deadline) -> Result<T, WaitError> {
        let mut progress = self.shared.signal.lock();
        loop {
            match progress.ended {
                Some(error) => return self.shared.value().take().ok_or(error),
                None if self.host.is_flushing_thread() => return Err(WaitError::WouldDeadlock),
                None if deadline.has_passed() => return Err(WaitError::TimedOut),
                None => progress.wait(deadline),
            }
        }
    }

    /// Says whether the call is over. If not, `waiter` is woken when it is.
    fn set_waiter(&self, mut waiter: Option<Waker>) -> Option<WaitError> {
        let mut progress = self.shared.signal.lock();
        let ended = progress.ended;
        if ended.is_none() {
            mem::swap(&mut progress.waiter, &mut waiter);
        }
        // Dropping a waker is user code.
        drop(progress);
        ended
    }
}

impl<T> Future for Reply<T> {
    type Output = Result<T, WaitError>;

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        match self.set_waiter(Some(context.waker().clone())) {
            Some(error) => Poll::Ready(self.shared.value().take().ok_or(error)),
            None => Poll::Pending,
        }
    }
}

impl<T> Drop for Reply<T> {
    fn drop(&mut self) {
        // The call may outlive the library that the waker came from.
        self.set_waiter(None);
    }
}

impl<T> fmt::Debug for Reply<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Reply").field("is_finished", &self.is_finished()).finish_non_exhaustive()
    }
}
