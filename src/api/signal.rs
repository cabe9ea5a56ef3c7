use std::cell::OnceCell;
use std::fmt;
use std::pin::Pin;
use std::rc::Rc;
use std::task::{Context, Poll};

use super::deferrer::Deferrer;
use super::task::Task;
use crate::raw::Origin;
use crate::signals::{Audience, Listening, WhenFull};
use crate::values::{Key, PushError};

/// An event that any number of handlers and coroutines can hear.
///
/// [`connect`](Deferrer::connect) runs a handler for each emit, and [`listen`](Self::listen) lets a
/// coroutine await them. An emit runs neither at once, so it is safe in the middle of anything. A
/// signal belongs to one thread and to no queue, and allocates nothing until it is first used.
///
/// ```
/// use callqueue::{CallQueue, Signal};
///
/// struct Enemy { died: Signal<u32> }
///
/// let (mut queue, mut score) = (CallQueue::<u32>::new(), 0);
/// let (enemy, hud) = (Enemy { died: Signal::new() }, queue.scope("hud"));
/// hud.connect("count", &enemy.died, |score, bounty| *score += bounty)?;
///
/// enemy.died.emit(50)?;
/// drop(enemy);
/// queue.flush(&mut score)?;
/// assert_eq!((score, hud.running("count")), (50, 0));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// It is not `Clone`, since dropping it tells its connections and listeners that nothing more will
/// come. To emit from several places, keep it in the context or in an `Rc`.
#[doc(alias = "event", alias = "UnityEvent", alias = "delegate", alias = "broadcast")]
pub struct Signal<T = ()>(OnceCell<Rc<Audience<T>>>);

impl<T> Signal<T> {
    /// A signal that nobody hears yet.
    pub const fn new() -> Self {
        Self(OnceCell::new())
    }

    /// Whether it has a connection or a listener. Ask before making a costly value.
    ///
    /// ```
    /// let changed = callqueue::Signal::<String>::new();
    /// let listener = changed.listen();
    /// assert!(changed.has_listeners());
    /// drop(listener);
    /// assert!(!changed.has_listeners());
    /// ```
    #[doc(alias = "has_connections")]
    pub fn has_listeners(&self) -> bool {
        self.receivers() > 0
    }

    fn receivers(&self) -> usize {
        self.0.get().map_or(0, |audience| audience.len())
    }

    fn audience(&self) -> &Rc<Audience<T>> {
        self.0.get_or_init(Audience::new)
    }
}

impl<T: Clone + 'static> Signal<T> {
    /// Gives `value` to each listener, and queues a plain call for each connection, in the order of
    /// connecting. Those calls run while their scope is paused, and after the signal is dropped.
    ///
    /// ```
    /// let (mut queue, mut log) = (callqueue::CallQueue::<Vec<String>>::new(), Vec::new());
    /// let hit = callqueue::Signal::<u32>::new();
    /// queue.connect("flash", &hit, |log, damage| log.push(format!("flash {damage}")))?;
    /// queue.connect("sound", &hit, |log, damage| log.push(format!("sound {damage}")))?;
    /// hit.emit(1)?;
    /// hit.emit(2)?;
    /// queue.flush(&mut log)?;
    /// assert_eq!(log, ["flash 1", "sound 1", "flash 2", "sound 2"]);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    /// The first refusal: [`PushError::OutOfMemory`] if a connection's queue had no room for its call,
    /// or [`PushError::Full`] if a listener holds its whole [backlog](Listener::set_backlog). All the others
    /// still get the value. A scope that has ended is no error.
    #[doc(alias = "emit_signal", alias = "trigger", alias = "publish")]
    #[inline]
    pub fn emit(&self, value: T) -> Result<(), PushError> {
        self.0.get().map_or(Ok(()), |audience| audience.emit(value))
    }

    /// A listener that hears every emit from now on. Make it before the `spawn`, and it also hears
    /// those that come before the coroutine has started.
    ///
    /// ```
    /// let (mut queue, mut gold) = (callqueue::CallQueue::<u32>::new(), 0);
    /// let picked_up = callqueue::Signal::<u32>::new();
    /// let mut coins = picked_up.listen();
    /// let purse = queue.spawn("purse", async move |co| {
    ///     while let Some(coin) = coins.next().await {
    ///         co.with(|gold| *gold += coin);
    ///     }
    /// })?;
    /// picked_up.emit(5)?;
    /// picked_up.emit(10)?;
    /// drop(picked_up);
    /// queue.flush(&mut gold)?;
    /// assert_eq!((gold, purse.is_finished()), (15, true));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[doc(alias = "subscribe", alias = "to_future")]
    pub fn listen(&self) -> Listener<T> {
        Listener(Listening::new(self.audience(), WhenFull::Refuse))
    }

    /// Like [`listen`](Self::listen), but the listener keeps only the newest value, and so is never full.
    /// It suits a state that is shown, such as a health bar.
    ///
    /// ```
    /// let health = callqueue::Signal::<u32>::new();
    /// let mut bar = health.listen_latest();
    /// for hp in [90, 70, 40] {
    ///     health.emit(hp)?;
    /// }
    /// assert_eq!((bar.try_next(), bar.try_next()), (Some(40), None));
    /// # Ok::<(), callqueue::PushError>(())
    /// ```
    #[doc(alias = "watch")]
    pub fn listen_latest(&self) -> Listener<T> {
        Listener(Listening::new(self.audience(), WhenFull::DropOldest))
    }
}

