//! One scope's time and frames, and the waits that are measured by them.

use std::cell::Cell;
use std::rc::Rc;
use std::time::Duration;

use super::base::Clock;
use super::rate::{FRACTION_BITS, MAX_BASE_TIME, MAX_TIME, Nanos, Rate};
use super::wait::{DueTime, NEXT_FRAME, Until, Wait, WaitState, split};
use crate::collections::{InScope, List};
use crate::raw::{Owner, Shared};

/// The readings at the last change of pace. Later ones are computed from these, so a frame does no
/// work for a scope, and rounding errors do not add up.
#[derive(Clone, Copy, Default)]
struct Anchor {
    base_time: Nanos,
    /// With its fraction.
    time: u128,
    delta: Nanos,
    base_frame: u64,
    frame: u64,
}

pub(crate) struct ScopeClock<S> {
    clock: Rc<Clock<S>>,
    pub(crate) owner: Owner,
    /// By itself or through an ancestor.
    is_paused: Cell<bool>,
    /// Zero during a pause.
    rate: Cell<Rate>,
    anchor: Cell<Anchor>,
    /// At rate one, how far its time is behind the base time. It is only a short cut.
    lag: Cell<Option<i64>>,
    /// Oldest first. A timer stays here until it is run or dropped.
    pub(crate) timers: List<Wait<S>, InScope>,
    pub(crate) sleeps: List<Wait<S>, InScope>,
}

/// `None` above 136 years.
#[inline(always)]
fn short_nanos(delay: Duration) -> Option<u64> {
    let seconds = u64::from(u32::try_from(delay.as_secs()).ok()?);
    Some(seconds * 1_000_000_000 + u64::from(delay.subsec_nanos()))
}

impl<S> ScopeClock<S> {
    pub(crate) fn new(clock: Rc<Clock<S>>, owner: Owner) -> Self {
        let (is_paused, anchor, timers, sleeps) = Default::default();
        Self {
            clock,
            owner,
            is_paused,
            rate: Cell::new(Rate::ONE),
            anchor,
            lag: Cell::new(Some(0)),
            timers,
            sleeps,
        }
    }

    /// A clock that shows the same, and goes at the same pace.
    pub(crate) fn new_child(&self, owner: Owner) -> Self {
        let child = Self::new(self.clock.clone(), owner);
        child.is_paused.set(self.is_paused());
        child.rate.set(self.rate.get());
        child.anchor.set(self.anchor.get());
        child.lag.set(self.lag.get());
        child
    }

    #[inline(always)]
    pub(crate) fn is_paused(&self) -> bool {
        self.is_paused.get()
    }

    /// Its time, with the fraction, at a base time that is not before the anchor.
    #[inline(never)]
    fn exact_time_at(&self, base_time: Nanos) -> u128 {
        let Anchor { base_time: since, time, .. } = self.anchor.get();
        time.saturating_add(self.rate.get().apply(base_time - since)).min(MAX_TIME << FRACTION_BITS)
    }

    #[inline(always)]
    fn time_at(&self, base_time: Nanos) -> Nanos {
        self.short_time_at(base_time)
            .map_or_else(|| self.exact_time_at(base_time) >> FRACTION_BITS, Nanos::from)
    }

    /// `None` unless its rate is one, and both times are under 584 years.
    #[inline(always)]
    fn short_time_at(&self, base_time: Nanos) -> Option<u64> {
        u64::try_from(base_time).ok()?.checked_add_signed(self.lag.get()?.checked_neg()?)
    }

    #[inline(always)]
    pub(crate) fn now(&self) -> Nanos {
        self.time_at(self.clock.now())
    }

    /// The latest deadline that counts as reached: `now`, plus the slack.
    #[inline]
    pub(crate) fn reached(&self) -> Nanos {
        self.time_at(self.clock.horizon())
    }

    /// Once the queue is dropped, every deadline counts as reached.
    #[inline]
    pub(crate) fn has_reached(&self, deadline: Nanos) -> bool {
        deadline <= self.reached() || self.clock.is_stopped()
    }

    /// Its time after `delay`. Saturates.
    #[inline(always)]
    pub(crate) fn after(&self, delay: Duration) -> Nanos {
        let short = || self.short_time_at(self.clock.now())?.checked_add(short_nanos(delay)?);
        short().map_or_else(|| MAX_TIME.min(self.now() + delay.as_nanos()), Nanos::from)
    }

    /// How far the last `advance` moved `now`.
    pub(crate) fn delta(&self) -> Nanos {
        // Stopping the clock counts as a frame, but is no `advance`.
        let last_advance = self.clock.frame() - u64::from(self.clock.is_stopped());
        match self.anchor.get() {
            anchor if anchor.base_frame >= last_advance => anchor.delta,
            _ => self.now() - self.time_at(self.clock.previous()),
        }
    }

    /// Counts the frames that began while it was not paused.
    #[inline(always)]
    pub(crate) fn frame(&self) -> u64 {
        let Anchor { base_frame, frame, .. } = self.anchor.get();
        if self.is_paused() { frame } else { frame + (self.clock.frame() - base_frame) }
    }

