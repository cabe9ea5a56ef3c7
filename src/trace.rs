//! What the `tracing` feature emits. Without it, all of this compiles to nothing.
//!
//! Pushes emit nothing, so a subscriber may push, even to a full queue, without recursion.

pub(crate) use backend::Tracer;

#[cfg(not(feature = "tracing"))]
mod backend {
    use std::fmt::Display;

    use crate::{Key, Runaway};

    pub(crate) struct Tracer;
    pub(crate) struct FlushSpan;

    impl Tracer {
        pub(crate) fn new() -> Self {
            Self
        }

        pub(crate) fn flush(&self) -> FlushSpan {
            FlushSpan
        }

        pub(crate) fn runaway(&self, _: &Runaway) {}

        pub(crate) fn cancelled(&self, _: &Key, _: impl Iterator<Item: Display>) {}
    }
}

#[cfg(feature = "tracing")]
mod backend {
    use std::cell::Cell;
    use std::fmt::Display;

    use tracing::span::EnteredSpan;

    use crate::{Key, Runaway};

    pub(crate) struct Tracer {
        /// Leads to the host's subscriber, also when a dynamic library cancels.
        emit_cancelled: fn(&Key, &dyn Display),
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
                emit_cancelled: |scope, name| {
                    tracing::debug!(target: "callqueue", %scope, %name, "coroutine cancelled");
                },
                emitting: Cell::new(false),
            }
        }

        pub(crate) fn flush(&self) -> EnteredSpan {
            tracing::debug_span!(target: "callqueue", "flush").entered()
        }

        pub(crate) fn runaway(&self, runaway: &Runaway) {
            tracing::warn!(target: "callqueue", calls = runaway.calls, "runaway: {runaway}");
        }

        pub(crate) fn cancelled(&self, scope: &Key, names: impl Iterator<Item: Display>) {
            if !self.emitting.replace(true) {
                let _emitting = Emitting(&self.emitting);
                names.for_each(|name| (self.emit_cancelled)(scope, &name));
            }
        }
    }
}
