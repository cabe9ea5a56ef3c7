//! What threads share: the inbox, where their calls and wakes wait for the flushing thread.

use std::mem;
use std::sync::Arc;
use std::task::{Wake, Waker};

use crossbeam_utils::CachePadded;

use crate::raw::{Owner, Parcel, Pool};
use crate::reply::Signal;
use crate::sync::{self, AtomicBool, Deadline, Guard, Monitor, Relaxed, ThreadId};
use crate::tables::Id;
use crate::{OutOfMemory, PushError};

pub(crate) type WakeHook = Arc<dyn Fn() + Send + Sync>;
pub(crate) type LockedInbox<'a, C> = Guard<'a, CachePadded<Inbox<C>>>;

/// The inbox's lock is taken before the pool's, never after.
pub(crate) struct Hub<C: ?Sized + 'static> {
    /// Set when the inbox gains anything, and cleared when it is collected, both under its lock.
    ///
    /// `Relaxed` is enough: a load sees every store that happened before it, and whoever sees
    /// `true` takes the lock before touching anything else.
    news: CachePadded<AtomicBool>,
    pub(crate) inbox: Monitor<CachePadded<Inbox<C>>>,
    pub(crate) pool: Arc<Pool>,
    pub(crate) host: Host,
    has_hook: bool,
    /// Leads to the host's waker vtable, which is never unloaded.
    pub(super) new_waker: fn(Arc<Alarm<C>>) -> Waker,
}

/// The thread and the code that made the queue.
///
/// Each dynamic library has its own thread ids and parked threads. These pointers lead to the host's.
#[derive(Clone, Copy)]
pub(crate) struct Host {
    thread: ThreadId,
    current_thread: fn() -> ThreadId,
    new_signal: fn() -> Signal,
}

impl Host {
    fn new() -> Self {
        Self {
            thread: sync::current_thread(),
            current_thread: sync::current_thread,
            new_signal: || Signal::new(Default::default()),
        }
    }

    pub(crate) fn is_flushing_thread(self) -> bool {
        (self.current_thread)() == self.thread
    }

    pub(crate) fn new_signal(self) -> Signal {
        (self.new_signal)()
    }
}

pub(crate) struct Inbox<C: ?Sized + 'static> {
    pub(crate) calls: Parcel<C>,
    /// Has room for every coroutine, so that waking needs no memory.
    pub(super) woken: Vec<Arc<Alarm<C>>>,
    /// True once a push has nobody left to tell. Keeps the rest of a burst to one check.
    announced: bool,
    hook: Option<WakeHook>,
    armed: bool,
    /// Whether the flushing thread sleeps in `wait`.
    sleeping: bool,
    /// Whether a push was refused although idle job tables may hold the memory it needs.
    starved: bool,
}

/// Lets other threads into one scope, until it closes.
pub(crate) struct Gate {
    /// `None` for the queue itself, whose calls need no tag.
    pub(crate) owner: Option<Owner>,
    /// `Relaxed` is enough: a close sets it and then collects under the inbox's lock, and a push
    /// checks it under that lock. So the push is either collected or refused.
    closed: AtomicBool,
}

impl Gate {
    pub(super) fn new(owner: Option<Owner>, closed: bool) -> Self {
        Self { owner, closed: AtomicBool::new(closed) }
    }

    pub(super) fn close(&self) {
        self.closed.store(true, Relaxed);
    }

    #[inline]
    pub(crate) fn check(&self) -> Result<(), PushError> {
        if self.closed.load(Relaxed) { Err(PushError::Closed) } else { Ok(()) }
    }
}

/// A coroutine's waker. It carries only an identity, so it is harmless once the coroutine is gone.
pub(super) struct Alarm<C: ?Sized + 'static> {
    hub: Arc<Hub<C>>,
    job: Id,
    /// Whether it is in `woken`. Used only under the inbox's lock.
    queued: AtomicBool,
    /// `Relaxed` is enough, as for a gate. A wake that slips past finds no job with this id.
    silenced: AtomicBool,
}

impl<C: ?Sized> Alarm<C> {
    pub(super) fn new(hub: Arc<Hub<C>>, job: Id) -> Self {
        Self { hub, job, queued: AtomicBool::new(false), silenced: AtomicBool::new(false) }
    }

