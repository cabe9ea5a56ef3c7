//! Takes work out of the stores, to run it or to drop it.
//!
//! Work gives up its share of the limit first, so that its own code can use that. The functions that
//! end or drop it run user code, so its scope must count as running meanwhile.

use crate::base::FirstPanic;
use crate::coroutines::{BoxedBody, Coroutine, Note, Timer, Waiter};
use crate::engine::state::{Engine, Kind};
use crate::raw::{Shared, StoredCall};
use crate::scopes::{ScopeState, TaskWork};
use crate::slots::Slot;
use crate::time::WaitState;
use crate::values::WaitError;

impl<C: ?Sized> Engine<C> {
    /// Undoes an `admit` that took no block.
    #[inline]
    pub(in crate::engine) fn release_heap(&self, bytes: usize) {
        self.budget.stop_using(bytes);
        self.budget.refund(bytes);
        self.budget.tell_producers();
    }

    /// Undoes `admit`, apart from the charge for the block.
    #[inline(always)]
    fn release(&self, kind: Kind, heap_bytes: usize) {
        self.ready.unbook(kind.is_coroutine());
        self.budget.stop_using(kind.bytes_in_use() + heap_bytes);
        self.budget.refund(heap_bytes);
    }

    /// `slot` is in no queue, and has freed its key.
    #[inline(always)]
    pub(in crate::engine) fn take_slot(
        &self,
        slot: Shared<Slot>,
        scope: &ScopeState,
    ) -> StoredCall<C> {
        self.release(Kind::Keyed, slot.call.heap_bytes() + slot.key.heap_bytes());
        scope.slots.remove(&slot);
        self.slots.remove(slot)
    }

    /// Makes sure that a timer never runs. False if it has begun or ended.
    #[inline]
    pub(in crate::engine) fn cancel_timer(&self, timer: &Timer) -> bool {
        if timer.state.get() == WaitState::Ready {
            self.ready.remove(timer.ticket.get());
        }
        self.timers.cancel(timer)
    }

    /// `timer` is in no queue. Says whether it has a task, and then needs `end_timer` once its call
    /// is over. Otherwise it is spare, and the caller must only take its call and drop it.
    #[inline(always)]
    pub(in crate::engine) fn remove_timer(
        &self,
        timer: &mut Shared<Timer>,
        scope: &ScopeState,
    ) -> bool {
        self.timers.remove(timer, &scope.time);
        self.release(Kind::Timer, timer.call().heap_bytes());
        let has_task = timer.get_mut().is_none();
        if has_task {
            self.budget.refund(Kind::Timer.block_bytes());
        } else {
            self.timers.keep_spare(timer.clone());
        }
        has_task
    }

    #[inline]
    pub(in crate::engine) fn end_timer(
        &self,
        timer: Shared<Timer>,
        result: Result<(), WaitError>,
        panic: &mut FirstPanic,
    ) {
        timer.state.set(WaitState::Ended(result));
        timer.waker.take().map(|waker| panic.catch(|| waker.wake()));
        self.recycle(&mut TaskWork::Timer(timer));
    }

    /// No poll of `coroutine` is under way. It needs `end_coroutine` once its body has been dropped.
    #[inline(always)]
    pub(in crate::engine) fn take_body(
        &self,
        coroutine: &Coroutine,
        scope: &ScopeState,
    ) -> BoxedBody {
        let is_live = coroutine.is_live();
        if is_live {
            self.ready.cancel(coroutine);
        }
        self.coroutines.remove(coroutine, is_live, &self.scopes);
        scope.coroutines.remove(coroutine);
        let mut body = coroutine.mark_ending();
        self.release(Kind::Coroutine, body.as_mut().heap_bytes() + coroutine.name().heap_bytes());
        self.budget.refund(Kind::Coroutine.block_bytes());
        body
    }

    #[inline(always)]
    pub(in crate::engine) fn end_coroutine(
        &self,
        coroutine: Shared<Coroutine>,
        result: Result<(), WaitError>,
        panic: &mut FirstPanic,
    ) {
        let waker = coroutine.mark_ended(result);
        let parent =
            self.families.untie(&coroutine).filter(|_| coroutine.notes.has(Note::WakesParent));
        if let Some(waiter) = parent.map(Waiter::Coroutine).or(waker.map(Waiter::Waker)) {
            self.collect();
            self.wake(waiter, self.next_position(), panic);
            panic.catch(|| self.note_local_work());
        }
        self.recycle(&mut TaskWork::Coroutine(coroutine));
    }

    /// Keeps the block of work that has ended, if this is the last pointer to it and the limit has
    /// room. The caller drops `work` before it does anything else.
    #[inline(always)]
    pub(in crate::engine) fn recycle(&self, work: &mut TaskWork) {
        let may_keep =
            |kind: Kind| !self.root().is_closed() && self.budget.charge_spare(kind.block_bytes());
        match work {
            TaskWork::Timer(timer) => {
                if timer.get_mut().is_some() && may_keep(Kind::Timer) {
                    self.timers.keep_spare(timer.clone());
                }
            }
            TaskWork::Coroutine(coroutine) => {
                if coroutine.get_mut().is_some_and(Coroutine::make_spare)
                    && may_keep(Kind::Coroutine)
                {
                    self.coroutines.keep_spare(coroutine.clone());
                }
            }
        }
    }

    /// Drops a timer that has been cancelled.
    #[inline]
    pub(super) fn drop_timer(&self, timer: Shared<Timer>, panic: &mut FirstPanic) {
        let scope = self.scopes.get(timer.owner);
        self.while_dropping(&scope, || self.drop_timer_of(&scope, timer, panic));
    }

    #[inline]
    pub(super) fn drop_timer_of(
        &self,
        scope: &ScopeState,
        mut timer: Shared<Timer>,
        panic: &mut FirstPanic,
    ) {
        let has_task = self.remove_timer(&mut timer, scope);
        let watched = has_task.then(|| timer.clone());
        panic.catch(|| {
            // Its destructor may take a spare block, so nothing must point to that any more.
            let _call = self.timers.take_call(&timer);
            drop(timer);
        });
        if let Some(timer) = watched {
            self.end_timer(timer, Err(WaitError::Cancelled), panic);
        }
    }

    /// Drops a coroutine that has been cancelled, and is not being polled. Its children go first.
    pub(super) fn drop_coroutine(&self, coroutine: Shared<Coroutine>, panic: &mut FirstPanic) {
        let scope = self.scopes.get(coroutine.owner());
        self.while_dropping(&scope, || self.drop_coroutine_of(&scope, coroutine, panic));
    }

    #[inline(always)]
    pub(super) fn drop_coroutine_of(
        &self,
        scope: &ScopeState,
        coroutine: Shared<Coroutine>,
        panic: &mut FirstPanic,
    ) {
        let body = self.take_body(&coroutine, scope);
        if coroutine.has_children() {
            self.drop_descendants(&coroutine, panic);
        }
        panic.catch(|| drop(body));
        self.end_coroutine(coroutine, Err(WaitError::Cancelled), panic);
    }
}
