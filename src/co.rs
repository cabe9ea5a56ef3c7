use std::fmt;
use std::ops::Deref;
use std::rc::Rc;
use std::time::Duration;

use crate::engine::Coroutine;
use crate::time::{Timeout, Wait};
use crate::{Deferrer, NextFrame, Sleep, WaitError, YieldNow};

/// A coroutine's handle: it reaches the context, and waits for game time.
///
/// It derefs to a [`Deferrer`] in the coroutine's scope. Dropping the queue ends the waits that
/// exist then. One made afterwards, through a `Co` that was kept, never ends.
///
/// ```
/// use std::time::Duration;
///
/// let mut queue = callqueue::CallQueue::<u32>::new();
/// queue.spawn("poison", async |co| loop {
///     co.sleep(Duration::from_secs(1)).await;
///     co.with(|hp| *hp -= 5);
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
    pub(crate) coroutine: Rc<Coroutine>,
}

impl<C: ?Sized> Co<C> {
    /// Runs `action` on the context of the flush that is polling this coroutine.
    ///
    /// # Panics
    /// If this coroutine is not being polled, as in a guard dropped by a cancel; or inside another
    /// `with`.
    #[inline]
    #[track_caller]
    pub fn with<R>(&self, action: impl FnOnce(&mut C) -> R) -> R {
        self.try_with(action).expect(
            "`Co::with` works only while its own coroutine is being polled, and not inside \
             another `with`; use `try_with`, or `push` a call",
        )
    }

    /// Like [`with`](Self::with), but gives `None` where that panics.
    #[inline]
    pub fn try_with<R>(&self, action: impl FnOnce(&mut C) -> R) -> Option<R> {
        if !self.coroutine.is_being_polled() {
            return None;
        }
        self.engine.context.borrow(action)
    }

    /// Waits for the first [`advance`](crate::CallQueue::advance) after this call.
    #[inline]
    pub fn next_frame(&self) -> NextFrame {
        NextFrame(Wait::new(&self.coroutine))
    }

    /// Waits until `duration` of game time has passed since this call, and at least for the next
    /// frame.
    #[inline]
    pub fn sleep(&self, duration: Duration) -> Sleep {
        Sleep { wait: Wait::new(&self.coroutine), deadline: self.now().saturating_add(duration) }
    }

    /// Lets the other ready work run, and goes on in the same flush.
    pub fn yield_now(&self) -> YieldNow {
        YieldNow { yielded: false }
    }

    /// Awaits `future`, or gives [`WaitError::TimedOut`] once `duration` of game time has passed
    /// since this call. If both happen, the value wins.
    pub fn timeout<Fut: Future>(
        &self,
        duration: Duration,
        future: Fut,
    ) -> impl Future<Output = Result<Fut::Output, WaitError>> + use<C, Fut> {
        Timeout::new(future, self.sleep(duration))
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
