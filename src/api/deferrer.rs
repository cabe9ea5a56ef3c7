use std::fmt;
use std::rc::Rc;
use std::time::Duration;

use super::co::Co;
use super::scope::Scope;
use super::sender::Sender;
use super::task::Task;
use crate::engine::{Engine, Standing};
use crate::raw::{Origin, Shared};
use crate::scopes::ScopeState;
use crate::time::to_duration;
use crate::values::{Key, Memory, Outcome, PushError, Report};

/// Queues work on the flushing thread. Cheap to clone.
///
/// [`CallQueue`](crate::CallQueue), [`Scope`] and [`Co`] all deref to one, so they have all of these
/// methods. Work queued through a scope's deferrer ends with that scope, and waits in that scope's
/// time. Hand a deferrer to any code that defers work, or keep one in the context:
///
/// ```
/// use callqueue::{CallQueue, Deferrer};
///
/// struct World { defer: Deferrer<World>, log: Vec<&'static str> }
///
/// let mut queue = CallQueue::new();
/// let mut world = World { defer: queue.deferrer(), log: Vec::new() };
/// world.defer.push(|world| {
///     world.defer.push(|world| world.log.push("explode")).unwrap();
///     world.log.push("hit");
/// })?;
/// queue.flush(&mut world)?;
/// assert_eq!(world.log, ["hit", "explode"]);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// # Errors
///
/// Each method that adds work can fail in two ways: [`PushError::OutOfMemory`], or
/// [`PushError::Closed`] once the scope is closed or the queue is dropped. It then drops the
/// closure, and leaves the queue as it was.
#[doc(alias = "handle", alias = "spawner", alias = "Commands")]
pub struct Deferrer<C: ?Sized + 'static = ()> {
    pub(crate) engine: Rc<Engine<C>>,
    /// `None` for the queue itself.
    pub(crate) scope: Option<Shared<ScopeState>>,
}

/// A handle is invariant in `C`, so a call never gets a context that it was not written for.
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
#[cfg(doctest)]
struct Invariance;

