//! Takes closed scopes out of the tree, once nothing of them is left.

use crate::engine::state::Engine;
use crate::raw::Shared;
use crate::scopes::ScopeState;

impl<C: ?Sized> Engine<C> {
    /// Takes a closed scope out of the tree once nothing of it is left, and then its closed parents.
    #[inline(always)]
    pub(in crate::engine) fn retire(&self, scope: &Shared<ScopeState>) {
        if scope.is_lingering() {
            self.retire_closed(scope.clone());
        }
    }

    /// Like `retire`, for a closed scope that is known to have no calls in pages.
    #[inline(always)]
    pub(in crate::engine) fn retire_leaf(&self, scope: &Shared<ScopeState>) {
        if scope.is_spent() && self.lane.running.get() != Some(scope.owner) {
            self.retire(&self.scopes.remove(scope));
        } else {
            self.retire(scope);
        }
    }

    #[inline(never)]
    fn retire_closed(&self, mut scope: Shared<ScopeState>) {
        while scope.is_spent() && !self.lane.has_calls_of(scope.owner) {
            if self.lane.running.get() != Some(scope.owner) {
                scope = self.scopes.remove(&scope);
                continue;
            }
            // Only the long way through a flush retires a lingering scope.
            self.needs_flush.set(true);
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
