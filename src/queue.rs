use std::fmt;
use std::ops::Deref;
use std::rc::Rc;
use std::time::Duration;

use crate::engine::{Cancel, Engine};
use crate::sync::Deadline;
use crate::{Cancelled, Config, Deferrer, OutOfMemory, Runaway};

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
pub struct CallQueue<C: ?Sized + 'static = ()> {
    root: Deferrer<C>,
}

/// What a flush did.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Flushed {
    /// The calls it ran and the coroutines it resumed.
    pub calls: usize,
    /// How often the buffers flipped. Work queued during one round runs in the next.
    pub rounds: usize,
    /// Whether it left work that another flush would run now.
    pub remaining: bool,
}

impl<C: ?Sized> CallQueue<C> {
    /// A queue with the default [`Config`]. It takes no page until the first push.
    pub fn new() -> Self {
        Self::with_config(Config::new())
    }

    /// A queue with the given settings.
    pub fn with_config(config: Config) -> Self {
        Self { root: Deferrer { engine: Rc::new(Engine::new(config)), scope: None } }
    }

    /// Runs all ready work in order, including what that work adds, until none is left.
    ///
    /// If a call panics, the panic unwinds from here, and the rest stays queued.
    ///
    /// # Errors
    /// [`Runaway`], if work is left after [`Config::runaway_limit`] calls beyond those that waited
    /// at the start.
    #[inline]
    pub fn flush(&mut self, context: &mut C) -> Result<Flushed, Runaway> {
        self.engine.flush(context, None)
    }

    /// Runs only the work that is ready now. What that work adds is left for the next flush.
    #[inline]
    pub fn flush_once(&mut self, context: &mut C) -> Flushed {
        self.engine.flush_once(context)
    }

    /// Like [`flush`](Self::flush), but asks `go_on` after each call. What is left stays at the
    /// front. It runs at least one call, if any is ready.
    ///
    /// # Errors
    /// As for `flush`.
    pub fn flush_while(
        &mut self,
        context: &mut C,
        mut go_on: impl FnMut(&C) -> bool,
    ) -> Result<Flushed, Runaway> {
        self.engine.flush(context, Some(&mut go_on))
    }

    /// Like [`flush_while`](Self::flush_while), until `budget` of wall-clock time has passed.
    ///
    /// # Errors
    /// As for `flush`.
    pub fn flush_for(&mut self, context: &mut C, budget: Duration) -> Result<Flushed, Runaway> {
        let deadline = Deadline::after(budget);
        self.flush_while(context, |_| !deadline.has_passed())
    }

    /// Drops all pending work. The queue and its scopes stay open.
    pub fn clear(&mut self) -> Cancelled {
        self.engine.cancel_scope(&self.engine.root, Cancel::Clear)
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

    /// Frees idle memory until at most `bytes` are reserved, as far as pending work allows.
    pub fn shrink_to(&mut self, bytes: usize) {
        self.engine.shrink_to(bytes);
    }

    /// Starts the next frame, and moves game time on by `dt`.
    ///
    /// Next-frame calls and then due timers line up behind the work that is ready. Nothing runs
    /// until a flush.
    pub fn advance(&mut self, dt: Duration) {
        self.engine.advance(dt);
    }

    /// The game time until work needs an [`advance`](Self::advance), or `None` if none does.
    /// Zero if anything waits for the next frame.
    pub fn next_deadline(&self) -> Option<Duration> {
        self.engine.next_deadline()
    }

    /// Sleeps until there is work to flush, and returns `true`; or `false` after `timeout`.
    ///
    /// Game time does not pass meanwhile, so cap `timeout` with
    /// [`next_deadline`](Self::next_deadline).
    pub fn wait(&self, timeout: Duration) -> bool {
        let deadline = Deadline::after(timeout);
        loop {
            // The news may be only a wake for a coroutine that has since been cancelled.
            self.engine.pull();
            if !self.is_empty() {
                return true;
            }
            if deadline.has_passed() {
                return false;
            }
            self.engine.hub.wait_for_news(deadline);
        }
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
        self.engine.shut_down();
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
