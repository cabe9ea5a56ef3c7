use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use crate::call::{Call, Origin};
use crate::engine::{Gate, Hub, LockedInbox};
use crate::raw::{entry_size, record_size};
use crate::reply::Answering;
use crate::sync::Deadline;
use crate::{Batch, PushError, Refused, Reply};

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
    pub(crate) hub: Arc<Hub<C>>,
    pub(crate) gate: Arc<Gate>,
}

#[expect(clippy::missing_errors_doc, reason = "the type's docs give the errors of all its methods")]
impl<C: ?Sized> Sender<C> {
    /// Runs `call` in a flush, behind every push that happened before this one, on any thread.
    #[inline]
    #[cfg_attr(feature = "track-location", track_caller)]
    pub fn push<F: FnOnce(&mut C) + Send + 'static>(&self, call: F) -> Result<(), PushError> {
        self.write(self.make_room(record_size::<F>())?, call, Origin::caller());
        Ok(())
    }

    /// Like [`push`](Self::push), but hands a refused closure back.
    #[inline]
    #[cfg_attr(feature = "track-location", track_caller)]
    pub fn push_or_return<F>(&self, call: F) -> Result<(), Refused<F>>
    where
        F: FnOnce(&mut C) + Send + 'static,
    {
        self.write_or_return(self.make_room(record_size::<F>()), call, Origin::caller())
    }

    /// Like [`push_or_return`](Self::push_or_return), but waits up to `timeout` for memory.
    ///
    /// It does not wait on the flushing thread, or for a call that the limit could never hold.
    #[cfg_attr(feature = "track-location", track_caller)]
    pub fn push_timeout<F>(&self, timeout: Duration, call: F) -> Result<(), Refused<F>>
    where
        F: FnOnce(&mut C) + Send + 'static,
    {
        let size = record_size::<F>();
        let room = self.make_room(size).or_else(|error| self.wait_for_room(size, timeout, error));
        self.write_or_return(room, call, Origin::caller())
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
        Batch::new(self.clone())
    }

    /// Whether its scope is closed, or the queue dropped.
    pub fn is_closed(&self) -> bool {
        self.gate.check().is_err()
    }

    fn ask<F, T>(&self, call: F, origin: Origin) -> Result<Reply<T>, PushError>
    where
        F: FnOnce(&mut C) -> T + Send + 'static,
        T: Send + 'static,
    {
        let inbox = self.make_room(record_size::<Answering<F, T>>())?;
        let (reply, answering) = Reply::new(self.hub.host, call);
        self.write(inbox, answering, origin);
        Ok(reply)
    }

    /// Locks the inbox with room for a record. A refusal unlocks it before any closure is dropped.
    #[inline]
    fn make_room(&self, record_size: usize) -> Result<LockedInbox<'_, C>, PushError> {
        let mut inbox = self.hub.inbox.lock();
        self.gate.check()?;
        let room = inbox.calls.make_room(entry_size(record_size, self.gate.owner));
        room.inspect_err(|&refusal| _ = self.hub.note_refusal(&mut inbox, refusal))?;
        Ok(inbox)
    }

    #[cold]
    fn wait_for_room(
        &self,
        record_size: usize,
        timeout: Duration,
        error: PushError,
    ) -> Result<LockedInbox<'_, C>, PushError> {
        let pool = &self.hub.pool;
        if self.hub.host.is_flushing_thread()
            || !pool.could_hold(entry_size(record_size, self.gate.owner))
        {
            return Err(error);
        }
        let deadline = Deadline::after(timeout);
        loop {
            let epoch = pool.epoch();
            match self.make_room(record_size) {
                Err(PushError::OutOfMemory(refusal)) if !deadline.has_passed() => {
                    // A sleeping loop must be woken to free its idle tables.
                    let mut inbox = self.hub.inbox.lock();
                    if self.hub.note_refusal(&mut inbox, refusal) {
                        self.hub.announce(inbox);
                    } else {
                        drop(inbox);
                    }
                    pool.wait(epoch, deadline);
                }
                result => return result,
            }
        }
    }

    #[inline]
    fn write(&self, mut inbox: LockedInbox<'_, C>, call: impl Call<C> + Send, origin: Origin) {
        inbox.calls.push(self.gate.owner, call, origin);
        self.hub.announce(inbox);
    }

    #[inline]
    fn write_or_return<F: Call<C> + Send>(
        &self,
        room: Result<LockedInbox<'_, C>, PushError>,
        call: F,
        origin: Origin,
    ) -> Result<(), Refused<F>> {
        match room {
            Ok(inbox) => {
                self.write(inbox, call, origin);
                Ok(())
            }
            Err(error) => Err(Refused { error, call }),
        }
    }
}

impl<C: ?Sized> Clone for Sender<C> {
    fn clone(&self) -> Self {
        Self { hub: self.hub.clone(), gate: self.gate.clone() }
    }
}

impl<C: ?Sized> fmt::Debug for Sender<C> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Sender").field("is_closed", &self.is_closed()).finish_non_exhaustive()
    }
}
