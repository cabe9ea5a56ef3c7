use std::fmt;
use std::sync::Arc;

use crate::engine::WakeHook;

/// Settings for [`CallQueue::with_config`](crate::CallQueue::with_config).
///
/// ```
/// use callqueue::{CallQueue, Config};
///
/// let queue = CallQueue::<()>::with_config(Config::new().max_bytes(1 << 20));
/// assert_eq!(queue.memory().limit, 1 << 20);
/// ```
#[derive(Clone)]
#[must_use]
pub struct Config {
    pub(crate) max_bytes: usize,
    pub(crate) runaway_limit: usize,
    pub(crate) on_wake: Option<WakeHook>,
}

impl Config {
    /// 32 MiB, a runaway limit of 2<sup>21</sup>, and no wake hook.
    pub fn new() -> Self {
        Self { max_bytes: 32 << 20, runaway_limit: 1 << 21, on_wake: None }
    }

    /// The most that the queue may hold from the allocator.
    ///
    /// Plain, delayed and keyed calls, coroutines and batches count. Scopes, sleeps, replies,
    /// reports, and whatever a closure owns elsewhere do not. Plain calls take whole pages, so a
    /// limit below 4 KiB refuses them all.
    pub fn max_bytes(mut self, bytes: usize) -> Self {
        self.max_bytes = bytes;
        self
    }

    /// How many calls and resumes a flush may run beyond those that waited when it began, before
    /// it gives up with a [`Runaway`](crate::Runaway).
    pub fn runaway_limit(mut self, calls: usize) -> Self {
        self.runaway_limit = calls;
        self
    }

    /// Tells a sleeping event loop that it has work.
    ///
    /// A [`Sender`](crate::Sender)'s push, a batch's `submit` or a coroutine's waker calls `hook`
    /// on its own thread, with no lock held. It then stays quiet until the next flush has ended, so
    /// a burst causes one wake. After a flush that left work (`remaining`, a runaway or a panic),
    /// flush again without waiting for a wake.
    pub fn on_wake(mut self, hook: impl Fn() + Send + Sync + 'static) -> Self {
        self.on_wake = Some(Arc::new(hook));
        self
    }
}

impl Default for Config {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for Config {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Config")
            .field("max_bytes", &self.max_bytes)
            .field("runaway_limit", &self.runaway_limit)
            .field("on_wake", &self.on_wake.is_some())
            .finish()
    }
}
