//! What only the author of an engine or an integration needs. It comes last on each type's page.

use std::any::Any;
use std::time::Duration;

use super::co::Co;
use super::deferrer::Deferrer;
use super::queue::CallQueue;
use super::scope::Scope;
use crate::raw::{Named, Origin};
use crate::values::{Flushed, Key, OutOfMemory, PushError, Refused};

/// # For engines and integrations
impl<C: ?Sized> CallQueue<C> {
    /// Runs only the work that is ready or due now. What that work adds is left for the next flush.
    ///
    /// ```
    /// let mut queue = callqueue::CallQueue::<u32>::new();
    /// let defer = queue.deferrer();
    /// queue.push(move |_| defer.push(|score| *score += 10).unwrap())?;
    ///
    /// let mut score = 0;
    /// assert!(queue.flush_once(&mut score).remaining);
    /// assert_eq!(score, 0);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[inline]
    pub fn flush_once(&mut self, context: &mut C) -> Flushed {
        self.flusher.flush_once(&self.root.engine, context)
    }

    /// Like [`flush_phase`](Self::flush_phase), but flushes as [`flush_once`](Self::flush_once)
    /// does. It lets a host keep its phases going beside a runaway.
    ///
    /// ```
    /// let mut queue = callqueue::CallQueue::<()>::new();
    /// let step = queue.spawn("step", async |co| co.phase("physics").await)?;
    /// queue.spawn("spins", async |co| loop { co.yield_now().await })?;
    /// queue.flush_once(&mut ());
    /// assert!(queue.flush_phase_once(&mut (), "physics", queue.delta()).remaining);
    /// assert!(step.is_finished());
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn flush_phase_once(
        &mut self,
        context: &mut C,
        name: impl Into<Key>,
        dt: Duration,
    ) -> Flushed {
        self.flusher.flush_phase_once(&self.root.engine, context, (&name.into(), dt))
    }

    /// Resumes only the coroutines that await this phase, once each. All else that is ready or due, and
    /// all that they cause, is left for the next flush. As before any resume, clean-ups run first.
    ///
    /// It is for a host whose phase comes at a moment when other work must not run yet.
    ///
    /// ```
    /// let (mut queue, mut log) = (callqueue::CallQueue::<Vec<&str>>::new(), Vec::new());
    /// queue.spawn("step", async |co| {
    ///     co.phase("physics").await;
    ///     co.with(|log| log.push("step"));
    /// })?;
    /// queue.flush(&mut log)?;
    /// queue.push(|log| log.push("call"))?;
    /// assert!(queue.resume_phase(&mut log, "physics", queue.delta()).remaining);
    /// assert_eq!(log, ["step"]);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn resume_phase(&mut self, context: &mut C, name: impl Into<Key>, dt: Duration) -> Flushed {
        self.flusher.resume_phase(&self.root.engine, context, (&name.into(), dt))
    }

    /// Lets new work fire [`on_wake`](crate::Config::on_wake) again, as the end of a flush does, but runs nothing.
    /// Work that is ready already does not fire it.
    ///
    /// It is for a host that puts its flush off until pushes have stopped coming.
    ///
    /// ```
    /// let (wake, wakes) = std::sync::mpsc::channel();
    /// let config = callqueue::Config::new().on_wake(move || _ = wake.send(()));
    /// let queue = callqueue::CallQueue::<()>::with_config(config);
    /// queue.push(|_| ())?;
    /// queue.rearm_wake();
    /// assert_eq!(wakes.try_iter().count(), 1);
    /// queue.push(|_| ())?;
    /// assert_eq!(wakes.try_iter().count(), 1);
    /// # Ok::<(), callqueue::PushError>(())
    /// ```
    pub fn rearm_wake(&self) {
        self.engine.rearm_wake();
    }

    /// Runs `hook` after each call, resume and waiting clean-up, in every kind of flush. It replaces
    /// any earlier hook, and its panic counts as one of that work.
    ///
    /// It is for a context that gathers changes, which the next piece of work must see. With a hook,
    /// calls run step by step, which is slower.
    ///
    /// ```
    /// #[derive(Default)]
    /// struct World { spawned: Vec<&'static str>, entities: Vec<&'static str> }
    ///
    /// let (mut queue, mut world) = (callqueue::CallQueue::<World>::new(), World::default());
    /// queue.after_each(|world| world.entities.append(&mut world.spawned));
    /// queue.push(|world| world.spawned.push("orc"))?;
    /// queue.push(|world| assert_eq!(world.entities, ["orc"]))?;
    /// assert_eq!(queue.flush(&mut world)?.calls, 2);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn after_each(&mut self, hook: impl FnMut(&mut C) + 'static) {
        self.engine.set_after_each(Box::new(hook));
    }

    /// Like [`after_each`](Self::after_each), for a hook that may itself call
    /// [`run_cleanups`](Deferrer::run_cleanups). A closure cannot run inside itself, so it follows
    /// those clean-ups only once, together. A plain function follows each of them.
    ///
    /// ```
    /// let (mut queue, mut log) = (callqueue::CallQueue::<Vec<&str>>::new(), Vec::new());
    /// queue.after_each_fn(|log| log.push("apply"));
    /// queue.push(|log| log.push("call"))?;
    /// queue.flush(&mut log)?;
    /// assert_eq!(log, ["call", "apply"]);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn after_each_fn(&mut self, hook: fn(&mut C)) {
        self.engine.set_after_each_fn(hook);
    }

    /// Shows `inspect` each error that becomes a [`Failure`](crate::Failure), which otherwise keeps only its text.
    /// The handler gets what that returns from [`Failure::take_detail`](crate::Failure::take_detail). It replaces any earlier one.
    ///
    /// It is for a host whose own error type has a code or a severity.
    ///
    /// ```
    /// use std::io::{Error, ErrorKind};
    ///
    /// let mut queue = callqueue::CallQueue::<Vec<ErrorKind>>::new();
    /// queue.inspect_errors(|error| Some(Box::new(error.downcast_ref::<Error>()?.kind())));
    /// queue.on_failure(|kinds, mut failure| {
    ///     kinds.extend(failure.take_detail().and_then(|kind| kind.downcast_ref::<ErrorKind>().copied()));
    /// });
    /// queue.spawn("load", async |_| Err::<(), _>(Error::from(ErrorKind::NotFound)))?;
    ///
    /// let mut kinds = Vec::new();
    /// queue.flush(&mut kinds)?;
    /// assert_eq!(kinds, [ErrorKind::NotFound]);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn inspect_errors(&mut self, inspect: fn(&dyn Any) -> Option<Box<dyn Any + Send + Sync>>) {
        self.engine.set_inspect(inspect);
    }

    /// Takes pages now for `bytes` more of plain calls, so that pushing them allocates nothing.
    /// A call takes its closure's size, rounded up to a word, plus one word. Pages have 3% of
    /// overhead, so near the limit a little less than `bytes` may fit.
    ///
    /// # Errors
    /// If the limit or the allocator refuses.
    pub fn reserve(&mut self, bytes: usize) -> Result<(), OutOfMemory> {
        self.engine.reserve(bytes)
    }
}

