use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use crate::batch::Batch;
use crate::call::{Call, Origin};
use crate::error::{PushError, Refused};
use crate::inbox::{Inbox, Room, ScopeAccess};
use crate::raw::record_size;
use crate::reply::{Answering, Reply};

/// Queues work from any thread. Cheap to clone, and `Send` and `Sync` whatever `C` is.
///
/// Its calls run, or are dropped, on the flushing thread, and belong to the scope that it came
/// from. It never waits for a running call. It fails as a [`Deferrer`](crate::Deferrer) does.
///
/// ```
/// let mut queue = callqueue::CallQueue::<u32>::new();
/// let sender = queue.sender();
/// std::thread::spawn(move || sender.push(|sum| *sum += 42)).join().unwrap()?;
///
/// let mut sum = 0;
/// queue.flush(&mut sum)?;
/// assert_eq!(sum, 42);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// Its calls must be `Send`:
///
/// ```compile_fail,E0277
/// let local = std::rc::Rc::new(());
/// callqueue::CallQueue::<()>::new().sender().push(move |_| drop(local));
/// ```
///
/// It is invariant in `C`:
///
/// ```compile_fail,E0308
/// use callqueue::Sender;
/// fn widen(s: Sender<for<'a> fn(&'a u8)>) -> Sender<fn(&'static u8)> { s }
/// ```
///
/// ```compile_fail,E0308
/// use callqueue::Sender;
/// fn narrow(s: Sender<fn(&'static u8)>) -> Sender<for<'a> fn(&'a u8)> { s }
/// ```
pub struct Sender<C: ?Sized + 'static = ()> {
    inbox: Arc<Inbox<C>>,
    access: Arc<ScopeAccess>,
}

#[expect(clippy::missing_errors_doc, reason = "the type's docs give the errors of all its methods")]
impl<C: ?Sized> Sender<C> {
    pub(crate) fn new(inbox: Arc<Inbox<C>>, access: Arc<ScopeAccess>) -> Self {
        Self { inbox, access }
    }

    /// Runs `call` in a flush, behind every push that happened before this one, on any thread.
    #[inline]
    #[cfg_attr(feature = "track-location", track_caller)]
    pub fn push<F: FnOnce(&mut C) + Send + 'static>(&self, call: F) -> Result<(), PushError> {
        self.room_for::<F>()?.write(call, Origin::caller());
        Ok(())
    }

    /// Like [`push`](Self::push), but hands a refused closure back.
    #[inline]
    #[cfg_attr(feature = "track-location", track_caller)]
    pub fn push_or_return<F>(&self, call: F) -> Result<(), Refused<F>>
    where
        F: FnOnce(&mut C) + Send + 'static,
    {
        write_or_return(self.room_for::<F>(), call, Origin::caller())
    }

    /// Like [`push_or_return`](Self::push_or_return), but waits up to `timeout` for memory.
    ///
    /// It does not wait on the flushing thread, or for a call that the limit could never hold.
    #[cfg_attr(feature = "track-location", track_caller)]
    pub fn push_timeout<F>(&self, timeout: Duration, call: F) -> Result<(), Refused<F>>
    where
        F: FnOnce(&mut C) + Send + 'static,
    {
        let room = self.inbox.room_within(&self.access, record_size::<F>(), timeout);
        write_or_return(room, call, Origin::caller())
    }

    /// Like [`push`](Self::push), with a [`Reply`] that gives what `call` returns.
    #[cfg_attr(feature = "track-location", track_caller)]
    pub fn call<T: Send + 'static>(
        &self,
        call: impl FnOnce(&mut C) -> T + Send + 'static,
    ) -> Result<Reply<T>, PushError> {
        self.ask(call, Origin::caller())
    }

    /// An empty [`Batch`], which collects calls without taking the queue's lock for each.
    pub fn batch(&self) -> Batch<C> {
        Batch::new(self.inbox.clone(), self.access.clone())
    }

    /// Whether its scope is closed, or the queue dropped.
    pub fn is_closed(&self) -> bool {
        self.access.check().is_err()
    }

    fn ask<F, T>(&self, call: F, origin: Origin) -> Result<Reply<T>, PushError>
    where
        F: FnOnce(&mut C) -> T + Send + 'static,
        T: Send + 'static,
    {
        let room = self.room_for::<Answering<F, T>>()?;
        let (reply, answering) =
            Reply::new(self.inbox.new_signal(), self.inbox.flushing_thread(), call);
        room.write(answering, origin);
        Ok(reply)
    }

    #[inline]
    fn room_for<F: Call<C>>(&self) -> Result<Room<'_, C>, PushError> {
        self.inbox.room(&self.access, record_size::<F>())
    }
}

#[inline]
fn write_or_return<C: ?Sized, F: Call<C> + Send>(
    room: Result<Room<'_, C>, PushError>,
    call: F,
    origin: Origin,
) -> Result<(), Refused<F>> {
    match room {
        Ok(room) => {
            room.write(call, origin);
            Ok(())
        }
        Err(error) => Err(Refused { error, call }),
    }
}

impl<C: ?Sized> Clone for Sender<C> {
    fn clone(&self) -> Self {
        Self { inbox: self.inbox.clone(), access: self.access.clone() }
    }
}

impl<C: ?Sized> fmt::Debug for Sender<C> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Sender").field("is_closed", &self.is_closed()).finish_non_exhaustive()
    }
}
