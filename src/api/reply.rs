use std::any::type_name;
use std::fmt;
use std::pin::Pin;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::{Context, Poll};
use std::time::Duration;

use crate::base::streak;
use crate::inbox::Completion;
use crate::raw::Call;
use crate::sync::{Deadline, HostThread};
use crate::values::WaitError;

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
#[doc(alias = "oneshot")]
pub struct Reply<T> {
    shared: Arc<ReplyState<T>>,
    flushing_thread: HostThread,
}

/// This order keeps all that a quick answer touches next to the `Arc`'s counts.
#[repr(C)]
struct ReplyState<T> {
    /// Never contended: it is written before the completion, and read after.
    value: Mutex<Option<T>>,
    /// Made by the host's code, which cannot know `T`. So the value lies beside it.
    completion: Completion,
}

impl<T> ReplyState<T> {
    fn value(&self) -> MutexGuard<'_, Option<T>> {
        self.value.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// A call that answers a [`Reply`].
pub(crate) struct Answering<F, T> {
    call: F,
    answer: Answer<T>,
}

/// Releases the waiter when it is dropped, however the call ended.
pub(crate) struct Answer<T> {
    shared: Arc<ReplyState<T>>,
    panicked: bool,
}

impl<C: ?Sized, F: FnOnce(&mut C) -> T + 'static, T: 'static> Call<C> for Answering<F, T> {
    /// Dropping it wakes the waiter, whose panic is not the call's.
    type Leftover = Answer<T>;

    fn call(self, context: &mut C) -> Answer<T> {
        let Self { call, mut answer } = self;
        answer.panicked = true; // Unless it returns.
        let value = call(context);
        if Arc::strong_count(&answer.shared) > 1 {
            *answer.shared.value() = Some(value);
        } else {
            // Nobody wants it. Dropping it here makes a panic of its destructor the call's.
            drop(value);
        }
        answer.panicked = false;
        answer
    }

    fn name() -> &'static str {
        type_name::<F>()
    }
}

impl<T> Drop for Answer<T> {
    fn drop(&mut self) {
        self.shared.completion.end(self.panicked);
    }
}

impl<T> Reply<T> {
    pub(crate) fn new<F>(
        completion: Completion,
        flushing_thread: HostThread,
        call: F,
    ) -> (Self, Answering<F, T>) {
        let shared = Arc::new(ReplyState { value: Mutex::new(None), completion });
        let answer = Answer { shared: shared.clone(), panicked: false };
        (Self { shared, flushing_thread }, Answering { call, answer })
    }

    /// Blocks until the call has run. It spins for a few microseconds before it sleeps.
    ///
    /// ```
    /// let mut queue = callqueue::CallQueue::<u32>::new();
    /// let mut reply = queue.sender().call(|hp| *hp)?;
    /// assert_eq!(reply.wait(), Err(callqueue::WaitError::WouldDeadlock));
    /// queue.flush(&mut 100)?;
    /// assert_eq!(reply.wait(), Ok(100));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    /// `Cancelled` if the call was dropped, `Panicked` if it panicked, and `WouldDeadlock` at once
    /// if it has not run and this is the flushing thread. On wasm32-unknown-unknown nothing
    /// blocks, so another thread gets `TimedOut` at once.
    #[doc(alias = "recv", alias = "join")]
    pub fn wait(&mut self) -> Result<T, WaitError> {
        self.wait_until(Deadline::NEVER)
    }

    /// Like [`wait`](Self::wait), for at most `timeout`.
    ///
    /// ```
    /// use std::time::Duration;
    ///
    /// let queue = callqueue::CallQueue::<u32>::new();
    /// let mut reply = queue.sender().call(|hp| *hp)?;
    /// // Nobody flushes.
    /// let worker = std::thread::spawn(move || reply.wait_timeout(Duration::from_millis(1)));
    /// assert_eq!(worker.join().unwrap(), Err(callqueue::WaitError::TimedOut));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    /// Also `TimedOut`. The call stays queued, and may be waited for again.
    #[doc(alias = "recv_timeout")]
    pub fn wait_timeout(&mut self, timeout: Duration) -> Result<T, WaitError> {
        self.wait_until(Deadline::after(timeout))
    }

    /// Whether a wait would end at once, with the value or the reason there is none.
    pub fn is_finished(&self) -> bool {
        self.shared.completion.ended().is_some()
    }

    fn wait_until(&mut self, deadline: Deadline) -> Result<T, WaitError> {
        let completion = &self.shared.completion;
        let error = if self.flushing_thread.is_current() {
            completion.ended().ok_or(WaitError::WouldDeadlock)?
        } else {
            completion.wait(deadline).ok_or(WaitError::TimedOut)?
        };
        self.shared.value().take().ok_or(error)
    }
}

impl<T> Future for Reply<T> {
    type Output = Result<T, WaitError>;

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        match self.shared.completion.watch(context.waker()) {
            Some(error) => {
                let result = self.shared.value().take().ok_or(error);
                streak::pass_error(result, context.waker())
            }
            None => Poll::Pending,
        }
    }
}

impl<T> Drop for Reply<T> {
    fn drop(&mut self) {
        // The call may outlive the library that the waker came from.
        self.shared.completion.unwatch();
    }
}

impl<T> fmt::Debug for Reply<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Reply").field("is_finished", &self.is_finished()).finish_non_exhaustive()
    }
}