    pub(super) fn silence(&self) {
        self.silenced.store(true, Relaxed);
    }
}

impl<C: ?Sized> Wake for Alarm<C> {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        let mut inbox = self.hub.inbox.lock();
        if self.silenced.load(Relaxed) {
            return;
        }
        if !self.queued.load(Relaxed) {
            self.queued.store(true, Relaxed);
            inbox.woken.push(self.clone());
        }
        self.hub.announce(inbox);
    }
}

impl<C: ?Sized> Hub<C> {
    pub(super) fn new(max_bytes: usize, hook: Option<WakeHook>) -> Self {
        let pool = Arc::new(Pool::new(max_bytes));
        let has_hook = hook.is_some();
        let inbox = Inbox {
            calls: Parcel::new(pool.clone()),
            woken: Vec::new(),
            announced: false,
            hook,
            armed: true,
            sleeping: false,
            starved: false,
        };
        Self {
            news: CachePadded::new(AtomicBool::new(false)),
            inbox: Monitor::new(CachePadded::new(inbox)),
            pool,
            host: Host::new(),
            has_hook,
            new_waker: Waker::from,
        }
    }

    #[inline]
    pub(crate) fn has_news(&self) -> bool {
        self.news.load(Relaxed)
    }

    /// Whether the inbox holds anything that a flush would run.
    pub(super) fn has_work(&self) -> bool {
        self.has_news() && {
            let inbox = self.inbox.lock();
            !inbox.calls.is_empty() || inbox.woken.iter().any(|alarm| !alarm.silenced.load(Relaxed))
        }
    }

    /// Unlocks the inbox, and tells the flushing thread that it has gained something.
    #[inline]
    pub(crate) fn announce(&self, inbox: LockedInbox<'_, C>) {
        if !inbox.announced {
            self.announce_first(inbox);
        }
    }

    #[cold]
    fn announce_first(&self, mut inbox: LockedInbox<'_, C>) {
        inbox.announced = true;
        self.news.store(true, Relaxed);
        let sleeping = mem::take(&mut inbox.sleeping);
        let hook = if mem::take(&mut inbox.armed) { inbox.hook.clone() } else { None };
        drop(inbox);
        if sleeping {
            self.inbox.notify_all();
        }
        if let Some(hook) = hook {
            hook();
        }
    }

    /// Asks for the idle job tables to be freed, if that might have avoided `refusal`. Only the
    /// flushing thread can do that. Says whether it asked.
    #[cold]
    pub(crate) fn note_refusal(&self, inbox: &mut Inbox<C>, refusal: OutOfMemory) -> bool {
        let may_help = refusal.requested <= refusal.limit - refusal.in_use;
        if may_help {
            inbox.starved = true;
            self.news.store(true, Relaxed);
        }
        may_help
    }

    /// Empties the inbox: its calls into `empty`, and its wakes into `wake`.
    /// Says whether a push was starved.
    pub(super) fn collect(&self, empty: &mut Parcel<C>, mut wake: impl FnMut(Id)) -> bool {
        let mut inbox = self.inbox.lock();
        mem::swap(&mut inbox.calls, empty);
        for alarm in inbox.woken.drain(..) {
            alarm.queued.store(false, Relaxed);
            wake(alarm.job);
        }
        inbox.announced = false;
        self.news.store(false, Relaxed);
        mem::take(&mut inbox.starved)
    }

    /// Arms the hook. Afterwards `has_news` shows every push that did not fire it.
    pub(super) fn arm(&self) {
        if self.has_hook {
            let mut inbox = self.inbox.lock();
            inbox.armed = true;
            inbox.announced = false;
        }
    }

    /// Sleeps until there is news, or `deadline`.
    pub(crate) fn wait_for_news(&self, deadline: Deadline) {
        let mut inbox = self.inbox.lock();
        while !self.has_news() && !deadline.has_passed() {
            inbox.sleeping = true;
            inbox.wait(deadline);
        }
        inbox.sleeping = false;
    }

    /// The hook may hold a `Sender`, which would keep the hub alive for ever.
    pub(super) fn take_hook(&self) -> Option<WakeHook> {
        self.inbox.lock().hook.take()
    }
}
