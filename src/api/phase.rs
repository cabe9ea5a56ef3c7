//! Phases: named points in the host's frame that a coroutine can await.

use std::fmt;
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use super::co::Co;
use super::queue::CallQueue;
use crate::coroutines::PhaseWait;
use crate::raw::Shared;
use crate::scopes::ScopeState;
use crate::values::{Flushed, Key, Runaway};

/// # Phases
impl<C: ?Sized> Co<C> {
    /// Waits for the next [`flush_phase`](CallQueue::flush_phase) of that name, such as a physics
    /// step. It gives that flush's `dt`, multiplied by this scope's time scale and those that it
    /// inherits.
    ///
    /// The future is ready only inside such a flush, and only one that began after its first poll.
    /// So a loop sees each step once, and a paused coroutine sees none.
    ///
    /// ```
    /// use std::time::Duration;
    ///
    /// let (mut queue, mut fallen) = (callqueue::CallQueue::<Duration>::new(), Duration::ZERO);
    /// queue.spawn("fall", async |co| loop {
    ///     let step = co.phase("physics").await;
    ///     co.with(|fallen| *fallen += step);
    /// })?;
    /// queue.flush(&mut fallen)?;
    /// for _ in 0..3 {
    ///     queue.flush_phase(&mut fallen, "physics", Duration::from_millis(10))?;
    /// }
    /// assert_eq!(fallen, Duration::from_millis(30));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[doc(alias = "physics_frame", alias = "WaitForFixedUpdate", alias = "WaitForEndOfFrame")]
    #[inline]
    pub fn phase(&self, name: impl Into<Key>) -> NextPhase {
        let wait = PhaseWait::new(self.engine.phase(&name.into()), &self.coroutine);
        NextPhase { wait, scope: self.state().clone() }
    }
}

/// # Phases
impl<C: ?Sized> CallQueue<C> {
    /// Lines up the coroutines that await the [phase](Co::phase) of this name, and then flushes.
    ///
    /// They go behind what is ready, and behind the deadlines that are due, in the order in which they
    /// began to wait. One that something else resumes earlier has its step then. `dt` is only handed
    /// to them: no time moves.
    ///
    /// ```
    /// let (mut queue, mut log) = (callqueue::CallQueue::<Vec<&str>>::new(), Vec::new());
    /// queue.spawn("aim", async |co| {
    ///     co.phase("after animation").await;
    ///     co.with(|log| log.push("aim"));
    /// })?;
    /// queue.flush(&mut log)?;
    /// log.push("animate");
    /// queue.flush_phase(&mut log, "after animation", queue.delta())?;
    /// assert_eq!(log, ["animate", "aim"]);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    /// As for [`flush`](Self::flush).
    #[doc(alias = "FixedUpdate", alias = "LateUpdate")]
    pub fn flush_phase(
        &mut self,
        context: &mut C,
        name: impl Into<Key>,
        dt: Duration,
    ) -> Result<Flushed, Runaway> {
        self.flusher.flush_phase(&self.root.engine, context, (&name.into(), dt))
    }
}

/// The future of [`Co::phase`]. If the queue is dropped meanwhile, it gives zero.
#[must_use = "futures do nothing unless awaited"]
pub struct NextPhase {
    wait: PhaseWait,
    scope: Shared<ScopeState>,
}

impl Future for NextPhase {
    type Output = Duration;

    #[inline(always)]
    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Duration> {
        self.wait.poll(context.waker()).map(|step| match self.scope.total_scale() {
            1.0 => step,
            scale => {
                Duration::try_from_secs_f64(step.as_secs_f64() * scale).unwrap_or(Duration::MAX)
            }
        })
    }
}

impl fmt::Debug for NextPhase {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("NextPhase").finish_non_exhaustive()
    }
}
