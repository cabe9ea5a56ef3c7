//! Runs the follow-up work of a flush, and names the culprits if that does not end.

use super::rounds::{Flush, Left};
use super::run::{Next, Then};
use crate::coroutines::CoroutineState;
use crate::diagnostics::{Allowance, RunawayGuard, RunawayLimits, Watch};
use crate::ready::Work;
use crate::values::{Flushed, Runaway};

/// The waits that may begin and end in one flush, each in the turn of an earlier one.
const MOST_CHAINED: usize = 100_000;

impl<C: ?Sized> Flush<'_, C> {
    /// Runs follow-up work, and a deadline whenever there is none.
    #[inline(never)]
    pub(super) fn run_guarded(mut self, limits: RunawayLimits) -> Result<Flushed, Runaway> {
        let mut guard = RunawayGuard::new(self.calls, limits, &self.flusher.clock);
        let received = self.engine.intake.received.get();
        let (mut chain, mut chained_at) = (None, None);
        loop {
            match self.what_is_left() {
                Left::Nothing if self.is_stuck => {
                    let runaway = self.runaway_of_chores();
                    return Err(self.give_up(runaway));
                }
                Left::Nothing => return Ok(self.end()),
                Left::Deadlines => {
                    // What a chained deadline caused has ended, so that is no runaway either.
                    let excused_from = chained_at.take().unwrap_or(self.calls);
                    chained_at = self.run_deadlines(&mut chain, limits).then_some(self.calls);
                    guard.excuse(self.calls - excused_from);
                }
                Left::Work if self.run_follow_ups(&mut guard) => {}
                Left::Work => {
                    if let Some(runaway) = self.watch(&mut guard, limits, received) {
                        return Err(self.give_up(runaway));
                    }
                }
            }
        }
    }

    /// Runs the next deadline, and further ones while they cause nothing. True if it was chained.
    fn run_deadlines(&mut self, chain: &mut Option<Allowance>, limits: RunawayLimits) -> bool {
        let (engine, clock) = (self.engine, &self.flusher.clock);
        let is_chained = engine.clock.is_next_chained();
        if is_chained {
            let new = || {
                Allowance::new(MOST_CHAINED, limits.time)
                    .after_frame_of(engine.clock.frame_length())
            };
            let chain = chain.get_or_insert_with(new);
            if !chain.begin_link(clock) {
                engine.clock.stop_chaining();
            }
        } else {
            chain.iter_mut().for_each(|chain| chain.rest(clock));
        }
        let waits =
            engine.begin_deadline(is_chained).map_or(0, |first| engine.start_deadline_round(first));
        if let (true, Some(chain)) = (is_chained, chain) {
            chain.spend(waits);
        }
        while self.step(usize::MAX, if is_chained { Then::Stop } else { Then::TakeDeadlines }) {}
        is_chained
    }

    /// False if they have come near the limit.
    #[inline(always)]
    fn run_follow_ups(&mut self, guard: &mut RunawayGuard) -> bool {
        while let Some((least, most)) = guard.next_check(self.calls, &self.flusher.clock) {
            while self.calls < least {
                if !self.step(most - self.calls, Then::Flip) && !self.next_round() {
                    return true;
                }
            }
        }
        false
    }

    /// Runs the last stretch before the limit call by call, and notes which work queues which. `None` if
    /// it ends after all. `received` is what had come through the inbox before the flush's second round.
    #[cold]
    #[inline(never)]
    fn watch(
        &mut self,
        guard: &mut RunawayGuard,
        limits: RunawayLimits,
        received: u64,
    ) -> Option<Runaway> {
        let (engine, mut watch, mut gives_up) = (self.engine, Watch::new(), false);
        engine.inbox.watch_threads(true);
        while self.what_is_left() == Left::Work {
            gives_up = guard.gives_up(self.calls, &watch, &self.flusher.clock);
            if gives_up {
                break;
            }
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
        gives_up.then(|| {
            let (busiest, report) = engine.tally_ready(limits.time).by_count();
            let (culprits, cause) = watch.verdict(engine.intake.received.get() > received, busiest);
            Runaway { calls: self.calls, report, culprits, cause }
        })
    }

    #[cold]
    fn give_up(self, runaway: Runaway) -> Runaway {
        let engine = self.engine;
        self.end();
        engine.tracer.runaway(&runaway);
        runaway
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
