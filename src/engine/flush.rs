//! Runs round after round, until no work is left or a limit is reached.

use std::panic::{self, AssertUnwindSafe};
use std::time::Duration;

use super::run::Next;
use super::state::Engine;
use crate::base::FirstPanic;
use crate::coroutines::CoroutineState;
use crate::diagnostics::{Profiler, RunawayGuard, WallClock, Watch};
use crate::ready::{Identity, Work};
use crate::values::{Config, Failure, Flushed, Profile, Runaway};

/// Decides after each call whether to go on. Without one, calls run in unbroken stretches.
type Predicate<'a, C> = Option<&'a mut dyn FnMut(&C) -> bool>;
type Handler<C> = Box<dyn FnMut(&mut C, Failure)>;

/// The part of a queue that only its flushes use. The `CallQueue` owns it, so user code that runs
/// in a flush cannot reach it.
pub(crate) struct Flusher<C: ?Sized + 'static> {
    handler: Option<Handler<C>>,
    profiler: Profiler,
    is_profiling: bool,
    /// Set when reading the clock has emptied a round. The next work then runs without a reading,
    /// or a clock that keeps sending that work to the back would never let a call run.
    skips_reading: bool,
    clock: WallClock,
    runaway_limit: usize,
    runaway_time: Option<Duration>,
}

impl<C: ?Sized> Flusher<C> {
    pub(crate) fn new(config: &Config) -> Self {
        Self {
            handler: None,
            profiler: Profiler::default(),
            is_profiling: false,
            skips_reading: false,
            clock: WallClock::new(config.wall_clock.clone()),
            runaway_limit: config.runaway_limit,
            runaway_time: config.runaway_time,
        }
    }

    pub(crate) fn set_handler(&mut self, engine: &Engine<C>, handler: Handler<C>) {
        engine.failures.catch_panics();
        drop(self.handler.replace(handler));
    }

    pub(crate) fn set_profiling(&mut self, on: bool) {
        self.is_profiling = on;
    }

    pub(crate) fn take_profile(&mut self) -> Profile {
        self.profiler.take()
    }

    pub(crate) fn shut_down(&mut self, engine: &Engine<C>) {
        let mut panic = FirstPanic::default();
        engine.shut_down(&mut panic);
        panic.catch(|| drop(self.handler.take()));
        panic.catch(|| drop(std::mem::replace(&mut self.clock, WallClock::Missing)));
        panic.resume();
    }

    #[inline]
    pub(crate) fn flush<'a>(
        &'a mut self,
        engine: &'a Engine<C>,
        context: &'a mut C,
        predicate: Predicate<'a, C>,
    ) -> Result<Flushed, Runaway> {
        if is_idle(engine) {
            Ok(Flushed::default())
        } else {
            self.flush_all(engine, context, predicate)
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
        if let WallClock::Missing = self.clock {
            return Ok(self.flush_once(engine, context));
        }
        let is_over = self.clock.countdown(budget);
        self.flush(engine, context, Some(&mut |_| !is_over()))
    }

    #[inline(never)]
    fn flush_round(&mut self, engine: &Engine<C>, context: &mut C) -> Flushed {
        let _span = engine.tracer.flush();
        let mut flush = Flush::begin(engine, self, context, None);
        flush.run_first_round();
        flush.end()
    }

    #[inline(never)]
    fn flush_all<'a>(
        &'a mut self,
        engine: &'a Engine<C>,
        context: &'a mut C,
        predicate: Predicate<'a, C>,
    ) -> Result<Flushed, Runaway> {
        let _span = engine.tracer.flush();
        let mut flush = Flush::begin(engine, self, context, predicate);
        // What waited at the start does not count as a runaway.
        flush.run_first_round();
        if !flush.goes_on() {
            return Ok(flush.end());
        }
        let Flusher { clock, runaway_limit, runaway_time, .. } = &*flush.flusher;
        let mut guard = RunawayGuard::new(flush.calls, *runaway_limit, *runaway_time, clock);
        let received = engine.intake.received.get();
        while let Some(until) = guard.next_check(flush.calls, &flush.flusher.clock) {
            while flush.calls < until {
                if !flush.step(until - flush.calls, true) && !flush.next_round() {
                    return Ok(flush.end());
                }
            }
        }
        flush.watch(&guard, received)
    }
}

