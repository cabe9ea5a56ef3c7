//! Runs one piece of work whose name is needed afterwards: for a profile, or for `after_each`.

use std::mem;
use std::panic::{self, AssertUnwindSafe};
use std::time::Duration;

use super::run::{Next, Then};
use crate::base::FirstPanic;
use crate::diagnostics::WallClock;
use crate::engine::state::Engine;
use crate::ready::Identity;
use crate::values::Key;

#[derive(Default)]
pub(super) struct Observer {
    /// Set when reading the clock has emptied a round. The next work then runs without a reading,
    /// or a clock that keeps sending that work to the back would never let a call run.
    skips_reading: bool,
}

impl<C: ?Sized> Engine<C> {
    #[inline(always)]
    pub(super) fn is_observed(&self) -> bool {
        self.profile.is_on() || self.after_each.is_set()
    }
}

impl Observer {
    /// Gives the number of calls that ran, which is at most one.
    #[inline(always)]
    pub(super) fn run<C: ?Sized>(
        &mut self,
        engine: &Engine<C>,
        next: Next,
        context: &mut C,
        clock: &WallClock,
    ) -> usize {
        let Some((identity, _)) = engine.identify(next) else {
            return engine.run(next, context, 1, Then::Stop);
        };
        let scope = match next {
            // If its guard had escaped, its scope may have left the tree.
            Next::Cleanup => {
                engine.agenda.first_cleanup(|it| it.scope.clone()).expect("it has an identity")
            }
            _ => engine.scopes.get(identity.owner),
        };
        // The identity points into the work's library. So a clock, a subscriber or a hook that
        // closes the scope must be told that the work is still running.
        let mut panic = FirstPanic::default();
        let _hook_is_inside = matches!(next, Next::Cleanup).then(|| engine.cleanups.enter());
        let calls = engine.while_dropping(&scope, || {
            let calls = panic.catch(|| match engine.profile.is_on() {
                true => self.run_timed(engine, next, context, clock, (&identity, &scope.name)),
                false => engine.run(next, context, 1, Then::Stop),
            });
            if let Some(Err(payload)) = (calls != Some(0)).then(|| engine.run_after_each(context)) {
                engine.fail(payload, || identity.label(&scope.name), &mut panic);
            }
            calls
        });
        panic.resume_always();
        calls.unwrap_or(0)
    }

    #[inline(never)]
    fn run_timed<C: ?Sized>(
        &mut self,
        engine: &Engine<C>,
        next: Next,
        context: &mut C,
        clock: &WallClock,
        (identity, scope): (&Identity, &Key),
    ) -> usize {
        if mem::take(&mut self.skips_reading) {
            engine.profile.record(identity, scope, Duration::ZERO);
            return engine.run(next, context, 1, Then::Stop);
        }
        let _span = engine.tracer.work(&identity.name);
        let began = clock.now();
        // User code has run, and may have cancelled the work.
        let Some(next) = engine.next_in_round().filter(|it| !matches!(it, Next::Settling)) else {
            self.skips_reading = true;
            return 0;
        };
        // Work that panics has taken its time too, also when there is no handler to catch it.
        let calls =
            panic::catch_unwind(AssertUnwindSafe(|| engine.run(next, context, 1, Then::Stop)));
        engine.profile.record(identity, scope, clock.since(began));
        calls.unwrap_or_else(|payload| panic::resume_unwind(payload))
    }
}