impl<T> Default for Signal<T> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T> Drop for Signal<T> {
    fn drop(&mut self) {
        if let Some(audience) = self.0.get() {
            audience.end();
        }
    }
}

impl<T> fmt::Debug for Signal<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Signal").field("listeners", &self.receivers()).finish()
    }
}

/// Keeps each value that a [`Signal`] emits until it is read. [`Signal::listen`] makes one.
///
/// It misses nothing while its coroutine is busy or paused, or the queue is full, up to its
/// [backlog](Self::set_backlog). Its buffer is its own, outside the queue's limit. Once it has been read,
/// it keeps at most 64 KiB.
#[must_use = "a listener hears nothing once it is dropped"]
pub struct Listener<T = ()>(Listening<T>);

impl<T> Listener<T> {
    /// Waits for the oldest value that has not been read. Gives `None` once there is none and the
    /// signal is gone. Dropping the future loses no value, so it may lose a race or time out.
    ///
    /// ```
    /// use std::time::Duration;
    ///
    /// let (mut queue, mut gave_up) = (callqueue::CallQueue::<bool>::new(), false);
    /// let pressed = callqueue::Signal::<()>::new();
    /// let mut presses = pressed.listen();
    /// queue.spawn("prompt", async move |co| {
    ///     let press = co.timeout(Duration::from_secs(2), presses.next()).await;
    ///     co.with(|gave_up| *gave_up = press.is_err());
    /// })?;
    /// queue.flush(&mut gave_up)?;
    /// queue.advance(Duration::from_secs(2));
    /// queue.flush(&mut gave_up)?;
    /// assert!(gave_up);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[doc(alias = "recv")]
    #[expect(clippy::should_implement_trait, reason = "it is named after that of a stream")]
    #[inline]
    pub fn next(&mut self) -> impl Future<Output = Option<T>> + Unpin {
        NextValue(&self.0)
    }

    /// The oldest value that has not been read, without waiting.
    ///
    /// ```
    /// let jumped = callqueue::Signal::<u32>::new();
    /// let mut jumps = jumped.listen();
    /// jumped.emit(3)?;
    /// assert_eq!((jumps.try_next(), jumps.try_next()), (Some(3), None));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[doc(alias = "try_recv")]
    #[inline]
    pub fn try_next(&mut self) -> Option<T> {
        self.0.pop()
    }

    /// Sets how many unread values it may hold. The default is as many as fit 4 MiB, or 1,024 if that is
    /// more.
    ///
    /// Beyond that it misses values, and [`emit`](Signal::emit) gives [`PushError::Full`]. One from
    /// [`listen_latest`](Signal::listen_latest) drops its oldest instead. This call itself drops nothing.
    ///
    /// ```
    /// let pressed = callqueue::Signal::<char>::new();
    /// let mut buffered = pressed.listen();
    /// buffered.set_backlog(1);
    /// assert_eq!([pressed.emit('a'), pressed.emit('b')], [Ok(()), Err(callqueue::PushError::Full)]);
    /// assert_eq!((buffered.try_next(), buffered.try_next()), (Some('a'), None));
    /// ```
    #[doc(alias = "capacity")]
    pub fn set_backlog(&mut self, values: usize) {
        self.0.set_backlog(values);
    }
}

