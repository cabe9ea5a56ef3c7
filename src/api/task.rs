use std::fmt;
use std::marker::PhantomData;
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use crate::base::streak;
use crate::coroutines::Output;
use crate::engine::TaskHandle;
use crate::values::WaitError;

/// A handle to a coroutine or a delayed call. Await it for the result, or cancel it.
///
/// It gives its value once, and [`WaitError::Cancelled`] after that. A coroutine that awaits its own
/// task gets [`WaitError::WouldDeadlock`].
///
/// Dropping it lets the work go on, unless that is a [child](crate::Co::spawn) whose parent has
/// waited with this task in hand. An error that it has not given is then a [`Failure`](crate::Failure).
///
/// A task wakes one waiter: the last that polled it. For several, use `shared()` from the futures
/// crate.
///
/// ```
/// let (mut queue, mut gold) = (callqueue::CallQueue::<u32>::new(), 0);
/// let loot = queue.spawn("roll", async |_| 50)?;
/// queue.spawn("collect", async |co| {
///     let found = loot.await.unwrap();
///     co.with(|gold| *gold += found);
/// })?;
/// queue.flush(&mut gold)?;
/// assert_eq!(gold, 50);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[doc(alias = "JoinHandle", alias = "TimerHandle")]
pub struct Task<T = ()> {
    pub(super) handle: TaskHandle,
    invariant: PhantomData<fn(T) -> T>,
}

impl<T> Task<T> {
    #[inline(always)]
    pub(crate) fn new(handle: TaskHandle) -> Self {
        Self { handle, invariant: PhantomData }
    }

    /// Drops the work now; or, for the coroutine that is running, when it next suspends.
    ///
    /// Returns `false` if it has finished, was cancelled before, or is a call that has begun.
    ///
    /// ```
    /// let queue = callqueue::CallQueue::<()>::new();
    /// let fuse = queue.push_after(std::time::Duration::from_secs(3), |_| panic!("boom"))?;
    /// assert!(fuse.cancel());
    /// assert_eq!(queue.next_deadline(), None);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[doc(alias = "abort", alias = "ClearTimer", alias = "clearTimeout")]
    #[inline]
    pub fn cancel(&self) -> bool {
        self.handle.cancel(false)
    }

    /// Whether the work has returned, panicked or been dropped.
    #[inline]
    pub fn is_finished(&self) -> bool {
        self.handle.is_finished()
    }

    /// How much of its scope's time is left, for a delayed call that has not begun or been
    /// cancelled. `None` for a coroutine.
    ///
    /// ```
    /// use std::time::Duration;
    ///
    /// let mut queue = callqueue::CallQueue::<()>::new();
    /// let cooldown = queue.push_after(Duration::from_secs(5), |_| ())?;
    /// queue.advance(Duration::from_secs(2));
    /// assert_eq!(cooldown.time_left(), Some(Duration::from_secs(3)));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[doc(alias = "remaining", alias = "GetTimerRemaining")]
    pub fn time_left(&self) -> Option<Duration> {
        self.handle.time_left(None)
    }

    /// Moves a delayed call, as if it had been pushed now with this `delay` in its scope's time. So
    /// one that is due waits again. It needs no memory.
    ///
    /// Returns `false`, and changes nothing, wherever [`time_left`](Self::time_left) gives `None`.
    ///
    /// ```
    /// use std::time::Duration;
    ///
    /// let (mut queue, mut is_ready) = (callqueue::CallQueue::<bool>::new(), false);
    /// let cooldown = queue.push_after(Duration::from_secs(8), |is_ready| *is_ready = true)?;
    /// if let Some(left) = cooldown.time_left() {
    ///     cooldown.set_time_left(left / 2);
    /// }
    /// queue.advance(Duration::from_secs(4));
    /// queue.flush(&mut is_ready)?;
    /// assert!(is_ready);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[doc(alias = "reset", alias = "reschedule", alias = "refresh")]
    pub fn set_time_left(&self, delay: Duration) -> bool {
        self.handle.time_left(Some(delay)).is_some()
    }

    /// Frees a [child](crate::Co::spawn) from its parent. It then goes on when that ends, or drops this
    /// task, and ends only with its scope. Other work is not affected.
    ///
    /// ```
    /// let mut queue = callqueue::CallQueue::<()>::new();
    /// queue.spawn("attack", async |co| {
    ///     co.spawn("swing", async |co| co.next_frame().await)?;
    ///     co.spawn("echo", async |co| co.next_frame().await)?.detach();
    ///     co.next_frame().await;
    ///     Ok::<_, callqueue::PushError>(())
    /// })?;
    /// queue.flush(&mut ())?;
    /// queue.stop("attack");
    /// assert_eq!((queue.running("swing"), queue.running("echo")), (0, 1));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[doc(alias = "forget", alias = "orphan")]
    pub fn detach(self) -> Self {
        self.handle.detach();
        self
    }