#[inline(always)]
fn is_idle<C: ?Sized>(engine: &Engine<C>) -> bool {
    // A traced flush always takes the long way, which opens its span.
    !(cfg!(feature = "tracing") || engine.needs_flush.get() || engine.inbox.has_news())
}

/// One flush in progress. Dropping it ends the flush, also when a call panics.
struct Flush<'a, C: ?Sized + 'static> {
    engine: &'a Engine<C>,
    flusher: &'a mut Flusher<C>,
    context: &'a mut C,
    predicate: Predicate<'a, C>,
    calls: usize,
    /// Not counting the current one.
    rounds: usize,
    calls_before_round: usize,
    /// Set when the predicate says no.
    is_stopped: bool,
    /// Set when it was found that no work is left.
    is_drained: bool,
}

impl<'a, C: ?Sized> Flush<'a, C> {
    #[inline(always)]
    fn begin(
        engine: &'a Engine<C>,
        flusher: &'a mut Flusher<C>,
        context: &'a mut C,
        predicate: Predicate<'a, C>,
    ) -> Self {
        engine.is_flushing.set(true);
        let (calls, rounds, calls_before_round, is_stopped, is_drained) = Default::default();
        Self {
            engine,
            flusher,
            context,
            predicate,
            calls,
            rounds,
            calls_before_round,
            is_stopped,
            is_drained,
        }
    }

    #[inline(always)]
    fn run_first_round(&mut self) {
        self.engine.collect();
        self.start_round();
        self.deliver_failures();
        while self.step(usize::MAX, false) {}
    }

    #[inline(always)]
    fn start_round(&mut self) {
        self.engine.start_round();
        self.flusher.profiler.start_round();
    }

    /// Whether there is work left that it may run.
    #[inline]
    fn goes_on(&mut self) -> bool {
        if self.is_stopped {
            return false;
        }
        self.deliver_failures();
        self.is_drained = !self.engine.finds_more();
        !self.is_drained
    }

    fn next_round(&mut self) -> bool {
        self.goes_on() && {
            self.rounds += usize::from(self.calls > self.calls_before_round);
            self.calls_before_round = self.calls;
            self.start_round();
            true
        }
    }

    /// Runs at most `budget` calls of this round. False if the round or the flush is over.
    #[inline(always)]
    fn step(&mut self, budget: usize, may_flip: bool) -> bool {
        let Some(next) = self.engine.next_in_round().filter(|_| !self.is_stopped) else {
            return false;
        };
        let calls = match (next, &self.predicate) {
            (_, None) => self.run(next, budget, may_flip),
            (Next::Calls { until }, _) if !self.flusher.is_profiling => {
                self.run_calls_one_by_one(until, budget);
                return true;
            }
            _ => self.run(next, 1, may_flip),
        };
        self.after_step(calls);
        true
    }

    /// Asks the predicate after each plain call, without looking for turns between them.
    #[inline(never)]
    fn run_calls_one_by_one(&mut self, until: u64, budget: usize) {
        let engine = self.engine;
        // No handler is set during a flush, so one look serves for all the calls.
        if engine.failures.catches_panics() {
            self.repeat(budget, |context| engine.run(Next::Calls { until }, context, 1, false));
        } else {
            self.repeat(budget, |context| engine.lane.run(context, until, 1, false));
        }
    }

    #[inline(always)]
    fn repeat(&mut self, budget: usize, run_one: impl Fn(&mut C) -> usize) {
        for _ in 0..budget {
            let calls = run_one(self.context);
            self.after_step(calls);
            if calls == 0 || self.is_stopped {
                return;
            }
        }
    }

    #[inline(always)]
    fn run(&mut self, next: Next, budget: usize, may_flip: bool) -> usize {
        if self.flusher.is_profiling {
            return self.run_profiled(next, budget);
        }
        self.engine.run(next, self.context, budget, may_flip)
    }

