use std::alloc::GlobalAlloc;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

pub(crate) type PageAllocator = Arc<dyn GlobalAlloc + Send + Sync>;
pub(crate) type WakeHook = Arc<dyn Fn() + Send + Sync>;
pub(crate) type ReadClock = Arc<dyn Fn() -> Duration + Send + Sync>;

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
    pub(crate) headroom: Option<usize>,
    pub(crate) page_allocator: Option<PageAllocator>,
    pub(crate) runaway_limit: usize,
    pub(crate) on_wake: Option<WakeHook>,
    pub(crate) runaway_time: Duration,
    pub(crate) wall_clock: Option<ReadClock>,
}

impl Config {
    /// The defaults, which suit a game, an editor and a server alike. Each setting gives its own.
    pub fn new() -> Self {
        Self {
            max_bytes: 32 << 20,
            headroom: None,
            page_allocator: None,
            runaway_limit: 1 << 21,
            on_wake: None,
            runaway_time: Duration::from_secs(2),
            wall_clock: None,
        }
    }

    /// The most that the queue may hold from the allocator. The default is 32 MiB.
    ///
    /// Plain, delayed and keyed calls, coroutines and batches count. Scopes, sleeps, replies,
    /// reports, and whatever a closure owns elsewhere do not. Plain calls take whole pages, so a
    /// limit below 4 KiB refuses them all.
    ///
    /// ```
    /// use callqueue::{CallQueue, Config, PushError};
    ///
    /// let queue = CallQueue::<()>::with_config(Config::new().max_bytes(1000));
    /// assert!(matches!(queue.push(|_| ()), Err(PushError::OutOfMemory(_))));
    /// ```
    #[doc(alias = "capacity", alias = "bounded")]
    pub fn max_bytes(mut self, bytes: usize) -> Self {
        self.max_bytes = bytes;
        self
    }

    /// Keeps `bytes` of the limit for the flushing thread. The default is an eighth of the limit,
    /// rounded down to whole pages of 4 KiB.
    ///
    /// A [`Sender`](crate::Sender) or batch, on any thread, takes no page that raises
    /// [`in_use`](crate::Memory::in_use) above `max_bytes - headroom`, and allocates nothing that
    /// raises [`reserved`](crate::Memory::reserved) above it. So busy producers cannot crowd out the
    /// frame's own pushes and spawns. Nor can that work crowd them out: while they hold no page,
    /// they get one from the headroom. A call that is larger than both a page and their share is
    /// refused at once.
    ///
    /// ```
    /// use callqueue::{CallQueue, Config};
    ///
    /// let queue = CallQueue::<()>::with_config(Config::new().max_bytes(64 << 10).headroom(16 << 10));
    /// let sender = queue.sender();
    /// while sender.push(|_| ()).is_ok() {}
    /// assert_eq!(queue.memory().in_use, 48 << 10);
    /// assert!(queue.spawn("still fits", async |_| ()).is_ok());
    /// ```
    pub fn headroom(mut self, bytes: usize) -> Self {
        self.headroom = Some(bytes);
        self
    }

    /// How many calls and resumes a flush may run beyond those that waited when it began, before
    /// it gives up with a [`Runaway`](crate::Runaway). The default is 2<sup>21</sup>.
    ///
    /// ```
    /// use callqueue::{CallQueue, Config};
    ///
    /// let mut queue = CallQueue::<()>::with_config(Config::new().runaway_limit(100));
    /// queue.spawn("spins", async |co| loop { co.yield_now().await })?;
    /// assert_eq!(queue.flush(&mut ()).unwrap_err().calls, 101);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn runaway_limit(mut self, calls: usize) -> Self {
        self.runaway_limit = calls;
        self
    }

    /// How long the work beyond what waited at a flush's start may take, before the flush gives up
    /// with a [`Runaway`](crate::Runaway). The default is 2 s, which is before a system calls the
    /// window hung.
    ///
    /// One stretch between two readings of the clock counts for at most a quarter of `time`, so a
    /// breakpoint or one slow call is no runaway. [`flush_for`](crate::CallQueue::flush_for) has a
    /// budget of its own, and ignores this.
    ///
    /// A lockstep game or a replay must not depend on the machine's speed. It passes
    /// `Duration::MAX`, and the guard then reads no clock.
    #[doc(alias = "watchdog")]
    pub fn runaway_time(mut self, time: Duration) -> Self {
        self.runaway_time = time;
        self
    }
}

