//! The listeners of one feed, and the report for one that is full.

use std::any::type_name;
use std::panic::Location;

use bevy_ecs::prelude::*;
use callqueue::{Listener, PushError, Signal};

use crate::errors;

/// Where a listener was made, which is all that an error can name it by.
pub(crate) type Origin = &'static Location<'static>;

pub(super) struct Listeners<T>(Vec<Outlet<T>>);

/// A signal does not say which listener refused a value, so each listener has its own.
struct Outlet<T> {
    signal: Signal<T>,
    origin: Origin,
    /// It refused the last value, and that has been reported.
    is_full: bool,
}

impl<T> Default for Listeners<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T: Clone + 'static> Listeners<T> {
    pub(super) fn add(&mut self, origin: Origin) -> Listener<T> {
        // Dropped listeners must not pile up in a feed that stays silent.
        if self.0.len() == self.0.capacity() {
            self.forget_dropped();
            self.0.reserve(self.0.len());
        }
        let signal = Signal::new();
        let listener = signal.listen();
        self.0.push(Outlet { signal, origin, is_full: false });
        listener
    }

    pub(super) fn emit(&mut self, world: &World, value: &T) {
        let mut has_dropped = false;
        for outlet in &mut self.0 {
            if !outlet.signal.has_listeners() {
                has_dropped = true;
                continue;
            }
            match outlet.signal.emit(value.clone()) {
                Ok(()) => outlet.is_full = false,
                Err(refusal) => outlet.report_once(world, refusal),
            }
        }
        if has_dropped {
            self.forget_dropped();
        }
    }

    /// Whether any is left. This is asked in each frame, so it stops at the first that it finds.
    pub(super) fn is_heard(&mut self) -> bool {
        while self.0.pop_if(|outlet| !outlet.signal.has_listeners()).is_some() {}
        !self.0.is_empty()
    }

    fn forget_dropped(&mut self) {
        self.0.retain(|outlet| outlet.signal.has_listeners());
    }
}

impl<T> Outlet<T> {
    #[cold]
    fn report_once(&mut self, world: &World, refusal: PushError) {
        if !std::mem::replace(&mut self.is_full, true) {
            let (name, origin) = (type_name::<T>(), self.origin);
            let context =
                format!("the listener for `{name}` from {origin} misses values until it is read");
            errors::report(world, name.into(), errors::with_context(refusal.into(), context));
        }
    }
}
