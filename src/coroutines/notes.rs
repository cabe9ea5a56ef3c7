//! What a coroutine's task and its parent must know of it.

use std::cell::Cell;

#[derive(Clone, Copy)]
pub(crate) enum Note {
    HasTask = 1,
    /// Its error is a failure even while its task is kept.
    Reports = 2,
    /// Its error has been reported, or is none because the coroutine had been cancelled.
    IsExcused = 4,
    /// It is a child that was started in the last resume in which its parent started any.
    IsNew = 8,
    HasReturned = 16,
    /// It is a child, and its parent has polled its task.
    IsAwaited = 32,
    /// Its parent is the one who awaits its task, and does so directly.
    WakesParent = 64,
    HasStarted = 128,
}

#[derive(Default)]
pub(crate) struct Notes(Cell<u8>);

impl Notes {
    #[inline(always)]
    pub(crate) fn has(&self, note: Note) -> bool {
        self.0.get() & note as u8 != 0
    }

    #[inline(always)]
    pub(crate) fn add(&self, note: Note) {
        self.0.set(self.0.get() | note as u8);
    }

    #[inline(always)]
    pub(crate) fn remove(&self, note: Note) {
        self.0.set(self.0.get() & !(note as u8));
    }
}