/// # For engines and integrations
impl<T> Listener<T> {
    /// Like polling [`next`](Self::next), for a future or a stream that you write yourself. The
    /// listener keeps the waker, whereas a `next` that is dropped wakes nobody.
    ///
    /// ```
    /// use futures::{StreamExt, stream};
    ///
    /// let (mut queue, scored) = (callqueue::CallQueue::<Vec<u32>>::new(), callqueue::Signal::new());
    /// let mut goals = scored.listen();
    /// queue.spawn("first two", async move |co| {
    ///     let first_two = stream::poll_fn(|cx| goals.poll_next(cx)).take(2).collect().await;
    ///     co.with(|log| *log = first_two);
    /// })?;
    /// let mut log = Vec::new();
    /// for minute in [12, 40, 88] {
    ///     queue.flush(&mut log)?;
    ///     scored.emit(minute)?;
    /// }
    /// assert_eq!(log, [12, 40]);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[inline]
    pub fn poll_next(&mut self, context: &mut Context<'_>) -> Poll<Option<T>> {
        self.0.poll(context.waker())
    }
}

impl<T> fmt::Debug for Listener<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Listener")
            .field("unread", &self.0.len())
            .field("has_signal", &!self.0.has_ended())
            .finish()
    }
}

struct NextValue<'a, T>(&'a Listening<T>);

impl<T> Future for NextValue<'_, T> {
    type Output = Option<T>;

    #[inline]
    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<T>> {
        self.0.poll(context.waker())
    }
}

impl<T> Drop for NextValue<'_, T> {
    /// The listener may outlive the library that the waker came from.
    #[inline]
    fn drop(&mut self) {
        self.0.forget_waiter();
    }
}

/// # Signals
impl<C: ?Sized> Deferrer<C> {
    /// Runs `handler` for each emit of `signal` from now on, as a plain call of this scope that shows
    /// under `name`. A handler that panics stays connected.
    ///
    /// The connection is a coroutine of that name. So it ends with this scope, by
    /// [`stop`](Self::stop) or through its [`Task`], and its calls that wait then do nothing. It
    /// finishes once the signal has been dropped and its calls have run.
    ///
    /// ```
    /// let (mut queue, mut saves) = (callqueue::CallQueue::<u32>::new(), 0);
    /// let checkpoint = callqueue::Signal::<()>::new();
    /// let script = queue.scope("autosave.lua");
    /// for _reload in 0..14 {
    ///     script.clear();
    ///     script.connect("save", &checkpoint, |saves, ()| *saves += 1)?;
    /// }
    /// checkpoint.emit(())?;
    /// queue.flush(&mut saves)?;
    /// assert_eq!(saves, 1);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    /// As for [`spawn`](Self::spawn). The handler is then dropped, and the signal is as it was.
    #[doc(alias = "AddListener", alias = "observe", alias = "CONNECT_DEFERRED")]
    #[cfg_attr(feature = "track-location", track_caller)]
    pub fn connect<T: Clone + 'static>(
        &self,
        name: impl Into<Key>,
        signal: &Signal<T>,
        handler: impl FnMut(&mut C, T) + 'static,
    ) -> Result<Task, PushError> {
        let (label, handler) = ((&name.into(), Origin::caller()), &mut Some(handler));
        self.engine.connect(self.state(), label, false, signal.audience(), handler).map(Task::new)
    }

    /// Like [`connect`](Self::connect), and stops the other connections and coroutines of that name in
    /// this very scope, as [`restart`](Self::restart) does. So set-up code may run twice.
    ///
    /// ```
    /// let (mut queue, mut saves) = (callqueue::CallQueue::<u32>::new(), 0);
    /// let checkpoint = callqueue::Signal::<()>::new();
    /// for _set_up in 0..2 {
    ///     queue.reconnect("save", &checkpoint, |saves, ()| *saves += 1)?;
    /// }
    /// checkpoint.emit(())?;
    /// queue.flush(&mut saves)?;
    /// assert_eq!(saves, 1);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    /// As for `connect`. The old connections then stay.
    #[cfg_attr(feature = "track-location", track_caller)]
    pub fn reconnect<T: Clone + 'static>(
        &self,
        name: impl Into<Key>,
        signal: &Signal<T>,
        handler: impl FnMut(&mut C, T) + 'static,
    ) -> Result<Task, PushError> {
        let (label, handler) = ((&name.into(), Origin::caller()), &mut Some(handler));
        self.engine.connect(self.state(), label, true, signal.audience(), handler).map(Task::new)
    }
}
