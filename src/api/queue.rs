use std::fmt;
use std::ops::Deref;
use std::time::Duration;

use super::deferrer::Deferrer;
use crate::engine::{Cancel, Engine, Flusher};
use crate::values::{Cancelled, Config, Failure, Flushed, InvalidTimeScale, Profile, Runaway};

/// Owns the deferred work, and runs it when flushed.
///
/// `C` is the context that every call receives. The queue derefs to a [`Deferrer`], which has the
/// methods that add work. It stays on the thread that made it. Dropping it closes it, and drops
/// all pending work without running it.
///
/// ```
/// use callqueue::CallQueue;
///
/// let mut queue = CallQueue::<Vec<&str>>::new();
/// let defer = queue.deferrer();
/// queue.push(move |log| {
///     log.push("first");
///     defer.push(|log| log.push("third")).unwrap();
/// })?;
/// queue.push(|log| log.push("second"))?;
///
/// let mut log = Vec::new();
/// queue.flush(&mut log)?;
/// assert_eq!(log, ["first", "second", "third"]);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// A call cannot flush the queue that is running it:
///
/// ```compile_fail,E0505
/// let mut queue = callqueue::CallQueue::<()>::new();
/// queue.push(move |context| drop(queue.flush(context)));
/// ```
///
/// ```compile_fail,E0499
/// struct World { queue: callqueue::CallQueue<World> }
/// let mut world = World { queue: callqueue::CallQueue::new() };
/// world.queue.flush(&mut world);
/// ```
#[doc(alias = "MessageQueue", alias = "CommandQueue", alias = "executor", alias = "scheduler")]
pub struct CallQueue<C: ?Sized + 'static = ()> {
    pub(super) root: Deferrer<C>,
    pub(super) flusher: Flusher<C>,
}

/// # The main loop
impl<C: ?Sized> CallQueue<C> {
    /// A queue with the default [`Config`]. It takes no page until the first push.
    pub fn new() -> Self {
        Self::with_config(Config::new())
    }

    /// A queue with the given settings.
    pub fn with_config(config: Config) -> Self {
        let root = Deferrer { engine: Engine::new(&config), scope: None };
        Self { root, flusher: Flusher::new(&config) }
    }

    /// Runs all ready work in order, including what that work adds, until none is left.
    ///
    /// If a call panics, the panic unwinds from here, and the rest stays queued. With
    /// [`on_failure`](Self::on_failure), the flush goes on instead.
    ///
    /// ```
    /// let mut queue = callqueue::CallQueue::<u32>::new();
    /// let defer = queue.deferrer();
    /// queue.push(move |_| defer.push(|score| *score += 10).unwrap())?;
    ///
    /// let mut score = 0;
    /// assert_eq!(queue.flush(&mut score)?.calls, 2);
    /// assert_eq!(score, 10);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    /// [`Runaway`], if work is left after [`Config::runaway_limit`] calls, or
    /// [`Config::runaway_time`], beyond the work that waited at the start.
    #[doc(alias = "drain", alias = "apply", alias = "run_until_stalled")]
    #[inline]
    pub fn flush(&mut self, context: &mut C) -> Result<Flushed, Runaway> {
        self.flusher.flush(&self.root.engine, context, None)
    }

    /// Like [`flush`](Self::flush), but asks `go_on` after each call. What is left stays at the
    /// front. It runs at least one call, if any is ready.
    ///
    /// ```
    /// let (mut queue, mut uploads) = (callqueue::CallQueue::<u32>::new(), 0);
    /// for _ in 0..10 {
    ///     queue.push(|uploads| *uploads += 1)?;
    /// }
    /// assert!(queue.flush_while(&mut uploads, |&uploads| uploads < 4)?.remaining);
    /// assert_eq!(uploads, 4);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    /// As for `flush`.
    pub fn flush_while(
        &mut self,
        context: &mut C,
        mut go_on: impl FnMut(&C) -> bool,
    ) -> Result<Flushed, Runaway> {
        self.flusher.flush(&self.root.engine, context, Some(&mut go_on))
    }

    /// Like [`flush_while`](Self::flush_while), until `budget` has passed on the
    /// [wall clock](Config::wall_clock).
    ///
    /// ```
    /// let mut queue = callqueue::CallQueue::<()>::new();
    /// for _ in 0..10 {
    ///     queue.push(|_| ())?;
    /// }
    /// // Even with no time at all, one call runs.
    /// let flushed = queue.flush_for(&mut (), std::time::Duration::ZERO)?;
    /// assert_eq!((flushed.calls, flushed.remaining), (1, true));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    /// [`Runaway`], if work is left after [`Config::runaway_limit`] calls.
    #[doc(alias = "budget", alias = "time_slice")]
    pub fn flush_for(&mut self, context: &mut C, budget: Duration) -> Result<Flushed, Runaway> {
        self.flusher.flush_for(&self.root.engine, context, budget)
    }

