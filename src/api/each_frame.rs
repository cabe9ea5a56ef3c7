//! The waits of a [`Co`] that reach the context in each frame.

use std::future::poll_fn;
use std::task::{Poll, Waker, ready};
use std::time::Duration;

use super::co::Co;
use crate::base::streak;
use crate::coroutines::FrameWait;

/// The largest `f32` below one.
const ALMOST_ONE: f32 = 1.0 - f32::EPSILON / 2.0;

/// Keeps a coroutine polled in each frame.
struct EachFrame<C: ?Sized + 'static> {
    co: Co<C>,
    next: Option<FrameWait>,
}

impl<C: ?Sized> EachFrame<C> {
    /// Whether this is the first poll in a frame. If so, it needs `await_next`.
    #[inline(always)]
    fn has_begun(&mut self, waker: &Waker) -> bool {
        self.next.as_mut().is_none_or(|next| next.poll(waker).is_ready())
    }

    #[inline(always)]
    fn await_next(&mut self, waker: &Waker) {
        _ = self.next.insert(FrameWait::new(&self.co.coroutine)).poll(waker);
    }
}

/// # Conditions and tweens
impl<C: ?Sized> Co<C> {
    /// Waits until `condition` holds. It tests whenever it is polled, and at least once in each of its
    /// scope's frames. So a timeout around it gives it a last look.
    ///
    /// ```
    /// use std::time::Duration;
    ///
    /// let (mut queue, mut enemies) = (callqueue::CallQueue::<u32>::new(), 3);
    /// let wave = queue.spawn("wave", |co| co.until(|enemies| *enemies == 0))?;
    /// queue.flush(&mut enemies)?;
    /// assert!(!wave.is_finished());
    ///
    /// enemies = 0;
    /// queue.advance(Duration::from_millis(16));
    /// queue.flush(&mut enemies)?;
    /// assert!(wave.is_finished());
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Panics
    /// The future reaches the context as [`with`](Self::with) does, so it panics if anything but
    /// this coroutine polls it.
    #[doc(alias = "WaitUntil", alias = "WaitWhile", alias = "wait_for")]
    #[must_use = "futures do nothing unless awaited"]
    pub fn until<F: FnMut(&mut C) -> bool>(
        &self,
        mut condition: F,
    ) -> impl Future<Output = ()> + use<C, F> {
        let mut frames = EachFrame { co: self.clone(), next: None };
        poll_fn(move |context| {
            ready!(streak::check(context.waker()));
            let has_begun = frames.has_begun(context.waker());
            if frames.co.with(&mut condition) {
                streak::count();
                frames.next = None;
                return Poll::Ready(());
            }
            if has_begun {
                frames.await_next(context.waker());
            }
            Poll::Pending
        })
    }

    /// Gives `apply` the share of `length` that has passed: at its first poll, and then once in each of
    /// its scope's frames, as long as that is below 1.0.
    ///
    /// It ends with exactly 1.0 at its deadline, as [`sleep(length)`](Self::sleep) does, so tweens in
    /// a row lose no time. With a zero length it gives 1.0 and ends at once.
    ///
    /// ```
    /// use std::time::Duration;
    ///
    /// let (mut queue, mut alpha) = (callqueue::CallQueue::<f32>::new(), 1.0);
    /// queue.restart("fade", |co| co.tween(Duration::from_secs(1), |alpha, t| *alpha = 1.0 - t))?;
    /// queue.flush(&mut alpha)?;
    /// queue.advance(Duration::from_millis(250));
    /// queue.flush(&mut alpha)?;
    /// assert_eq!(alpha, 0.75);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Panics
    /// As for [`until`](Self::until).
    #[doc(alias = "create_tween", alias = "lerp", alias = "animate")]
    #[must_use = "futures do nothing unless awaited"]
    pub fn tween<F: FnMut(&mut C, f32)>(
        &self,
        length: Duration,
        mut apply: F,
    ) -> impl Future<Output = ()> + use<C, F> {
        let (mut end, began) = (self.sleep(length).0, self.coroutine.time().origin());
        let (mut frames, nanos) =
            (EachFrame { co: self.clone(), next: None }, length.as_nanos() as f64);
        poll_fn(move |context| {
            let has_begun = frames.has_begun(context.waker());
            if length.is_zero() {
                ready!(streak::pass(context.waker()));
            }
            if length.is_zero() || end.poll(context.waker()).is_ready() {
                frames.next = None;
                frames.co.with(|it| apply(it, 1.0));
                return Poll::Ready(());
            }
            if has_begun {
                let passed = end.time().now().saturating_sub(began);
                // Converting 128 bits is slow.
                let share =
                    u64::try_from(passed).map_or_else(|_| passed as f64, |it| it as f64) / nanos;
                if share < 1.0 && !end.is_due() {
                    frames.co.with(|it| apply(it, ALMOST_ONE.min(share as f32)));
                }
                frames.await_next(context.waker());
            }
            Poll::Pending
        })
    }
}
