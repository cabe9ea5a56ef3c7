//! What the `tracing` feature emits. Without it, all of this compiles to nothing.
//!
//! Pushes emit nothing, so a subscriber may push, even to a full queue, without recursion.

pub(crate) use backend::Tracer;

#[cfg(not(feature = "tracing"))]
mod backend {
    use crate::raw::Name;
    use crate::values::{Key, Runaway};

    pub(crate) struct Tracer;
    pub(crate) struct NoSpan;

    impl Tracer {
        pub(crate) fn new() -> Self {
            Self
        }

        #[inline(always)]
        pub(crate) fn flush(&self) -> NoSpan {
            NoSpan
        }

        #[inline(always)]
        pub(crate) fn work(&self, _: &Name) -> NoSpan {
            NoSpan
        }

        pub(crate) fn runaway(&self, _: &Runaway) {}

        pub(crate) fn cancelled<'a>(&self, _: &Key, _: impl Iterator<Item = &'a Key>) {}
    }
}

#[cfg(feature = "tracing")]
mod backend {
    use std::cell::Cell;

    use tracing::span::EnteredSpan;

    use crate::raw::Name;
    use crate::values::{Key, Runaway};

    /// Each library has its own copy of tracing's globals. These pointers lead to the host's, also
    /// when a plugin flushes or cancels.
    pub(crate) struct Tracer {
        enter_flush: fn() -> EnteredSpan,
        enter_work: fn(&Key) -> EnteredSpan,
        emit_runaway: fn(&Runaway),
        emit_cancelled: fn(&Key, &Key),
        /// A subscriber that cancels is not told of that, or it could recurse without end.
        emitting: Cell<bool>,
    }

    struct Emitting<'a>(&'a Cell<bool>);

    impl Drop for Emitting<'_> {
        fn drop(&mut self) {
            self.0.set(false);
        }
    }

    impl Tracer {
        pub(crate) fn new() -> Self {
            Self {
                enter_flush: || tracing::debug_span!(target: "callqueue", "flush").entered(),
                enter_work: |name| {
                    tracing::trace_span!(target: "callqueue", "work", %name).entered()
                },
                emit_runaway: |runaway| {
                    tracing::warn!(target: "callqueue", calls = runaway.calls, "runaway: {runaway}");
                },
                emit_cancelled: |scope, name| {
                    tracing::debug!(target: "callqueue", %scope, %name, "coroutine cancelled");
                },
                emitting: Cell::new(false),
            }
        }

        pub(crate) fn flush(&self) -> EnteredSpan {
            (self.enter_flush)()
        }

        /// A span for a resume or a named call.
        pub(crate) fn work(&self, name: &Name) -> Option<EnteredSpan> {
            let Name::Given(name) = name else { return None };
            Some((self.enter_work)(name))
        }

        pub(crate) fn runaway(&self, runaway: &Runaway) {
            (self.emit_runaway)(runaway);
        }

        pub(crate) fn cancelled<'a>(&self, scope: &Key, names: impl Iterator<Item = &'a Key>) {
            if !self.emitting.replace(true) {
                let _emitting = Emitting(&self.emitting);
                names.for_each(|name| (self.emit_cancelled)(scope, name));
            }
        }
    }
}