    /// Drops all pending work. The queue and its scopes stay open.
    ///
    /// ```
    /// let mut queue = callqueue::CallQueue::<()>::new();
    /// queue.push(|_| ())?;
    /// queue.push_next_frame(|_| ())?;
    /// assert_eq!(queue.clear().calls, 2);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[doc(alias = "StopAllCoroutines")]
    pub fn clear(&mut self) -> Cancelled {
        self.engine.cancel_scope(self.engine.root(), Cancel::Clear)
    }

    /// Frees idle memory until at most `bytes` are reserved, as far as pending work allows.
    pub fn shrink_to(&mut self, bytes: usize) {
        self.engine.shrink_to(bytes);
    }

    /// Starts the next frame, and moves game time on by `dt`.
    ///
    /// Behind the work that is ready it lines up next-frame calls, and then the coroutines that await
    /// `next_frame`. The flush runs those, and then gives the timers and sleeps that are due their turns:
    /// one deadline at a time, each with all the work that it causes. Nothing runs until a flush.
    ///
    /// ```
    /// use std::time::Duration;
    ///
    /// let (mut queue, mut log) = (callqueue::CallQueue::<Vec<&str>>::new(), Vec::new());
    /// queue.push_after(Duration::from_millis(10), |log| log.push("timer"))?;
    /// queue.push_next_frame(|log| log.push("next frame"))?;
    /// queue.advance(Duration::from_millis(16));
    /// queue.flush(&mut log)?;
    /// assert_eq!(log, ["next frame", "timer"]);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[doc(alias = "tick", alias = "update")]
    pub fn advance(&mut self, dt: Duration) {
        self.engine.advance(dt);
    }
}

/// # A loop that sleeps
impl<C: ?Sized> CallQueue<C> {
    /// Moves game time by what the [wall clock](Config::wall_clock) has moved, for a loop that sleeps.
    /// It calls this in place of [`advance`](Self::advance), and the first call starts the count. Deadlines
    /// take turns as after `advance`, but new waits count from the present, so none is replayed.
    ///
    /// It also begins a frame, if anything waits for one and `frame` has passed since the last began.
    /// `Duration::MAX` means no frames, as for a hidden window. Next-frame calls, `next_frame`, `until`
    /// and tweens then wait on. Timers, sleeps and ticks need no frame.
    ///
    /// From the first call on, whatever reads or changes time outside a flush acts as of the present
    /// wall time. So a timer that a callback sets after an idle hour waits its whole delay.
    ///
    /// ```
    /// use std::time::Duration;
    ///
    /// let (mut queue, mut is_saved) = (callqueue::CallQueue::<bool>::new(), false);
    /// queue.push_after(Duration::from_millis(5), |is_saved| *is_saved = true)?;
    /// loop {
    ///     queue.catch_up(Duration::from_secs(1) / 60);
    ///     queue.flush_for(&mut is_saved, Duration::from_millis(2))?;
    ///     let Some(idle) = queue.next_deadline() else { break };
    ///     queue.wait(idle);
    /// }
    /// assert!(is_saved);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Panics
    /// If there is no wall clock, as on wasm32-unknown-unknown without [`Config::wall_clock`].
    #[doc(alias = "real_time", alias = "turn")]
    #[track_caller]
    pub fn catch_up(&mut self, frame: Duration) {
        self.engine.catch_up(frame);
    }

    /// How far to [`advance`](Self::advance) until some work is due, or `None` if none ever is at the
    /// present pauses and scales. Zero while work is ready, or waits for the next frame.
    ///
    /// After [`catch_up`](Self::catch_up), it is the wall time from now to the next timer, sleep or
    /// allowed frame, and so how long the loop may sleep.
    ///
    /// ```
    /// use std::time::Duration;
    ///
    /// let queue = callqueue::CallQueue::<()>::new();
    /// queue.set_time_scale(0.5)?;
    /// queue.push_after(Duration::from_secs(1), |_| ())?;
    /// assert_eq!(queue.next_deadline(), Some(Duration::from_secs(2)));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn next_deadline(&self) -> Option<Duration> {
        self.engine.next_deadline()
    }

    /// Sleeps until there is work to flush, and returns `true`; or `false` after `timeout`.
    ///
    /// Game time does not pass meanwhile, so cap `timeout` with
    /// [`next_deadline`](Self::next_deadline). On wasm32-unknown-unknown it never sleeps.
    ///
    /// ```
    /// let mut queue = callqueue::CallQueue::<()>::new();
    /// let sender = queue.sender();
    /// std::thread::spawn(move || sender.push(|_| ()));
    /// assert!(queue.wait(std::time::Duration::MAX));
    /// assert_eq!(queue.flush(&mut ())?.calls, 1);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[doc(alias = "park")]
    pub fn wait(&self, timeout: Duration) -> bool {
        self.engine.wait(timeout)
    }
}

