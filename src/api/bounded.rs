use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use super::sender::Sender;
use crate::inbox::{Bound, Permit, Permitted, Room};
use crate::raw::{Origin, record_size};
use crate::values::{PushError, Refused};

/// A [`Sender`] with at most a fixed number of calls waiting or running. Its clones share the bound.
///
/// [`max_bytes`](crate::Config::max_bytes) counts a closure, but not the buffers that it owns. This
/// bounds those too, and also how long a flood can hold up the work behind it. A call keeps its
/// place in the bound until it has returned or has been dropped.
///
/// ```
/// use std::time::Duration;
///
/// let mut queue = callqueue::CallQueue::<usize>::new();
/// let textures = queue.sender().bounded(4);
/// // Four textures wait at most, however fast the worker is.
/// let worker = std::thread::spawn(move || {
///     (0..100).all(|_| {
///         let pixels = vec![0_u8; 1 << 20];
///         textures.push_timeout(Duration::MAX, move |bytes| *bytes += pixels.len()).is_ok()
///     })
/// });
///
/// let mut bytes = 0;
/// while bytes < 100 << 20 {
///     queue.wait(Duration::MAX);
///     assert!(queue.flush_once(&mut bytes).calls <= 4);
/// }
/// assert!(worker.join().unwrap());
/// ```
///
/// Its methods fail as a `Sender`'s do, or with [`PushError::Full`].
#[doc(alias = "SyncSender", alias = "backpressure")]
pub struct BoundedSender<C: ?Sized + 'static = ()> {
    sender: Sender<C>,
    bound: Arc<Bound>,
}

/// # Back pressure
impl<C: ?Sized> Sender<C> {
    /// A sender to the same scope that has at most `calls` calls waiting or running. Each call of
    /// this method starts a bound of its own.
    ///
    /// ```
    /// use callqueue::{CallQueue, PushError};
    ///
    /// let mut queue = CallQueue::<u32>::new();
    /// let sender = queue.sender().bounded(1);
    /// sender.push(|sum| *sum += 1)?;
    /// assert_eq!(sender.push(|sum| *sum += 1), Err(PushError::Full));
    /// queue.flush(&mut 0)?;
    /// sender.push(|sum| *sum += 1)?;
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Panics
    /// If `calls` is zero.
    #[doc(alias = "sync_channel")]
    #[track_caller]
    pub fn bounded(&self, calls: usize) -> BoundedSender<C> {
        assert!(calls > 0, "a bounded sender needs room for at least one call");
        BoundedSender { sender: self.clone(), bound: self.inbox.new_bound(calls) }
    }
}

#[expect(clippy::missing_errors_doc, reason = "the type's docs give the errors of all its methods")]
impl<C: ?Sized> BoundedSender<C> {
    /// Like [`Sender::push`]. A refused call is dropped.
    ///
    /// ```
    /// let mut queue = callqueue::CallQueue::<u32>::new();
    /// let progress = queue.sender().bounded(2);
    /// let accepted = (1..=5).filter(|&n| progress.push(move |done| *done = n).is_ok());
    /// assert_eq!(accepted.count(), 2);
    /// assert_eq!(queue.flush(&mut 0)?.calls, 2);
    /// # Ok::<(), callqueue::Runaway>(())
    /// ```
    #[inline]
    #[cfg_attr(feature = "track-location", track_caller)]
    pub fn push<F: FnOnce(&mut C) + Send + 'static>(&self, call: F) -> Result<(), PushError> {
        let (room, permit) = self.room_for::<F>()?;
        room.write(Permitted { call, permit }, Origin::caller());
        Ok(())
    }

    /// Like [`push`](Self::push), but hands a refused closure back.
    ///
    /// ```
    /// let mut queue = callqueue::CallQueue::<u32>::new();
    /// let sender = queue.sender().bounded(1);
    /// sender.push(|sum| *sum += 1)?;
    /// let refused = sender.push_or_return(|sum| *sum += 2).unwrap_err();
    ///
    /// let mut sum = 0;
    /// queue.flush(&mut sum)?;
    /// sender.push(refused.into_call())?;
    /// queue.flush(&mut sum)?;
    /// assert_eq!(sum, 3);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[doc(alias = "try_send")]
    #[inline]
    #[cfg_attr(feature = "track-location", track_caller)]
    pub fn push_or_return<F>(&self, call: F) -> Result<(), Refused<F>>
    where
        F: FnOnce(&mut C) + Send + 'static,
    {
        write_or_return(self.room_for::<F>(), call, Origin::caller())
    }

    /// Like [`Sender::push_timeout`], but waits for a place in the bound too, for up to `timeout`
    /// in all. A close, a seal or the queue's drop ends the wait with [`PushError::Closed`].
    ///
    /// ```
    /// use callqueue::{CallQueue, PushError};
    /// use std::time::Duration;
    ///
    /// let queue = CallQueue::<()>::new();
    /// let sender = queue.sender().bounded(1);
    /// sender.push(|_| ())?;
    /// // Nobody flushes.
    /// let push = move || sender.push_timeout(Duration::from_millis(1), |_| ());
    /// let refused = std::thread::spawn(push).join().unwrap().unwrap_err();
    /// assert_eq!(refused.error(), PushError::Full);
    /// # Ok::<(), PushError>(())
    /// ```
    #[doc(alias = "send_timeout")]
    #[inline]
    #[cfg_attr(feature = "track-location", track_caller)]
    pub fn push_timeout<F>(&self, timeout: Duration, call: F) -> Result<(), Refused<F>>
    where
        F: FnOnce(&mut C) + Send + 'static,
    {
        let (Sender { inbox, access, .. }, size) = (&self.sender, record_size::<Permitted<F>>());
        let room = inbox.bounded_room_within(&self.bound, access, size, timeout);
        write_or_return(room, call, Origin::caller())
    }

    /// Whether its scope is closed or sealed, or the queue dropped.
    pub fn is_closed(&self) -> bool {
        self.sender.is_closed()
    }

    #[inline]
    fn room_for<F>(&self) -> Result<(Room<'_, C>, Permit), PushError> {
        let Sender { inbox, access, .. } = &self.sender;
        inbox.bounded_room(&self.bound, access, record_size::<Permitted<F>>())
    }
}

#[inline]
fn write_or_return<C: ?Sized, F: FnOnce(&mut C) + Send + 'static>(
    room: Result<(Room<'_, C>, Permit), PushError>,
    call: F,
    origin: Origin,
) -> Result<(), Refused<F>> {
    match room {
        Ok((room, permit)) => {
            room.write(Permitted { call, permit }, origin);
            Ok(())
        }
        Err(error) => Err(Refused { error, call }),
    }
}

impl<C: ?Sized> Clone for BoundedSender<C> {
    fn clone(&self) -> Self {
        Self { sender: self.sender.clone(), bound: self.bound.clone() }
    }
}

impl<C: ?Sized> fmt::Debug for BoundedSender<C> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("BoundedSender")
            .field("calls", &self.bound.calls())
            .field("is_closed", &self.is_closed())
            .finish_non_exhaustive()
    }
}