/// # Calls
#[expect(clippy::missing_errors_doc, reason = "the type's docs give the errors of all its methods")]
impl<C: ?Sized> Deferrer<C> {
    /// Runs `call` in the next flush, behind all that waits. During a flush, that is this one.
    ///
    /// ```
    /// let mut queue = callqueue::CallQueue::<u32>::new();
    /// queue.push(|score| *score += 10)?;
    ///
    /// let mut score = 0;
    /// queue.flush(&mut score)?;
    /// assert_eq!(score, 10);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[doc(
        alias = "call_deferred",
        alias = "defer",
        alias = "post",
        alias = "enqueue",
        alias = "queueMicrotask"
    )]
    #[inline]
    #[cfg_attr(feature = "track-location", track_caller)]
    pub fn push<F: FnOnce(&mut C) + 'static>(&self, call: F) -> Result<(), PushError> {
        self.engine.push(self.scope.as_deref(), call, Origin::caller(), |error, _| error)
    }

    /// Runs `call` in the first flush after the next [`advance`](crate::CallQueue::advance). In a
    /// paused scope, it first waits for the pause to end.
    ///
    /// ```
    /// let (mut queue, mut score) = (callqueue::CallQueue::<u32>::new(), 0);
    /// queue.push_next_frame(|score| *score += 10)?;
    /// queue.flush(&mut score)?;
    /// assert_eq!(score, 0);
    ///
    /// queue.advance(std::time::Duration::from_millis(16));
    /// queue.flush(&mut score)?;
    /// assert_eq!(score, 10);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[doc(alias = "next_tick", alias = "SetTimerForNextTick", alias = "requestAnimationFrame")]
    #[inline]
    #[cfg_attr(feature = "track-location", track_caller)]
    pub fn push_next_frame(&self, call: impl FnOnce(&mut C) + 'static) -> Result<(), PushError> {
        self.engine.push_next_frame(self.scope.as_deref(), &mut Some(call), Origin::caller())
    }

    /// Runs `call` once `delay` of this scope's time has passed, as a [`sleep`](Co::sleep) counts it.
    /// The [`Task`] can cancel it. Dropping that lets the timer go on.
    ///
    /// ```
    /// use std::time::Duration;
    ///
    /// let (mut queue, mut hp) = (callqueue::CallQueue::<u32>::new(), 100);
    /// queue.push_after(Duration::from_secs(3), |hp| *hp -= 30)?;
    /// queue.advance(Duration::from_secs(3));
    /// queue.flush(&mut hp)?;
    /// assert_eq!(hp, 70);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[doc(
        alias = "timer",
        alias = "delay",
        alias = "Invoke",
        alias = "SetTimer",
        alias = "setTimeout",
        alias = "create_timer"
    )]
    #[inline]
    #[cfg_attr(feature = "track-location", track_caller)]
    pub fn push_after(
        &self,
        delay: Duration,
        call: impl FnOnce(&mut C) + 'static,
    ) -> Result<Task<()>, PushError> {
        self.engine
            .push_after(self.state(), delay, &mut Some(call), Origin::caller())
            .map(Task::new)
    }

    /// Like [`push`](Self::push), unless a call with this key already waits in this scope. Then it
    /// drops `call` and returns `false`. A key is free again just before its call runs.
    ///
    /// ```
    /// let (mut queue, mut layouts) = (callqueue::CallQueue::<u32>::new(), 0);
    /// assert!(queue.push_once("layout", |layouts| *layouts += 1)?);
    /// assert!(!queue.push_once("layout", |layouts| *layouts += 1)?);
    /// queue.flush(&mut layouts)?;
    /// assert_eq!(layouts, 1);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[doc(alias = "coalesce", alias = "dedup", alias = "queue_redraw")]
    #[inline]
    #[cfg_attr(feature = "track-location", track_caller)]
    pub fn push_once(
        &self,
        key: impl Into<Key>,
        call: impl FnOnce(&mut C) + 'static,
    ) -> Result<bool, PushError> {
        self.engine.push_once(self.state(), &key.into(), &mut Some(call), Origin::caller())
    }

    /// Like [`push`](Self::push), and drops the call that waited under this key in this scope.
    /// If the new call is refused, the old one stays.
    ///
    /// ```
    /// let (mut queue, mut widths) = (callqueue::CallQueue::<Vec<u32>>::new(), Vec::new());
    /// for width in [640, 800, 1024] {
    ///     queue.push_latest("resize", move |widths| widths.push(width))?;
    /// }
    /// queue.flush(&mut widths)?;
    /// assert_eq!(widths, [1024]);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[doc(alias = "replace")]
    #[inline]
    #[cfg_attr(feature = "track-location", track_caller)]
    pub fn push_latest(
        &self,
        key: impl Into<Key>,
        call: impl FnOnce(&mut C) + 'static,
    ) -> Result<(), PushError> {
        self.engine.push_latest(self.state(), &key.into(), &mut Some(call), Origin::caller())
    }
}

