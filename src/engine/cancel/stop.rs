//! Counts and cancels coroutines by name.

use std::iter;

use crate::base::{FirstPanic, Stack};
use crate::coroutines::{Coroutine, CoroutineState};
use crate::engine::state::Engine;
use crate::raw::Shared;
use crate::scopes::{ScopeState, TaskWork, Victims};
use crate::values::Key;

/// How often `restart` sweeps up coroutines that its victims' destructors spawn under the same
/// name. One that respawns without end must not freeze the game.
const RESTART_SWEEPS: usize = 8;

type Marked = Stack<Shared<Coroutine>>;

impl<C: ?Sized> Engine<C> {
    pub(crate) fn count_named(&self, top: &Shared<ScopeState>, name: Key) -> usize {
        if top.is_gone() { 0 } else { self.coroutines.count(top.owner, name, &self.scopes) }
    }

    /// Marks `coroutine`, and lists it if there is something to drop now. Says whether it was live.
    #[inline]
    fn mark_named(&self, coroutine: Shared<Coroutine>, marked: &mut Marked) -> bool {
        let counts = self.mark_family(&coroutine);
        if coroutine.awaits_drop() || counts && coroutine.has_children() {
            // They are found newest first, and dropped oldest first.
            marked.push(coroutine);
        }
        counts
    }

    pub(crate) fn stop_named(&self, top: &Shared<ScopeState>, name: &Key) -> usize {
        let only_live = !self.cancels.takes_over_names();
        // The count is kept, so this spares thousands of guards a search through as many scopes.
        if top.is_gone() || only_live && self.count_named(top, name.clone()) == 0 {
            return 0;
        }
        let (mut marked, mut count, mut panic) = (Marked::default(), 0, FirstPanic::default());
        self.coroutines.each_named(top.owner, (name, only_live), &self.scopes, |coroutine| {
            count += usize::from(self.mark_named(coroutine, &mut marked));
        });
        let takeover = (marked.len() > count).then(|| self.cancels.enter_takeover());
        let victims = marked.map(|it| Victims::Task(TaskWork::Coroutine(it)));
        self.drop_in_turn(victims, false, &mut panic);
        drop(takeover);
        self.end_stop(&top.name, name, count, panic);
        count
    }

    #[inline(never)]
    fn end_stop(&self, scope: &Key, name: &Key, count: usize, panic: FirstPanic) {
        if count > 0 {
            self.release_idle(count);
        }
        panic.resume();
        self.tracer.cancelled(scope, iter::repeat_n(name, count));
    }

    /// Stops the other coroutines that share `survivor`'s scope and name.
    pub(in crate::engine) fn stop_namesakes(
        &self,
        survivor: &Shared<Coroutine>,
        scope: &ScopeState,
        panic: &mut FirstPanic,
    ) {
        for _ in 0..RESTART_SWEEPS {
            if !survivor.is_live() {
                // A destructor has replaced it, and swept up for its own.
                return;
            }
            let (mut marked, mut count) = (Marked::default(), 0);
            let only_live = !self.cancels.takes_over_names();
            let Some(namesakes) = self.coroutines.namesakes((survivor, only_live), &self.scopes)
            else {
                return;
            };
            for other in namesakes {
                if !other.is(survivor) && other.state() != CoroutineState::Abandoned {
                    count += usize::from(self.mark_named(other, &mut marked));
                }
            }
            if count == 0 && marked.len() == 0 {
                return;
            }
            let takeover = (marked.len() > count).then(|| self.cancels.enter_takeover());
            let (restart, is_too_deep) = self.cancels.enter_restart();
            for victim in marked {
                if is_too_deep && victim.awaits_drop() {
                    // Its destructor would only restart it once more.
                    victim.mark_abandoned();
                } else {
                    self.drop_family(victim, panic);
                }
            }
            drop((restart, takeover));
            panic.catch(|| {
                self.end_stop(&scope.name, survivor.name(), count, FirstPanic::default())
            });
        }
    }
}
