//! Adds a call under a name. A name that is too long to lie in the page counts toward the limit.

use std::rc::Rc;

use crate::engine::state::Engine;
use crate::raw::{Named, Origin};
use crate::scopes::ScopeState;
use crate::values::{Key, PushError};

/// Travels with the call, and refunds its name however the call ends.
struct NameCharge<C: ?Sized + 'static> {
    engine: Rc<Engine<C>>,
    bytes: usize,
}

impl<C: ?Sized> Drop for NameCharge<C> {
    fn drop(&mut self) {
        self.engine.release_heap(self.bytes);
    }
}

impl<C: ?Sized> Engine<C> {
    #[cold]
    #[inline(never)]
    pub(crate) fn push_under_long_name(
        self: &Rc<Self>,
        scope: Option<&ScopeState>,
        name: Key,
        call: impl FnOnce(&mut C) + 'static,
        origin: Origin,
    ) -> Result<(), PushError> {
        let bytes = name.heap_bytes();
        self.admit(scope.unwrap_or(self.root()), None, bytes, || Some(()))?;
        let charge = NameCharge { engine: self.clone(), bytes };
        let call = move |context: &mut C| {
            let _charge = charge;
            call(context);
        };
        self.push(scope, Named { name, call }, origin, |error, _| error)
    }
}
