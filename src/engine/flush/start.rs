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
    /// The coroutine that was started last, while it is polled.
    innermost: Cell<Option<Shared<Coroutine>>>,
}

impl Starts {
    /// While this lives, further starts count as inner ones.
    #[inline]
    pub(super) fn enter(&self) -> Nested<'_> {
        self.count.set(if self.is_nested() { self.count.get() + 1 } else { 0 });
        self.nesting.enter()
    }

    #[inline]
    pub(super) fn is_nested(&self) -> bool {
        self.nesting.depth() > 0
    }

    #[inline]
    fn has_room(&self) -> bool {
        !self.is_nested() || self.nesting.depth() < MOST_DEPTH && self.count.get() < MOST_UNDER_ONE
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
        if !(self.starts.has_room() && self.may_start(coroutine)) {
            return false;
        }
        let _nested = self.starts.enter();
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
        let outer = self.starts.innermost.replace(Some(coroutine.clone()));
        let resume = || self.resume(coroutine.clone(), coroutine.time().frame());
        panic.catch(|| self.context.lend(context, resume));
        self.starts.innermost.set(outer);
        if coroutine.take_missed_turn() {
            self.ready.wake(coroutine.clone(), self.next_position());
        }
    }
}
