//! One scope: its stage of life, its settings, and the lists of its work.

use std::cell::{Cell, OnceCell};
use std::rc::{Rc, Weak};
use std::sync::Arc;

use super::cleanup_counts::CleanupCount;
use crate::collections::{InScope, Link, Linked, List};
use crate::coroutines::{Coroutine, QueueClock, ScopeTime};
use crate::inbox::ScopeAccess;
use crate::raw::{Owner, Shared, prefetch};
use crate::scopes::TaskHost;
use crate::slots::Slot;
use crate::values::Key;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Life {
    Open,
    /// It is open, but this thread has added nothing to it or below it since a `clear`.
    Cleared,
    /// It is closed, but its sleeps still hold their wakers, so it stays in the tree.
    Closing,
    /// It stays in the tree while any of its work is still running, so that a cancel can tell.
    Closed,
    /// Out of the tree. Its index may belong to another scope.
    Gone,
}

/// What a scope's owner has set.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Pace {
    pub(crate) is_paused: bool,
    pub(crate) scale: f64,
    pub(crate) inherits: bool,
}

impl Pace {
    const PLAIN: Self = Self { is_paused: false, scale: 1.0, inherits: true };
}

/// What a scope's handles share.
pub(crate) struct ScopeState {
    pub(crate) owner: Owner,
    pub(super) life: Cell<Life>,
    pub(crate) name: Key,
    /// This also lists its timers and sleeps.
    pub(crate) time: Rc<ScopeTime>,
    /// Leads its tasks to the queue.
    pub(crate) host: Weak<dyn TaskHost>,
    pub(crate) pace: Cell<Pace>,
    /// Its own scale times those that it inherits.
    pub(super) total_scale: Cell<f64>,
    /// Both are oldest first.
    pub(crate) coroutines: List<Coroutine, InScope>,
    pub(crate) slots: List<Slot, InScope>,
    pub(super) cleanups: CleanupCount,
    /// How many destructors of its work are on the stack.
    dropping: Cell<usize>,
    /// Whether a cancel has marked its work, and has yet to begin dropping that.
    pub(crate) awaits_drop: Cell<bool>,
    /// Whether a flush has been asked to close it.
    pub(crate) closes_soon: Cell<bool>,
    /// How much the queue had received from other threads when it was cleared.
    received: Cell<u64>,
    access: OnceCell<Arc<ScopeAccess>>,
    /// Whether it is closed to other threads. If so, its descendants are too.
    is_sealed: Cell<bool>,
    pub(super) children: List<Self, InScope>,
    siblings: Link<Self>,
    /// The root is its own parent.
    pub(super) parent: Cell<Owner>,
    /// What `is_within` last found for it, and the number of that question.
    pub(super) answer: Cell<(u64, bool)>,
}

impl ScopeState {
    /// The root, or a spare block.
    pub(super) fn new(host: Weak<dyn TaskHost>, clock: Rc<QueueClock>) -> Shared<Self> {
        Shared::new(Self {
            owner: Owner::ROOT,
            life: Cell::new(Life::Open),
            name: Key::EMPTY,
            host,
            time: Rc::new(ScopeTime::new(clock, Owner::ROOT)),
            pace: Cell::new(Pace::PLAIN),
            total_scale: Cell::new(1.0),
            coroutines: List::default(),
            slots: List::default(),
            cleanups: CleanupCount::default(),
            dropping: Cell::new(0),
            awaits_drop: Cell::new(false),
            closes_soon: Cell::new(false),
            received: Cell::new(0),
            access: OnceCell::new(),
            is_sealed: Cell::new(false),
            children: List::default(),
            siblings: Link::default(),
            parent: Cell::new(Owner::ROOT),
            answer: Cell::default(),
        })
    }

    /// Makes a spare block a new scope. With `Owner::NOBODY`, it is gone from the start.
    #[inline(always)]
    pub(super) fn init(&mut self, owner: Owner, name: &Key, parent: &Self) {
        self.owner = owner;
        self.life.set(if owner == Owner::NOBODY { Life::Gone } else { Life::Open });
        name.copy_to(&mut self.name);
        Rc::get_mut(&mut self.time)
            .expect("a spare clock is not shared")
            .follow(&parent.time, owner);
        self.pace.set(Pace::PLAIN);
        self.total_scale.set(parent.total_scale.get());
        self.is_sealed.set(parent.is_sealed());
        self.parent.set(parent.owner);
        self.answer.take();
        self.closes_soon.set(false);
        self.cleanups = CleanupCount::default();
    }

    /// Makes a scope that is gone spare. False if a wait or a `Co` still uses its clock.
    #[inline(always)]
    pub(super) fn make_spare(&mut self) -> bool {
        (self.name, self.access) = (Key::EMPTY, OnceCell::new());
        self.is_gone() && Rc::get_mut(&mut self.time).is_some_and(|time| time.sleeps.is_empty())
    }

