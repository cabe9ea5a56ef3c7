//! Closes scopes between two pieces of work, for callers that may not run destructors themselves.

use std::cell::{Cell, RefCell};
use std::collections::LinkedList;
use std::panic::{self, AssertUnwindSafe};

use super::Cancel;
use crate::base::FirstPanic;
use crate::engine::state::Engine;
use crate::raw::Shared;
use crate::scopes::ScopeState;
use crate::values::WorkLabel;

#[derive(Default)]
pub(in crate::engine) struct ToClose {
    /// Linked, so that adding one needs no large allocation.
    scopes: RefCell<LinkedList<Shared<ScopeState>>>,
    /// Spares the flush a borrow after each call.
    has_any: Cell<bool>,
}

impl ToClose {
    #[inline(always)]
    pub(in crate::engine) fn has_any(&self) -> bool {
        self.has_any.get()
    }

    pub(in crate::engine) fn pop(&self) -> Option<Shared<ScopeState>> {
        let mut scopes = self.scopes.borrow_mut();
        self.has_any.set(scopes.len() > 1);
        scopes.pop_front()
    }
}

impl<C: ?Sized> Engine<C> {
    pub(crate) fn close_soon(&self, scope: &Shared<ScopeState>) {
        if !scope.is_closed() {
            self.to_close.scopes.borrow_mut().push_back(scope.clone());
            self.to_close.has_any.set(true);
            self.lane.interrupt();
            self.needs_flush.set(true);
            self.note_local_work();
        }
    }

    /// A flush calls this before it runs more work.
    pub(in crate::engine) fn close_waiting_scopes(&self) {
        let mut panic = FirstPanic::default();
        while let Some(scope) = self.to_close.pop() {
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
