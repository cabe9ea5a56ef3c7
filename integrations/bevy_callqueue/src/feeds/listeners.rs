//! The listeners of one feed, and the report for one that is full.

use std::any::type_name;
use std::panic::Location;

use bevy_ecs::prelude::*;
use callqueue::{Listener, PushError, Signal};

use crate::errors;

/// Where a listener was made, which is all that an error can name it by.
pub(crate) type Origin = &'static Location<'static>;

pub(super) struct Listeners<T>(Vec<Outlet<T>>);

/// The listeners from one origin. A signal does not say which listener refused a value, so each
/// origin has its own.
struct Outlet<T> {
    signal: Signal<T>,
    origin: Origin,
    /// One of them refused the last value, and that has been reported.
    is_full: bool,
}

impl<T> Default for Listeners<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T: Clone + 'static> Listeners<T> {
    pub(super) fn add(&mut self, origin: Origin) -> Listener<T> {
        let outlet = match self.0.iter().position(|outlet| outlet.origin == origin) {
            Some(index) => &self.0[index],
            None => self.0.push_mut(Outlet { signal: Signal::new(), origin, is_full: false }),
        };
        outlet.signal.listen()
    }

    pub(super) fn emit(&mut self, world: &World, value: &T) {
        for outlet in &mut self.0 {
            match outlet.signal.emit(value.clone()) {
                Ok(()) => outlet.is_full = false,
                Err(refusal) => outlet.report_once(world, refusal),
            }
        }
    }

    /// Forgets the listeners that have been dropped. False if none is left.
    pub(super) fn prune(&mut self) -> bool {
        self.0.retain(|outlet| outlet.signal.has_listeners());
        !self.0.is_empty()
    }
}

impl<T> Outlet<T> {
    #[cold]
    fn report_once(&mut self, world: &World, refusal: PushError) {
        if !std::mem::replace(&mut self.is_full, true) {
            let (name, origin) = (type_name::<T>(), self.origin);
            let context =
                format!("a listener for `{name}` from {origin} misses values until it is read");
            errors::report(world, name.into(), errors::with_context(refusal.into(), context));
        }
    }
}
