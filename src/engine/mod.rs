//! The state behind every handle, and the logic that works on it. All of it is safe code.
//!
//! Plain calls wait in the [`Lane`]'s pages. Everything else (next-frame, delayed and keyed calls,
//! and coroutines) is a *job* in a table. A job that is ready notes the lane's end as its position,
//! and a flush merges the two by position. So becoming ready needs no memory.
//!
//! No lock is held while user code runs, and nothing is borrowed but the coroutine being polled.

#![allow(dead_code)]

mod admit;
mod budget;
mod cancel;
mod clock;
mod coroutine;
mod flush;
mod frame_waiters;
mod frames;
mod job;
mod jobs;
mod line;
mod names;
mod push;
mod scopes;

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::rc::Rc;
use std::sync::Arc;

pub(crate) use admit::When;
pub(crate) use cancel::{Cancel, CancelJob};
pub(crate) use clock::Clock;
pub(crate) use coroutine::Coroutine;
use jobs::Jobs;
pub(crate) use scopes::ScopeState;
use scopes::Scopes;

use crate::inbox::{Inbox, Wakers};
use crate::raw::{Lane, Loan, SendBuffer};
use crate::report::Census;
use crate::trace::Tracer;
use crate::{Config, Report};

pub(crate) struct Engine<C: ?Sized + 'static> {
    pub(crate) lane: Lane<C>,
    pub(crate) hub: Arc<Inbox<C>>,
    wakers: Wakers,
    remote: std::cell::OnceCell<Arc<crate::raw::ThreadBound<std::rc::Weak<Self>>>>,
    in_use: Cell<usize>,
    pub(crate) clock: Rc<Clock>,
    pub(crate) root: Rc<ScopeState>,
    /// The context, while jobs run.
    pub(crate) context: Loan<C>,
    pub(crate) flushing: Cell<bool>,
    /// False only if a flush has nothing to do, apart from what is in the inbox.
    dirty: Cell<bool>,
    /// Whether the inbox was pulled since the wake hook was last armed.
    pulled: Cell<bool>,
    /// Trades places with the inbox's calls, so that they are copied outside its lock.
    incoming: RefCell<SendBuffer<C>>,
    jobs: RefCell<Jobs<C>>,
    /// What the pool has been charged for the job tables.
    table_bytes: Cell<usize>,
    scopes: RefCell<Scopes>,
    /// How many scope cancels are on the stack, and the scopes whose work they have yet to drop.
    cancel_depth: Cell<usize>,
    postponed: RefCell<VecDeque<Rc<ScopeState>>>,
    runaway_limit: usize,
    tracer: Tracer,
}

impl<C: ?Sized> Engine<C> {
    pub(crate) fn new(config: Config) -> Self {
        let hub = Inbox::new(&config);
        let (scopes, root) = Scopes::new();
        Self {
            lane: Lane::new(hub.pool().clone()),
            incoming: RefCell::new(SendBuffer::new(hub.pool().clone())),
            wakers: Wakers::new(&hub),
            remote: Default::default(),
            in_use: Cell::new(0),
            hub,
            clock: Rc::default(),
            root,
            context: Loan::new(),
            flushing: Cell::new(false),
            dirty: Cell::new(false),
            pulled: Cell::new(false),
            jobs: RefCell::new(Jobs::new()),
            table_bytes: Cell::new(0),
            scopes: RefCell::new(scopes),
            cancel_depth: Cell::new(0),
            postponed: RefCell::default(),
            runaway_limit: config.runaway_limit,
            tracer: Tracer::new(),
        }
    }

    /// Takes in what other threads have pushed or woken. Whatever queues work on this thread does
    /// this first, and that is what keeps order across threads.
    #[inline]
    pub(crate) fn pull(&self) {
        if self.hub.has_news() {
            self.pull_now();
        }
    }

    /// Takes the inbox's lock even if there is no news, and so waits out a push in progress.
    #[inline(never)]
    fn pull_now(&self) {
        let mut incoming = self.incoming.borrow_mut();
        let starved = self.hub.collect(&mut incoming, |id| {
            let mut jobs = self.jobs.borrow_mut();
            if jobs.wake_handle(id).is_some_and(|handle| handle.take_queued()) {
                jobs.make_ready(id, self.next_position());
            }
        });
        self.lane.append(&mut incoming);
        self.dirty.set(true);
        self.pulled.set(true);
        if starved {
            self.free_idle_tables();
        }
    }

    /// The position for jobs that become ready now. Tells the flush to look out for them.
    #[inline]
    fn next_position(&self) -> u64 {
        self.lane.interrupt();
        self.dirty.set(true);
        self.lane.end()
    }

    /// What senders keep, to find the engine again on this thread.
    pub(crate) fn remote(self: &Rc<Self>) -> Arc<crate::raw::ThreadBound<std::rc::Weak<Self>>> {
        let bind = || crate::raw::ThreadBound::new(Rc::downgrade(self), self.hub.flushing_thread());
        let remote = self.remote.get_or_init(|| Arc::new(bind()));
        if self.root.is_closed() {
            remote.take();
        }
        remote.clone()
    }

    fn unused(&self) {
        let hub = &self.hub;
        let _ = (
            hub.wakes_on_local_work(),
            hub.fire_hook(),
            hub.watch_threads(false),
            hub.take_foreign_news(),
            hub.pool().is_mostly_free(),
            self.wakers.make(0).reuse(0),
        );
    }

    fn has_ready(&self) -> bool {
        !self.lane.is_empty() || !self.jobs.borrow().line.is_empty()
    }

    pub(crate) fn is_empty(&self) -> bool {
        !(self.has_ready()
            || self.hub.has_work(|id| {
                self.jobs.borrow().wake_handle(id).is_some_and(|handle| handle.is_queued())
            }))
    }

    pub(crate) fn report(&self) -> Report {
        let mut census = self.count_plain_calls();
        self.jobs.borrow().describe_all(&mut census);
        census.by_size()
    }

    fn count_plain_calls(&self) -> Census {
        let mut census = Census::default();
        let mut sent = Vec::new();
        self.hub.inspect_calls(&mut self.incoming.borrow_mut(), |calls| sent = calls.describe());
        self.lane.describe().into_iter().chain(sent).for_each(|calls| census.add_calls(calls));
        census
    }
}
