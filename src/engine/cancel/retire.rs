//! Takes closed scopes out of the tree, once nothing of them is left.

use crate::engine::state::Engine;
use crate::raw::Shared;
use crate::scopes::ScopeState;

impl<C: ?Sized> Engine<C> {
    /// Runs destructors of a scope's work, or other user code while the queue holds a part of that
    /// work on the stack. They must not unwind. Meanwhile the scope counts as running, and stays in the
    /// tree. Afterwards it leaves, if it is closed and nothing of it is left.
    #[inline(always)]
    pub(in crate::engine) fn while_dropping<R>(
        &self,
        scope: &Shared<ScopeState>,
        destructors: impl FnOnce() -> R,
    ) -> R {
        scope.begin_dropping();
        let result = destructors();
        scope.end_dropping();
        if scope.is_lingering() {
            self.retire_closed(scope.clone());
        }
        result
    }

    /// Its closed parents follow it.
    #[inline(never)]
    fn retire_closed(&self, mut scope: Shared<ScopeState>) {
        while scope.is_spent() && !self.lane.has_calls_of(scope.owner) {
            if self.lane.running.get() != Some(scope.owner) {
                scope = self.scopes.remove(&scope);
                continue;
            }
            // Only the long way through a flush retires a lingering scope.
            self.agenda.set_has_turns(true);
            // Only one call runs at a time, so that of an earlier lingering scope has returned.
            match self.cancels.swap_lingering(Some(scope.clone())) {
                Some(earlier) if !earlier.is(&scope) => scope = earlier,
                _ => return,
            }
        }
    }

    /// Call it when no work is running.
    #[inline]
    pub(in crate::engine) fn retire_lingering(&self) {
        if let Some(scope) = self.cancels.swap_lingering(None) {
            self.retire_closed(scope);
        }
    }
}
