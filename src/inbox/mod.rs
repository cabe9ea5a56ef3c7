//! What threads share: the inbox, where their calls and wakes wait for the flushing thread.
//!
//! | File | Job |
//! |---|---|
//! | `mod` | The inbox, and the flushing thread's side of it |
//! | `sending` | Finds room for other threads' calls |
//! | `bound` | Bounds the calls of a `BoundedSender` |
//! | `names` | Counts their long names toward the limit |
//! | `access` | Lets other threads into a scope, until it closes |
//! | `wakers` | Coroutines' wakers, and the list of those that were woken |
//! | `completion` | Tells a waiting thread that its call is over |
//!
//! The inbox's lock is taken before the pool's, never after. Nothing is allocated or freed under
//! it, so a thread that stalls in its allocator does not stall the frame. The exception is
//! parking_lot's own table; see `sync::backend::prepare_to_wait`.

mod access;
mod bound;
mod completion;
mod names;
mod sending;
mod wakers;

use std::mem;
use std::sync::Arc;

use crossbeam_utils::CachePadded;

pub(crate) use access::ScopeAccess;
pub(crate) use bound::{Bound, Permit, Permitted};
pub(crate) use completion::Completion;
pub(crate) use sending::Room;
pub(crate) use wakers::{WakeHandle, Wakers};

use crate::raw::{Pool, SendBuffer, Waitlist, prefetch};
use crate::sync::{AtomicBool, AtomicU8, Deadline, Guard, HostThread, Monitor, Relaxed};
use crate::values::{Config, WakeHook};

/// The inbox has gained something since it was last collected.
const NEWS: u8 = 1;
/// The next local work must fire the hook. It shares the byte, so that a local push checks both at once.
const AWAITS_LOCAL_WORK: u8 = 2;

type LockedInbox<'a, C> = Guard<'a, Contents<C>>;

pub(crate) struct Inbox<C: ?Sized + 'static> {
    /// `NEWS` and `AWAITS_LOCAL_WORK`. It changes only under the lock.
    ///
    /// `Relaxed` is enough: a load sees every store that happened before it, and whoever sees
    /// news takes the lock before touching anything else.
    flags: CachePadded<AtomicU8>,
    contents: CachePadded<Monitor<Contents<C>>>,
    pool: Arc<Pool>,
    thread: HostThread,
    /// Both lead to the host's parking_lot.
    new_completion: fn() -> Completion,
    new_waitlist: fn() -> Waitlist,
    has_hook: bool,
    /// Whether another thread announced news while threads were watched. It only shapes advice,
    /// so `Relaxed` is enough.
    foreign_news: AtomicBool,
}

#[repr(C)] // What a push and a collect write comes first, next to the lock.
struct Contents<C: ?Sized + 'static> {
    /// True once a push has nobody left to tell. Keeps the rest of a burst to one check.
    announced: bool,
    armed: bool,
    /// Whether the flushing thread sleeps in `wait_for_news`.
    sleeping: bool,
    /// Whether a push was refused although idle blocks and tables may hold the memory it needs.
    starved: bool,
    watches_threads: bool,
    calls: SendBuffer<C>,
    /// Coroutine ids, in wake order. It has room for every coroutine, so waking needs no memory.
    woken: Vec<u32>,
    hook: Option<WakeHook>,
}

impl<C: ?Sized> Contents<C> {
    /// Gives the hook if it was armed.
    fn disarm(&mut self) -> Option<WakeHook> {
        if mem::take(&mut self.armed) { self.hook.clone() } else { None }
    }
}

impl<C: ?Sized> Inbox<C> {
    /// The calling thread becomes the flushing thread, and the calling code the host.
    pub(crate) fn new(config: &Config) -> Arc<Self> {
        let pool = Arc::new(Pool::new(config));
        let flags = if config.on_wake.is_some() { AWAITS_LOCAL_WORK } else { 0 };
        let contents = Contents {
            calls: SendBuffer::new(pool.clone()),
            woken: Vec::new(),
            announced: false,
            hook: config.on_wake.clone(),
            armed: true,
            sleeping: false,
            starved: false,
            watches_threads: false,
        };
        Arc::new(Self {
            flags: CachePadded::new(AtomicU8::new(flags)),
            contents: CachePadded::new(Monitor::new(contents)),
            pool,
            thread: HostThread::current(),
            new_completion: Completion::new,
            new_waitlist: Waitlist::new,
            has_hook: config.on_wake.is_some(),
            foreign_news: AtomicBool::new(false),
        })
    }

    pub(crate) fn pool(&self) -> &Arc<Pool> {
        &self.pool
    }

    pub(crate) fn flushing_thread(&self) -> HostThread {
        self.thread
    }

    pub(crate) fn new_completion(&self) -> Completion {
        (self.new_completion)()
    }

    #[inline]
    pub(crate) fn has_news(&self) -> bool {
        self.flags.load(Relaxed) & NEWS != 0
    }

    /// Whether local work may take its fast path: there is no news, and no hook to fire for it.
    #[inline]
    pub(crate) fn is_quiet(&self) -> bool {
        self.flags.load(Relaxed) == 0
    }

    #[inline]
    pub(crate) fn awaits_local_work(&self) -> bool {
        self.flags.load(Relaxed) & AWAITS_LOCAL_WORK != 0
    }

