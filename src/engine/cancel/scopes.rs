//! Cancels scopes, in two steps: mark every victim, and then drop them one by one.
//!
//! Marking runs no user code, so it sees a queue at rest. Victims stay where they can be found until
//! they are dropped, so a cancel from inside a destructor drops them too, unless it is nested deeply.
//! It marks and counts only newer work. What a destructor queues is not marked, and stays.
//!
//! The lists here are linked, so that a cancel needs no large allocation.

use std::collections::LinkedList;
use std::iter;

use crate::base::FirstPanic;
use crate::coroutines::{Coroutine, Timer};
use crate::engine::state::Engine;
use crate::raw::{Owner, Shared};
use crate::scopes::{ScopeState, Victims};
use crate::slots::SlotState;
use crate::time::WaitState;
use crate::values::{Cancelled, Key};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Cancel {
    Clear,
    Close,
    /// Like `Close`, but nobody reads the result, and it need not be eager.
    Drop,
}

/// The ticket of work that was cancelled with all the older work in its scope's list.
const SWEPT: u64 = u64::MAX;

impl<C: ?Sized> Engine<C> {
    /// Cancels the work of a scope and its descendants.
    pub(crate) fn cancel_scope(&self, top: &Shared<ScopeState>, how: Cancel) -> Cancelled {
        let mut panic = FirstPanic::default();
        ScopeState::prefetch(top);
        let mut cancelled = self.cancel_tree(top, how, &mut panic);
        // Thousands of guards must not each walk the tree, only to learn that it is still running.
        if !(cancelled.still_running && self.cancels.is_deep()) {
            self.count_cleanups(top, &mut cancelled);
        }
        panic.resume();
        cancelled
    }

    /// Ends a scope whose owner has been dropped.
    pub(crate) fn drop_scope(&self, top: Shared<ScopeState>) {
        ScopeState::prefetch(&top);
        let mut panic = FirstPanic::default();
        let has_more = !top.is_plain_leaf() || self.lane.has_calls_of(top.owner);
        if has_more || !self.cancels.is_shallow() || cfg!(feature = "tracing") {
            self.cancel_tree(&top, Cancel::Drop, &mut panic);
        } else {
            // Most entities have only coroutines and timers. This way takes a quarter off their life.
            top.close();
            let ended = top.time.timers.iter().filter(|it| self.cancel_timer(it)).count()
                + top.coroutines.iter().filter(|it| self.mark_coroutine(it)).count();
            self.while_dropping(&top, || {
                let nested = self.cancels.enter_shallow();
                self.drop_marked_timers(&top, &mut panic);
                if !top.coroutines.is_empty() {
                    self.drop_marked_coroutines(&top, &mut panic);
                }
                drop(nested);
                finish_closing(&top, &mut panic);
            });
            self.release_blocks(ended);
        }
        self.scopes.recycle(top);
        panic.resume();
    }

    #[inline(never)]
    pub(super) fn cancel_tree(
        &self,
        top: &Shared<ScopeState>,
        how: Cancel,
        panic: &mut FirstPanic,
    ) -> Cancelled {
        // Afterwards, a closed scope is still in the tree only if some of its work is running.
        self.retire_lingering();
        if top.is_gone() || top.is_lingering() {
            return Cancelled { still_running: !top.is_gone(), ..Cancelled::default() };
        }
        let (is_root, is_closing) = (top.owner == Owner::ROOT, how != Cancel::Clear);
        // Thousands of guards may each cancel what is being cancelled, and mostly find nothing new.
        let is_repeat = !is_root && self.cancels.is_deep() && top.is_being_cancelled();
        if is_repeat && (top.is_closed() || !is_closing) {
            self.collect();
            if top.is_all_marked(self.intake.received.get()) {
                return Cancelled { still_running: true, ..Cancelled::default() };
            }
        }
        let (mut below, any_lingers) = self.scopes.below(top);
        let tree = || [top].into_iter().chain(&below);

        // A closing queue takes the lock regardless, since wakers use the inbox too.
        if is_closing && tree().fold(is_root, |is_shared, scope| scope.close() | is_shared) {
            self.collect_now();
            self.inbox.pool().wake_waiters();
        } else {
            self.collect();
        }
        if is_root {
            // The queue's own next-frame calls can be reached only from the front of the lane.
            _ = self.lane.start_frame();
        }
        let wants_names = how != Cancel::Drop || cfg!(feature = "tracing");
        let mut cancelled =
            Cancelled { still_running: is_repeat || any_lingers, ..Cancelled::default() };
        let mut names = LinkedList::new();
        let may_wait = is_repeat || how == Cancel::Drop && !is_root;
        let is_postponed = may_wait && self.cancels.is_deep();
        for scope in tree() {
            self.mark_scope(scope, &mut cancelled, wants_names.then_some(&mut names));
            scope.awaits_drop.set(scope.awaits_drop.get() || !is_postponed);
        }
        let lane_end = self.lane.end();
        if is_root && is_closing {
            self.lane.seal();
        }

        // Children first: a destructor that drops a child's `Scope` then finds nothing to recurse on.
        let mut last = Some(top.clone());
        // One that awaits its drop already is in another cancel's list.
        let scopes = iter::from_fn(|| below.pop_back().or_else(|| last.take()))
            .filter(|scope| !(is_postponed && scope.awaits_drop.replace(true)));
        self.drop_in_turn(scopes.map(Victims::Scope), may_wait, panic);
        // The queue's own calls have no tag, and are all that is left before `lane_end`.
        while is_root && self.lane.start() < lane_end {
            cancelled.calls += 1;
            panic.catch(|| self.lane.discard_first());
        }
        self.release_idle(cancelled.calls + names.len());
        if how == Cancel::Drop {
            // A subscriber may panic merely because its thread is exiting.
            FirstPanic::ignore(|| self.tracer.cancelled(&top.name, names.iter()));
        } else {
            names.iter().for_each(|name| cancelled.coroutines.push(name.unescaped().to_string()));
            panic.catch(|| self.tracer.cancelled(&top.name, names.iter()));
        }
        cancelled
    }

