//! Adds a coroutine. Its closure is handed down as those of calls are.

use super::state::{Engine, Kind};
use super::task::TaskHandle;
use crate::base::FirstPanic;
use crate::coroutines::{BodyMemory, BoxRoom, Coroutine, OutputRoom};
use crate::raw::{Origin, Shared};
use crate::scopes::{ScopeState, TaskWork};
use crate::values::{Key, Outcome, PushError};

/// Tells a coroutine that it has no task, if a panic keeps `spawn` from returning one.
struct Unclaimed<'a>(&'a Coroutine);

impl Drop for Unclaimed<'_> {
    fn drop(&mut self) {
        self.0.forget_task();
    }
}

impl<C: ?Sized> Engine<C> {
    /// The coroutine begins by calling `start` with what `argument` has made of it. If it
    /// `replaces`, the others of its name in this very scope are stopped.
    #[inline(always)]
    pub(crate) fn spawn<A: 'static, S, Fut>(
        &self,
        scope: &Shared<ScopeState>,
        (name, origin): (&Key, Origin),
        replaces: bool,
        argument: impl FnOnce(Shared<Coroutine>) -> A,
        start: &mut Option<S>,
    ) -> Result<TaskHandle, PushError>
    where
        S: FnOnce(A) -> Fut + 'static,
        Fut: Future<Output: Outcome> + 'static,
    {
        let coroutine = if const { size_of::<Fut::Output>() == 0 } {
            self.admit_coroutine::<_, _, _, ()>(scope, name, argument, start)?
        } else {
            self.admit_coroutine::<_, _, _, BoxRoom<_>>(scope, name, argument, start)?
        };
        coroutine.origin.set(origin);
        // The task comes last, as holding it across these steps stalls the processor.
        let unclaimed = Unclaimed(&coroutine);
        if replaces {
            self.finish_restart(&coroutine, scope);
        } else {
            self.note_local_work();
        }
        std::mem::forget(unclaimed);
        Ok(TaskHandle::new(scope, TaskWork::Coroutine(coroutine)))
    }

    #[inline(always)]
    fn admit_coroutine<A: 'static, S, Fut, R: OutputRoom<Fut::Output>>(
        &self,
        scope: &ScopeState,
        name: &Key,
        argument: impl FnOnce(Shared<Coroutine>) -> A,
        start: &mut Option<S>,
    ) -> Result<Shared<Coroutine>, PushError>
    where
        S: FnOnce(A) -> Fut + 'static,
        Fut: Future<Output: Outcome> + 'static,
    {
        let heap_bytes = name.heap_bytes() + BodyMemory::<A, S, Fut, R>::HEAP_BYTES;
        let memory =
            self.admit(scope, Some(Kind::Coroutine), heap_bytes, BodyMemory::<A, S, Fut, R>::new)?;
        let coroutine = self.add_coroutine(scope, name);
        coroutine.set_body(memory.fill(start, argument(coroutine.clone())));
        Ok(coroutine)
    }

    /// The new coroutine stays even if an old one's destructor panics, so the loop must hear of it.
    fn finish_restart(&self, survivor: &Shared<Coroutine>, scope: &ScopeState) {
        let mut panic = FirstPanic::default();
        self.stop_namesakes(survivor, scope, &mut panic);
        panic.catch(|| self.note_local_work());
        panic.resume();
    }

    /// No user code runs before the caller has given it its body.
    #[inline]
    pub(super) fn add_coroutine(&self, scope: &ScopeState, name: &Key) -> Shared<Coroutine> {
        let coroutine = self.coroutines.add(&scope.time, name, &self.scopes);
        scope.coroutines.push(&coroutine);
        self.ready.wake(coroutine.clone(), self.next_position());
        coroutine
    }
}