    /// Ties the work to whoever holds the result: dropping that cancels it.
    ///
    /// ```
    /// struct Marker { _blink: callqueue::CancelOnDrop<()> }
    ///
    /// let queue = callqueue::CallQueue::<()>::new();
    /// let blink = queue.spawn("blink", async |co| loop { co.next_frame().await })?;
    /// let marker = Marker { _blink: blink.cancel_on_drop() };
    /// drop(marker);
    /// assert_eq!(queue.running("blink"), 0);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[doc(alias = "abort_on_drop")]
    pub fn cancel_on_drop(self) -> CancelOnDrop<T> {
        CancelOnDrop(Some(self))
    }
}

impl<T, E> Task<Result<T, E>> {
    /// Makes an `Err` from the coroutine a [`Failure`](crate::Failure), although this task is
    /// kept. The task still gives the error. One that is dropped needs no such call.
    ///
    /// The failure goes to [`on_failure`](crate::CallQueue::on_failure) in the flush where the
    /// coroutine ends, or in the next one if it has ended. Without a handler, that flush panics.
    ///
    /// ```
    /// let mut queue = callqueue::CallQueue::<Vec<String>>::new();
    /// queue.on_failure(|log, failure| log.extend([failure.work.name, failure.message]));
    /// let _kept = queue.spawn("load", async |_| Err::<(), _>("no such level"))?.report_error();
    ///
    /// let mut log = Vec::new();
    /// queue.flush(&mut log)?;
    /// assert_eq!(log, ["load", "no such level"]);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[doc(alias = "detach_and_log_err")]
    pub fn report_error(self) -> Self {
        self.handle.report_error();
        self
    }
}

impl<T: 'static> Future for Task<T> {
    type Output = Result<T, WaitError>;

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        let output = streak::pass_error(ready!(self.handle.poll(context.waker())), context.waker());
        output.map_ok(|output| output.downcast::<Output<T>>().expect("it is the work's").0)
    }
}

impl<T> fmt::Debug for Task<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Task").field("is_finished", &self.is_finished()).finish_non_exhaustive()
    }
}

/// A [`Task`] that cancels its work when it is dropped. [`Task::cancel_on_drop`] makes one.
///
/// Work may hold one whose work holds another, to any length: the chain ends on a flat stack.
#[must_use = "dropping it cancels the work"]
pub struct CancelOnDrop<T = ()>(Option<Task<T>>);

const HAS_TASK: &str = "only `detach` takes the task";

impl<T> CancelOnDrop<T> {
    /// See [`Task::cancel`].
    ///
    /// ```
    /// let queue = callqueue::CallQueue::<()>::new();
    /// let blink = queue.spawn("blink", async |co| co.next_frame().await)?.cancel_on_drop();
    /// assert!(blink.cancel() && blink.is_finished());
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn cancel(&self) -> bool {
        self.task().cancel()
    }

    /// See [`Task::is_finished`].
    pub fn is_finished(&self) -> bool {
        self.task().is_finished()
    }

    /// See [`Task::time_left`].
    pub fn time_left(&self) -> Option<Duration> {
        self.task().time_left()
    }

    /// See [`Task::set_time_left`].
    pub fn set_time_left(&self, delay: Duration) -> bool {
        self.task().set_time_left(delay)
    }

    /// Gives the plain task back, [detached](Task::detach), so that the work goes on when that is dropped.
    ///
    /// ```
    /// let queue = callqueue::CallQueue::<()>::new();
    /// let blink = queue.spawn("blink", async |co| co.next_frame().await)?.cancel_on_drop();
    /// drop(blink.detach());
    /// assert_eq!(queue.running("blink"), 1);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn detach(mut self) -> Task<T> {
        self.0.take().expect(HAS_TASK).detach()
    }

    fn task(&self) -> &Task<T> {
        self.0.as_ref().expect(HAS_TASK)
    }
}

impl<T: 'static> Future for CancelOnDrop<T> {
    type Output = Result<T, WaitError>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        Pin::new(self.0.as_mut().expect(HAS_TASK)).poll(context)
    }
}

impl<T> Drop for CancelOnDrop<T> {
    fn drop(&mut self) {
        if let Some(task) = &self.0 {
            task.handle.cancel(true);
        }
    }
}

impl<T> fmt::Debug for CancelOnDrop<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("CancelOnDrop").field(self.task()).finish()
    }
}
