//! The waits of a [`Co`] that reach the context in each frame.

use std::time::Duration;

use super::co::Co;

/// The largest `f32` below one.
const ALMOST_ONE: f32 = 1.0 - f32::EPSILON / 2.0;

/// # Conditions and tweens
impl<C: ?Sized> Co<C> {
    /// Waits until `condition` holds. It tests at its first poll, and then once in each of its
    /// scope's frames.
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
        let co = self.clone();
        async move {
            while !co.with(&mut condition) {
                co.next_frame().await;
            }
        }
    }

    /// Gives `apply` the share of `length` that has passed since this call: at its first poll, and
    /// then once in each of its scope's frames.
    ///
    /// It ends with exactly 1.0, in the frame in which [`sleep(length)`](Self::sleep) would end.
    /// Earlier values are below 1.0. With a zero length it gives 1.0 and ends at once.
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
        let end = self.sleep(length);
        let began = self.coroutine.time().now();
        self.until(move |context| {
            let is_over = length.is_zero() || end.0.is_over();
            let share = || (end.0.time().now() - began) as f64 / length.as_nanos() as f64;
            apply(context, if is_over { 1.0 } else { ALMOST_ONE.min(share() as f32) });
            is_over
        })
    }
}
