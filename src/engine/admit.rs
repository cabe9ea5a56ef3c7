//! Adds next-frame, delayed and keyed calls, and coroutines, to the table of jobs.

use std::cell::Cell;
use std::rc::Rc;
use std::time::Duration;

use super::budget::Needs;
use super::coroutine::{Coroutine, Staged};
use super::job::{Status, Work};
use super::{Engine, ScopeState};
use crate::call::{Call, Origin};
use crate::inbox::WakeHandle;
use crate::raw::{EmptyBox, StoredCall, fits_inline};
use crate::tables::Id;
use crate::task::{Outcome, Promise};
use crate::{Key, PushError, Task};

/// When a job becomes ready.
#[derive(Clone, Copy)]
pub(crate) enum When {
    Now,
    NextFrame,
    At(Duration),
}

/// What an `Rc` or `Arc` of `T` takes from the allocator.
const fn counted_size<T>() -> usize {
    size_of::<([usize; 2], T)>()
}

/// A call too large for its job's slot.
struct Boxed<F>(Box<F>);

impl<C: ?Sized, F: Call<C>> Call<C> for Boxed<F> {
    fn call(self, context: &mut C) {
        (*self.0).call(context);
    }

    fn name() -> &'static str {
        F::name()
    }
}

impl<C: ?Sized> Engine<C> {
    /// `make` is called only once the job is accepted, so a refusal allocates nothing.
    pub(crate) fn add_call<F: Call<C>>(
        &self,
        scope: &Rc<ScopeState>,
        key: Option<Key>,
        when: When,
        origin: Origin,
        make: impl FnOnce() -> F,
    ) -> Result<Id, PushError> {
        self.check_open(scope)?;
        let timer = matches!(when, When::At(_));
        let heap_bytes = key.as_ref().map_or(0, Key::heap_bytes)
            + if fits_inline::<F>() { 0 } else { size_of::<F>() }
            + if timer { counted_size::<Outcome<()>>() } else { 0 };
        let needs = Needs { heap_bytes, timer, key: key.is_some(), coroutine: false };
        let call = if const { fits_inline::<F>() } {
            self.admit(needs, || Some(()))?;
            StoredCall::new(make(), origin)
        } else {
            StoredCall::new(Boxed(self.admit(needs, EmptyBox::new)?.fill(make())), origin)
        };
        Ok(self.insert_call(scope, key, when, heap_bytes, call))
    }

    fn insert_call(
        &self,
        scope: &Rc<ScopeState>,
        key: Option<Key>,
        when: When,
        heap_bytes: usize,
        call: StoredCall<C>,
    ) -> Id {
        let mut jobs = self.jobs.borrow_mut();
        let id =
            jobs.insert(scope, key, heap_bytes, |_| Work::Call(call, Cell::new(Status::Suspended)));
        match when {
            When::Now => jobs.make_ready(id.index, self.next_position()),
            When::NextFrame | When::At(_) => jobs.delay(id, when),
        }
        id
    }

    /// `make` gets the new coroutine, and gives the closure that makes its future.
    pub(crate) fn add_coroutine<S, Fut>(
        self: &Rc<Self>,
        scope: &Rc<ScopeState>,
        name: Key,
        make: impl FnOnce(Rc<Coroutine>) -> S,
    ) -> Result<Task<Fut::Output>, PushError>
    where
        S: FnOnce() -> Fut + 'static,
        Fut: Future + 'static,
    {
        self.check_open(scope)?;
        let heap_bytes = name.heap_bytes()
            + size_of::<Staged<S, Fut>>()
            + counted_size::<Coroutine>()
            + WakeHandle::HEAP_BYTES
            + counted_size::<Outcome<Fut::Output>>();
        let needs = Needs { heap_bytes, timer: false, key: true, coroutine: true };
        let memory = self.admit(needs, EmptyBox::new)?;
        let (promise, outcome) = Promise::new();
        let mut jobs = self.jobs.borrow_mut();
        let id = jobs.insert(scope, Some(name), heap_bytes, |id| {
            let alarm = self.wakers.make(id.index);
            let waker = alarm.waker().clone();
            let coroutine = Coroutine::new(scope.index, id.index, waker, self.clock.clone());
            let body = memory.fill(Staged::new(make(coroutine.clone()), promise));
            coroutine.set_body(body);
            Work::Coroutine(coroutine, alarm)
        });
        jobs.make_ready(id.index, self.next_position());
        Ok(Task::new(self, id, outcome))
    }

    /// Also pulls the inbox, so that the new work goes behind what is in it.
    pub(super) fn check_open(&self, scope: &ScopeState) -> Result<(), PushError> {
        if scope.is_closed() {
            return Err(PushError::Closed);
        }
        self.pull();
        Ok(())
    }

    /// The call that waits under `key` in this very scope.
    pub(crate) fn keyed_call(&self, scope: &ScopeState, key: &Key) -> Option<Id> {
        if scope.is_closed() {
            return None;
        }
        let jobs = self.jobs.borrow();
        let mut found = jobs.with_key(scope.index, key, jobs.hash(key, false));
        let (index, job) = found.find(|(_, job)| !job.is_doomed())?;
        Some(job.id(index))
    }
}
