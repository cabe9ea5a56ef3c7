//! Adds each kind of call.
//!
//! What depends on the closure's type is kept short, as it is compiled once for each. The rest is
//! shared by all types. A closure is handed down as an `&mut Option`, since a debug build would give
//! every move of a large one its own room on the stack.

use std::num::NonZeroU32;
use std::time::Duration;

use super::state::{Engine, Kind};
use super::task::TaskHandle;
use crate::base::FirstPanic;
use crate::raw::{Admission, Call, CallMemory, Origin, Shared, StoredCall};
use crate::ready::Work;
use crate::scopes::{ScopeState, TaskWork};
use crate::slots::{Slot, Slots};
use crate::values::{Key, PushError};

/// A larger next-frame closure would waste too much of a page.
const LARGEST_FOR_NEXT_FRAME_PAGES: usize = 512;
const HANDED_DOWN: &str = "a call is handed down once";

/// Calls that lie in pages. No `scope` stands for the queue itself.
impl<C: ?Sized> Engine<C> {
    /// Adds a call, or passes it to `refuse`.
    #[inline]
    pub(crate) fn push<F: Call<C>, E>(
        &self,
        scope: Option<&ScopeState>,
        call: F,
        origin: Origin,
        refuse: impl FnOnce(PushError, F) -> E,
    ) -> Result<(), E> {
        self.lane.push::<false, _, _, _, _>(self.admission(scope), call, origin, refuse)
    }

    /// Apart from `push`, so that all closure types share one `admit`.
    #[inline(always)]
    fn admission<'a>(
        &'a self,
        scope: Option<&'a ScopeState>,
    ) -> Admission<impl FnOnce(usize) -> Result<&'a Self, PushError>, impl FnOnce(&'a Self)> {
        Admission {
            owner: scope.map(|scope| scope.owner),
            // A dropped queue leaves no room, so this need not check for one.
            is_open: self.inbox.is_quiet() & scope.is_none_or(ScopeState::takes_work),
            admit: move |size| {
                self.admit_to_lane(scope.unwrap_or(self.root()), size).map(|()| self)
            },
            // An armed wake hook keeps the inbox from being quiet, so that push comes this way.
            notify: Self::note_local_work,
        }
    }

    #[inline]
    pub(crate) fn push_next_frame<F: FnOnce(&mut C) + 'static>(
        &self,
        scope: Option<&ScopeState>,
        call: &mut Option<F>,
        origin: Origin,
    ) -> Result<(), PushError> {
        if size_of::<F>() <= LARGEST_FOR_NEXT_FRAME_PAGES
            && self.push_next_frame_in_page(scope, call, origin)
        {
            return Ok(());
        }
        self.push_next_frame_in_slot(scope.unwrap_or(self.root()), call, origin)
    }

    /// Leaves a refused call where it was. A debug build keeps this function's copies of a closure
    /// off the stack of a large one.
    #[inline]
    fn push_next_frame_in_page<F: FnOnce(&mut C) + 'static>(
        &self,
        scope: Option<&ScopeState>,
        call: &mut Option<F>,
        origin: Origin,
    ) -> bool {
        let (admission, taken) =
            (self.next_frame_admission(scope), call.take().expect(HANDED_DOWN));
        let put_back = |(), refused| *call = Some(refused);
        self.lane.push::<true, _, _, _, _>(admission, taken, origin, put_back).is_ok()
    }

    #[inline(always)]
    fn next_frame_admission<'a>(
        &'a self,
        scope: Option<&'a ScopeState>,
    ) -> Admission<impl FnOnce(usize) -> Result<&'a Self, ()>, impl FnOnce(&'a Self)> {
        let Admission { owner, is_open, notify, .. } = self.admission(scope);
        let state = scope.unwrap_or(self.root());
        Admission {
            owner,
            is_open: is_open & !state.time.is_paused(),
            admit: move |size| self.admit_to_next_frame(state, size).map(|()| self).ok_or(()),
            notify,
        }
    }
}

