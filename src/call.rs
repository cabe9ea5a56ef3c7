//! What the queue knows about a call: how to run it, its name, and where it came from.

use std::any::type_name;

/// A closure, or a wrapper that reports under the name of the closure inside it.
pub(crate) trait Call<C: ?Sized>: 'static {
    fn call(self, context: &mut C);
    fn name() -> &'static str;
}

impl<C: ?Sized, F: FnOnce(&mut C) + 'static> Call<C> for F {
    #[inline]
    fn call(self, context: &mut C) {
        self(context);
    }

    fn name() -> &'static str {
        type_name::<F>()
    }
}

/// The place of a push. Empty without the `track-location` feature.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Origin {
    #[cfg(feature = "track-location")]
    location: &'static std::panic::Location<'static>,
}

impl Origin {
    #[inline]
    #[cfg_attr(feature = "track-location", track_caller)]
    pub(crate) fn caller() -> Self {
        Self {
            #[cfg(feature = "track-location")]
            location: std::panic::Location::caller(),
        }
    }

    pub(crate) fn describe(self) -> Option<String> {
        #[cfg(feature = "track-location")]
        return Some(format!("{}:{}", self.location.file(), self.location.line()));
        #[cfg(not(feature = "track-location"))]
        None
    }
}

/// Waiting calls of one type and origin, as a report sees them.
pub(crate) struct Calls {
    pub(crate) name: fn() -> &'static str,
    pub(crate) origin: Origin,
    pub(crate) count: usize,
    pub(crate) bytes: usize,
}
