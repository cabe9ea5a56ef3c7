//! Runs the follow-up work of a flush, and names the culprits if that does not end.

use super::rounds::Flush;
use super::run::Next;
use crate::coroutines::CoroutineState;
use crate::diagnostics::{RunawayGuard, RunawayLimits, Watch};
use crate::ready::Work;
use crate::values::{Flushed, Runaway};

impl<C: ?Sized> Flush<'_, C> {
    #[inline(never)]
    pub(super) fn run_guarded(mut self, limits: RunawayLimits) -> Result<Flushed, Runaway> {
        let mut guard = RunawayGuard::new(self.calls, limits, &self.flusher.clock);
        let received = self.engine.intake.received.get();
        while let Some((least, most)) = guard.next_check(self.calls, &self.flusher.clock) {
            while self.calls < least {
                if !self.step(most - self.calls, true) && !self.next_round() {
                    return Ok(self.end());
                }
            }
        }
        self.watch(guard, limits, received)
    }

    /// Runs the last stretch before the limit call by call, and notes which work queues which.
    /// `received` is what had come through the inbox before the flush's second round.
    #[cold]
    #[inline(never)]
    fn watch(
        mut self,
        mut guard: RunawayGuard,
        limits: RunawayLimits,
        received: u64,
    ) -> Result<Flushed, Runaway> {
        let (engine, mut watch) = (self.engine, Watch::new());
        engine.inbox.watch_threads(true);
        while self.goes_on() && !guard.gives_up(self.calls, &watch, &self.flusher.clock) {
            // The clock is not read between the start of a round and its first call, which it
            // might send to the back each time.
            let next = engine
                .next_in_round()
                .or_else(|| self.next_round().then(|| engine.next_in_round())?);
            if let Some(next) = next {
                self.step_watched(next, &mut watch);
            }
        }
        engine.inbox.watch_threads(false);
        let is_over = self.is_over();
        let flushed = self.end();
        if is_over {
            return Ok(flushed);
        }
        let (busiest, report) = engine.tally_ready(limits.time).by_count();
        let (culprits, cause) = watch.verdict(engine.intake.received.get() > received, busiest);
        let runaway = Runaway { calls: flushed.calls, report, culprits, cause };
        engine.tracer.runaway(&runaway);
        Err(runaway)
    }

    fn step_watched(&mut self, next: Next, watch: &mut Watch) {
        let engine = self.engine;
        let running =
            engine.identify(next).map(|(it, work)| (engine.scope_name(it.owner), it, work));
        let (before, received) = (engine.mark(), engine.intake.received.get());
        let calls = self.run_one(next);
        if let Some((scope, identity, work)) = running {
            let mut run = watch.note_run(&identity, scope);
            // What comes through the inbox may be another thread's doing.
            let is_certain = engine.intake.received.get() == received;
            engine.each_ready_since(before, |queued| run.note_queued(&queued, is_certain));
            let before = engine.mark();
            engine.collect();
            engine.each_ready_since(before, |queued| run.note_queued(&queued, false));
            if matches!(work, Some(Work::Coroutine(it)) if it.state() == CoroutineState::Ready) {
                run.note_woke_itself();
            }
        }
        if engine.inbox.take_foreign_news() {
            watch.note_other_thread();
        }
        self.after_step(calls);
    }
}