/// # For engines and integrations
#[expect(clippy::missing_errors_doc, reason = "the type's docs give the errors of all its methods")]
impl<C: ?Sized> Deferrer<C> {
    /// Like [`push`](Self::push), but the call shows under `name` in reports, runaways, failures and
    /// profiles. Names need not be unique.
    ///
    /// It is for script bindings and boxed closures, whose type says nothing.
    ///
    /// ```
    /// let queue = callqueue::CallQueue::<u32>::new();
    /// let from_script: Box<dyn FnOnce(&mut u32)> = Box::new(|score| *score += 10);
    /// queue.push_named("coin.lua:on_pickup", from_script)?;
    /// assert_eq!(queue.report().sites[0].name, "coin.lua:on_pickup");
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[inline]
    #[cfg_attr(feature = "track-location", track_caller)]
    pub fn push_named(
        &self,
        name: impl Into<Key>,
        call: impl FnOnce(&mut C) + 'static,
    ) -> Result<(), PushError> {
        let (name, scope, origin) = (name.into(), self.scope.as_deref(), Origin::caller());
        if name.heap_bytes() > 0 {
            return self.engine.push_under_long_name(scope, name, call, origin);
        }
        self.engine.push(scope, Named { name, call }, origin, |error, _| error)
    }

    /// Like [`push`](Self::push), but hands a refused closure back.
    ///
    /// ```
    /// use callqueue::{CallQueue, Config};
    ///
    /// let full = CallQueue::<u32>::with_config(Config::new().max_bytes(0));
    /// let mut score = 0;
    /// if let Err(refused) = full.push_or_return(|score| *score += 10) {
    ///     refused.into_call()(&mut score);
    /// }
    /// assert_eq!(score, 10);
    /// ```
    #[doc(alias = "try_push")]
    #[inline]
    #[cfg_attr(feature = "track-location", track_caller)]
    pub fn push_or_return<F: FnOnce(&mut C) + 'static>(&self, call: F) -> Result<(), Refused<F>> {
        let refuse = |error, call| Refused { error, call };
        self.engine.push(self.scope.as_deref(), call, Origin::caller(), refuse)
    }

    /// Whether the queue is in the middle of a flush.
    pub fn is_flushing(&self) -> bool {
        self.engine.is_flushing()
    }
}

/// # For engines and integrations
impl<C: ?Sized> Scope<C> {
    /// Has a flush close this scope before it runs any more work. In a flush, that is when the running
    /// call returns or the running coroutine suspends.
    ///
    /// Unlike [`close`](Self::close), this drops nothing itself. It is for callbacks in which the work's
    /// destructors must not run, such as an engine's notice that an object is half destroyed. Keep the
    /// scope until [`is_closed`](Deferrer::is_closed), since dropping it closes it at once. A
    /// destructor's panic is a [`Failure`](crate::Failure) named `close_soon`.
    ///
    /// ```
    /// let (mut queue, mut hp) = (callqueue::CallQueue::<u32>::new(), 100);
    /// let enemy = queue.scope("enemy");
    /// enemy.push(|hp| *hp -= 10)?;
    /// enemy.close_soon();
    /// assert!(!enemy.is_closed());
    /// queue.flush(&mut hp)?;
    /// assert_eq!((hp, enemy.is_closed()), (100, true));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn close_soon(&self) {
        self.engine.close_soon(self.state());
    }
}

/// # For engines and integrations
impl<C: ?Sized> Co<C> {
    /// Like [`with`](Self::with), but gives `None` where that panics.
    #[inline]
    pub fn try_with<R>(&self, action: impl FnOnce(&mut C) -> R) -> Option<R> {
        self.engine.with_context(&self.coroutine, action)
    }
}
