use std::fmt;
use std::ops::Deref;
use std::time::Duration;

use super::deferrer::Deferrer;
use super::task::Task;
use super::waits::{Interval, NextFrame, Sleep, Timeout, YieldNow};
use crate::coroutines::{Coroutine, FrameWait, Grid, TimeWait};
use crate::engine::Standing;
use crate::raw::{Origin, Shared};
use crate::time::{deadline_after, to_duration};
use crate::values::{Key, Outcome, PushError, WaitError};

/// A coroutine's handle: it reaches the context, and waits for game time.
///
/// It derefs to a [`Deferrer`] in the coroutine's scope. Its waits are in that scope's time, whoever
/// awaits them. Dropping the queue ends the waits that exist then.
/// One made afterwards, through a `Co` that was kept, never ends.
///
/// ```
/// use std::time::Duration;
///
/// let mut queue = callqueue::CallQueue::<u32>::new();
/// queue.spawn("poison", async |co| {
///     let mut seconds = co.interval(Duration::from_secs(1));
///     loop {
///         let ticks = seconds.tick().await;
///         co.with(|hp| *hp -= 5 * ticks);
///     }
/// })?;
///
/// let mut hp = 100;
/// for _ in 0..3 {
///     queue.flush(&mut hp)?;
///     queue.advance(Duration::from_secs(1));
/// }
/// assert_eq!(hp, 90);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// The context cannot be held across an `await`:
///
/// ```compile_fail
/// callqueue::CallQueue::<u32>::new().spawn("thief", async |co| {
///     let hp = co.with(|hp| hp);
///     co.next_frame().await;
///     *hp = 0;
/// });
/// ```
pub struct Co<C: ?Sized + 'static = ()> {
    pub(crate) deferrer: Deferrer<C>,
    pub(crate) coroutine: Shared<Coroutine>,
}

impl<C: ?Sized> Co<C> {
    /// Runs `action` on the context of the flush that is polling this coroutine.
    ///
    /// ```
    /// let (mut queue, mut hp) = (callqueue::CallQueue::<u32>::new(), 10);
    /// queue.spawn("heal", async |co| co.with(|hp| *hp += 5))?;
    /// queue.flush(&mut hp)?;
    /// assert_eq!(hp, 15);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Panics
    /// If this coroutine is not being polled, as in a guard dropped by a cancel; or inside another
    /// `with`.
    #[inline]
    #[track_caller]
    pub fn with<R>(&self, action: impl FnOnce(&mut C) -> R) -> R {
        match self.try_with(action) {
            Some(result) => result,
            None => panic!("{}", why_no_context(&self.coroutine)),
        }
    }