    /// Changes its pace from the next `advance` on, also for the waits that have begun.
    pub(crate) fn set_pace(&self, is_paused: bool, scale: f64) {
        let rate = if is_paused { Rate::ZERO } else { Rate::new(scale) };
        if (is_paused, rate) == (self.is_paused(), self.rate.get()) {
            return;
        }
        let (base_time, base_frame) = (self.clock.now(), self.clock.frame());
        let (time, delta, frame) = (self.exact_time_at(base_time), self.delta(), self.frame());
        self.anchor.set(Anchor { base_time, time, delta, base_frame, frame });
        self.is_paused.set(is_paused);
        self.rate.set(rate);
        self.lag.set(
            i64::try_from(base_time as i128 - (time >> FRACTION_BITS) as i128)
                .ok()
                .filter(|_| rate == Rate::ONE),
        );
        for wait in self.timers.iter().chain(self.sleeps.iter()) {
            if wait.state.get() == WaitState::Pending {
                self.clock.wheel.remove(&wait);
                self.hang(&wait);
            }
        }
    }

    /// Starts a timer that nothing else points to.
    #[inline(always)]
    pub(crate) fn start_timer(&self, timer: &mut Shared<Wait<S>>, delay: Duration) {
        let base_time = u64::try_from(self.clock.now()).ok();
        let due = || base_time?.checked_add(short_nanos(delay).filter(|&nanos| nanos > 0)?);
        if let (Some(due), Some(lag)) = (due(), self.lag.get()) {
            // At rate one, the delay is the same in base time.
            self.fill_in(timer, split(Nanos::from(due).wrapping_add_signed(-i128::from(lag))));
            self.hang_at(timer, due.into(), 0);
        } else {
            self.start_unusual_timer(timer, delay);
        }
        self.timers.push(timer);
    }

    #[inline(never)]
    fn start_unusual_timer(&self, timer: &mut Shared<Wait<S>>, delay: Duration) {
        self.fill_in(timer, split(self.after(delay)));
        self.hang(timer);
    }

    #[inline(always)]
    pub(crate) fn start_sleep(&self, deadline: Until) -> Shared<Wait<S>> {
        let mut sleep = self.clock.spare_sleep();
        let deadline = match deadline {
            Until::NextFrame => NEXT_FRAME,
            Until::At(time) => split(time),
        };
        self.fill_in(&mut sleep, deadline);
        match self.short_due(sleep.deadline()) {
            Some(due) => self.hang_at(&sleep, due.into(), 0),
            None => self.hang(&sleep),
        }
        self.sleeps.push(&sleep);
        sleep
    }

    /// Ends a sleep, due or not. Its waker and sleeper must have been taken.
    #[inline(always)]
    pub(crate) fn end_sleep(&self, mut sleep: Shared<Wait<S>>) {
        self.clock.wheel.remove(&sleep);
        self.sleeps.remove(&sleep);
        if sleep.get_mut().is_some() && !self.clock.is_stopped() {
            self.clock.spare_sleeps.push(sleep);
        }
    }

    #[inline(always)]
    fn fill_in(&self, wait: &mut Shared<Wait<S>>, deadline: [u64; 2]) {
        let fields = wait.get_mut().expect("a spare wait is not shared");
        (fields.deadline, fields.owner) = (deadline, self.owner);
        fields.serial = self.clock.take_serial();
        fields.state.set(WaitState::Pending);
    }

    /// The base time of a deadline that lies ahead, in the common case.
    #[inline(always)]
    fn short_due(&self, deadline: Nanos) -> Option<u64> {
        let due = u64::try_from(deadline).ok()?.checked_add_signed(self.lag.get()?)?;
        (Nanos::from(due) > self.clock.now()).then_some(due)
    }

    /// Puts a wait in the wheel, unless it will never be due at this pace.
    #[inline(never)]
    fn hang(&self, wait: &Shared<Wait<S>>) {
        let (deadline, base_time, now) = (wait.deadline(), self.clock.now(), self.now());
        let (due, overshoot) = match self.rate.get() {
            _ if self.is_paused() => return,
            // These come before all timers and sleeps.
            _ if wait.is_only_for_next_frame() => (0, u32::MAX.into()),
            _ if deadline <= now => (base_time, now - deadline),
            Rate::ONE => (MAX_BASE_TIME.min(base_time + (deadline - now)), 0),
            Rate::ZERO => return,
            rate => {
                let Anchor { base_time, time, .. } = self.anchor.get();
                let due = MAX_BASE_TIME
                    .min(base_time + rate.time_to_cover((deadline << FRACTION_BITS) - time));
                (due, self.time_at(due).saturating_sub(deadline))
            }
        };
        self.hang_at(wait, due, overshoot.try_into().unwrap_or(u32::MAX));
    }

    #[inline(always)]
    fn hang_at(&self, wait: &Shared<Wait<S>>, due: Nanos, overshoot: u32) {
        wait.due.set(DueTime { low: due as u64, high: (due >> 64) as u32, overshoot });
        self.clock.wheel.insert(wait, due);
    }
}
