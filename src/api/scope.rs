use std::fmt;
use std::ops::Deref;
use std::rc::Rc;

use super::deferrer::Deferrer;
use crate::engine::Cancel;
use crate::values::{Cancelled, InvalidTimeScale, Key, MoveError};

/// Owns work: dropping it cancels all that was queued through it or its descendants.
///
/// It derefs to a [`Deferrer`]. Keep one in each entity or script whose work must not outlive it.
/// Each scope also has a time of its own, which can be paused or scaled.
///
/// Before unloading that work's code, call [`close`](Self::close), which says whether that is safe.
///
/// ```
/// let mut queue = callqueue::CallQueue::<u32>::new();
/// let enemy = queue.scope("enemy");
/// enemy.push(|hp| *hp -= 10)?;
/// drop(enemy);
///
/// let mut hp = 100;
/// queue.flush(&mut hp)?;
/// assert_eq!(hp, 100);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[doc(alias = "owner", alias = "CancellationToken")]
#[must_use = "dropping a scope cancels its work"]
pub struct Scope<C: ?Sized + 'static = ()> {
    deferrer: Deferrer<C>,
}

/// # Ending and moving its work
impl<C: ?Sized> Scope<C> {
    pub(crate) fn new(deferrer: Deferrer<C>) -> Self {
        Self { deferrer }
    }

    /// The name it was made with.
    pub fn name(&self) -> &Key {
        &self.state().name
    }

    /// Cancels its work and that of its descendants, and refuses more. Closing again does no harm.
    ///
    /// The work has been dropped when this returns, including what other threads pushed. Unless
    /// [`still_running`](Cancelled::still_running) is set, the queue then holds no pointer into the
    /// code that queued it, so that code may be unloaded.
    ///
    /// ```
    /// let queue = callqueue::CallQueue::<()>::new();
    /// let script = queue.scope("guard.lua");
    /// script.spawn("patrol", async |co| co.next_frame().await)?;
    ///
    /// let cancelled = script.close();
    /// assert_eq!(cancelled.to_string(), "cancelled 0 calls and 1 coroutine: `patrol`");
    /// assert_eq!(script.push(|_| ()), Err(callqueue::PushError::Closed));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[doc(alias = "unload")]
    pub fn close(&self) -> Cancelled {
        self.engine.cancel_scope(self.state(), Cancel::Close)
    }

    /// Cancels the same work as [`close`](Self::close), but all scopes stay open, and their handles
    /// still work.
    ///
    /// ```
    /// let queue = callqueue::CallQueue::<()>::new();
    /// let script = queue.scope("guard.lua");
    /// script.push(|_| ())?;
    /// assert_eq!(script.clear().calls, 1);
    /// assert!(script.push(|_| ()).is_ok());
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[doc(alias = "StopAllCoroutines", alias = "CancelInvoke", alias = "reload")]
    pub fn clear(&self) -> Cancelled {
        self.engine.cancel_scope(self.state(), Cancel::Clear)
    }

    /// Moves this scope, with its work and descendants, under another scope or under the queue.
    ///
    /// From then on it ends with the new parent, whose `stop` and `running` find its coroutines. It
    /// follows that one's pause at once, and its scale from the next `advance`. Its own time, the time
    /// left on its waits, its keys, its handles and the order of its calls stay as they are.
    ///
    /// It needs no memory, and costs what pausing this scope does, plus a walk up from `parent`.
    ///
    /// ```
    /// use std::time::Duration;
    ///
    /// let mut queue = callqueue::CallQueue::<()>::new();
    /// let (room, player) = (queue.scope("room"), queue.scope("player"));
    /// let torch = room.scope("torch");
    /// let burns_out = torch.push_after(Duration::from_secs(60), |_| ())?;
    /// queue.advance(Duration::from_secs(20));
    ///
    /// torch.set_parent(&player)?;
    /// drop(room);
    /// assert_eq!(burns_out.time_left(), Some(Duration::from_secs(40)));
    /// drop(player);
    /// assert!(torch.is_closed());
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    /// If either scope is closed, or `parent` is this scope, lies below it or belongs to another queue.
    #[doc(alias = "reparent", alias = "SetParent", alias = "move")]
    pub fn set_parent(&self, parent: &Deferrer<C>) -> Result<(), MoveError> {
        if !Rc::ptr_eq(&self.engine, &parent.engine) {
            return Err(MoveError::OtherQueue);
        }
        self.engine.set_parent(self.state(), parent.state())
    }
}

