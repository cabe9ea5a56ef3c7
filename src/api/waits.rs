//! The futures that a [`Co`](crate::Co) makes.

use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::{fmt, mem};

use pin_project_lite::pin_project;

use crate::coroutines::{FrameWait, Grid, TimeWait};
use crate::time::{Until, to_duration};
use crate::values::WaitError;

/// The future of [`Co::next_frame`](crate::Co::next_frame).
#[must_use = "futures do nothing unless awaited"]
pub struct NextFrame(pub(crate) FrameWait);

impl Future for NextFrame {
    type Output = ();

    #[inline(always)]
    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<()> {
        self.0.poll(context.waker())
    }
}

impl fmt::Debug for NextFrame {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("NextFrame").finish_non_exhaustive()
    }
}

/// The future of [`Co::sleep`](crate::Co::sleep) and [`Co::sleep_until`](crate::Co::sleep_until).
#[must_use = "futures do nothing unless awaited"]
pub struct Sleep(pub(crate) TimeWait);

impl Future for Sleep {
    type Output = ();

    #[inline]
    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<()> {
        self.0.poll(context.waker())
    }
}

impl fmt::Debug for Sleep {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("Sleep");
        if let Until::At(deadline) = self.0.deadline() {
            fields.field("deadline", &to_duration(deadline));
        }
        fields.finish_non_exhaustive()
    }
}

/// A repeat that does not drift. [`Co::interval`](crate::Co::interval) makes one.
///
/// Its ticks lie on a fixed grid from the moment it was made, so their rate does not depend on the
/// frame rate.
#[must_use = "an interval does nothing unless `tick` is awaited"]
pub struct Interval(pub(crate) Grid);

impl Interval {
    /// Waits for the next point of the grid, and gives the number of periods since the last tick.
    ///
    /// It ticks at most once a frame, and never in the frame that the interval was made in. The count
    /// is at least 1, and saturates. A zero period gives 1 each frame. Dropping the future loses
    /// nothing.
    ///
    /// ```
    /// use std::time::Duration;
    ///
    /// let (mut queue, mut counts) = (callqueue::CallQueue::<Vec<u32>>::new(), Vec::new());
    /// queue.spawn("fire", async |co| {
    ///     let mut shots = co.interval(Duration::from_millis(10));
    ///     loop {
    ///         let count = shots.tick().await;
    ///         co.with(|counts| counts.push(count));
    ///     }
    /// })?;
    /// for _ in 0..3 {
    ///     queue.flush(&mut counts)?;
    ///     queue.advance(Duration::from_millis(25));
    /// }
    /// assert_eq!(counts, [2, 3]);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn tick(&mut self) -> impl Future<Output = u32> {
        let mut wait = self.0.wait();
        std::future::poll_fn(move |context| {
            ready!(wait.poll(context.waker()));
            Poll::Ready(self.0.count())
        })
    }
}

impl fmt::Debug for Interval {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Interval")
            .field("period", &to_duration(self.0.period()))
            .finish_non_exhaustive()
    }
}

/// The future of [`Co::yield_now`](crate::Co::yield_now).
#[derive(Debug)]
#[must_use = "futures do nothing unless awaited"]
pub struct YieldNow {
    pub(crate) yielded: bool,
}

impl Future for YieldNow {
    type Output = ();

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<()> {
        if mem::replace(&mut self.yielded, true) {
            return Poll::Ready(());
        }
        context.waker().wake_by_ref();
        Poll::Pending
    }
}

pin_project! {
    pub(crate) struct Timeout<Fut> {
        #[pin]
        future: Fut,
        sleep: Sleep,
    }
}

impl<Fut> Timeout<Fut> {
    pub(crate) fn new(future: Fut, sleep: Sleep) -> Self {
        Self { future, sleep }
    }
}

impl<Fut: Future> Future for Timeout<Fut> {
    type Output = Result<Fut::Output, WaitError>;

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        let this = self.project();
        if let Poll::Ready(value) = this.future.poll(context) {
            this.sleep.0.end();
            return Poll::Ready(Ok(value));
        }
        Pin::new(this.sleep).poll(context).map(|()| Err(WaitError::TimedOut))
    }
}
