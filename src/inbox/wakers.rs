//! Coroutines' wakers, and the list of those that were woken.
//!
//! A waker carries only an id, so it is harmless once its coroutine is gone. The list may hold an
//! id that now belongs to another coroutine: believe an entry only if `take_queued` agrees.

use std::mem;
use std::sync::Arc;
use std::sync::atomic::{Ordering::Acquire, fence};
use std::task::{Wake, Waker};

use super::Inbox;
use crate::raw::prefetch;
use crate::sync::{AtomicBool, AtomicU32, Relaxed};

/// Makes the wakers of one queue, whatever its context is.
pub(crate) struct Wakers {
    target: Arc<Target>,
    /// Leads to the host's waker vtable, which is never unloaded.
    new_waker: fn(Arc<WakeState>) -> Waker,
}

/// Holds the wide pointer once, so that each waker needs only a thin one.
struct Target(Arc<dyn AnyInbox>);

trait AnyInbox: Send + Sync {
    fn add_wake(&self, state: &WakeState);
}

/// A coroutine's waker, as the flushing thread holds it.
pub(crate) struct WakeHandle {
    waker: Waker,
    state: Arc<WakeState>,
}

struct WakeState {
    target: Arc<Target>,
    /// Changes only while no other thread has the waker, so `Relaxed` is enough.
    id: AtomicU32,
    /// Whether its id is in the list. Changes under the inbox's lock, or when `id` does.
    queued: AtomicBool,
    /// `Relaxed` is enough, because a wake that slips past only leaves a stale id.
    silenced: AtomicBool,
}

#[cfg(not(callqueue_loom))]
const _: () = assert!(size_of::<WakeHandle>() <= 24 && size_of::<WakeState>() <= 16);

impl Wakers {
    /// Only the host may call this, as the wakers run the caller's copy of the code.
    pub(crate) fn new<C: ?Sized>(inbox: &Arc<Inbox<C>>) -> Self {
        Self { target: Arc::new(Target(inbox.clone())), new_waker: Waker::from }
    }

    pub(crate) fn make(&self) -> WakeHandle {
        let state = Arc::new(WakeState {
            target: self.target.clone(),
            id: AtomicU32::new(0),
            queued: AtomicBool::new(false),
            silenced: AtomicBool::new(false),
        });
        WakeHandle { waker: (self.new_waker)(state.clone()), state }
    }
}

impl WakeHandle {
    /// What one takes from the allocator, with the two counts of its `Arc`.
    pub(crate) const HEAP_BYTES: usize = size_of::<([usize; 2], WakeState)>();

    #[inline]
    pub(crate) fn waker(&self) -> &Waker {
        &self.waker
    }

    /// Makes later wakes do nothing.
    #[inline]
    pub(crate) fn silence(&self) {
        self.state.silenced.store(true, Relaxed);
    }

    /// Makes it as good as new. False if a clone of the waker is left.
    #[inline]
    pub(crate) fn reset(&self) -> bool {
        // `waker` and `state` count for one each.
        if Arc::strong_count(&self.state) != 2 {
            return false;
        }
        // Dropping a clone is a release, so this puts its last wake before the stores below.
        fence(Acquire);
        self.state.queued.store(false, Relaxed);
        self.state.silenced.store(false, Relaxed);
        true
    }

    #[inline]
    pub(crate) fn id(&self) -> u32 {
        self.state.id.load(Relaxed)
    }

    /// It is new, or has been reset.
    #[inline]
    pub(crate) fn set_id(&self, id: u32) {
        self.state.id.store(id, Relaxed);
    }

    #[inline]
    pub(crate) fn prefetch(&self) {
        prefetch(Arc::as_ptr(&self.state), 1);
    }

    #[inline]
    pub(crate) fn is_queued(&self) -> bool {
        self.state.queued.load(Relaxed)
    }

    /// Whether it was woken, which it then forgets. Call it inside `Inbox::collect`, whose lock
    /// makes a load and a store enough.
    #[inline]
    pub(crate) fn take_queued(&self) -> bool {
        let queued = self.is_queued();
        self.state.queued.store(false, Relaxed);
        queued
    }
}

impl Wake for WakeState {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        self.target.0.add_wake(self);
    }
}

impl<C: ?Sized> AnyInbox for Inbox<C> {
    fn add_wake(&self, state: &WakeState) {
        loop {
            let mut contents = self.contents.lock();
            if state.silenced.load(Relaxed) {
                return;
            }
            if !state.queued.load(Relaxed) {
                let len = contents.woken.len();
                if len == contents.woken.capacity() {
                    // Stale ids have taken this one's place, which is rare. No wake may be lost.
                    drop(contents);
                    self.grow_woken(len + 1);
                    continue;
                }
                state.queued.store(true, Relaxed);
                contents.woken.push(state.id.load(Relaxed));
            }
            return self.announce(contents);
        }
    }
}

impl<C: ?Sized> Inbox<C> {
    /// Gives the woken list room for `capacity` ids. It stays as it is if it holds more than that,
    /// or if the allocator refuses, which gives `None`.
    pub(crate) fn resize_woken(&self, capacity: usize) -> Option<()> {
        let mut list = Vec::new();
        list.try_reserve_exact(capacity).ok()?;
        self.replace_woken(list, |old| old.len() <= capacity);
        Some(())
    }

    #[cold]
    fn grow_woken(&self, capacity: usize) {
        self.replace_woken(Vec::with_capacity(capacity), |old| old.capacity() < capacity);
    }

    /// Moves the ids to `list` if `should`, which is true only if they fit.
    fn replace_woken(&self, mut list: Vec<u32>, should: impl FnOnce(&Vec<u32>) -> bool) {
        let mut contents = self.contents.lock();
        if should(&contents.woken) {
            list.extend_from_slice(&contents.woken);
            mem::swap(&mut contents.woken, &mut list);
        }
        // The list that is left over is freed after this.
        drop(contents);
    }
}