    /// The caller holds the lock.
    #[inline]
    fn change_flags(&self, set: u8, clear: u8) {
        self.flags.store((self.flags.load(Relaxed) | set) & !clear, Relaxed);
    }

    /// Whether the inbox holds a call, or a wake for which `would_run`. That runs under the lock.
    pub(crate) fn has_work(&self, would_run: impl Fn(u32) -> bool) -> bool {
        self.has_news() && {
            let contents = self.contents.lock();
            !contents.calls.is_empty() || contents.woken.iter().any(|&id| would_run(id))
        }
    }

    /// Starts loading both locks, which the other thread had last. That overlaps the waits for them.
    #[inline]
    fn prefetch_locks(&self) {
        prefetch(&raw const self.contents, 2);
        prefetch(Arc::as_ptr(&self.pool), 1);
    }

    /// Unlocks the inbox, and tells the flushing thread that it has gained something.
    #[inline]
    fn announce(&self, contents: LockedInbox<'_, C>) {
        if !contents.announced {
            self.announce_first(contents);
        }
    }

    #[cold]
    fn announce_first(&self, mut contents: LockedInbox<'_, C>) {
        contents.announced = true;
        self.change_flags(NEWS, 0);
        let (sleeping, watched) = (mem::take(&mut contents.sleeping), contents.watches_threads);
        let hook = contents.disarm();
        drop(contents);
        if sleeping {
            self.contents.notify_all();
        }
        // Asking for a thread's id may allocate, so it waits until the lock is free.
        if watched && !self.thread.is_current() {
            self.foreign_news.store(true, Relaxed);
        }
        if let Some(hook) = hook {
            hook();
        }
    }

    /// Empties the inbox: its calls into `empty`, and its wakes into `wake`, which says how many it
    /// took. That runs under the lock, and so must not allocate. Says whether a push was starved.
    pub(crate) fn collect(
        &self,
        empty: &mut SendBuffer<C>,
        wake: impl FnOnce(&[u32]) -> usize,
    ) -> bool {
        self.prefetch_locks();
        let mut contents = self.contents.lock();
        contents.calls.swap(empty);
        // Even an empty drain writes, which would take one more cache line from the producers.
        if !contents.woken.is_empty() {
            let taken = wake(&contents.woken);
            contents.woken.drain(..taken);
        }
        contents.announced = false;
        if contents.woken.is_empty() {
            self.change_flags(0, NEWS);
        }
        mem::take(&mut contents.starved)
    }

    /// Shows the waiting calls to `visit`, with no lock held. `scratch` is empty before and after.
    pub(crate) fn inspect_calls(
        &self,
        scratch: &mut SendBuffer<C>,
        visit: impl FnOnce(&SendBuffer<C>),
    ) {
        /// Puts the calls back in front of those that came meanwhile, also if `visit` panics.
        struct Taken<'a, C: ?Sized + 'static>(&'a Inbox<C>, &'a mut SendBuffer<C>);

        impl<C: ?Sized> Drop for Taken<'_, C> {
            fn drop(&mut self) {
                let Self(inbox, calls) = self;
                if !calls.is_empty() {
                    let mut contents = inbox.contents.lock();
                    calls.append(&mut contents.calls);
                    contents.calls.swap(calls);
                    // `visit` may have collected, which clears the news.
                    inbox.change_flags(NEWS, 0);
                }
            }
        }

        self.contents.lock().calls.swap(scratch);
        let taken = Taken(self, scratch);
        visit(taken.1);
    }

    /// Arms the hook. Afterwards `has_news` shows every push that did not fire it.
    pub(crate) fn arm(&self) {
        if self.has_hook {
            let mut contents = self.contents.lock();
            contents.armed = true;
            contents.announced = false;
            self.change_flags(AWAITS_LOCAL_WORK, 0);
        }
    }

    /// Lets local work pass unnoticed until the hook is armed again. If it `fires`, it first fires an
    /// armed hook. This leaves no news.
    pub(crate) fn stop_awaiting_local_work(&self, fires: bool) {
        let mut contents = self.contents.lock();
        self.change_flags(0, AWAITS_LOCAL_WORK);
        let hook = if fires { contents.disarm() } else { None };
        drop(contents);
        if let Some(hook) = hook {
            hook();
        }
    }

    /// The hook may hold a `Sender`, which would keep the inbox alive for ever.
    pub(crate) fn take_hook(&self) -> Option<WakeHook> {
        self.contents.lock().hook.take()
    }

    /// Spins briefly and then sleeps, until there is news, or `deadline`.
    pub(crate) fn wait_for_news(&self, deadline: Deadline) {
        if self.contents.spin_until(deadline, || self.has_news()) || deadline.has_passed() {
            return;
        }
        let mut contents = self.contents.lock_to_wait();
        while !self.has_news() && !deadline.has_passed() {
            contents.sleeping = true;
            contents.wait(deadline);
        }
        contents.sleeping = false;
    }

    /// Starts or stops noting whether news comes from other threads. Starting forgets the last note.
    pub(crate) fn watch_threads(&self, on: bool) {
        if on {
            self.foreign_news.store(false, Relaxed);
        }
        self.contents.lock().watches_threads = on;
    }

    /// Whether another thread was the first with news, at any time while threads were watched.
    pub(crate) fn take_foreign_news(&self) -> bool {
        self.foreign_news.swap(false, Relaxed)
    }
}
