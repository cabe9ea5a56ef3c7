//! Begins and ends the flush of a phase.

use std::time::Duration;

use super::flusher::Flusher;
use super::rounds::Flush;
use super::run::Then;
use crate::base::FirstPanic;
use crate::coroutines::{Phase, Waiter};
use crate::engine::state::Engine;
use crate::raw::Shared;
use crate::values::{Flushed, Key, Runaway};

/// Ends the phase when it is dropped, also if the flush panics.
struct OpenPhase(Shared<Phase>);

impl Drop for OpenPhase {
    fn drop(&mut self) {
        self.0.end();
    }
}

impl<C: ?Sized> Flusher<C> {
    pub(crate) fn flush_phase(
        &mut self,
        engine: &Engine<C>,
        context: &mut C,
        (name, step): (&Key, Duration),
    ) -> Result<Flushed, Runaway> {
        let Some(phase) = engine.begin_phase(name, step) else {
            return self.flush(engine, context, None);
        };
        // The deadlines that are due come first, with all that they cause.
        let has_deadlines = engine.clock.due.has_unplaced();
        let before =
            if has_deadlines { self.flush(engine, context, None)? } else { Flushed::default() };
        engine.line_up_waiters(&phase);
        match self.flush(engine, context, None) {
            Ok(it) => Ok(Flushed {
                calls: before.calls + it.calls,
                rounds: before.rounds + it.rounds,
                ..it
            }),
            Err(it) => Err(Runaway { calls: before.calls + it.calls, ..it }),
        }
    }

    pub(crate) fn flush_phase_once(
        &mut self,
        engine: &Engine<C>,
        context: &mut C,
        (name, step): (&Key, Duration),
    ) -> Flushed {
        let phase = engine.begin_phase(name, step);
        if let Some(phase) = &phase {
            engine.collect();
            engine.place_deadlines();
            engine.line_up_waiters(phase);
        }
        self.flush_once(engine, context)
    }

    pub(crate) fn resume_phase(
        &mut self,
        engine: &Engine<C>,
        context: &mut C,
        (name, step): (&Key, Duration),
    ) -> Flushed {
        let Some(phase) = engine.begin_phase(name, step) else {
            return Flushed { remaining: !engine.is_empty(), ..Flushed::default() };
        };
        let _span = engine.tracer.flush();
        let mut flush = Flush::begin(engine, self, context, None, false);
        engine.collect();
        let (mut jump, mut panic) = (engine.ready.begin_jump(), FirstPanic::default());
        phase.0.wake_all(|coroutine, waker| {
            jump.bring_forward(coroutine.clone(), engine.lane.end());
            engine.wake(Waiter::new(coroutine, waker), engine.next_position(), &mut panic);
        });
        jump.end(engine.lane.start());
        engine.lane.flip_at(engine.lane.start());
        engine.profile.start_round();
        panic.resume();
        while flush.step(usize::MAX, Then::Stop) {}
        flush.end_aside()
    }
}

impl<C: ?Sized> Engine<C> {
    #[inline(always)]
    pub(crate) fn phase(&self, name: &Key) -> Shared<Phase> {
        self.phases.get_or_add(name)
    }

    /// `None` if nobody has awaited it.
    fn begin_phase(&self, name: &Key, step: Duration) -> Option<OpenPhase> {
        self.phases.get(name).inspect(|phase| phase.begin(step)).map(OpenPhase)
    }

    fn line_up_waiters(&self, phase: &OpenPhase) {
        self.collect();
        let (mut position, mut panic) = (self.next_position(), FirstPanic::default());
        phase.0.wake_all(|coroutine, waker| {
            position = self.wake(Waiter::new(coroutine, waker), position, &mut panic);
        });
        panic.resume();
    }

    /// Ends the waits that have outlived the queue's coroutines.
    pub(in crate::engine) fn release_phases(&self, panic: &mut FirstPanic) {
        for phase in self.phases.take_all() {
            phase.release(|waker| _ = panic.catch(|| waker.wake()));
        }
    }
}
