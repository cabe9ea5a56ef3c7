use std::fmt;
use std::rc::Rc;
use std::time::Duration;

use crate::call::Origin;
use crate::engine::{CancelJob, Engine, ScopeState, When};
use crate::task::{Promise, Promised};
use crate::{Co, Key, Memory, PushError, Refused, Report, Scope, Sender, Task};

/// Queues work on the flushing thread. Cheap to clone.
///
/// [`CallQueue`](crate::CallQueue), [`Scope`] and [`Co`] all deref to one. Work queued through a
/// scope's deferrer ends with that scope.
///
/// Each method that adds work can fail in two ways: [`PushError::OutOfMemory`], or
/// [`PushError::Closed`] once the scope is closed or the queue is dropped. It then drops the
/// closure, and leaves the queue as it was.
///
/// A handle is invariant in `C`, so a call never gets a context it was not written for:
///
/// ```compile_fail,E0308
/// use callqueue::Deferrer;
/// fn widen(d: Deferrer<for<'a> fn(&'a u8)>) -> Deferrer<fn(&'static u8)> { d }
/// ```
///
/// ```compile_fail,E0308
/// use callqueue::Deferrer;
/// fn narrow(d: Deferrer<fn(&'static u8)>) -> Deferrer<for<'a> fn(&'a u8)> { d }
/// ```
pub struct Deferrer<C: ?Sized + 'static = ()> {
    pub(crate) engine: Rc<Engine<C>>,
    /// `None` for the queue itself.
    pub(crate) scope: Option<Rc<ScopeState>>,
}