/// Calls that have a block.
impl<C: ?Sized> Engine<C> {
    #[inline(always)]
    fn admit_call<'a, F: FnOnce(&mut C) + 'static>(
        &self,
        scope: &ScopeState,
        (kind, key_bytes): (Option<Kind>, usize),
        call: &'a mut Option<F>,
        origin: Origin,
    ) -> Result<impl FnOnce() -> StoredCall<C> + use<'a, C, F>, PushError> {
        let heap_bytes = CallMemory::<F>::HEAP_BYTES + key_bytes;
        let memory = self.admit(scope, kind, heap_bytes, CallMemory::new)?;
        Ok(move || memory.fill(call.take().expect(HANDED_DOWN), origin))
    }

    #[cold]
    #[inline(never)]
    fn push_next_frame_in_slot(
        &self,
        scope: &ScopeState,
        call: &mut Option<impl FnOnce(&mut C) + 'static>,
        origin: Origin,
    ) -> Result<(), PushError> {
        self.update_time();
        let call = self.admit_call(scope, (Some(Kind::NextFrame), 0), call, origin)?;
        let rank = scope.time.is_paused().then(|| self.ready.take_rank());
        self.slots.add_next_frame(
            (scope.owner, &scope.slots),
            call,
            self.lane.next_frame_end(),
            rank,
        );
        self.note_local_work();
        Ok(())
    }

    #[inline]
    pub(crate) fn push_after(
        &self,
        scope: &Shared<ScopeState>,
        delay: Duration,
        call: &mut Option<impl FnOnce(&mut C) + 'static>,
        origin: Origin,
    ) -> Result<TaskHandle, PushError> {
        self.update_time();
        let call = self.admit_call(scope, (Some(Kind::Timer), 0), call, origin)?;
        let timer = self.timers.add(&scope.time, delay, call);
        self.note_local_work();
        Ok(TaskHandle::new(scope, TaskWork::Timer(timer), None))
    }

    /// The hash of `key`, and the call that waits under it in this very scope.
    #[inline(always)]
    fn look_up(&self, scope: &ScopeState, key: &Key) -> (NonZeroU32, Option<Shared<Slot>>) {
        let hash = Slots::<C>::hash(scope.owner, key);
        // A closed scope has no keys, and its index may be another's by now.
        (hash, self.slots.find(scope.owner, key, hash).filter(|_| !scope.is_closed()))
    }

    #[inline]
    pub(crate) fn push_once(
        &self,
        scope: &ScopeState,
        key: &Key,
        call: &mut Option<impl FnOnce(&mut C) + 'static>,
        origin: Origin,
    ) -> Result<bool, PushError> {
        let (hash, None) = self.look_up(scope, key) else { return Ok(false) };
        self.push_keyed(scope, key, hash, call, origin).map(|()| true)
    }

    #[inline]
    pub(crate) fn push_latest(
        &self,
        scope: &ScopeState,
        key: &Key,
        call: &mut Option<impl FnOnce(&mut C) + 'static>,
        origin: Origin,
    ) -> Result<(), PushError> {
        match self.look_up(scope, key) {
            (hash, None) => self.push_keyed(scope, key, hash, call, origin),
            (_, Some(slot)) => {
                let old = self
                    .slots
                    .replace_call(&slot, self.admit_call(scope, (None, 0), call, origin)?);
                self.requeue(slot, old);
                Ok(())
            }
        }
    }

    #[inline(always)]
    fn push_keyed(
        &self,
        scope: &ScopeState,
        key: &Key,
        hash: NonZeroU32,
        call: &mut Option<impl FnOnce(&mut C) + 'static>,
        origin: Origin,
    ) -> Result<(), PushError> {
        let call = self.admit_call(scope, (Some(Kind::Keyed), key.heap_bytes()), call, origin)?;
        let slot = self.slots.add_keyed((scope.owner, &scope.slots), key, hash, call);
        self.ready.push(Work::Slot(slot), self.next_position());
        self.note_local_work();
        Ok(())
    }

    /// Sends a slot to the back, and drops the call that it held before.
    fn requeue(&self, slot: Shared<Slot>, old: StoredCall<C>) {
        let scope = self.scopes.get(slot.owner);
        self.ready.remove(slot.ticket.get());
        self.ready.push(Work::Slot(slot), self.next_position());
        if old.heap_bytes() > 0 {
            self.release_heap(old.heap_bytes());
        }
        let mut panic = FirstPanic::default();
        self.while_dropping(&scope, || panic.catch(|| drop(old)));
        panic.catch(|| self.note_local_work());
        panic.resume();
    }
}
