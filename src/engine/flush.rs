//! Runs the lane's calls and the ready jobs in order, one round after another.

use super::Engine;
use super::job::{Status, Work};
use crate::{Flushed, Runaway};

/// Decides after each call whether to go on. Without one, calls run in unbroken stretches.
pub(crate) type Predicate<'a, 'f, C> = Option<&'a mut (dyn FnMut(&C) -> bool + 'f)>;

/// One flush in progress. Dropping it ends the flush, also when a call panics.
struct Flush<'a, C: ?Sized + 'static> {
    engine: &'a Engine<C>,
    calls: usize,
    rounds: usize,
    /// The number of calls at which the flush stops.
    most_calls: usize,
    /// Set when the predicate says no.
    stopped: bool,
}

impl<C: ?Sized> Engine<C> {
    #[inline]
    fn is_idle(&self) -> bool {
        // A traced flush always takes the long way, which opens its span.
        !(cfg!(feature = "tracing") || self.dirty.get() || self.hub.has_news())
    }

    #[inline]
    pub(crate) fn flush(
        &self,
        context: &mut C,
        predicate: Predicate<'_, '_, C>,
    ) -> Result<Flushed, Runaway> {
        if self.is_idle() { Ok(Flushed::default()) } else { self.flush_all(context, predicate) }
    }

    #[inline]
    pub(crate) fn flush_once(&self, context: &mut C) -> Flushed {
        if self.is_idle() { Flushed::default() } else { self.flush_front(context) }
    }

    #[inline(never)]
    fn flush_front(&self, context: &mut C) -> Flushed {
        let _span = self.tracer.flush();
        let mut flush = Flush::begin(self);
        flush.round(context, &mut None, false);
        flush.end()
    }

    #[inline(never)]
    fn flush_all(
        &self,
        context: &mut C,
        mut predicate: Predicate<'_, '_, C>,
    ) -> Result<Flushed, Runaway> {
        let _span = self.tracer.flush();
        let mut flush = Flush::begin(self);
        // What waited at the start does not count as a runaway.
        flush.round(context, &mut predicate, false);
        flush.most_calls = flush.calls.saturating_add(self.runaway_limit);
        while !flush.stopped {
            if !self.finds_more() {
                return Ok(flush.counts(false));
            }
            if flush.calls == flush.most_calls {
                return Err(self.runaway(flush.end().calls));
            }
            flush.round(context, &mut predicate, true);
        }
        Ok(flush.end())
    }

    /// Whether another round has work. If not, the hook is armed, and no push has slipped past it.
    fn finds_more(&self) -> bool {
        self.pull();
        self.has_ready() || {
            self.arm();
            self.pull();
            self.has_ready()
        }
    }

    fn arm(&self) {
        // Whatever disarms the hook also leaves news.
        if self.pulled.take() || self.hub.has_news() {
            self.hub.arm();
        }
    }

    #[cold]
    fn runaway(&self, calls: usize) -> Runaway {
        let mut census = self.count_plain_calls();
        self.jobs.borrow().describe_ready(&mut census);
        let runaway = Runaway { calls, report: census.by_count() };
        self.tracer.runaway(&runaway);
        runaway
    }

    /// Runs the round's jobs that come before the lane's call at `lane_start`, but at most
    /// `budget`, which is not zero.
    #[inline(never)]
    fn run_jobs(&self, context: &mut C, lane_start: u64, budget: usize) -> usize {
        let (mut left, frame) = (budget, self.clock.frame());
        self.context.lend(context, || {
            let mut jobs = self.jobs.borrow_mut();
            while let Some(turn) = jobs.line.pop(lane_start) {
                match turn {
                    Some(coroutine) if coroutine.status.get() == Status::Doomed => {
                        jobs.line.skipped_one();
                        continue;
                    }
                    Some(coroutine) => {
                        drop(jobs);
                        let waits_a_frame = self.resume(&coroutine, frame);
                        jobs = self.jobs.borrow_mut();
                        if waits_a_frame {
                            jobs.frame_waiters.push(coroutine);
                        }
                    }
                    None => {
                        let Some(index) = jobs.start_call() else { continue };
                        drop(jobs);
                        self.run_call(index);
                        jobs = self.jobs.borrow_mut();
                    }
                }
                left -= 1;
                if left == 0 {
                    break;
                }
            }
            jobs.line.rewind();
        });
        self.lane.running.clear();
        budget - left
    }

    #[inline(never)]
    fn run_call(&self, index: u32) {
        // This frees its key.
        let job = self.remove_job(index);
        self.lane.running.set(job.scope.index);
        if let Work::Call(call, _) = job.work {
            self.context.borrow(|context| call.call(context));
        }
    }
}

impl<'a, C: ?Sized> Flush<'a, C> {
    fn begin(engine: &'a Engine<C>) -> Self {
        engine.flushing.set(true);
        engine.pull();
        Self { engine, calls: 0, rounds: 0, most_calls: usize::MAX, stopped: false }
    }

    /// Flips the buffers, and runs what was waiting. With `may_flip`, the lane may run further
    /// rounds by itself while it has no jobs to merge with.
    fn round(&mut self, context: &mut C, predicate: &mut Predicate<'_, '_, C>, may_flip: bool) {
        let Engine { lane, jobs, .. } = self.engine;
        lane.flip();
        jobs.borrow_mut().line.start_round();
        let calls_before = self.calls;
        while self.calls < self.most_calls && !self.stopped {
            let budget = if predicate.is_some() { 1 } else { self.most_calls - self.calls };
            let (lane_start, next_job) = (lane.start(), jobs.borrow().line.next_position());
            let until = next_job.unwrap_or(lane.flipped_at());
            let calls = if lane_start < until {
                let may_flip = may_flip && jobs.borrow().line.is_empty();
                let ran = lane.run(context, until, budget, may_flip);
                self.rounds += ran.flips;
                ran.calls
            } else if next_job.is_some() {
                self.engine.run_jobs(context, lane_start, budget)
            } else {
                break;
            };
            self.calls += calls;
            if let (Some(predicate), 1..) = (predicate.as_mut(), calls) {
                self.stopped = !predicate(context);
            }
        }
        self.rounds += usize::from(self.calls > calls_before);
    }

    fn counts(&self, remaining: bool) -> Flushed {
        Flushed { calls: self.calls, rounds: self.rounds, remaining }
    }

    /// Ends a flush that may have left work.
    fn end(self) -> Flushed {
        let (engine, counts) = (self.engine, self.counts(false));
        // Arm the hook before looking, so that a push either fires it or shows in `remaining`.
        drop(self);
        engine.pull();
        Flushed { remaining: engine.has_ready(), ..counts }
    }
}

impl<C: ?Sized> Drop for Flush<'_, C> {
    fn drop(&mut self) {
        let engine = self.engine;
        engine.flushing.set(false);
        engine.lane.running.clear();
        engine.retire_lingering();
        engine.release_idle();
        engine.dirty.set(engine.has_ready());
        engine.arm();
    }
}
