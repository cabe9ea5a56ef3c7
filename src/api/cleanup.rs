//! Clean-ups: how a coroutine undoes what it did, however it ends.

use std::fmt;

use super::co::Co;
use super::deferrer::Deferrer;
use crate::raw::Origin;
use crate::ready::Undo;

/// # Clean-ups
impl<C: ?Sized> Co<C> {
    /// Runs `undo` once, with the context, when the guard is dropped. That is however the coroutine
    /// ends: by a return, `?`, a lost race, a cancel or a panic. It is never refused, and does not
    /// count toward the memory limit.
    ///
    /// When the coroutine drops the guard as it runs, outside [`with`](Self::with), `undo` runs at
    /// once. Otherwise it waits for the flush, and runs before any coroutine starts or resumes. So
    /// the old clean-up always precedes the coroutine that `restart` puts in its place.
    ///
    /// ```
    /// use std::time::Duration;
    ///
    /// let (mut queue, mut has_icon) = (callqueue::CallQueue::<bool>::new(), false);
    /// for _hit in 0..2 {
    ///     queue.restart("stun", async |co| {
    ///         co.with(|has_icon| *has_icon = true);
    ///         let _icon = co.cleanup(|has_icon| *has_icon = false);
    ///         co.sleep(Duration::from_secs(2)).await;
    ///     })?;
    ///     queue.flush(&mut has_icon)?;
    ///     assert!(has_icon);
    /// }
    /// queue.stop("stun");
    /// queue.flush(&mut has_icon)?;
    /// assert!(!has_icon);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// Bind the guard to a name, since `let _ =` drops it at once. Dropping the queue drops its
    /// clean-ups unrun.
    #[doc(alias = "finally", alias = "on_cancel", alias = "scopeguard")]
    #[cfg_attr(feature = "track-location", track_caller)]
    pub fn cleanup(&self, undo: impl FnOnce(&mut C) + 'static) -> Cleanup<C> {
        let made = (Origin::caller(), self.engine.number_guard());
        Cleanup { undo: Some(Box::new(undo)), co: self.clone(), made }
    }
}

/// # Clean-ups
impl<C: ?Sized> Deferrer<C> {
    /// Runs all the [clean-ups](Co::cleanup) that wait in the whole queue, now, and counts them.
    ///
    /// A flush does that by itself. This is for whoever has the context and cannot wait: a call that
    /// has just removed an enemy, or a host that is about to unload code.
    ///
    /// ```
    /// let (mut queue, mut lights) = (callqueue::CallQueue::<u32>::new(), 0);
    /// let script = queue.scope("torch");
    /// script.spawn("burn", async |co| {
    ///     co.with(|lights| *lights += 1);
    ///     let _out = co.cleanup(|lights| *lights -= 1);
    ///     std::future::pending::<()>().await;
    /// })?;
    /// queue.flush(&mut lights)?;
    ///
    /// assert_eq!(script.close().cleanups, 1);
    /// assert_eq!(queue.run_cleanups(&mut lights), 1);
    /// assert!(lights == 0 && !script.close().still_running);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// Clean-ups that these cause run too. Inside a clean-up, or the hook that follows one, it leaves
    /// them all to the loop around that. If they keep making new guards, a long chain is left to the
    /// flush, which names it if it has no end.
    ///
    /// # Panics
    /// Without [`on_failure`](crate::CallQueue::on_failure), the first clean-up's panic goes on
    /// once the rest have run. With it, a flush delivers each, with its message as the payload.
    pub fn run_cleanups(&self, context: &mut C) -> usize {
        self.engine.run_cleanups(context)
    }
}

/// Runs a clean-up when it is dropped. [`Co::cleanup`] makes one.
#[must_use = "dropping it runs the clean-up, so bind it to a name"]
pub struct Cleanup<C: ?Sized + 'static = ()> {
    undo: Option<Undo<C>>,
    co: Co<C>,
    /// Where, and after how many other guards.
    made: (Origin, u64),
}

impl<C: ?Sized> Cleanup<C> {
    /// Drops the clean-up unrun, for when the coroutine got far enough not to need it.
    ///
    /// ```
    /// let (mut queue, mut gold) = (callqueue::CallQueue::<u32>::new(), 100);
    /// queue.spawn("buy", async |co| {
    ///     co.with(|gold| *gold -= 30);
    ///     let refund = co.cleanup(|gold| *gold += 30);
    ///     co.yield_now().await;
    ///     refund.dismiss();
    /// })?;
    /// queue.flush(&mut gold)?;
    /// assert_eq!(gold, 70);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn dismiss(mut self) {
        drop(self.undo.take());
    }
}

impl<C: ?Sized> Drop for Cleanup<C> {
    fn drop(&mut self) {
        if let Some(undo) = self.undo.take() {
            self.co.engine.clean_up(&self.co.coroutine, self.co.state(), undo, self.made);
        }
    }
}

impl<C: ?Sized> fmt::Debug for Cleanup<C> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Cleanup").field(self.co.coroutine.name()).finish()
    }
}
