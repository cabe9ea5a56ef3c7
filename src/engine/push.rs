//! Decides whether a plain call is accepted, and gets the lane ready for it.

use super::{Engine, ScopeState};
use crate::PushError;
use crate::call::{Call, Origin};
use crate::raw::Admission;

impl<C: ?Sized> Engine<C> {
    /// Adds a call, or passes it to `refuse`. No `scope` stands for the queue itself.
    #[inline]
    pub(crate) fn push<F: Call<C>, E>(
        &self,
        scope: Option<&ScopeState>,
        call: F,
        origin: Origin,
        refuse: impl FnOnce(PushError, F) -> E,
    ) -> Result<(), E> {
        self.lane.push(self.admission(scope), call, origin, refuse)
    }

    /// Apart from `push`, so that all closure types share one `admit`.
    #[inline]
    fn admission(
        &self,
        scope: Option<&ScopeState>,
    ) -> Admission<impl FnOnce(usize) -> Result<(), PushError>> {
        Admission {
            owner: scope.map(|scope| scope.index),
            // A dropped queue leaves no room, so this need not check for one.
            is_open: self.hub.is_quiet() & scope.is_none_or(|scope| !scope.is_closed()),
            admit: move |size| self.prepare_push(scope.unwrap_or(&self.root), size),
        }
    }

    #[inline]
    fn prepare_push(&self, scope: &ScopeState, size: usize) -> Result<(), PushError> {
        self.check_open(scope)?;
        if !self.lane.has_room(size) {
            self.lane.make_room(size).or_else(|_| {
                self.free_idle_tables();
                self.lane.make_room(size)
            })?;
            self.dirty.set(true);
        }
        Ok(())
    }
}