/// # Pause and slow motion
///
/// These settings reach a scope's descendants too, and outlast a `clear`. Time changes from the next
/// `advance` on, also for waits that have begun. On a closed scope they do nothing.
impl<C: ?Sized> Scope<C> {
    /// Stops this scope's time and frames, and holds its coroutines: none starts or resumes, whoever
    /// wakes it. One that is running goes on until it suspends.
    ///
    /// It also holds every timer that has not begun to run. Plain and keyed calls still run, and so do
    /// next-frame calls from before the pause. When the pause ends, what it held joins the back of the
    /// ready work, in its own order.
    ///
    /// ```
    /// use std::time::Duration;
    ///
    /// let (mut queue, mut steps) = (callqueue::CallQueue::<u32>::new(), 0);
    /// let enemy = queue.scope("enemy");
    /// enemy.spawn("walk", async |co| loop {
    ///     co.with(|steps| *steps += 1);
    ///     co.next_frame().await;
    /// })?;
    /// for is_paused in [false, true, true, false] {
    ///     enemy.set_paused(is_paused);
    ///     queue.advance(Duration::from_millis(16));
    ///     queue.flush(&mut steps)?;
    /// }
    /// assert_eq!(steps, 2);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[doc(alias = "pause", alias = "resume", alias = "process_mode")]
    pub fn set_paused(&self, paused: bool) {
        self.engine.set_paused(self.state(), paused);
    }

    /// Makes this scope's time pass `scale` times as fast as its parent's. At zero its frames still
    /// go on, with a [`delta`](Deferrer::delta) of zero.
    ///
    /// ```
    /// use std::time::Duration;
    ///
    /// let mut queue = callqueue::CallQueue::<()>::new();
    /// let world = queue.scope("world");
    /// let enemy = world.scope("enemy");
    /// world.set_time_scale(3.0)?;
    /// enemy.set_time_scale(0.5)?;
    /// queue.advance(Duration::from_secs(2));
    /// assert_eq!((world.now().as_secs(), enemy.now().as_secs()), (6, 3));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    /// If `scale` is negative, infinite or NaN.
    #[doc(alias = "timeScale", alias = "time_dilation", alias = "slow_motion")]
    pub fn set_time_scale(&self, scale: f64) -> Result<(), InvalidTimeScale> {
        self.engine.set_time_scale(self.state(), scale)
    }

    /// With `false`, this scope ignores its ancestors' pause and scale, though not its own. It still
    /// ends with them. That suits a pause menu, or the hit flash on a frozen enemy.
    ///
    /// ```
    /// let queue = callqueue::CallQueue::<()>::new();
    /// let enemy = queue.scope("enemy");
    /// let flash = enemy.scope("flash");
    /// flash.set_inherits_time(false);
    /// enemy.set_paused(true);
    /// assert!(!flash.is_paused());
    /// ```
    #[doc(alias = "unscaled", alias = "WaitForSecondsRealtime")]
    pub fn set_inherits_time(&self, inherits: bool) {
        self.engine.set_inherits_time(self.state(), inherits);
    }
}

impl<C: ?Sized> Deref for Scope<C> {
    type Target = Deferrer<C>;

    #[inline]
    fn deref(&self) -> &Deferrer<C> {
        &self.deferrer
    }
}

impl<C: ?Sized> Drop for Scope<C> {
    fn drop(&mut self) {
        if let Some(scope) = self.deferrer.scope.take() {
            self.engine.drop_scope(scope);
        }
    }
}

impl<C: ?Sized> fmt::Debug for Scope<C> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Scope")
            .field("name", self.name())
            .field("is_closed", &self.is_closed())
            .finish_non_exhaustive()
    }
}
