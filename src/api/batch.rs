use std::fmt;
use std::sync::Arc;

use crate::inbox::{Inbox, ScopeAccess};
use crate::raw::{Origin, Owner, SendBuffer, record_size};
use crate::values::{PushError, Refused};

/// Calls that a thread collects privately, and then hands over all at once.
///
/// They count toward the queue's limit from their push, but are accepted only at
/// [`submit`](Self::submit). Dropping a batch discards them. It may outlive its queue.
///
/// ```
/// let mut queue = callqueue::CallQueue::<u32>::new();
/// let mut batch = queue.sender().batch();
/// for n in 1..=100 {
///     batch.push(move |sum| *sum += n)?;
/// }
/// assert!(queue.is_empty());
/// batch.submit()?;
/// assert_eq!(queue.flush(&mut 0)?.calls, 100);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[must_use = "a batch's calls are discarded unless it is submitted"]
pub struct Batch<C: ?Sized + 'static = ()> {
    calls: SendBuffer<C>,
    inbox: Arc<Inbox<C>>,
    access: Arc<ScopeAccess>,
}

impl<C: ?Sized> Batch<C> {
    pub(crate) fn new(inbox: Arc<Inbox<C>>, access: Arc<ScopeAccess>) -> Self {
        Self { calls: SendBuffer::new(inbox.pool().clone()), inbox, access }
    }

    /// Adds `call` to the batch.
    ///
    /// ```
    /// let queue = callqueue::CallQueue::<u32>::new();
    /// let mut batch = queue.sender().batch();
    /// batch.push(|sum| *sum += 1)?;
    /// assert!(!batch.is_empty() && queue.is_empty());
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    /// If there is no memory, or the scope is closed. The calls so far stay in the batch.
    #[inline]
    #[cfg_attr(feature = "track-location", track_caller)]
    pub fn push<F: FnOnce(&mut C) + Send + 'static>(&mut self, call: F) -> Result<(), PushError> {
        let owner = self.make_room(record_size::<F>())?;
        self.calls.push(owner, call, Origin::caller());
        Ok(())
    }

    /// Like [`push`](Self::push), but hands a refused closure back.
    ///
    /// ```
    /// use callqueue::{CallQueue, Config};
    ///
    /// let queue = CallQueue::<u32>::with_config(Config::new().max_bytes(0));
    /// let refused = queue.sender().batch().push_or_return(|sum| *sum += 1).unwrap_err();
    ///
    /// let mut sum = 0;
    /// refused.into_call()(&mut sum);
    /// assert_eq!(sum, 1);
    /// ```
    ///
    /// # Errors
    /// As for `push`.
    #[inline]
    #[cfg_attr(feature = "track-location", track_caller)]
    pub fn push_or_return<F>(&mut self, call: F) -> Result<(), Refused<F>>
    where
        F: FnOnce(&mut C) + Send + 'static,
    {
        match self.make_room(record_size::<F>()) {
            Ok(owner) => self.calls.push(owner, call, Origin::caller()),
            Err(error) => return Err(Refused { error, call }),
        }
        Ok(())
    }

    /// Queues all the calls, in order and with no other call between them. It needs no memory.
    ///
    /// ```
    /// let mut queue = callqueue::CallQueue::<Vec<&str>>::new();
    /// let mut batch = queue.sender().batch();
    /// batch.push(|log| log.push("batch"))?;
    /// queue.push(|log| log.push("local"))?;
    /// batch.submit()?;
    ///
    /// let mut log = Vec::new();
    /// queue.flush(&mut log)?;
    /// assert_eq!(log, ["local", "batch"]);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    /// Only [`PushError::Closed`]. The calls are then dropped on this thread.
    #[doc(alias = "commit")]
    pub fn submit(mut self) -> Result<(), PushError> {
        self.inbox.submit(&mut self.calls, &self.access)
    }

    /// Whether it holds no call.
    pub fn is_empty(&self) -> bool {
        self.calls.is_empty()
    }

    #[inline]
    fn make_room(&mut self, record_size: usize) -> Result<Option<Owner>, PushError> {
        self.inbox.make_room_in(&mut self.calls, &self.access, record_size)
    }
}

impl<C: ?Sized> fmt::Debug for Batch<C> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Batch").field("is_empty", &self.is_empty()).finish_non_exhaustive()
    }
}
