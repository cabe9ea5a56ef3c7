//! Starts a coroutine without waiting for the flush.

use super::deferrer::Deferrer;
use super::task::Task;

/// # Starting at once
impl<C: ?Sized> Deferrer<C> {
    /// Runs a coroutine that has not started up to its first wait, now.
    ///
    /// A flush starts each by itself. This is for whoever has the context, and cannot miss what happens
    /// before that: the coroutine has then made its listeners and clean-ups. It works inside a call and
    /// inside [`with`](crate::Co::with). Waiting clean-ups run first, and
    /// [`after_each`](crate::CallQueue::after_each) runs before it returns. If the coroutine panics or is
    /// cancelled meanwhile, its own clean-ups wait, as after any cancel.
    ///
    /// ```
    /// let (mut queue, mut has_marker) = (callqueue::CallQueue::<bool>::new(), false);
    /// let cast = queue.spawn("cast", async |co| {
    ///     co.with(|has_marker| *has_marker = true);
    ///     let _marker = co.cleanup(|has_marker| *has_marker = false);
    ///     co.sleep(std::time::Duration::from_secs(2)).await;
    /// })?;
    /// assert!(queue.start_now(&mut has_marker, &cast) && has_marker);
    ///
    /// cast.cancel();
    /// queue.flush(&mut has_marker)?;
    /// assert!(!has_marker);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// It gives `false`, and leaves the start to the flush:
    ///
    /// - if the work has started or ended, is a timer, is paused, is about to be closed, or is another queue's;
    /// - inside 16 other starts, or after 1,000 inside one, so that a chain stays on a small stack and
    ///   has an end. After that, the starts in the next flush, or in the rest of this one, do not nest;
    /// - inside a clean-up, while others wait.
    ///
    /// # Panics
    /// As for [`run_cleanups`](Self::run_cleanups): without a failure handler, the coroutine's panic goes on.
    #[doc(alias = "eager", alias = "StartCoroutine")]
    pub fn start_now<T>(&self, context: &mut C, task: &Task<T>) -> bool {
        task.handle.coroutine().is_some_and(|coroutine| self.engine.start_now(context, coroutine))
    }
}
