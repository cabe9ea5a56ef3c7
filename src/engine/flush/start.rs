//! Starts a coroutine at once, for a caller that has the context.

use std::cell::Cell;
use std::rc::Rc;

use crate::base::{FirstPanic, Nested, Nesting};
use crate::coroutines::{Coroutine, CoroutineState, Note};
use crate::engine::state::Engine;
use crate::raw::Shared;
use crate::ready::Identity;

/// A start may cause another, and so on. Beyond these the flush takes over, which keeps the stack
/// small and lets the runaway guard see a chain that has no end.
const MOST_DEPTH: u32 = 16;
const MOST_UNDER_ONE: u32 = 1000;

#[derive(Default)]
pub(in crate::engine) struct Starts {
    nesting: Nesting,
    /// How many there have been inside the outermost.
    count: Cell<u32>,
    /// One has found no room, so the flush may be running a chain. Each of its calls would hide many
    /// starts from the guard, so they do not nest until it ends.
    has_overflowed: Cell<bool>,
    /// The coroutine that was started last, while it is polled.
    innermost: Cell<Option<Shared<Coroutine>>>,
}

impl Starts {
    /// While this lives, further starts count as inner ones.
    #[inline]
    pub(super) fn enter(&self, is_flushing: bool) -> Nested<'_> {
        self.count.set(match self.is_nested() {
            true => self.count.get().saturating_add(1),
            false if is_flushing && self.has_overflowed.get() => MOST_UNDER_ONE,
            false => 0,
        });
        self.nesting.enter()
    }

    #[inline(always)]
    pub(super) fn end_flush(&self) {
        self.has_overflowed.set(false);
    }

    #[inline]
    pub(super) fn is_nested(&self) -> bool {
        self.nesting.depth() > 0
    }

    #[inline]
    fn has_room(&self) -> bool {
        !self.is_nested() || self.nesting.depth() < MOST_DEPTH && self.count.get() < MOST_UNDER_ONE
    }

    /// Runs `resume`, inside which `innermost` counts as such. With `None`, any that is polled does.
    #[inline(always)]
    pub(super) fn with_innermost(
        &self,
        innermost: Option<Shared<Coroutine>>,
        resume: impl FnOnce(),
    ) {
        struct Restore<'a>(&'a Starts, Option<Shared<Coroutine>>);
        impl Drop for Restore<'_> {
            #[inline(always)]
            fn drop(&mut self) {
                self.0.innermost.set(self.1.take());
            }
        }
        let _outer = Restore(self, self.innermost.replace(innermost));
        resume();
    }

    /// `coroutine` is being polled.
    #[inline]
    pub(in crate::engine) fn is_innermost(&self, coroutine: &Coroutine) -> bool {
        let innermost = self.innermost.take();
        let is_innermost = innermost.as_deref().is_none_or(|it| std::ptr::eq(it, coroutine));
        self.innermost.set(innermost);
        is_innermost
    }
}

impl<C: ?Sized> Engine<C> {
    pub(crate) fn start_now(&self, context: &mut C, coroutine: &Shared<Coroutine>) -> bool {
        if !self.may_start(coroutine) {
            return false;
        }
        if !self.starts.has_room() {
            self.starts.has_overflowed.set(true);
            return false;
        }
        let _nested = self.starts.enter(self.is_flushing());
        if self.agenda.has_cleanups() {
            self.run_cleanups(context);
        }
        let began = self.profile.is_on().then(|| self.wall_time.clock().now());
        // Both are user code.
        if self.agenda.has_cleanups() || !self.may_start(coroutine) {
            return false;
        }
        let (scope, mut panic) = (self.scopes.get(coroutine.owner()), FirstPanic::default());
        let identity = || Identity::of_coroutine(coroutine);
        self.while_dropping(&scope, || {
            self.poll_first(context, coroutine, &mut panic);
            if let Some(began) = began {
                // No round vouches for the addresses in its identity.
                self.profile.start_round();
                panic.catch(|| {
                    self.profile.record(
                        &identity(),
                        &scope.name,
                        self.wall_time.clock().since(began),
                    )
                });
            }
            if let Some(Err(payload)) =
                self.after_each.is_set().then(|| self.run_after_each(context))
            {
                self.fail(payload, || identity().label(&scope.name), &mut panic);
            }
        });
        // It may have failed, and the handler comes before the next call.
        self.lane.interrupt();
        self.release_blocks(1);
        panic.catch(|| self.note_local_work());
        panic.resume();
        true
    }

    #[inline]
    fn may_start(&self, coroutine: &Coroutine) -> bool {
        coroutine.state() == CoroutineState::Ready
            && !coroutine.notes.has(Note::HasStarted)
            && Rc::ptr_eq(coroutine.time().queue_clock(), &self.clock)
            && !self.is_closing_soon(coroutine.owner())
    }

    #[inline(always)]
    fn poll_first(&self, context: &mut C, coroutine: &Shared<Coroutine>, panic: &mut FirstPanic) {
        self.ready.remove(coroutine.ticket.get());
        let resume = || self.resume(coroutine.clone(), coroutine.time().frame());
        let lend = || self.context.lend(context, resume);
        panic.catch(|| self.starts.with_innermost(Some(coroutine.clone()), lend));
        if coroutine.take_missed_turn() {
            self.ready.wake(coroutine.clone(), self.next_position());
        }
    }
}
