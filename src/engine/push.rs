//! Decides whether a plain call is accepted, and gets the lane ready for it.

use super::{Engine, ScopeState};
use crate::PushError;
use crate::call::{Call, Origin};
use crate::raw::{Admission, Owner};

/// Where a call is pushed. Passed by value, so that a loop of pushes keeps it in registers.
struct Target<'a, C: ?Sized + 'static> {
    engine: &'a Engine<C>,
    /// `None` for the queue itself.
    scope: Option<&'a ScopeState>,
}

impl<C: ?Sized> Engine<C> {
    /// Adds a call, or passes it to `refuse`.
    #[inline]
    pub(crate) fn push<F: Call<C>, E>(
        &self,
        scope: Option<&ScopeState>,
        call: F,
        origin: Origin,
        refuse: impl FnOnce(PushError, F) -> E,
    ) -> Result<(), E> {
        self.lane.push(Target { engine: self, scope }, call, origin, refuse)
    }
}

impl<C: ?Sized> Clone for Target<'_, C> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<C: ?Sized> Copy for Target<'_, C> {}

impl<C: ?Sized> Admission for Target<'_, C> {
    /// A dropped queue leaves no room, so this need not check for one.
    #[inline]
    fn is_open(self) -> bool {
        !self.engine.hub.has_news() && self.scope.is_none_or(|scope| !scope.is_closed())
    }

    #[inline]
    fn owner(self) -> Option<Owner> {
        self.scope.map(|scope| scope.index)
    }

    #[inline]
    fn admit(self, size: usize) -> Result<(), PushError> {
        let Self { engine, scope } = self;
        engine.check_open(scope.unwrap_or(&engine.root))?;
        if !engine.lane.has_room(size) {
            engine.lane.make_room(size).or_else(|_| {
                engine.free_idle_tables();
                engine.lane.make_room(size)
            })?;
            engine.dirty.set(true);
        }
        Ok(())
    }
}
