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
            self.retire_closed(scope);
        }
        result
    }

    #[inline(never)]
    fn retire_closed(&self, scope: &Shared<ScopeState>) {
        let mut next = self.retire_one(scope);
        while let Some(scope) = next.filter(|it| it.is_lingering()) {
            next = self.retire_one(&scope);
        }
    }

    /// Gives the scope that may be able to leave next.
    #[inline(always)]
    fn retire_one(&self, scope: &Shared<ScopeState>) -> Option<Shared<ScopeState>> {
        if !scope.is_spent() || self.lane.has_calls_of(scope.owner) {
            return None;
        }
        if self.lane.running.get() != Some(scope.owner) {
            return Some(self.scopes.remove(scope));
        }
        // Only the long way through a flush retires a lingering scope.
        self.agenda.note_turns();
        // Only one call runs at a time, so that of an earlier lingering scope has returned.
        self.cancels.swap_lingering(Some(scope.clone())).filter(|earlier| !earlier.is(scope))
    }

    /// Call it when no work is running.
    #[inline]
    pub(in crate::engine) fn retire_lingering(&self) {
        if let Some(scope) = self.cancels.swap_lingering(None) {
            self.retire_closed(&scope);
        }
    }
}
