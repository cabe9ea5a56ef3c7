//! Runs the hook that follows each piece of work.

use std::cell::Cell;
use std::panic::{self, AssertUnwindSafe};
use std::thread;

use crate::engine::state::Engine;

type Hook<C> = Box<dyn FnMut(&mut C)>;

pub(in crate::engine) struct AfterEach<C: ?Sized> {
    /// Empty while it runs.
    hook: Cell<Option<Hook<C>>>,
    /// In place of `hook`. It has no state, so it can run inside itself.
    function: Cell<Option<fn(&mut C)>>,
    is_set: Cell<bool>,
    /// Work has run since the hook last began. The hook itself may run clean-ups, or start coroutines.
    is_owed: Cell<bool>,
}

impl<C: ?Sized> Default for AfterEach<C> {
    fn default() -> Self {
        let (hook, function, is_set, is_owed) = Default::default();
        Self { hook, function, is_set, is_owed }
    }
}

impl<C: ?Sized> AfterEach<C> {
    #[inline(always)]
    pub(in crate::engine) fn is_set(&self) -> bool {
        self.is_set.get()
    }

    pub(in crate::engine) fn set(&self, hook: Option<Hook<C>>) {
        self.is_set.set(hook.is_some());
        self.function.set(None);
        self.hook.set(hook);
    }
}

impl<C: ?Sized> Engine<C> {
    #[inline]
    pub(super) fn run_after_each(&self, context: &mut C) -> thread::Result<()> {
        match self.after_each.function.get() {
            Some(function) => panic::catch_unwind(AssertUnwindSafe(|| function(context))),
            None => self.run_closure(context),
        }
    }

    fn run_closure(&self, context: &mut C) -> thread::Result<()> {
        let this = &self.after_each;
        let Some(mut hook) = this.hook.take() else {
            this.is_owed.set(true);
            return Ok(());
        };
        let outcome = panic::catch_unwind(AssertUnwindSafe(|| {
            this.is_owed.set(false);
            hook(context);
            if this.is_owed.get() {
                // Each repeat may run new work. It all counts as one chain, and so has an end.
                let (_cleanups, _starts) =
                    (self.count_cleanup_chain(), self.starts.enter(self.is_flushing()));
                for _ in (0..self.limits.for_chores().calls).take_while(|_| this.is_owed.take()) {
                    hook(context);
                }
            }
        }));
        // The hook may have replaced itself, or dropped the queue.
        let newer = this.hook.take();
        let is_wanted = this.is_set() && this.function.get().is_none();
        this.hook.set(newer.or(is_wanted.then_some(hook)));
        outcome
    }

    pub(crate) fn set_after_each(&self, hook: Hook<C>) {
        self.after_each.set(Some(hook));
    }

    pub(crate) fn set_after_each_fn(&self, function: fn(&mut C)) {
        self.after_each.set(None);
        self.after_each.function.set(Some(function));
        self.after_each.is_set.set(true);
    }
}
