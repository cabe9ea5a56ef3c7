//! One scope's time and frames, and the waits that are measured by them.

use std::cell::Cell;
use std::ops::Range;
use std::rc::Rc;
use std::time::Duration;

use super::base::Clock;
use super::rate::{END_OF_TIME, NEVER, Nanos, Rate, deadline_after, to_duration};
use super::step::{MOST_LEEWAY, MOST_SURPLUS};
use super::wait::{Wait, WaitState};
use crate::collections::{InScope, List};
use crate::raw::{Owner, Shared};

/// The readings at the last change of pace. Later ones are computed from these, so a frame does no
/// work for a scope, and rounding errors do not add up.
#[derive(Clone, Copy, Default)]
struct Anchor {
    base_time: Nanos,
    time: Nanos,
    fraction: u64,
    base_frames: u64,
    delta: Nanos,
    /// The part of the next frame's delta that had passed.
    delta_so_far: Nanos,
}

pub(crate) struct ScopeClock<S> {
    clock: Rc<Clock<S>>,
    pub(crate) owner: Owner,
    /// By itself or through an ancestor.
    is_paused: Cell<bool>,
    /// The base time in which its own moves by `MOST_LEEWAY`, and no more than that.
    leeway: Cell<u16>,
    /// Zero during a pause.
    rate: Cell<Rate>,
    anchor: Cell<Anchor>,
    /// During a pause, how many it has had. Otherwise, how many it has missed.
    frames: Cell<u64>,
    steps: Cell<u64>,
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
        let (is_paused, anchor, frames, steps, timers, sleeps) = Default::default();
        Self {
            clock,
            owner,
            is_paused,
            rate: Cell::new(Rate::ONE),
            leeway: Cell::new(MOST_LEEWAY),
            anchor,
            frames,
            steps,
            lag: Cell::new(Some(0)),
            timers,
            sleeps,
        }
    }

    /// Makes a clock that has no waits show the same as `parent`, and go at the same pace.
    #[inline(always)]
    pub(crate) fn follow(&mut self, parent: &Self, owner: Owner) {
        self.owner = owner;
        self.is_paused.set(parent.is_paused.get());
        self.rate.set(parent.rate.get());
        self.anchor.set(parent.anchor.get());
        self.leeway.set(parent.leeway.get());
        self.frames.set(parent.frames.get());
        self.steps.set(parent.steps.get());
        self.lag.set(parent.lag.get());
    }

    pub(crate) fn queue_clock(&self) -> &Rc<Clock<S>> {
        &self.clock
    }

    #[inline(always)]
    pub(crate) fn is_paused(&self) -> bool {
        self.is_paused.get()
    }

    /// How far it has moved from the anchor by a base time that is not before that.
    #[inline(never)]
    fn moved_by(&self, base_time: Nanos) -> (Nanos, u64) {
        let Anchor { base_time: since, fraction, .. } = self.anchor.get();
        self.rate.get().apply(base_time - since, fraction)
    }

    #[inline(always)]
    fn time_at(&self, base_time: Nanos) -> Nanos {
        let long = || END_OF_TIME.min(self.anchor.get().time + self.moved_by(base_time).0);
        self.short_time_at(base_time).map_or_else(long, Nanos::from)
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

    /// The latest deadline that counts as reached: `now`, plus the leeway.
    #[inline]
    pub(crate) fn reached(&self) -> Nanos {
        self.time_at(self.clock.horizon(self.leeway.get()))
    }

    /// Once the queue is dropped, every deadline counts as reached.
    #[inline]
    pub(crate) fn has_reached(&self, deadline: Nanos) -> bool {
        deadline <= self.reached() || self.clock.is_stopped()
    }

    /// The deadline that lies `delay` ahead.
    #[inline(always)]
    pub(crate) fn after(&self, delay: Duration) -> Nanos {
        let short = || self.short_time_at(self.clock.now())?.checked_add(short_nanos(delay)?);
        short().map_or_else(|| deadline_after(self.now(), delay), Nanos::from)
    }

    /// How far the last frame moved `now`.
    pub(crate) fn delta(&self) -> Nanos {
        // Stopping the clock counts as a frame, but has no delta.
        let frames = self.clock.frames() - u64::from(self.clock.is_stopped());
        match self.anchor.get() {
            anchor if anchor.base_frames >= frames => anchor.delta,
            _ => self.delta_over(self.clock.last_delta()),
        }
    }

    /// `span` is the base time that a frame covers. It does not end before the anchor.
    fn delta_over(&self, span: Range<Nanos>) -> Nanos {
        match self.anchor.get() {
            _ if self.rate.get() == Rate::ONE && span.start >= self.anchor.get().base_time => {
                span.end - span.start
            }
            anchor if span.start < anchor.base_time => {
                anchor.delta_so_far.saturating_add(self.moved_by(span.end).0)
            }
            _ => self.moved_by(span.end).0 - self.moved_by(span.start).0,
        }
    }

    /// The low bits of `now`, which is all that a wait for the next frame keeps.
    #[inline(always)]
    pub(crate) fn stamp(&self) -> u64 {
        #[inline(never)]
        fn scaled<S>(this: &ScopeClock<S>) -> u64 {
            this.now() as u64
        }
        let plain = |lag| (self.clock.now() as u64).wrapping_sub(lag as u64);
        self.lag.get().map_or_else(|| scaled(self), plain)
    }

    /// Notes that a wait for the next frame ends, which `began` at that stamp.
    #[inline(always)]
    pub(crate) fn end_frame_wait(&self, began: u64) {
        self.clock.frame_wait_began.set(began);
    }

    /// How long that wait took, if it was one of this scope's.
    #[inline]
    pub(crate) fn length_of_frame_wait(&self) -> Nanos {
        let length = self.stamp().wrapping_sub(self.clock.frame_wait_began.get()).into();
        // Stamps wrap after 584 years, and one frame may be longer than that.
        let may_have_wrapped = self.now() > u64::MAX.into();
        if may_have_wrapped && self.delta() > u64::MAX.into() { self.delta() } else { length }
    }

    /// Counts the frames that began while it was not paused.
    #[inline(always)]
    pub(crate) fn frame(&self) -> u64 {
        if self.is_paused() { self.frames.get() } else { self.clock.frames() - self.frames.get() }
    }

    /// Counts the steps that began while it was not paused.
    #[inline(always)]
    pub(crate) fn step(&self) -> u64 {
        if self.is_paused() { self.steps.get() } else { self.clock.steps() - self.steps.get() }
    }

    /// The most that rounded-up steps can have added to its time since its step `since`.
    pub(crate) fn surplus_since(&self, since: u64) -> Nanos {
        let steps = if self.clock.is_step_rounded_up() { self.step() - since } else { 0 };
        Nanos::from(steps) * Nanos::from(MOST_SURPLUS)
    }

    /// Changes its pace from now on, also for the waits that have begun.
    pub(crate) fn set_pace(&self, is_paused: bool, scale: f64) {
        let rate = if is_paused { Rate::ZERO } else { Rate::new(scale) };
        if (is_paused, rate) == (self.is_paused(), self.rate.get()) {
            return;
        }
        let base_time = self.clock.now();
        let (moved, fraction) = self.moved_by(base_time);
        let time = END_OF_TIME.min(self.anchor.get().time + moved);
        self.anchor.set(Anchor {
            base_time,
            time,
            fraction,
            base_frames: self.clock.frames(),
            delta: self.delta(),
            delta_so_far: self.delta_over(self.clock.next_delta_from()..base_time),
        });
        if self.is_paused.replace(is_paused) != is_paused {
            self.frames.set(self.clock.frames() - self.frames.get());
            self.steps.set(self.clock.steps() - self.steps.get());
        }
        self.rate.set(rate);
        self.leeway.set((f64::from(MOST_LEEWAY) / scale.max(1.0)) as u16);
        let lag = i64::try_from(base_time as i128 - time as i128).ok();
        self.lag.set(lag.filter(|_| rate == Rate::ONE));
        for wait in self.timers.iter().chain(self.sleeps.iter()) {
            if wait.state.get() == WaitState::Pending {
                self.clock.unhang(&wait);
                self.hang(&wait);
            }
        }
        if !self.sleeps.is_empty() {
            self.clock.make_room_for_sleeps();
        }
    }

    /// Starts a timer that nothing else points to.
    #[inline(always)]
    pub(crate) fn start_timer(&self, timer: &mut Shared<Wait<S>>, delay: Duration) {
        let base_time = u64::try_from(self.clock.now()).ok();
        let due = || base_time?.checked_add(short_nanos(delay).filter(|&nanos| nanos > 0)?);
        if let (Some(due), Some(lag)) = (due(), self.lag.get()) {
            // At rate one, the delay is the same in base time.
            self.fill_in(timer, Nanos::from(due).wrapping_add_signed(-i128::from(lag)));
            self.hang_at(timer, due.into(), 0, MOST_LEEWAY);
        } else {
            self.start_unusual_timer(timer, delay);
        }
        self.timers.push(timer);
    }

    #[inline(never)]
    fn start_unusual_timer(&self, timer: &mut Shared<Wait<S>>, delay: Duration) {
        self.fill_in(timer, self.after(delay));
        self.hang(timer);
    }

    pub(crate) fn time_left(&self, timer: &Wait<S>) -> Duration {
        to_duration(timer.deadline().saturating_sub(self.now()))
    }

    /// Gives a waiting timer a new deadline, once the caller has taken it out of the ready queue.
    pub(crate) fn move_timer(&self, timer: &Shared<Wait<S>>, delay: Duration) {
        self.clock.unhang(timer);
        timer.set_deadline(self.after(delay), self.clock.take_serial());
        match timer.state.get() {
            // It is still linked to the others that fell due.
            WaitState::Due | WaitState::Moved => timer.state.set(WaitState::Moved),
            _ => self.hang_again(timer),
        }
    }

    pub(crate) fn hang_again(&self, timer: &Shared<Wait<S>>) {
        timer.state.set(WaitState::Pending);
        self.hang(timer);
    }

    #[inline(always)]
    pub(crate) fn start_sleep(&self, deadline: Nanos) -> Shared<Wait<S>> {
        let mut sleep = self.clock.spare_sleep();
        self.fill_in(&mut sleep, deadline);
        match self.short_due(deadline) {
            Some(due) => self.hang_at(&sleep, due.into(), 0, MOST_LEEWAY),
            None => self.hang(&sleep),
        }
        self.sleeps.push(&sleep);
        sleep
    }

    /// Ends a sleep, due or not. Its waker and sleeper must have been taken.
    #[inline(always)]
    pub(crate) fn end_sleep(&self, mut sleep: Shared<Wait<S>>) {
        self.clock.unhang(&sleep);
        self.sleeps.remove(&sleep);
        if sleep.get_mut().is_some() && !self.clock.is_stopped() {
            self.clock.spare_sleeps.push(sleep);
        }
    }

    #[inline(always)]
    fn fill_in(&self, wait: &mut Shared<Wait<S>>, deadline: Nanos) {
        let fields = wait.get_mut().expect("a spare wait is not shared");
        fields.owner = self.owner;
        fields.set_deadline(deadline, self.clock.take_serial());
        fields.state.set(WaitState::Pending);
    }

    /// The base time of a deadline that lies ahead, in the common case.
    #[inline(always)]
    fn short_due(&self, deadline: Nanos) -> Option<u64> {
        let due = u64::try_from(deadline).ok()?.checked_add_signed(self.lag.get()?)?;
        (Nanos::from(due) > self.clock.now()).then_some(due)
    }

    /// Puts a wait in the clock, unless its time stands still.
    #[inline(never)]
    fn hang(&self, wait: &Shared<Wait<S>>) {
        let (deadline, base_time, now) = (wait.deadline(), self.clock.now(), self.now());
        let (due, overshoot) = match self.rate.get() {
            _ if self.is_paused() => return,
            _ if wait.is_only_for_next_frame() => {
                wait.set_due(0, 0, 0);
                return self.clock.frame_sleeps.insert(wait, 0);
            }
            // It hangs there only to be found when the queue is dropped.
            _ if deadline == NEVER => (NEVER, 0),
            _ if deadline <= now => (base_time, now - deadline),
            Rate::ONE => (base_time + (deadline - now), 0),
            Rate::ZERO => return,
            rate => {
                let Anchor { base_time, time, fraction, .. } = self.anchor.get();
                let due = base_time + rate.time_to_cover(deadline - time, fraction);
                (due, self.time_at(due).saturating_sub(deadline))
            }
        };
        self.hang_at(wait, due, overshoot.try_into().unwrap_or(u32::MAX), self.leeway.get());
    }

    #[inline(always)]
    fn hang_at(&self, wait: &Shared<Wait<S>>, due: Nanos, overshoot: u32, leeway: u16) {
        wait.set_due(due, overshoot, leeway);
        self.clock.wheel.insert(wait, due);
    }
}
