//! Flushes the queue, and keeps the game playable after a runaway.

use std::cell::{Cell, RefCell, RefMut};
use std::time::Duration;

use callqueue::{CallQueue, Profile};

use crate::log;

/// What follow-up work gets in each frame, while a runaway lasts.
const RATION: Duration = Duration::from_millis(20);

pub(crate) struct Flusher {
    /// Borrowed for as long as a flush lasts.
    queue: RefCell<CallQueue>,
    /// A change of profiling, which waits for the next flush so that work may ask for it.
    profiling: Cell<Option<bool>>,
    /// A runaway has been reported, and no flush has ended by itself since.
    is_running_away: Cell<bool>,
    has_ration: Cell<bool>,
}

impl Flusher {
    pub(crate) fn new(mut queue: CallQueue) -> Self {
        queue.on_failure(|(), failure| log::failure(failure));
        Self {
            queue: RefCell::new(queue),
            profiling: Cell::new(None),
            is_running_away: Cell::new(false),
            has_ration: Cell::new(false),
        }
    }

    pub(crate) fn is_flushing(&self) -> bool {
        self.queue.try_borrow_mut().is_err()
    }

    /// Has the next new work fire the wake hook, whatever is ready already.
    pub(crate) fn rearm(&self) {
        self.queue.borrow().rearm_wake();
    }

    /// Runs `prepare` as part of the flush that follows, so that its work asks for no other.
    pub(crate) fn while_about_to_flush(&self, prepare: impl FnOnce()) {
        let _flushing = self.queue.borrow_mut();
        prepare();
    }

    pub(crate) fn advance(&self, delta: Duration) {
        self.has_ration.set(true);
        self.queue.borrow_mut().advance(delta);
    }

    pub(crate) fn resume_phase(&self, name: &'static str, step: Duration) {
        self.begin().resume_phase(&mut (), name, step);
    }

    /// Says whether work is left.
    pub(crate) fn flush(&self) -> bool {
        let queue = &mut *self.begin();
        if self.is_running_away.get() {
            self.is_running_away.set(self.flush_rationed(queue));
        } else if let Err(runaway) = queue.flush(&mut ()) {
            self.is_running_away.set(true);
            self.has_ration.set(false);
            log::runaway(runaway);
        }
        self.is_running_away.get()
    }

    fn begin(&self) -> RefMut<'_, CallQueue> {
        let mut queue = self.queue.borrow_mut();
        if let Some(on) = self.profiling.take() {
            queue.set_profiling(on);
        }
        queue
    }

    /// Says whether work is left.
    fn flush_rationed(&self, queue: &mut CallQueue) -> bool {
        let flushed = queue.flush_once(&mut ());
        if flushed.remaining && self.has_ration.replace(false) {
            return !queue.flush_for(&mut (), RATION).is_ok_and(|flushed| !flushed.remaining);
        }
        flushed.remaining
    }

    pub(crate) fn run_cleanups(&self) {
        if let Ok(mut queue) = self.queue.try_borrow_mut() {
            // With every scope closed, a flush finds only clean-ups and failures.
            _ = queue.flush(&mut ());
        }
    }

    pub(crate) fn set_profiling(&self, on: bool) {
        self.profiling.set(Some(on));
    }

    pub(crate) fn take_profile(&self) -> Option<Profile> {
        Some(self.queue.try_borrow_mut().ok()?.take_profile())
    }
}