/// # For engines and integrations
impl Config {
    /// Takes all pages from `allocator`, large ones included. Without one, they are bumpalo's.
    ///
    /// It is asked for slabs, which are multiples of 4 KiB and aligned to a word. Each goes back with
    /// its layout, at the latest when the queue and every [`Batch`](crate::Batch) are dropped. Its
    /// refusal is an [`OomCause::Allocator`](crate::OomCause::Allocator). Several queues can share
    /// one, which then caps their pages together.
    ///
    /// Pages hold plain calls and batches, and may hold next-frame calls. The rest still comes from
    /// the global allocator: timers, keyed calls, coroutines, their tables, scopes, replies, and a
    /// header of 48 bytes for each slab.
    ///
    /// It may be called on any thread, with no lock held, and must not call the queue. It must be
    /// the host's code, not a plugin's, because stale handles keep it.
    ///
    /// ```
    /// use callqueue::{CallQueue, Config};
    /// use std::sync::Arc;
    ///
    /// let config = Config::new().page_allocator(Arc::new(std::alloc::System));
    /// let mut queue = CallQueue::<u32>::with_config(config);
    /// queue.push(|sum| *sum += 1)?;
    /// assert_eq!(queue.flush(&mut 0)?.calls, 1);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[doc(alias = "allocator", alias = "new_in", alias = "arena")]
    pub fn page_allocator(mut self, allocator: Arc<dyn GlobalAlloc + Send + Sync>) -> Self {
        self.page_allocator = Some(allocator);
        self
    }

    /// Tells a sleeping event loop that it has work.
    ///
    /// Whatever adds work calls `hook` on its own thread, with no lock held. It then stays quiet
    /// until the next flush has ended, so a burst causes one wake. A flush that leaves ready work
    /// calls it too.
    ///
    /// From [`advance`](crate::CallQueue::advance) or `catch_up` until the flush ends, the loop is
    /// awake, so only other threads and wakers call it.
    ///
    /// ```
    /// use callqueue::{CallQueue, Config};
    ///
    /// let (wake, wakes) = std::sync::mpsc::channel();
    /// let queue = CallQueue::<()>::with_config(Config::new().on_wake(move || _ = wake.send(())));
    /// queue.sender().push(|_| ())?;
    /// queue.sender().push(|_| ())?;
    /// assert_eq!(wakes.try_iter().count(), 1);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[doc(alias = "notify", alias = "event_loop_proxy")]
    pub fn on_wake(mut self, hook: impl Fn() + Send + Sync + 'static) -> Self {
        self.on_wake = Some(Arc::new(hook));
        self
    }

    /// The clock for `catch_up`, `flush_for`, [`runaway_time`](Self::runaway_time) and profiles: a steady time
    /// since any origin.
    ///
    /// The default is [`Instant`](std::time::Instant). A browser can supply `performance.now()`,
    /// and a test a fake. On wasm32-unknown-unknown there is no default: without a clock,
    /// `flush_for` runs as `flush_once`, `catch_up` panics, and no time is measured.
    pub fn wall_clock(mut self, clock: impl Fn() -> Duration + Send + Sync + 'static) -> Self {
        self.wall_clock = Some(Arc::new(clock));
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
            .field("headroom", &self.headroom)
            .field("page_allocator", &self.page_allocator.is_some())
            .field("runaway_limit", &self.runaway_limit)
            .field("on_wake", &self.on_wake.is_some())
            .field("runaway_time", &self.runaway_time)
            .field("wall_clock", &self.wall_clock.is_some())
            .finish()
    }
}