/// # Pause and slow motion
impl<C: ?Sized> CallQueue<C> {
    /// Pauses the queue itself, and every scope that inherits its time. See
    /// [`Scope::set_paused`](crate::Scope::set_paused).
    ///
    /// ```
    /// let queue = callqueue::CallQueue::<()>::new();
    /// let (world, menu) = (queue.scope("world"), queue.scope("menu"));
    /// menu.set_inherits_time(false);
    /// queue.set_paused(true);
    /// assert!(world.is_paused() && !menu.is_paused());
    /// ```
    #[doc(alias = "pause")]
    pub fn set_paused(&self, paused: bool) {
        self.engine.set_paused(self.state(), paused);
    }

    /// Scales the time of the queue itself, and of every scope that inherits it. See
    /// [`Scope::set_time_scale`](crate::Scope::set_time_scale).
    ///
    /// # Errors
    /// If `scale` is negative, infinite or NaN.
    #[doc(alias = "timeScale", alias = "time_dilation")]
    pub fn set_time_scale(&self, scale: f64) -> Result<(), InvalidTimeScale> {
        self.engine.set_time_scale(self.state(), scale)
    }
}

/// # Failures and profiles
impl<C: ?Sized> CallQueue<C> {
    /// Passes failures to `handler`, and lets the flush go on. It replaces any earlier handler.
    ///
    /// A failure is a panic of running work, or of dropping work that ended in the flush; or a
    /// coroutine's [error that nobody took](crate::Outcome). The handler runs after that
    /// work has been dropped, and before the next call. It may push and cancel.
    ///
    /// A panic in the handler, a predicate, a waker or a hook still unwinds from the flush, and a
    /// destructor's panic from the cancel that dropped it.
    ///
    /// ```
    /// let mut queue = callqueue::CallQueue::<Vec<String>>::new();
    /// queue.on_failure(|log, failure| log.push(failure.to_string()));
    /// let boss = queue.scope("boss");
    /// boss.spawn("attack", async |_| panic!("no target"))?;
    /// queue.push(|log| log.push("the rest runs".into()))?;
    ///
    /// let mut log = Vec::new();
    /// queue.flush(&mut log)?;
    /// assert!(log[0].starts_with("coroutine `attack` in `boss`"));
    /// assert!(log[0].ends_with("panicked: no target"));
    /// assert_eq!(log[1..], ["the rest runs"]);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[doc(alias = "error_handler", alias = "catch_unwind", alias = "on_panic")]
    pub fn on_failure(&mut self, handler: impl FnMut(&mut C, Failure) + 'static) {
        self.flusher.set_handler(&self.root.engine, Box::new(handler));
    }

    /// Starts or stops timing each call and resume, for [`take_profile`](Self::take_profile).
    ///
    /// With the `tracing` feature, each resume and named call then has a `trace` span too.
    pub fn set_profiling(&mut self, on: bool) {
        self.engine.profile.set_on(on);
    }

    /// The wall time of all that ran while profiling was on, by name. The next one starts afresh.
    ///
    /// ```
    /// let mut queue = callqueue::CallQueue::<()>::new();
    /// queue.set_profiling(true);
    /// for _ in 0..14 {
    ///     queue.spawn("update", async |co| loop { co.next_frame().await })?;
    /// }
    /// queue.flush(&mut ())?;
    ///
    /// let costliest = &queue.take_profile().rows[0];
    /// assert_eq!((costliest.name.as_str(), costliest.runs), ("update", 14));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[doc(alias = "profiler")]
    pub fn take_profile(&mut self) -> Profile {
        self.engine.profile.take()
    }
}

impl<C: ?Sized> Default for CallQueue<C> {
    fn default() -> Self {
        Self::new()
    }
}

impl<C: ?Sized> Deref for CallQueue<C> {
    type Target = Deferrer<C>;

    #[inline]
    fn deref(&self) -> &Deferrer<C> {
        &self.root
    }
}

impl<C: ?Sized> Drop for CallQueue<C> {
    fn drop(&mut self) {
        self.flusher.shut_down(&self.root.engine);
    }
}

impl<C: ?Sized> fmt::Debug for CallQueue<C> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("CallQueue")
            .field("is_empty", &self.is_empty())
            .field("now", &self.now())
            .field("memory", &self.memory())
            .finish_non_exhaustive()
    }
}
