//! Closes scopes to other threads.

use super::state::Engine;
use crate::raw::Shared;
use crate::scopes::ScopeState;

impl<C: ?Sized> Engine<C> {
    /// All below a sealed scope are sealed, so each scope is visited only once.
    pub(crate) fn seal(&self, top: &Shared<ScopeState>) {
        if top.is_gone() {
            return;
        }
        let unsealed = self.scopes.walk(top, |scope| !scope.is_sealed());
        if unsealed.fold(false, |is_shared, scope| scope.seal() | is_shared) {
            // A push that is under way is then either collected or refused.
            self.collect_now();
            self.inbox.pool().wake_waiters();
        }
    }
}
