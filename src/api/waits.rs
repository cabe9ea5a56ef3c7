//! The futures that a [`Co`](crate::Co) makes.

use std::fmt;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use pin_project_lite::pin_project;

use crate::base::streak;
use crate::coroutines::{FrameWait, Grid, TimeWait};
use crate::time::{NEXT_FRAME, to_duration};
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
        if self.0.deadline() != NEXT_FRAME {
            fields.field("deadline", &to_duration(self.0.deadline()));
        }
        fields.finish_non_exhaustive()
    }
}

/// A repeat that does not drift. [`Co::interval`](crate::Co::interval) and
/// [`Co::interval_at`](crate::Co::interval_at) make one.
///
/// Its ticks lie on a fixed grid, so their rate does not depend on the frame rate.
#[must_use = "an interval does nothing unless `tick` is awaited"]
pub struct Interval(pub(crate) Grid);

impl Interval {
    /// Waits for the next point of the grid, and gives the number of periods since the last tick.
    ///
    /// A loop gets a tick of 1 for each point, several in a long frame. The count is higher if the loop
    /// was busy elsewhere, and where time is not replayed: after a pause, `catch_up`, or a frame of over a
    /// second. So multiply by it. It saturates, and a zero period gives 1 each frame.
    ///
    /// Dropping the future loses no count, but like any future it then wakes nobody. Inside `poll_fn`, use
    /// [`poll_tick`](Self::poll_tick).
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
    /// for millis in [0, 25, 5000] {
    ///     queue.advance(Duration::from_millis(millis));
    ///     queue.flush(&mut counts)?;
    /// }
    /// assert_eq!(counts, [1, 1, 500]);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn tick(&mut self) -> impl Future<Output = u32> {
        Tick(&mut self.0)
    }
}

struct Tick<'a>(&'a mut Grid);

impl Future for Tick<'_> {
    type Output = u32;

    #[inline]
    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<u32> {
        self.0.poll(context.waker())
    }
}

impl Drop for Tick<'_> {
    #[inline]
    fn drop(&mut self) {
        self.0.stop_waiting();
    }
}

/// # For engines and integrations
impl Interval {
    /// Like [`tick`](Self::tick), for `poll_fn` and for futures and streams that you write yourself.
    /// After `Pending`, the waker is woken at the next tick.
    ///
    /// ```
    /// use std::time::Duration;
    ///
    /// let (mut queue, mut ticks) = (callqueue::CallQueue::<u32>::new(), 0);
    /// queue.spawn("count", async |co| {
    ///     let mut seconds = co.interval(Duration::from_secs(1));
    ///     let count = std::future::poll_fn(|context| seconds.poll_tick(context)).await;
    ///     co.with(|ticks| *ticks = count);
    /// })?;
    /// queue.flush(&mut ticks)?;
    /// queue.advance(Duration::from_secs(1));
    /// queue.flush(&mut ticks)?;
    /// assert_eq!(ticks, 1);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn poll_tick(&mut self, context: &mut Context<'_>) -> Poll<u32> {
        self.0.poll(context.waker())
    }
}

impl fmt::Debug for Interval {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Interval").field("period", &self.0.period()).finish_non_exhaustive()
    }
}

/// The future of [`Co::yield_now`](crate::Co::yield_now).
#[derive(Debug)]
#[must_use = "futures do nothing unless awaited"]
pub struct YieldNow {
    pub(crate) polls: u8,
}

impl Future for YieldNow {
    type Output = ();

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<()> {
        self.polls = self.polls.saturating_add(1);
        match self.polls {
            1 => {
                context.waker().wake_by_ref();
                Poll::Pending
            }
            2 => Poll::Ready(()),
            _ => streak::pass(context.waker()),
        }
    }
}

pin_project! {
    pub(crate) struct Timeout<Fut> {
        #[pin]
        future: Fut,
        sleep: Sleep,
        // The step in which the sleep ended, if the future was given longer.
        overdue_in: Option<u64>,
    }
}

impl<Fut> Timeout<Fut> {
    pub(crate) fn new(future: Fut, sleep: Sleep) -> Self {
        Self { future, sleep, overdue_in: None }
    }
}

impl<Fut: Future> Future for Timeout<Fut> {
    type Output = Result<Fut::Output, WaitError>;

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        let (this, yields) = (self.project(), streak::yields());
        if let Poll::Ready(value) = this.future.poll(context) {
            this.sleep.0.end();
            return Poll::Ready(Ok(value));
        }
        if this.overdue_in.is_none() {
            ready!(this.sleep.0.poll(context.waker()));
        }
        // A wait that has only yielded has not had its last look. It gets the rest of this step.
        let step = || this.sleep.0.step();
        if streak::yields() != yields && *this.overdue_in.get_or_insert_with(step) == step() {
            // The wait that yielded may have had another waker.
            context.waker().wake_by_ref();
            return Poll::Pending;
        }
        Poll::Ready(Err(WaitError::TimedOut))
    }
}
