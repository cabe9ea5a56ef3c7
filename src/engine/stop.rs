//! Counts and cancels coroutines by name.

use std::collections::LinkedList;
use std::iter;

use super::state::Engine;
use crate::base::FirstPanic;
use crate::coroutines::{Coroutine, CoroutineState, hash_name};
use crate::raw::Shared;
use crate::scopes::{ScopeState, Sweep};
use crate::values::Key;

/// How often `restart` sweeps up coroutines that its victims' destructors spawn under the same
/// name. One that respawns without end must not freeze the game.
const RESTART_SWEEPS: usize = 8;

type Marked = LinkedList<Shared<Coroutine>>;

impl<C: ?Sized> Engine<C> {
    pub(crate) fn count_named(&self, top: &Shared<ScopeState>, name: Key) -> usize {
        if top.is_gone() { 0 } else { self.coroutines.count(top, name, &self.scopes) }
    }

    /// Marks `coroutine`, and lists it unless it is being polled. Says whether it counts.
    fn mark_named(&self, coroutine: Shared<Coroutine>, marked: &mut Marked) -> bool {
        let counts = self.coroutines.cancel(&coroutine, &self.ready, &self.scopes);
        if coroutine.awaits_drop() {
            // They are found newest first, and dropped oldest first.
            marked.push_front(coroutine);
        }
        counts
    }

    pub(crate) fn stop_named(&self, top: &Shared<ScopeState>, name: &Key) -> usize {
        let (sweep, count) = self.begin_sweep(top, name);
        let mut panic = FirstPanic::default();
        if let Some(sweep) = sweep {
            let outer = self.cancels.swap_sweep(Some(sweep.clone()));
            while let Some(victim) = sweep.next_victim() {
                self.drop_coroutine(victim, &mut panic);
            }
            self.cancels.swap_sweep(outer);
        }
        self.end_stop(&top.name, name, count, panic);
        count
    }

    /// Marks the victims of a `stop`, and counts them. A `stop` from a victim's destructor shares
    /// the outer one's list, or thousands of those would take quadratic time and memory.
    #[inline(never)] // Such stops nest deeply, so this keeps out of their stack frames.
    fn begin_sweep(&self, top: &Shared<ScopeState>, name: &Key) -> (Option<Shared<Sweep>>, usize) {
        if top.is_gone() {
            return (None, 0);
        }
        let hash = hash_name(name);
        let (outer, changes) =
            (self.cancels.sweep_of(top.owner, name), self.coroutines.changes(hash, &self.scopes));
        if let Some(count) = outer.as_ref().and_then(|sweep| sweep.len_if_current(changes)) {
            return (outer, count);
        }
        let (mut marked, mut count) = (Marked::new(), 0);
        self.coroutines.each_named(top, (name, hash), &self.scopes, |coroutine| {
            count += usize::from(self.mark_named(coroutine, &mut marked));
        });
        let sweep =
            outer.or_else(|| (!marked.is_empty()).then(|| Sweep::new(top.owner, name.clone())));
        (sweep.inspect(|sweep| sweep.refill(marked, changes)), count)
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
    pub(super) fn stop_namesakes(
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
            let (mut marked, mut count) = (Marked::new(), 0);
            for other in self.coroutines.namesakes(survivor, &self.scopes) {
                if !other.is(survivor) && other.state() != CoroutineState::Abandoned {
                    count += usize::from(self.mark_named(other, &mut marked));
                }
            }
            if count == 0 {
                return;
            }
            self.cancels.nest_restart(|is_too_deep| {
                for victim in marked.into_iter().filter(|victim| victim.awaits_drop()) {
                    if is_too_deep {
                        // Its destructor would only restart it once more.
                        victim.mark_abandoned();
                    } else {
                        self.drop_coroutine(victim, panic);
                    }
                }
            });
            panic.catch(|| {
                self.end_stop(&scope.name, survivor.name(), count, FirstPanic::default())
            });
        }
    }
}