    #[inline(never)]
    fn run_profiled(&mut self, next: Next, budget: usize) -> usize {
        let (engine, Flusher { clock, profiler, .. }) = (self.engine, &mut *self.flusher);
        if matches!(clock, WallClock::System) && !cfg!(feature = "tracing") {
            return engine.run_metered(next, self.context, budget, false, profiler);
        }
        // Another clock or a subscriber is user code, so it runs while the work is still queued.
        let Some((identity, _)) = engine.identify(next) else {
            return engine.run(next, self.context, 1, false);
        };
        // The identity points into the work's library. So a clock or a subscriber that closes the
        // scope must be told that the work is still running.
        let scope = engine.scopes.get(identity.owner);
        let run = AssertUnwindSafe(|| self.run_one_timed(next, &identity));
        let calls = scope.while_dropping(|| panic::catch_unwind(run));
        engine.retire(&scope);
        calls.unwrap_or_else(|payload| panic::resume_unwind(payload))
    }

    #[inline(always)]
    fn run_one_timed(&mut self, next: Next, identity: &Identity) -> usize {
        let engine = self.engine;
        let Flusher { profiler, clock, skips_reading, .. } = &mut *self.flusher;
        if std::mem::take(skips_reading) {
            profiler.record(identity, Duration::ZERO);
            return engine.run(next, self.context, 1, false);
        }
        let _span = engine.tracer.work(&identity.name);
        let began = clock.now();
        // User code has run, and may have cancelled the work.
        let Some(next) = engine.next_in_round() else {
            *skips_reading = true;
            return 0;
        };
        // Work that panics has taken its time too, also when there is no handler to catch it.
        let run = AssertUnwindSafe(|| engine.run(next, self.context, 1, false));
        let calls = panic::catch_unwind(run);
        profiler.record(identity, clock.since(began));
        calls.unwrap_or_else(|payload| panic::resume_unwind(payload))
    }

    #[inline(always)]
    fn after_step(&mut self, calls: usize) {
        self.calls += calls;
        self.rounds += self.engine.lane.take_flips();
        self.deliver_failures();
        if let (Some(predicate), 1..) = (&mut self.predicate, calls) {
            self.is_stopped = !predicate(self.context);
        }
    }

    #[inline(always)]
    fn deliver_failures(&mut self) {
        #[cold]
        fn deliver<C: ?Sized>(flush: &mut Flush<'_, C>) {
            while let Some(failure) = flush.engine.failures.pop() {
                let Some(handler) = &mut flush.flusher.handler else { panic!("{failure}") };
                handler(flush.context, failure);
            }
        }
        if self.engine.failures.is_pending() {
            deliver(self);
        }
    }

    /// Runs the last stretch before the limit call by call, and notes which work queues which.
    /// `received` is what had come through the inbox before the flush's second round.
    #[cold]
    #[inline(never)]
    fn watch(mut self, guard: &RunawayGuard, received: u64) -> Result<Flushed, Runaway> {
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
        let is_over = self.is_stopped || self.is_drained;
        let flushed = self.end();
        if is_over {
            return Ok(flushed);
        }
        let (busiest, report) = engine.tally_ready().by_count();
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
        let calls = self.run(next, 1, false);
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

    #[inline(always)]
    fn end(self) -> Flushed {
        let (engine, calls, is_drained) = (self.engine, self.calls, self.is_drained);
        let rounds = self.rounds + usize::from(calls > self.calls_before_round);
        // Arm the hook before looking, so that a push either fires it or shows in `remaining`.
        drop(self);
        let remaining = !is_drained && {
            engine.collect();
            engine.has_ready()
        };
        Flushed { calls, rounds, remaining }
    }
}

impl<C: ?Sized> Drop for Flush<'_, C> {
    fn drop(&mut self) {
        let engine = self.engine;
        engine.is_flushing.set(false);
        engine.lane.end_flush();
        engine.retire_lingering();
        engine.release_idle(self.calls);
        engine.needs_flush.set(engine.has_ready());
        engine.arm();
    }
}