    fn mark_scope(
        &self,
        scope: &ScopeState,
        cancelled: &mut Cancelled,
        mut names: Option<&mut LinkedList<Key>>,
    ) {
        cancelled.still_running |=
            scope.is_dropping() || self.lane.running.get() == Some(scope.owner);
        cancelled.calls += self.lane.cancel(scope.owner);
        let is_again = scope.is_being_cancelled();
        for slot in scope.slots.iter_behind(is_again, |it| it.state.get() == SlotState::Cancelled) {
            self.slots.cancel(&slot, |ticket| self.ready.remove(ticket));
            cancelled.calls += 1;
        }
        let is_swept =
            |it: &Timer| it.state.get() == WaitState::Cancelled && it.ticket.get() == SWEPT;
        for timer in scope.time.timers.iter_behind(is_again, is_swept) {
            cancelled.calls += usize::from(timer.state.get() != WaitState::Cancelled);
            self.cancel_timer(&timer);
            timer.ticket.set(SWEPT);
        }
        for coroutine in scope.coroutines.iter_behind(is_again, |it| it.ticket.get() == SWEPT) {
            if self.mark_coroutine(&coroutine) {
                names.iter_mut().for_each(|names| names.push_back(coroutine.name().clone()));
            }
            coroutine.ticket.set(SWEPT);
        }
        scope.note_cleared(self.intake.received.get());
        if scope.is_closed() && !scope.has_plain_pace() {
            // That may let go of sleeps which a pause held.
            self.scopes.update_pace(scope);
            self.agenda.note_turns();
        }
    }

    /// Makes sure that it never runs again, but not its children. False if it had been cancelled, or has ended.
    #[inline]
    pub(in crate::engine) fn mark_coroutine(&self, coroutine: &Coroutine) -> bool {
        let is_live = coroutine.is_live();
        if is_live {
            self.ready.cancel(coroutine);
            self.coroutines.note_cancelled(coroutine, &self.scopes);
        }
        is_live
    }

    /// Drops marked work. If it `may_wait` and cancels are nested too deeply, it is left to a cancel
    /// further out, so that a long chain of owners ends on a flat stack.
    pub(in crate::engine) fn drop_in_turn(
        &self,
        victims: impl Iterator<Item = Victims>,
        may_wait: bool,
        panic: &mut FirstPanic,
    ) {
        self.cancels.nest(victims, may_wait, |victims| match victims {
            Victims::Scope(scope) => self.drop_marked(&scope, panic),
            Victims::Task(work) => self.drop_task(&work, panic),
        });
    }

    /// In each list the marked work is the oldest. A coroutine that is being polled is dropped when
    /// it suspends.
    fn drop_marked(&self, scope: &Shared<ScopeState>, panic: &mut FirstPanic) {
        scope.awaits_drop.set(false);
        self.while_dropping(scope, || {
            if !scope.is_gone() {
                self.drop_marked_calls(scope.owner, panic);
                self.drop_marked_slots(scope, panic);
                self.drop_marked_timers(scope, panic);
                self.drop_marked_coroutines(scope, panic);
            }
            if scope.is_closed() {
                finish_closing(scope, panic);
            }
        });
    }

    /// This and the next two are functions of their own, and not `inline(always)`, as a debug build would
    /// add kilobytes to the stack frame of each nested cancel.
    #[inline]
    fn drop_marked_slots(&self, scope: &ScopeState, panic: &mut FirstPanic) {
        while let Some(slot) =
            scope.slots.first().filter(|it| it.state.get() == SlotState::Cancelled)
        {
            let call = self.take_slot(slot, scope);
            panic.catch(|| drop(call));
        }
    }

    #[inline]
    fn drop_marked_timers(&self, scope: &ScopeState, panic: &mut FirstPanic) {
        let timers = &scope.time.timers;
        while let Some(timer) = timers.first().filter(|it| it.state.get() == WaitState::Cancelled) {
            self.drop_timer_of(scope, timer, panic);
        }
    }

    #[inline]
    fn drop_marked_coroutines(&self, scope: &ScopeState, panic: &mut FirstPanic) {
        while let Some(coroutine) =
            scope.coroutines.iter().find(|it| !it.is_polled()).filter(|it| it.awaits_drop())
        {
            self.drop_coroutine_of(scope, coroutine, panic);
        }
    }

    pub(in crate::engine) fn drop_marked_calls(&self, owner: Owner, panic: &mut FirstPanic) {
        while panic.catch(|| self.lane.discard_cancelled(owner)) != Some(false) {}
    }
}

#[inline(always)]
fn finish_closing(scope: &ScopeState, panic: &mut FirstPanic) {
    scope.finish_closing();
    if !scope.time.sleeps.is_empty() {
        wake_sleeps(scope, panic);
    }
}

/// Sleeps that outlive their scope let go of their wakers, whose code may be unloaded. Whoever still
/// awaits one polls it again.
#[cold]
fn wake_sleeps(scope: &ScopeState, panic: &mut FirstPanic) {
    let wakers = LinkedList::from_iter(scope.time.sleeps.iter().filter_map(|it| it.waker.take()));
    wakers.into_iter().for_each(|waker| _ = panic.catch(|| waker.wake()));
}
