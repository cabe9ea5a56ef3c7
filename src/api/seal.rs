//! Closes a queue or a scope to other threads.

use super::queue::CallQueue;
use super::scope::Scope;

/// # Shutting down
impl<C: ?Sized> CallQueue<C> {
    /// Closes the queue and all its scopes to senders and batches, for good. See [`Scope::seal`].
    ///
    /// ```
    /// let (mut queue, mut saved) = (callqueue::CallQueue::<usize>::new(), 0);
    /// let sender = queue.sender();
    /// let worker = std::thread::spawn(move || {
    ///     (0..1000).filter(|_| sender.push(|saved| *saved += 1).is_ok()).count()
    /// });
    ///
    /// queue.seal();
    /// queue.flush(&mut saved)?;
    /// drop(queue);
    /// assert_eq!(saved, worker.join().unwrap());
    /// # Ok::<(), callqueue::Runaway>(())
    /// ```
    #[doc(alias = "shutdown", alias = "drain")]
    pub fn seal(&self) {
        self.engine.seal(self.engine.root());
    }
}

/// # Shutting down
impl<C: ?Sized> Scope<C> {
    /// Closes this scope and its descendants to senders and batches, for good. That includes scopes
    /// that are made in it, or moved into it, later.
    ///
    /// They get [`PushError::Closed`](crate::PushError::Closed) on any thread, and blocked ones are
    /// released. What was accepted stays, and a [`Deferrer`](crate::Deferrer) can still add work. So
    /// `seal`, a whole flush and [`close`](Self::close) lose no call that a thread was told had been
    /// accepted.
    ///
    /// ```
    /// let (mut queue, mut text) = (callqueue::CallQueue::<String>::new(), String::new());
    /// let document = queue.scope("document");
    /// let edits = document.sender();
    /// edits.push(|text| text.push_str("accepted"))?;
    ///
    /// document.seal();
    /// assert!(edits.push(|text| text.push_str("too late")).is_err());
    /// queue.flush(&mut text)?;
    /// assert_eq!((document.close().calls, text.as_str()), (0, "accepted"));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[doc(alias = "shutdown")]
    pub fn seal(&self) {
        self.engine.seal(self.state());
    }
}
