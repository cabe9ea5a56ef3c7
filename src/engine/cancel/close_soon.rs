//! Closes scopes between two pieces of work, for callers that may not run destructors themselves.

use std::panic::{self, AssertUnwindSafe};

use super::Cancel;
use crate::base::FirstPanic;
use crate::engine::state::Engine;
use crate::raw::Shared;
use crate::scopes::ScopeState;
use crate::values::WorkLabel;

impl<C: ?Sized> Engine<C> {
    pub(crate) fn close_soon(&self, scope: &Shared<ScopeState>) {
        if !scope.is_closed() {
            self.agenda.push_close(scope.clone());
            self.lane.interrupt();
            self.note_local_work();
        }
    }

    /// A flush calls this before it runs more work.
    pub(in crate::engine) fn close_waiting_scopes(&self) {
        let mut panic = FirstPanic::default();
        while let Some(scope) = self.agenda.pop_close() {
            let close = AssertUnwindSafe(|| self.cancel_scope(&scope, Cancel::Drop));
            if let Err(payload) = panic::catch_unwind(close) {
                let (name, scope) = ("close_soon".into(), scope.name.unescaped().to_string());
                let work = WorkLabel { name, scope, location: None, is_coroutine: false };
                self.fail(payload, || work, &mut panic);
            }
        }
        panic.resume();
    }
}