    /// Whether it is open and known to no other thread, and it has no keyed or next-frame call in a block.
    #[inline(always)]
    pub(crate) fn is_plain_leaf(&self) -> bool {
        !self.is_closed()
            && self.access.get().is_none()
            && self.has_plain_pace()
            && self.children.is_empty()
            && self.slots.is_empty()
    }

    #[inline(always)]
    pub(crate) fn is_closed(&self) -> bool {
        self.life.get() >= Life::Closing
    }

    /// Whether work may be added without a call to `Scopes::open`.
    #[inline(always)]
    pub(crate) fn takes_work(&self) -> bool {
        self.life.get() == Life::Open
    }

    /// Whether its close is over, and has left only work that is still running.
    #[inline(always)]
    pub(crate) fn is_lingering(&self) -> bool {
        self.life.get() == Life::Closed
    }

    /// Whether a cancel further out is dropping its work, or is about to.
    #[inline]
    pub(crate) fn is_being_cancelled(&self) -> bool {
        self.awaits_drop.get() || self.is_dropping()
    }

    /// Call it for a whole subtree, once all the work in that is marked.
    #[inline]
    pub(crate) fn note_cleared(&self, received: u64) {
        self.life.set(self.life.get().max(Life::Cleared));
        self.received.set(received);
    }

    /// Whether all the work in it and below it is known to be marked.
    pub(crate) fn is_all_marked(&self, received: u64) -> bool {
        self.is_closed() || self.life.get() == Life::Cleared && self.received.get() == received
    }

    #[inline(always)]
    pub(crate) fn is_gone(&self) -> bool {
        self.life.get() == Life::Gone
    }

    /// What other threads know of it.
    pub(crate) fn access(&self) -> Arc<ScopeAccess> {
        let owner = (self.owner != Owner::ROOT).then_some(self.owner);
        let is_closed = self.is_closed() || self.is_sealed();
        self.access.get_or_init(|| Arc::new(ScopeAccess::new(owner, is_closed))).clone()
    }

    pub(crate) fn is_sealed(&self) -> bool {
        self.is_sealed.get()
    }

    /// Refuses other threads' work. True if they may be pushing to it.
    pub(crate) fn seal(&self) -> bool {
        self.is_sealed.set(true);
        self.access.get().inspect(|access| access.close()).is_some()
    }

    /// Refuses new work. True if other threads may be pushing to it.
    #[inline]
    pub(crate) fn close(&self) -> bool {
        self.life.set(Life::Closing);
        self.access.get().inspect(|access| access.close()).is_some()
    }

    /// Lets it leave the tree. The caller wakes its sleeps next.
    pub(crate) fn finish_closing(&self) {
        if self.life.get() == Life::Closing {
            self.life.set(Life::Closed);
        }
    }

    #[inline]
    pub(crate) fn total_scale(&self) -> f64 {
        self.total_scale.get()
    }

    /// Whether it is neither paused nor scaled, by itself or through an ancestor.
    #[inline]
    pub(crate) fn has_plain_pace(&self) -> bool {
        !self.time.is_paused() && self.total_scale.get() == 1.0
    }

    #[inline]
    pub(crate) fn is_dropping(&self) -> bool {
        self.dropping.get() > 0
    }

    /// Only `Engine::while_dropping` calls these two.
    #[inline(always)]
    pub(crate) fn begin_dropping(&self) {
        self.dropping.set(self.dropping.get() + 1);
    }

    #[inline(always)]
    pub(crate) fn end_dropping(&self) {
        self.dropping.set(self.dropping.get() - 1);
    }

    /// Whether it is closed, and nothing outside the pages needs it any more.
    #[inline(always)]
    pub(crate) fn is_spent(&self) -> bool {
        self.life.get() == Life::Closed
            && self.owner != Owner::ROOT
            && !self.is_dropping()
            && self.cleanups.is_zero()
            && self.children.is_empty()
            && self.coroutines.is_empty()
            && self.slots.is_empty()
            && self.time.timers.is_empty()
    }

    /// Starts loading what closing it will touch. A scope that ends is seldom in the cache, and asked
    /// for at once, its lines arrive together.
    #[inline(always)]
    pub(crate) fn prefetch(this: &Shared<Self>) {
        this.prefetch(4);
        prefetch(Rc::as_ptr(&this.time), 3);
        List::<_, InScope>::prefetch_neighbours(&**this, 4);
    }
}

impl Linked<InScope> for ScopeState {
    #[inline(always)]
    fn link(&self) -> &Link<Self> {
        &self.siblings
    }
}
