//! The insides of the futures that a `Co` makes.
//!
//! When a coroutine awaits its own wait directly, ending the wait takes no waker and no lock.
//! Anything else, such as a combinator with wakers of its own, is woken through its waker.

use std::mem::ManuallyDrop;
use std::task::{Poll, Waker, ready};
use std::time::Duration;

use super::coroutine::{Coroutine, ScopeTime, Timer};
use crate::base::streak;
use crate::raw::Shared;
use crate::time::{NEVER, NEXT_FRAME, Nanos, WaitState, deadline_after};

/// In place of a step: the wait began in the turn of an earlier deadline, and may end in any.
const CHAINS: u64 = u64::MAX;

/// A wait for a time of a scope, or for its next frame.
pub(crate) struct TimeWait {
    /// The one whose `Co` made it.
    coroutine: Shared<Coroutine>,
    /// It does not end in this step; or in this frame, if it waits for the next.
    made_in: u64,
    deadline: Nanos,
    /// Its entry in the clock, from the first poll that finds it pending.
    sleep: Option<Shared<Timer>>,
}

impl TimeWait {
    #[inline(always)]
    pub(crate) fn after(coroutine: &Shared<Coroutine>, delay: Duration) -> Self {
        let time = coroutine.time();
        Self::new(coroutine, time.after(delay), time.chains(delay))
    }

    pub(crate) fn until(coroutine: &Shared<Coroutine>, deadline: Nanos) -> Self {
        let time = coroutine.time();
        Self::new(coroutine, deadline, time.is_carried() && deadline > time.origin())
    }

    #[inline(always)]
    fn new(coroutine: &Shared<Coroutine>, deadline: Nanos, chains: bool) -> Self {
        let made_in = if chains { CHAINS } else { coroutine.time().step() };
        Self { coroutine: coroutine.clone(), made_in, deadline, sleep: None }
    }

    fn for_next_frame(coroutine: &Shared<Coroutine>) -> Self {
        let made_in = coroutine.time().frame();
        Self { coroutine: coroutine.clone(), made_in, deadline: NEXT_FRAME, sleep: None }
    }

    pub(crate) fn time(&self) -> &ScopeTime {
        self.coroutine.time()
    }

    pub(crate) fn deadline(&self) -> Nanos {
        self.deadline
    }

    /// Whether it has been polled, and waits only for its deadline's turn.
    #[inline]
    pub(crate) fn is_due(&self) -> bool {
        self.sleep.as_ref().is_some_and(|sleep| matches!(sleep.state.get(), WaitState::Due))
    }

    #[inline(always)]
    fn is_over(&self) -> bool {
        let time = || self.coroutine.time();
        match (&self.sleep, self.deadline) {
            (Some(sleep), _) => matches!(sleep.state.get(), WaitState::Over),
            (None, NEXT_FRAME) => time().frame() != self.made_in,
            (None, deadline) => time().step() != self.made_in && time().has_passed(deadline),
        }
    }

    #[inline]
    pub(crate) fn poll(&mut self, waker: &Waker) -> Poll<()> {
        if self.sleep.is_some() && self.is_over() {
            return self.finish();
        }
        self.wait_on(waker)
    }

    #[inline(always)]
    fn finish(&mut self) -> Poll<()> {
        self.end();
        // It stays over, even if a later step or scale shortens the leeway.
        (self.deadline, self.made_in) = (NEXT_FRAME, u64::MAX);
        Poll::Ready(())
    }

    fn wait_on(&mut self, waker: &Waker) -> Poll<()> {
        // First, as cloning a waker is user code, which might start a frame.
        let other = (!self.coroutine.is_polled_with(waker)).then(|| waker.clone());
        if self.is_over() {
            if self.deadline == NEXT_FRAME {
                // It may have ended before, and is then always ready.
                ready!(streak::pass(waker));
            }
            return self.finish();
        }
        let Self { coroutine, made_in, deadline, sleep } = self;
        let time = coroutine.time();
        let sleep =
            sleep.get_or_insert_with(|| time.start_sleep(*deadline, *made_in != time.step()));
        sleep.sleeper().set(coroutine.is_polled().then(|| coroutine.clone()));
        drop(sleep.waker.replace(other));
        Poll::Pending
    }

    /// The present step of its scope.
    pub(crate) fn step(&self) -> u64 {
        self.coroutine.time().step()
    }

    /// Takes it out of the clock.
    #[inline]
    pub(crate) fn end(&mut self) {
        if let Some(sleep) = self.sleep.take() {
            let _dropped_last = (sleep.sleeper().take(), sleep.waker.take());
            self.coroutine.time().end_sleep(sleep);
        }
    }
}