    /// Starts a child: a coroutine like that of [`Deferrer::spawn`], which ends with this one.
    ///
    /// When this coroutine is cancelled, panics or returns an error, all its unfinished children are
    /// cancelled. When it returns without an error, those that it has let go of run on.
    ///
    /// ```
    /// let mut queue = callqueue::CallQueue::<()>::new();
    /// for _ in 0..14 {
    ///     queue.restart("patrol", async |co| -> Result<(), Box<dyn std::error::Error>> {
    ///         co.spawn("whistle", async |co| co.next_frame().await)?;
    ///         Ok(co.spawn("walk", async |co| co.next_frame().await)?.await?)
    ///     })?;
    ///     queue.flush(&mut ())?;
    /// }
    /// assert_eq!((queue.running("walk"), queue.running("whistle")), (1, 1));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// A child is also cancelled when this coroutine drops its task after waiting with it in hand: after
    /// a timeout, in a lost race, or as a local at the return. A task that is let go at once ends nothing.
    ///
    /// [`Task::detach`] frees a child. What `restart` or another handle starts is no child, and neither
    /// is what a cancelled coroutine or its destructors start.
    ///
    /// # Errors
    /// As for [`Deferrer::spawn`].
    #[inline]
    #[cfg_attr(feature = "track-location", track_caller)]
    pub fn spawn<Fut: Future<Output: Outcome> + 'static>(
        &self,
        name: impl Into<Key>,
        start: impl FnOnce(Self) -> Fut + 'static,
    ) -> Result<Task<Fut::Output>, PushError> {
        let co = |coroutine| Self { deferrer: self.deferrer.clone(), coroutine };
        let label = (&name.into(), Origin::caller());
        let standing = Standing::ChildOf(&self.coroutine);
        self.engine.spawn(self.state(), label, standing, co, &mut Some(start)).map(Task::new)
    }

    /// Waits for the first frame that begins after this call while its scope is not paused.
    ///
    /// ```
    /// let mut queue = callqueue::CallQueue::<()>::new();
    /// let task = queue.spawn("wait", async |co| co.next_frame().await)?;
    /// queue.flush(&mut ())?;
    /// assert!(!task.is_finished());
    ///
    /// queue.advance(std::time::Duration::ZERO);
    /// queue.flush(&mut ())?;
    /// assert!(task.is_finished());
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[doc(alias = "process_frame", alias = "NextTick")]
    #[inline]
    pub fn next_frame(&self) -> NextFrame {
        NextFrame(FrameWait::new(&self.coroutine))
    }

    /// In the resume in which a [`next_frame`](Self::next_frame) ends, the time of its scope since
    /// that wait began. So a loop of them loses no time to a pause or a budgeted flush. Otherwise it
    /// is the [frame's delta](Deferrer::delta).
    ///
    /// ```
    /// use std::time::Duration;
    ///
    /// let (mut queue, mut walked) = (callqueue::CallQueue::<Duration>::new(), Duration::ZERO);
    /// queue.spawn("walk", async |co| loop {
    ///     co.next_frame().await;
    ///     co.with(|walked| *walked += co.delta());
    /// })?;
    /// queue.flush(&mut walked)?;
    /// queue.advance(Duration::from_millis(10));
    /// queue.advance(Duration::from_millis(20));
    /// queue.flush(&mut walked)?;
    /// assert_eq!(walked, Duration::from_millis(30));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[doc(alias = "deltaTime", alias = "dt")]
    pub fn delta(&self) -> Duration {
        to_duration(self.coroutine.delta())
    }

    /// Waits for `duration` of game time.
    ///
    /// In work that a deadline has caused, it counts from that deadline, and may end in the same flush.
    /// So sleeps in a row lose no time, whatever the frame rate. In other work it counts from
    /// [`now`](Deferrer::now). There, and with a zero length, it waits at least for the next frame.
    ///
    /// ```
    /// use std::time::Duration;
    ///
    /// let mut queue = callqueue::CallQueue::<()>::new();
    /// let stun = queue.spawn("stun", async |co| co.sleep(Duration::from_secs(2)).await)?;
    /// queue.flush(&mut ())?;
    /// queue.advance(Duration::from_secs(2));
    /// queue.flush(&mut ())?;
    /// assert!(stun.is_finished());
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[doc(alias = "WaitForSeconds", alias = "delay", alias = "wait")]
    #[inline]
    pub fn sleep(&self, duration: Duration) -> Sleep {
        self.engine.update_time();
        Sleep(TimeWait::after(&self.coroutine, duration))
    }

    /// Waits until [`now`](Deferrer::now) has reached `time`. If that has passed, it waits for the next frame.
    ///
    /// ```
    /// use std::time::Duration;
    ///
    /// let mut queue = callqueue::CallQueue::<()>::new();
    /// let dawn = queue.spawn("dawn", async |co| co.sleep_until(Duration::from_secs(60)).await)?;
    /// queue.advance(Duration::from_secs(45));
    /// queue.flush(&mut ())?;
    /// assert_eq!(queue.next_deadline(), Some(Duration::from_secs(15)));
    /// assert!(!dawn.is_finished());
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[inline]
    pub fn sleep_until(&self, time: Duration) -> Sleep {
        Sleep(TimeWait::until(&self.coroutine, deadline_after(0, time)))
    }

    /// A repeat every `period` from now on, at the same rate whatever the frame rate is. It first
    /// ticks after one period.
    ///
    /// ```
    /// use std::time::Duration;
    ///
    /// let (mut queue, mut shots) = (callqueue::CallQueue::<u32>::new(), 0);
    /// queue.spawn("fire", async |co| {
    ///     let mut reload = co.interval(Duration::from_millis(50));
    ///     loop {
    ///         let due = reload.tick().await;
    ///         co.with(|shots| *shots += due);
    ///     }
    /// })?;
    /// queue.flush(&mut shots)?;
    /// for _ in 0..25 {
    ///     queue.advance(Duration::from_millis(40));
    ///     queue.flush(&mut shots)?;
    /// }
    /// assert_eq!(shots, 20);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[doc(alias = "repeat", alias = "every", alias = "InvokeRepeating", alias = "setInterval")]
    pub fn interval(&self, period: Duration) -> Interval {
        Interval(Grid::new(self.sleep(period).0, period))
    }

    /// Like [`interval`](Self::interval), with ticks at `first`, `first + period` and so on, on the
    /// clock of [`now`](Deferrer::now). The first tick also counts the points that lie
    /// before this call.
    ///
    /// ```
    /// use std::time::Duration;
    ///
    /// let (mut queue, mut shots) = (callqueue::CallQueue::<Vec<u32>>::new(), Vec::new());
    /// for tower in 1..=4 {
    ///     queue.spawn(tower, async move |co| {
    ///         let first = co.now() + tower * Duration::from_millis(250);
    ///         let mut reload = co.interval_at(first, Duration::from_secs(1));
    ///         loop {
    ///             reload.tick().await;
    ///             co.with(|shots| shots.push(tower));
    ///         }
    ///     })?;
    /// }
    /// for _ in 0..6 {
    ///     queue.flush(&mut shots)?;
    ///     queue.advance(Duration::from_millis(250));
    /// }
    /// assert_eq!(shots, [1, 2, 3, 4, 1]);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn interval_at(&self, first: Duration, period: Duration) -> Interval {
        Interval(Grid::new(self.sleep_until(first).0, period))
    }

    /// Lets the other ready work run, and goes on in the same flush.
    ///
    /// ```
    /// let (mut queue, mut log) = (callqueue::CallQueue::<Vec<&str>>::new(), Vec::new());
    /// queue.spawn("polite", async |co| {
    ///     co.yield_now().await;
    ///     co.with(|log| log.push("coroutine"));
    /// })?;
    /// queue.push(|log| log.push("call"))?;
    /// queue.flush(&mut log)?;
    /// assert_eq!(log, ["call", "coroutine"]);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn yield_now(&self) -> YieldNow {
        YieldNow { polls: 0 }
    }

    /// Awaits `future`, or gives [`WaitError::TimedOut`] once `duration` of game time has passed, as
    /// a [`sleep`](Self::sleep) counts it. If both happen at once, the value wins.
    ///
    /// ```
    /// use std::time::Duration;
    ///
    /// let (mut queue, mut gave_up) = (callqueue::CallQueue::<bool>::new(), false);
    /// queue.spawn("ask", async |co| {
    ///     let answer = co.timeout(Duration::from_secs(5), std::future::pending::<()>()).await;
    ///     co.with(|gave_up| *gave_up = answer.is_err());
    /// })?;
    /// queue.flush(&mut gave_up)?;
    /// queue.advance(Duration::from_secs(5));
    /// queue.flush(&mut gave_up)?;
    /// assert!(gave_up);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn timeout<Fut: Future>(
        &self,
        duration: Duration,
        future: Fut,
    ) -> impl Future<Output = Result<Fut::Output, WaitError>> + use<C, Fut> {
        Timeout::new(future, self.sleep(duration))
    }
}

#[cold]
fn why_no_context(coroutine: &Coroutine) -> &'static str {
    if coroutine.is_polled() {
        "`Co::with` was called inside another `with` or a clean-up, which has the context already; \
         use that one's argument, or `try_with`"
    } else if coroutine.is_live() {
        "`Co::with` was called while its own coroutine is not running; use the `Co` of the \
         coroutine that is, or `push` a call"
    } else {
        "`Co::with` was called after its coroutine was cancelled or had ended; to undo something \
         on a cancel, use `Co::cleanup`"
    }
}

impl<C: ?Sized> Clone for Co<C> {
    fn clone(&self) -> Self {
        Self { deferrer: self.deferrer.clone(), coroutine: self.coroutine.clone() }
    }
}

impl<C: ?Sized> Deref for Co<C> {
    type Target = Deferrer<C>;

    #[inline]
    fn deref(&self) -> &Deferrer<C> {
        &self.deferrer
    }
}

impl<C: ?Sized> fmt::Debug for Co<C> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Co").field(&self.deferrer).finish()
    }
}
