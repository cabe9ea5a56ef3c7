//! What a queue keeps for its flushes, and which way each kind of flush takes.

use std::mem::{self, ManuallyDrop};
use std::time::Duration;

use super::observe::Observer;
use super::rounds::{Flush, Predicate};
use super::run::{Next, Then};
use crate::base::FirstPanic;
use crate::diagnostics::WallClock;
use crate::engine::state::Engine;
use crate::values::{Config, Failure, Flushed, Runaway};

type Handler<C> = Box<dyn FnMut(&mut C, Failure)>;

/// The part of a queue that only its flushes use. The `CallQueue` owns it, so user code that runs
/// in a flush cannot reach it.
pub(crate) struct Flusher<C: ?Sized + 'static> {
    pub(super) handler: Option<Handler<C>>,
    pub(super) observer: Observer,
    pub(in crate::engine) clock: WallClock,
}

impl<C: ?Sized> Flusher<C> {
    pub(crate) fn new(config: &Config) -> Self {
        Self {
            handler: None,
            observer: Observer::default(),
            clock: WallClock::new(config.wall_clock.clone()),
        }
    }

    pub(crate) fn set_handler(&mut self, engine: &Engine<C>, handler: Handler<C>) {
        engine.catches_panics.set(true);
        drop(self.handler.replace(handler));
    }

    pub(crate) fn shut_down(&mut self, engine: &Engine<C>) {
        let mut panic = FirstPanic::default();
        engine.shut_down(&mut panic);
        panic.catch(|| drop(self.handler.take()));
        panic.catch(|| engine.after_each.set(None));
        panic.catch(|| drop(mem::replace(&mut self.clock, WallClock::Missing)));
        panic.resume();
    }

    #[inline]
    pub(crate) fn flush<'a>(
        &'a mut self,
        engine: &'a Engine<C>,
        context: &'a mut C,
        predicate: Predicate<'a, C>,
    ) -> Result<Flushed, Runaway> {
        let has_only_calls = has_only_calls(engine);
        if has_only_calls && engine.lane.is_drained() {
            Ok(Flushed::default())
        } else if has_only_calls && predicate.is_none() && !engine.is_observed() {
            self.flush_calls(engine, context)
        } else {
            self.flush_all(engine, context, predicate, false)
        }
    }

    #[inline]
    pub(crate) fn flush_once(&mut self, engine: &Engine<C>, context: &mut C) -> Flushed {
        if is_idle(engine) { Flushed::default() } else { self.flush_round(engine, context) }
    }

    pub(crate) fn flush_for(
        &mut self,
        engine: &Engine<C>,
        context: &mut C,
        budget: Duration,
    ) -> Result<Flushed, Runaway> {
        if is_idle(engine) || matches!(self.clock, WallClock::Missing) {
            return Ok(self.flush_once(engine, context));
        }
        let is_over = self.clock.countdown(budget);
        self.flush_all(engine, context, Some(&mut |_| !is_over()), true)
    }

    #[inline(never)]
    fn flush_round(&mut self, engine: &Engine<C>, context: &mut C) -> Flushed {
        let _span = engine.tracer.flush();
        let mut flush = Flush::begin(engine, self, context, None, false);
        engine.collect();
        engine.place_deadlines();
        flush.start_first_round();
        flush.run_first_round(Then::Stop);
        flush.end()
    }

    /// Most flushes hold only a few plain calls. Running those before looking at anything else
    /// halves the cost of such a flush.
    #[inline(never)]
    fn flush_calls(&mut self, engine: &Engine<C>, context: &mut C) -> Result<Flushed, Runaway> {
        let mut flush = Flush::begin(engine, self, context, None, false);
        engine.lane.flip();
        // A run stops where its page ended when it began, so this stays within the round.
        flush.calls =
            engine.run(Next::Calls { until: u64::MAX }, flush.context, usize::MAX, Then::Stop);
        if !is_idle(engine) {
            return flush.run_rest();
        }
        debug_assert!(!engine.has_ready(), "other work is on the agenda");
        let calls = ManuallyDrop::new(flush).calls;
        engine.is_flushing.set(false);
        engine.release_idle(calls);
        Ok(Flushed { calls, rounds: calls.min(1), remaining: false })
    }

    #[inline(never)]
    fn flush_all<'a>(
        &'a mut self,
        engine: &'a Engine<C>,
        context: &'a mut C,
        predicate: Predicate<'a, C>,
        has_budget: bool,
    ) -> Result<Flushed, Runaway> {
        let _span = engine.tracer.flush();
        Flush::begin(engine, self, context, predicate, has_budget).run_to_end(false)
    }
}

#[inline(always)]
fn is_idle<C: ?Sized>(engine: &Engine<C>) -> bool {
    has_only_calls(engine) && engine.lane.is_drained()
}

/// Whether a flush has nothing to do but run the lane.
#[inline(always)]
fn has_only_calls<C: ?Sized>(engine: &Engine<C>) -> bool {
    // A traced flush always takes the long way, which opens its span.
    !(cfg!(feature = "tracing") || !engine.agenda.is_empty() || engine.inbox.has_news())
}
