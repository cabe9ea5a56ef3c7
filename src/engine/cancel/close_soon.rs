//! Closes scopes between two pieces of work, for callers that may not run destructors themselves.

use std::panic::{self, AssertUnwindSafe};

use super::Cancel;
use crate::base::FirstPanic;
use crate::engine::state::Engine;
use crate::raw::{Owner, Shared};
use crate::scopes::ScopeState;
use crate::values::WorkLabel;

impl<C: ?Sized> Engine<C> {
    pub(crate) fn close_soon(&self, scope: &Shared<ScopeState>) {
        if !scope.is_closed() {
            if !scope.closes_soon.replace(true) {
                self.agenda.push_close(scope.clone());
            }
            self.lane.interrupt();
            self.note_local_work();
        }
    }

    /// Whether a flush will close this scope before it runs more work.
    pub(in crate::engine) fn is_closing_soon(&self, owner: Owner) -> bool {
        self.agenda.has_closes_or_failures()
            && self.scopes.lineage(owner).any(|it| it.closes_soon.get())
    }

    /// Closes a scope that has waited for that.
    pub(in crate::engine) fn close_now(&self, scope: &Shared<ScopeState>) {
        let mut panic = FirstPanic::default();
        let close = AssertUnwindSafe(|| self.cancel_scope(scope, Cancel::Drop));
        if let Err(payload) = panic::catch_unwind(close) {
            self.fail(payload, || label_of_close(scope), &mut panic);
        }
        panic.resume();
    }
}

pub(in crate::engine) fn label_of_close(scope: &Shared<ScopeState>) -> WorkLabel {
    let (name, scope) = ("close_soon".into(), scope.name.unescaped().to_string());
    WorkLabel { name, scope, location: None, is_coroutine: false }
}
