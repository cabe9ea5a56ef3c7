//! Runs the hook that follows each piece of work.

use std::cell::Cell;
use std::panic::{self, AssertUnwindSafe};
use std::thread;

use super::state::Engine;

type Hook<C> = Box<dyn FnMut(&mut C)>;

pub(super) struct AfterEach<C: ?Sized> {
    /// Empty while it runs.
    hook: Cell<Option<Hook<C>>>,
    is_set: Cell<bool>,
    /// Work has run since the hook last began. The hook itself may run clean-ups.
    is_owed: Cell<bool>,
}

impl<C: ?Sized> Default for AfterEach<C> {
    fn default() -> Self {
        Self { hook: Cell::new(None), is_set: Cell::new(false), is_owed: Cell::new(false) }
    }
}

impl<C: ?Sized> AfterEach<C> {
    #[inline(always)]
    pub(super) fn is_set(&self) -> bool {
        self.is_set.get()
    }

    pub(super) fn set(&self, hook: Option<Hook<C>>) {
        self.is_set.set(hook.is_some());
        self.hook.set(hook);
    }

    #[inline]
    pub(super) fn run(&self, context: &mut C) -> thread::Result<()> {
        self.is_owed.set(true);
        let Some(mut hook) = self.hook.take() else { return Ok(()) };
        let outcome = panic::catch_unwind(AssertUnwindSafe(|| {
            while self.is_owed.take() {
                hook(context);
            }
        }));
        // The hook may have replaced itself, or dropped the queue.
        let newer = self.hook.take();
        self.hook.set(newer.or(self.is_set().then_some(hook)));
        outcome
    }
}

impl<C: ?Sized> Engine<C> {
    pub(crate) fn set_after_each(&self, hook: Hook<C>) {
        self.after_each.set(Some(hook));
    }
}