#[expect(clippy::missing_errors_doc, reason = "the type's docs give the errors of all its methods")]
impl<C: ?Sized> Deferrer<C> {
    /// Runs `call` in the next flush, behind all that waits. During a flush, that is this one.
    #[inline]
    #[cfg_attr(feature = "track-location", track_caller)]
    pub fn push<F: FnOnce(&mut C) + 'static>(&self, call: F) -> Result<(), PushError> {
        self.engine.push(self.scope.as_deref(), call, Origin::caller(), |error, _| error)
    }

    /// Like [`push`](Self::push), but hands a refused closure back.
    #[inline]
    #[cfg_attr(feature = "track-location", track_caller)]
    pub fn push_or_return<F: FnOnce(&mut C) + 'static>(&self, call: F) -> Result<(), Refused<F>> {
        let refuse = |error, call| Refused { error, call };
        self.engine.push(self.scope.as_deref(), call, Origin::caller(), refuse)
    }

    /// Runs `call` in the first flush after the next [`advance`](crate::CallQueue::advance).
    #[cfg_attr(feature = "track-location", track_caller)]
    pub fn push_next_frame(&self, call: impl FnOnce(&mut C) + 'static) -> Result<(), PushError> {
        self.engine.add_call(self.state(), None, When::NextFrame, Origin::caller(), || call)?;
        Ok(())
    }

    /// Runs `call` once `delay` of game time has passed, and never before the next frame.
    #[cfg_attr(feature = "track-location", track_caller)]
    pub fn push_after(
        &self,
        delay: Duration,
        call: impl FnOnce(&mut C) + 'static,
    ) -> Result<Task<()>, PushError> {
        let when = When::At(self.now().saturating_add(delay));
        let mut outcome = None;
        let id = self.engine.add_call(self.state(), None, when, Origin::caller(), || {
            let (promise, shared) = Promise::new();
            outcome = Some(shared);
            Promised { call, promise }
        })?;
        Ok(Task::new(&self.engine, id, outcome.expect("an accepted call has been made")))
    }

    /// Like [`push`](Self::push), unless a call with this key already waits in this scope. Then it
    /// drops `call` and returns `false`. A key is free again just before its call runs.
    #[cfg_attr(feature = "track-location", track_caller)]
    pub fn push_once(
        &self,
        key: impl Into<Key>,
        call: impl FnOnce(&mut C) + 'static,
    ) -> Result<bool, PushError> {
        let key = key.into();
        if self.engine.keyed_call(self.state(), &key).is_some() {
            return Ok(false);
        }
        self.engine.add_call(self.state(), Some(key), When::Now, Origin::caller(), || call)?;
        Ok(true)
    }

    /// Like [`push`](Self::push), and drops the call that waited under this key in this scope.
    /// If the new call is refused, the old one stays.
    #[cfg_attr(feature = "track-location", track_caller)]
    pub fn push_latest(
        &self,
        key: impl Into<Key>,
        call: impl FnOnce(&mut C) + 'static,
    ) -> Result<(), PushError> {
        let key = key.into();
        let old = self.engine.keyed_call(self.state(), &key);
        self.engine.add_call(self.state(), Some(key), When::Now, Origin::caller(), || call)?;
        if let Some(old) = old {
            self.engine.cancel_job(old);
        }
        Ok(())
    }

    /// Starts a coroutine. `start` is called in push order, and its future is polled at once.
    ///
    /// The future need not be `Send`, and may await anything, woken from any thread.
    pub fn spawn<Fut: Future + 'static>(
        &self,
        name: impl Into<Key>,
        start: impl FnOnce(Co<C>) -> Fut + 'static,
    ) -> Result<Task<Fut::Output>, PushError> {
        self.engine.add_coroutine(self.state(), name.into(), |coroutine| {
            let co = Co { deferrer: self.clone(), coroutine };
            move || start(co)
        })
    }

    /// Like [`spawn`](Self::spawn), and stops the other coroutines of that name in this very scope.
    /// They are dropped before the new one first runs. If the new one is refused, they stay.
    pub fn restart<Fut: Future + 'static>(
        &self,
        name: impl Into<Key>,
        start: impl FnOnce(Co<C>) -> Fut + 'static,
    ) -> Result<Task<Fut::Output>, PushError> {
        let task = self.spawn(name, start)?;
        self.engine.stop_namesakes(task.id());
        Ok(task)
    }

    /// Cancels the coroutines of that name in this scope and its descendants, and counts them.
    pub fn stop(&self, name: impl Into<Key>) -> usize {
        self.engine.stop_named(self.state(), &name.into())
    }

    /// Counts the coroutines of that name in this scope and its descendants, whether they have
    /// started or not.
    pub fn running(&self, name: impl Into<Key>) -> usize {
        self.engine.count_named(self.state(), &name.into())
    }

    /// A new scope, which also ends when this one does. The name is for reports, and need not be
    /// unique.
    pub fn scope(&self, name: impl Into<Key>) -> Scope<C> {
        let scope = Some(self.engine.add_scope(self.state(), name.into()));
        Scope::new(Self { engine: self.engine.clone(), scope })
    }

    /// A handle to the same scope. It does not keep the scope open.
    #[inline]
    pub fn deferrer(&self) -> Self {
        self.clone()
    }

    /// A handle to the same scope for other threads.
    pub fn sender(&self) -> Sender<C> {
        Sender::new(self.engine.hub.clone(), self.state().gate(), self.engine.remote())
    }

    /// Game time: the sum of all that was passed to [`advance`](crate::CallQueue::advance).
    pub fn now(&self) -> Duration {
        self.engine.clock.now()
    }

    /// Whether a flush would find nothing to run now, in the whole queue.
    pub fn is_empty(&self) -> bool {
        self.engine.is_empty()
    }

    /// Whether the queue is in the middle of a flush.
    pub fn is_flushing(&self) -> bool {
        self.engine.flushing.get()
    }

    /// Whether this scope is closed, or the queue dropped.
    pub fn is_closed(&self) -> bool {
        self.state().is_closed()
    }

    /// The memory of the whole queue.
    pub fn memory(&self) -> Memory {
        self.engine.hub.pool().memory()
    }

    /// Lists the pending work of the whole queue. It changes nothing, and works when the queue is
    /// full or flushing.
    pub fn report(&self) -> Report {
        self.engine.report()
    }

    #[inline]
    pub(crate) fn state(&self) -> &Rc<ScopeState> {
        self.scope.as_ref().unwrap_or(&self.engine.root)
    }
}

impl<C: ?Sized> Clone for Deferrer<C> {
    #[inline]
    fn clone(&self) -> Self {
        Self { engine: self.engine.clone(), scope: self.scope.clone() }
    }
}

impl<C: ?Sized> fmt::Debug for Deferrer<C> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Deferrer")
            .field("scope", &self.scope.as_ref().map(|scope| &scope.name))
            .field("is_closed", &self.is_closed())
            .finish_non_exhaustive()
    }
}
