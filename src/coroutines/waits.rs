//! The insides of the futures that a `Co` makes.
//!
//! When a coroutine awaits its own wait directly, ending the wait takes no waker and no lock.
//! Anything else, such as a combinator with wakers of its own, is woken through its waker.

use std::task::{Poll, Waker};

use super::coroutine::{Coroutine, Timer};
use crate::raw::Shared;
use crate::time::{MAX_TIME, Nanos, Until, WaitState};

/// A wait for a later frame of a scope, and perhaps for a time of that scope.
pub(crate) struct TimeWait {
    /// The one whose `Co` made it.
    coroutine: Shared<Coroutine>,
    /// It does not end in this frame.
    made_in: u64,
    deadline: Until,
    /// Its entry in the clock, from the first poll that finds it pending.
    sleep: Option<Shared<Timer>>,
}

impl TimeWait {
    #[inline]
    pub(crate) fn new(coroutine: &Shared<Coroutine>, deadline: Until) -> Self {
        let made_in = coroutine.time().frame();
        Self { coroutine: coroutine.clone(), made_in, deadline, sleep: None }
    }

    pub(crate) fn deadline(&self) -> Until {
        self.deadline
    }

    #[inline]
    fn is_over(&self) -> bool {
        let time = self.coroutine.time();
        match (&self.sleep, self.deadline) {
            (Some(sleep), _) => sleep.state.get() == WaitState::Due,
            (None, _) if time.frame() == self.made_in => false,
            (None, Until::At(deadline)) => time.has_reached(deadline),
            (None, Until::NextFrame) => true,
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
        // It stays over, even if a later scale shortens the slack.
        self.deadline = Until::NextFrame;
        Poll::Ready(())
    }

    fn wait_on(&mut self, waker: &Waker) -> Poll<()> {
        // First, as cloning a waker is user code, which might start a frame.
        let other = (!self.coroutine.is_polled_with(waker)).then(|| waker.clone());
        if self.is_over() {
            return self.finish();
        }
        let Self { coroutine, deadline, sleep, .. } = self;
        let sleep = sleep.get_or_insert_with(|| coroutine.time().start_sleep(*deadline));
        sleep.sleeper().set(other.is_none().then(|| coroutine.clone()));
        drop(sleep.waker.replace(other));
        Poll::Pending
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
    },
    Indirect(Box<TimeWait>),
}

impl FrameWait {
    #[inline(always)]
    pub(crate) fn new(coroutine: &Shared<Coroutine>) -> Self {
        Self::Direct { coroutine: coroutine.clone(), made_in: coroutine.frame(), is_counted: false }
    }

    #[inline(always)]
    pub(crate) fn poll(&mut self, waker: &Waker) -> Poll<()> {
        if let Self::Direct { coroutine, made_in, is_counted } = self {
            if coroutine.frame() != *made_in {
                *is_counted = false;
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
        if let Self::Direct { coroutine, .. } = self {
            *self = Self::Indirect(Box::new(TimeWait::new(coroutine, Until::NextFrame)));
        }
        let Self::Indirect(wait) = self else { unreachable!("it was just made so") };
        wait.poll(waker)
    }
}

impl Drop for FrameWait {
    #[inline(always)]
    fn drop(&mut self) {
        if let Self::Direct { coroutine, made_in, is_counted: true } = self {
            coroutine.remove_frame_wait(*made_in);
        }
    }
}

/// Evenly spaced times of a scope.
pub(crate) struct Grid {
    coroutine: Shared<Coroutine>,
    period: Nanos,
    /// The latest point that has been counted, and the frame in which that happened.
    counted_to: Nanos,
    counted_in: u64,
}

impl Grid {
    pub(crate) fn new(coroutine: &Shared<Coroutine>, period: Nanos) -> Self {
        let (counted_to, counted_in) = (coroutine.time().now(), coroutine.time().frame());
        Self { coroutine: coroutine.clone(), period, counted_to, counted_in }
    }

    pub(crate) fn period(&self) -> Nanos {
        self.period
    }

    /// A wait for the first point that has not been counted.
    pub(crate) fn wait(&self) -> TimeWait {
        let deadline = match self.period {
            0 => self.coroutine.time().now(),
            period => MAX_TIME.min(self.counted_to + period),
        };
        let mut wait = TimeWait::new(&self.coroutine, Until::At(deadline));
        wait.made_in = self.counted_in;
        wait
    }

    /// Counts the points that have been passed, once a `wait` is over.
    pub(crate) fn count(&mut self) -> u32 {
        let time = self.coroutine.time();
        let passed = time.reached().saturating_sub(self.counted_to);
        let periods =
            if passed < 2 * self.period { 1 } else { passed.checked_div(self.period).unwrap_or(1) };
        self.counted_to = MAX_TIME.min(self.counted_to + periods * self.period);
        self.counted_in = time.frame();
        periods.try_into().unwrap_or(u32::MAX)
    }
}
