//! Adds a coroutine. Its closure is handed down as those of calls are.

use std::{mem, thread};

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

/// How a new coroutine stands to others.
#[derive(Clone, Copy)]
pub(crate) enum Standing<'a> {
    Alone,
    /// The others of its name in this very scope are stopped.
    Replaces,
    ChildOf(&'a Shared<Coroutine>),
}

impl<C: ?Sized> Engine<C> {
    /// The coroutine begins by calling `start` with what `argument` has made of it.
    #[inline(always)]
    pub(crate) fn spawn<A: 'static, S, Fut>(
        &self,
        scope: &Shared<ScopeState>,
        (name, origin): (&Key, Origin),
        standing: Standing<'_>,
        argument: impl FnOnce(Shared<Coroutine>) -> A,
        start: &mut Option<S>,
    ) -> Result<TaskHandle, PushError>
    where
        S: FnOnce(A) -> Fut + 'static,
        Fut: Future<Output: Outcome> + 'static,
    {
        let kind = if let Standing::ChildOf(_) = standing { Kind::Child } else { Kind::Coroutine };
        let coroutine = if const { size_of::<Fut::Output>() == 0 } {
            self.admit_coroutine::<_, _, _, ()>(scope, (kind, name), argument, start)?
        } else {
            self.admit_coroutine::<_, _, _, BoxRoom<_>>(scope, (kind, name), argument, start)?
        };
        coroutine.origin.set(origin);
        let parent = match standing {
            // What a coroutine starts once it has been cancelled, or while it unwinds, is no child.
            Standing::ChildOf(parent) if parent.is_live() && !thread::panicking() => Some(parent),
            _ => None,
        };
        parent.inspect(|parent| self.families.tie(&coroutine, parent));
        self.announce(&coroutine, scope, matches!(standing, Standing::Replaces));
        // The task comes last, as holding it across these steps stalls the processor.
        Ok(TaskHandle::new(scope, TaskWork::Coroutine(coroutine), parent.cloned()))
    }

    /// Stops what a new coroutine `replaces`, and tells the loop. Both run user code.
    #[inline(always)]
    pub(super) fn announce(
        &self,
        coroutine: &Shared<Coroutine>,
        scope: &ScopeState,
        replaces: bool,
    ) {
        let unclaimed = Unclaimed(coroutine);
        if replaces {
            self.finish_restart(coroutine, scope);
        } else {
            self.note_local_work();
        }
        mem::forget(unclaimed);
    }

    #[inline(always)]
    fn admit_coroutine<A: 'static, S, Fut, R: OutputRoom<Fut::Output>>(
        &self,
        scope: &ScopeState,
        (kind, name): (Kind, &Key),
        argument: impl FnOnce(Shared<Coroutine>) -> A,
        start: &mut Option<S>,
    ) -> Result<Shared<Coroutine>, PushError>
    where
        S: FnOnce(A) -> Fut + 'static,
        Fut: Future<Output: Outcome> + 'static,
    {
        let heap_bytes = name.heap_bytes() + BodyMemory::<A, S, Fut, R>::HEAP_BYTES;
        let memory = self.admit(scope, Some(kind), heap_bytes, BodyMemory::<A, S, Fut, R>::new)?;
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
        self.ready.line_up(coroutine.clone(), self.next_position());
        coroutine
    }
}