/// # Coroutines
#[expect(clippy::missing_errors_doc, reason = "the type's docs give the errors of all its methods")]
impl<C: ?Sized> Deferrer<C> {
    /// Starts a coroutine. A flush calls `start` in push order, and polls its future at once.
    ///
    /// The future need not be `Send`, and may await anything, woken from any thread. An error
    /// that it returns is [never lost](Outcome).
    ///
    /// ```
    /// let (mut queue, mut log) = (callqueue::CallQueue::<Vec<&str>>::new(), Vec::new());
    /// queue.spawn("door", async |co| {
    ///     co.with(|log| log.push("opening"));
    ///     co.next_frame().await;
    ///     co.with(|log| log.push("open"));
    /// })?;
    /// queue.flush(&mut log)?;
    /// assert_eq!(log, ["opening"]);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[doc(alias = "StartCoroutine", alias = "spawn_local", alias = "coroutine")]
    #[inline]
    #[cfg_attr(feature = "track-location", track_caller)]
    pub fn spawn<Fut: Future<Output: Outcome> + 'static>(
        &self,
        name: impl Into<Key>,
        start: impl FnOnce(Co<C>) -> Fut + 'static,
    ) -> Result<Task<Fut::Output>, PushError> {
        let co = |coroutine| Co { deferrer: self.clone(), coroutine };
        let label = (&name.into(), Origin::caller());
        self.engine.spawn(self.state(), label, Standing::Alone, co, &mut Some(start)).map(Task::new)
    }

    /// Like [`spawn`](Self::spawn), and stops the other coroutines of that name in this very scope.
    /// They are dropped before the new one first runs. If the new one is refused, they stay.
    /// Their [children](Co::spawn) end with them.
    ///
    /// ```
    /// let queue = callqueue::CallQueue::<()>::new();
    /// for _quickload in 0..14 {
    ///     queue.restart("update", async |co| loop { co.next_frame().await })?;
    /// }
    /// assert_eq!(queue.running("update"), 1);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// One that sleeps and then acts is a debounce:
    ///
    /// ```
    /// use std::time::Duration;
    ///
    /// let (mut queue, mut saves) = (callqueue::CallQueue::<u32>::new(), 0);
    /// for pause in [100, 100, 100, 500] {
    ///     queue.restart("autosave", async |co| {
    ///         co.sleep(Duration::from_millis(300)).await;
    ///         co.with(|saves| *saves += 1);
    ///     })?;
    ///     queue.flush(&mut saves)?;
    ///     queue.advance(Duration::from_millis(pause));
    ///     queue.flush(&mut saves)?;
    /// }
    /// assert_eq!(saves, 1);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[doc(alias = "retrigger", alias = "debounce")]
    #[inline]
    #[cfg_attr(feature = "track-location", track_caller)]
    pub fn restart<Fut: Future<Output: Outcome> + 'static>(
        &self,
        name: impl Into<Key>,
        start: impl FnOnce(Co<C>) -> Fut + 'static,
    ) -> Result<Task<Fut::Output>, PushError> {
        let co = |coroutine| Co { deferrer: self.clone(), coroutine };
        let label = (&name.into(), Origin::caller());
        self.engine
            .spawn(self.state(), label, Standing::Replaces, co, &mut Some(start))
            .map(Task::new)
    }

    /// Cancels the coroutines of that name in this scope and its descendants, and counts them.
    ///
    /// ```
    /// let queue = callqueue::CallQueue::<()>::new();
    /// let guard = queue.scope("guard");
    /// guard.spawn("patrol", async |co| loop { co.next_frame().await })?;
    /// assert_eq!(queue.stop("patrol"), 1);
    /// assert_eq!(guard.running("patrol"), 0);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[doc(alias = "StopCoroutine")]
    pub fn stop(&self, name: impl Into<Key>) -> usize {
        self.engine.stop_named(self.state(), &name.into())
    }

    /// Counts the coroutines of that name in this scope and its descendants, whether they have
    /// started or not.
    pub fn running(&self, name: impl Into<Key>) -> usize {
        self.engine.count_named(self.state(), name.into())
    }
}

/// # Time
impl<C: ?Sized> Deferrer<C> {
    /// This scope's game time. Without a pause or a scale, it is the sum of all that was passed to
    /// [`advance`](crate::CallQueue::advance), and of the wall time since the first
    /// [`catch_up`](crate::CallQueue::catch_up). A new scope starts with its parent's.
    #[doc(alias = "elapsed")]
    #[inline]
    pub fn now(&self) -> Duration {
        self.engine.now(self.state())
    }

    /// How far the last frame moved [`now`](Self::now). In a coroutine, see [`Co::delta`](crate::Co::delta).
    ///
    /// ```
    /// use std::time::Duration;
    ///
    /// let mut queue = callqueue::CallQueue::<()>::new();
    /// let slowed = queue.scope("slowed");
    /// slowed.set_time_scale(0.25)?;
    /// queue.advance(Duration::from_millis(16));
    /// assert_eq!(slowed.delta(), Duration::from_millis(4));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[doc(alias = "deltaTime", alias = "dt")]
    pub fn delta(&self) -> Duration {
        to_duration(self.state().time.delta())
    }

