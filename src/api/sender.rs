use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use super::batch::Batch;
use super::reply::{Answering, Reply};
use crate::engine::EngineLink;
use crate::inbox::{Inbox, Room, ScopeAccess};
use crate::raw::{Call, Named, Origin, Owner, record_size};
use crate::sync::Deadline;
use crate::values::{Key, PushError, Refused};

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
    pub(super) inbox: Arc<Inbox<C>>,
    pub(super) access: Arc<ScopeAccess>,
    engine: EngineLink<C>,
}

#[expect(clippy::missing_errors_doc, reason = "the type's docs give the errors of all its methods")]
impl<C: ?Sized> Sender<C> {
    pub(crate) fn new(
        inbox: Arc<Inbox<C>>,
        access: Arc<ScopeAccess>,
        engine: EngineLink<C>,
    ) -> Self {
        Self { inbox, access, engine }
    }

    /// Runs `call` in a flush, behind every push that happened before this one, on any thread.
    ///
    /// ```
    /// let mut queue = callqueue::CallQueue::<Vec<&str>>::new();
    /// queue.push(|log| log.push("local"))?;
    /// queue.sender().push(|log| log.push("sent"))?;
    ///
    /// let mut log = Vec::new();
    /// queue.flush(&mut log)?;
    /// assert_eq!(log, ["local", "sent"]);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[doc(alias = "send", alias = "post", alias = "call_deferred")]
    #[inline]
    #[cfg_attr(feature = "track-location", track_caller)]
    pub fn push<F: FnOnce(&mut C) + Send + 'static>(&self, call: F) -> Result<(), PushError> {
        self.send(call, Origin::caller())
    }

    /// Like [`push_or_return`](Self::push_or_return), but waits up to `timeout` for memory.
    ///
    /// Blocked producers go first come, first served: a later `push_timeout` takes no page that
    /// they wait for, although a plain `push` may. If an allocator refused, the first in line asks it
    /// again at least every 10 ms.
    ///
    /// It does not wait on the flushing thread, or for a call that the limit could never hold.
    ///
    /// ```
    /// use callqueue::{CallQueue, Config};
    /// use std::time::Duration;
    ///
    /// let mut queue = CallQueue::<u32>::with_config(Config::new().max_bytes(4096));
    /// let sender = queue.sender();
    /// // This is more than fits at once, so the worker waits for flushes.
    /// let worker = std::thread::spawn(move || {
    ///     (0..1000).all(|_| sender.push_timeout(Duration::MAX, |sum| *sum += 1).is_ok())
    /// });
    ///
    /// let mut sum = 0;
    /// while sum < 1000 {
    ///     queue.wait(Duration::MAX);
    ///     queue.flush(&mut sum)?;
    /// }
    /// assert!(worker.join().unwrap());
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[doc(alias = "send_timeout", alias = "backpressure")]
    #[cfg_attr(feature = "track-location", track_caller)]
    pub fn push_timeout<F>(&self, timeout: Duration, call: F) -> Result<(), Refused<F>>
    where
        F: FnOnce(&mut C) + Send + 'static,
    {
        let room =
            self.inbox.room_within(&self.access, record_size::<F>(), || Deadline::after(timeout));
        write_or_return(room, call, Origin::caller())
    }

    /// Like [`push`](Self::push), with a [`Reply`] that gives what `call` returns.
    ///
    /// ```
    /// let mut queue = callqueue::CallQueue::<u32>::new();
    /// let mut reply = queue.sender().call(|hp| *hp * 2)?;
    /// queue.flush(&mut 21)?;
    /// assert_eq!(reply.wait(), Ok(42));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[doc(alias = "ask", alias = "invoke", alias = "request")]
    #[cfg_attr(feature = "track-location", track_caller)]
    pub fn call<T: Send + 'static>(
        &self,
        call: impl FnOnce(&mut C) -> T + Send + 'static,
    ) -> Result<Reply<T>, PushError> {
        self.ask(call, Origin::caller())
    }

    /// An empty [`Batch`], which collects calls without taking the queue's lock for each.
    ///
    /// ```
    /// let mut queue = callqueue::CallQueue::<u32>::new();
    /// let mut batch = queue.sender().batch();
    /// batch.push(|sum| *sum += 1)?;
    /// batch.submit()?;
    /// assert_eq!(queue.flush(&mut 0)?.calls, 1);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[doc(alias = "command_buffer")]
    pub fn batch(&self) -> Batch<C> {
        Batch::new(self.inbox.clone(), self.access.clone())
    }

    /// Whether its scope is closed or sealed, or the queue dropped.
    pub fn is_closed(&self) -> bool {
        self.access.check().is_err()
    }

    /// The queue and the scope that it came from.
    pub(crate) fn home(&self) -> (EngineLink<C>, Option<Owner>) {
        (self.engine.clone(), self.access.owner())
    }

    #[inline]
    pub(crate) fn send<F: Call<C> + Send>(&self, call: F, origin: Origin) -> Result<(), PushError> {
        self.room_for::<F>()?.write(call, origin);
        Ok(())
    }

    #[cold]
    #[inline(never)]
    fn send_under_long_name(
        &self,
        name: Key,
        call: impl FnOnce(&mut C) + Send + 'static,
        origin: Origin,
    ) -> Result<(), PushError> {
        let charge = self.inbox.charge_name(&self.access, name.heap_bytes())?;
        let call = move |context: &mut C| {
            let _charge = charge;
            call(context);
        };
        self.send(Named { name, call }, origin)
    }

    fn ask<F, T>(&self, call: F, origin: Origin) -> Result<Reply<T>, PushError>
    where
        F: FnOnce(&mut C) -> T + Send + 'static,
        T: Send + 'static,
    {
        // The reply is allocated with no lock held, and only if the call looks like fitting.
        self.inbox.check_room(&self.access, record_size::<Answering<F, T>>())?;
        let (reply, answering) =
            Reply::new(self.inbox.new_completion(), self.inbox.flushing_thread(), call);
        self.send(answering, origin)?;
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

/// # For engines and integrations
#[expect(clippy::missing_errors_doc, reason = "the type's docs give the errors of all its methods")]
impl<C: ?Sized> Sender<C> {
    /// Like [`push`](Self::push), under a name, as
    /// [`Deferrer::push_named`](crate::Deferrer::push_named) gives one.
    ///
    /// ```
    /// let queue = callqueue::CallQueue::<u32>::new();
    /// queue.sender().push_named("texture loaded", |count| *count += 1)?;
    /// assert_eq!(queue.report().sites[0].name, "texture loaded");
    /// # Ok::<(), callqueue::PushError>(())
    /// ```
    #[inline]
    #[cfg_attr(feature = "track-location", track_caller)]
    pub fn push_named(
        &self,
        name: impl Into<Key>,
        call: impl FnOnce(&mut C) + Send + 'static,
    ) -> Result<(), PushError> {
        let name = name.into();
        if name.heap_bytes() > 0 {
            return self.send_under_long_name(name, call, Origin::caller());
        }
        self.send(Named { name, call }, Origin::caller())
    }

    /// Like [`push`](Self::push), but hands a refused closure back.
    ///
    /// ```
    /// let sender = callqueue::CallQueue::<u32>::new().sender(); // The queue is dropped here.
    /// let refused = sender.push_or_return(|sum| *sum += 1).unwrap_err();
    ///
    /// let mut sum = 0;
    /// refused.into_call()(&mut sum);
    /// assert_eq!(sum, 1);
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
}

impl<C: ?Sized> Clone for Sender<C> {
    fn clone(&self) -> Self {
        Self { inbox: self.inbox.clone(), access: self.access.clone(), engine: self.engine.clone() }
    }
}

impl<C: ?Sized> fmt::Debug for Sender<C> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Sender").field("is_closed", &self.is_closed()).finish_non_exhaustive()
    }
}