impl Drop for TimeWait {
    #[inline]
    fn drop(&mut self) {
        self.end();
    }
}

/// A wait for the next frame. It is small, as most coroutines hold one.
pub(crate) enum FrameWait {
    /// While its own coroutine awaits it, it only adds to that one's count of frame waits.
    Direct {
        coroutine: Shared<Coroutine>,
        made_in: u32,
        is_counted: bool,
        /// Its scope's stamp when it was made.
        began: u64,
    },
    /// `None` only while it is dropped, which keeps that rare code out of every coroutine's loop.
    Indirect(ManuallyDrop<Option<Box<(TimeWait, u64)>>>),
}

impl FrameWait {
    #[inline(always)]
    pub(crate) fn new(coroutine: &Shared<Coroutine>) -> Self {
        let (began, made_in) = (coroutine.time().stamp(), coroutine.frame());
        Self::Direct { coroutine: coroutine.clone(), made_in, is_counted: false, began }
    }

    #[inline(always)]
    pub(crate) fn poll(&mut self, waker: &Waker) -> Poll<()> {
        if let Self::Direct { coroutine, made_in, is_counted, began } = self {
            if !coroutine.is_polled() {
                return self.poll_indirectly(waker);
            }
            if coroutine.frame() != *made_in {
                if !*is_counted {
                    return self.poll_indirectly(waker);
                }
                *is_counted = false;
                coroutine.end_frame_wait(*began);
                return Poll::Ready(());
            }
            if coroutine.is_polled_with(waker) && (*is_counted || coroutine.add_frame_wait()) {
                *is_counted = true;
                return Poll::Pending;
            }
        }
        self.poll_indirectly(waker)
    }

    #[cold]
    #[inline(never)]
    fn poll_indirectly(&mut self, waker: &Waker) -> Poll<()> {
        if let Self::Direct { coroutine, made_in, began, .. } = self {
            if coroutine.frame() != *made_in {
                // It may have ended before, and is then always ready.
                return streak::pass(waker).map(|()| coroutine.end_frame_wait(*began));
            }
            let boxed = Box::new((TimeWait::for_next_frame(coroutine), *began));
            *self = Self::Indirect(ManuallyDrop::new(Some(boxed)));
        }
        let Self::Indirect(boxed) = self else { unreachable!("it was just made so") };
        let (wait, began) = boxed.as_deref_mut().expect("only its drop empties it");
        wait.poll(waker).map(|()| wait.coroutine.end_frame_wait(*began))
    }
}

impl Drop for FrameWait {
    #[inline(always)]
    fn drop(&mut self) {
        #[cold]
        #[inline(never)]
        fn drop_indirect(_: Option<Box<(TimeWait, u64)>>) {}

        match self {
            Self::Direct { is_counted: false, .. } => {}
            Self::Direct { coroutine, made_in, .. } => coroutine.remove_frame_wait(*made_in),
            Self::Indirect(boxed) => drop_indirect(boxed.take()),
        }
    }
}

/// Evenly spaced times of a scope.
pub(crate) struct Grid {
    /// It waits for the first point that has not been counted.
    wait: TimeWait,
    period: Duration,
}

impl Grid {
    pub(crate) fn new(first: TimeWait, period: Duration) -> Self {
        Self { wait: first, period }
    }

    pub(crate) fn period(&self) -> Duration {
        self.period
    }

    /// Gives the number of points that have been passed, once there is one.
    #[inline]
    pub(crate) fn poll(&mut self, waker: &Waker) -> Poll<u32> {
        if self.period.is_zero() && self.wait.sleep.is_none() {
            // There is no grid, so it falls due like a sleep of no time.
            self.wait.deadline = self.wait.deadline.max(self.wait.coroutine.time().now());
        }
        let point = self.wait.deadline;
        self.wait.poll(waker).map(|()| self.count(point))
    }

    /// Takes it out of the clock until the next poll.
    #[inline]
    pub(crate) fn stop_waiting(&mut self) {
        self.wait.end();
    }

    fn count(&mut self, point: Nanos) -> u32 {
        let (time, period) = (self.wait.coroutine.time(), self.period.as_nanos());
        let passed =
            if time.is_carried() { time.origin() } else { time.horizon() }.saturating_sub(point);
        let more = if passed < period { 0 } else { passed.checked_div(period).unwrap_or(0) };
        self.wait.deadline = deadline_after(NEVER.min(point + more * period), self.period);
        self.wait.made_in = if time.chains(self.period) { CHAINS } else { time.step() };
        (more + 1).try_into().unwrap_or(u32::MAX)
    }
}