    /// How far [`now`](Self::now) is past the deadline that has caused the running work. It is zero in
    /// work that no deadline caused.
    ///
    /// Waits make up for it by themselves. Use it for what you move by hand, so that a stream of
    /// bullets is evenly spaced at any frame rate.
    ///
    /// ```
    /// use std::time::Duration;
    ///
    /// let (mut queue, mut bullets) = (callqueue::CallQueue::<Vec<u128>>::new(), Vec::new());
    /// queue.spawn("gun", async |co| loop {
    ///     co.sleep(Duration::from_millis(10)).await;
    ///     let flown = co.overshoot().as_millis();
    ///     co.with(|bullets| bullets.push(flown));
    /// })?;
    /// queue.flush(&mut bullets)?;
    /// queue.advance(Duration::from_millis(33));
    /// queue.flush(&mut bullets)?;
    /// assert_eq!(bullets, [23, 13, 3]);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[doc(alias = "lateness", alias = "subframe")]
    pub fn overshoot(&self) -> Duration {
        let time = &self.state().time;
        to_duration(time.now().saturating_sub(time.origin()))
    }

    /// Whether this scope is [paused](Scope::set_paused), by itself or through an ancestor.
    pub fn is_paused(&self) -> bool {
        self.state().time.is_paused()
    }

    /// This scope's own [scale](Scope::set_time_scale), without those that it inherits.
    pub fn time_scale(&self) -> f64 {
        self.state().pace.get().scale
    }
}

/// # Handles and state
impl<C: ?Sized> Deferrer<C> {
    /// A new scope, which also ends when this one does. The name is for reports, and need not be
    /// unique.
    ///
    /// ```
    /// let queue = callqueue::CallQueue::<()>::new();
    /// let level = queue.scope("level");
    /// let enemy = level.scope(("enemy", 7));
    /// drop(level);
    /// assert!(enemy.is_closed());
    /// ```
    #[inline]
    pub fn scope(&self, name: impl Into<Key>) -> Scope<C> {
        self.add_scope(&name.into())
    }

    #[inline(never)] // One copy serves all types of name.
    fn add_scope(&self, name: &Key) -> Scope<C> {
        let scope = Some(self.engine.add_scope(self.state(), name));
        Scope::new(Self { engine: self.engine.clone(), scope })
    }

    /// A handle to the same scope. It does not keep the scope open.
    #[inline]
    pub fn deferrer(&self) -> Self {
        self.clone()
    }

    /// A handle to the same scope for other threads.
    pub fn sender(&self) -> Sender<C> {
        let (inbox, link) = self.engine.for_other_threads();
        Sender::new(inbox, self.state().access(), link)
    }

    /// Whether a flush would find nothing to run now, in the whole queue.
    pub fn is_empty(&self) -> bool {
        self.engine.is_empty()
    }

    /// Whether this scope is closed, or the queue dropped.
    pub fn is_closed(&self) -> bool {
        self.state().is_closed()
    }

    /// The memory of the whole queue.
    pub fn memory(&self) -> Memory {
        self.engine.memory()
    }

    /// Lists the pending work of the whole queue. It changes nothing, and works when the queue is
    /// full or flushing.
    ///
    /// ```
    /// let queue = callqueue::CallQueue::<()>::new();
    /// for _ in 0..14 {
    ///     queue.spawn("update", async |co| loop { co.next_frame().await })?;
    /// }
    /// let piled_up = &queue.report().coroutines[0];
    /// assert_eq!((piled_up.name.as_str(), piled_up.count), ("update", 14));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn report(&self) -> Report {
        self.engine.report()
    }

    #[inline(always)]
    pub(crate) fn state(&self) -> &Shared<ScopeState> {
        self.scope.as_ref().unwrap_or(self.engine.root())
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
