//! One scope's time and frames, and the waits that are measured by them.

use std::cell::Cell;
use std::rc::Rc;

use super::base::Clock;
use super::rate::{FRACTION_BITS, MAX_BASE_TIME, MAX_TIME, Nanos, Rate};
use super::wait::{Deadline, Wait, WaitState, split};
use crate::raw::{Owner, Shared};
use crate::tables::{InScope, List};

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
    /// Oldest first. A timer stays here until it is run or dropped.
    pub(crate) timers: List<Wait<S>, InScope>,
    pub(crate) sleeps: List<Wait<S>, InScope>,
}

impl<S> ScopeClock<S> {
    pub(crate) fn new(clock: Rc<Clock<S>>, owner: Owner) -> Self {
        let (is_paused, anchor, timers, sleeps) = Default::default();
        Self { clock, owner, is_paused, rate: Cell::new(Rate::ONE), anchor, timers, sleeps }
    }

    /// A clock that shows the same, and goes at the same pace.
    pub(crate) fn new_child(&self, owner: Owner) -> Self {
        let child = Self::new(self.clock.clone(), owner);
        child.is_paused.set(self.is_paused());
        child.rate.set(self.rate.get());
        child.anchor.set(self.anchor.get());
        child
    }

    #[inline(always)]
    pub(crate) fn is_paused(&self) -> bool {
        self.is_paused.get()
    }

    /// Its time, with the fraction, at a base time that is not before the anchor.
    #[inline(always)]
    fn exact_time_at(&self, base_time: Nanos) -> u128 {
        let Anchor { base_time: since, time, .. } = self.anchor.get();
        let passed = match self.rate.get() {
            Rate::ONE => (base_time - since) << FRACTION_BITS,
            rate => rate.apply(base_time - since),
        };
        time.saturating_add(passed).min(MAX_TIME << FRACTION_BITS)
    }

    #[inline(always)]
    fn time_at(&self, base_time: Nanos) -> Nanos {
        self.exact_time_at(base_time) >> FRACTION_BITS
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
    #[inline]
    pub(crate) fn after(&self, delay: Nanos) -> Nanos {
        MAX_TIME.min(self.now() + delay)
    }

    /// How far the last `advance` moved `now`.
    pub(crate) fn delta(&self) -> Nanos {
        match self.anchor.get() {
            anchor if anchor.base_frame == self.clock.frame() => anchor.delta,
            _ => self.now() - self.time_at(self.clock.previous()),
        }
    }

    /// Counts the frames that began while it was not paused.
    #[inline]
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
        if is_paused {
            self.clock.note_pause();
        }
        let now = self.now();
        for wait in self.timers.iter().chain(self.sleeps.iter()) {
            if wait.state.get() == WaitState::Pending {
                self.clock.wheel.remove(&wait);
                self.hang(&wait, now);
            }
        }
    }

    /// Starts a timer that nothing else points to.
    #[inline(always)]
    pub(crate) fn start_timer(&self, timer: &mut Shared<Wait<S>>, delay: Nanos) {
        let now = self.now();
        self.start(timer, Deadline::At(MAX_TIME.min(now + delay)), now);
        self.timers.push(timer);
    }

    #[inline]
    pub(crate) fn start_sleep(&self, deadline: Deadline) -> Shared<Wait<S>> {
        let mut sleep = self.clock.spare_sleep();
        self.start(&mut sleep, deadline, self.now());
        self.sleeps.push(&sleep);
        sleep
    }

    /// Ends a sleep, due or not. Its waker and sleeper must have been taken.
    #[inline]
    pub(crate) fn end_sleep(&self, mut sleep: Shared<Wait<S>>) {
        self.clock.wheel.remove(&sleep);
        self.sleeps.remove(&sleep);
        if sleep.get_mut().is_some() && !self.clock.is_stopped() {
            self.clock.spare_sleeps.push(sleep);
        }
    }

    #[inline(always)]
    fn start(&self, wait: &mut Shared<Wait<S>>, deadline: Deadline, now: Nanos) {
        let fields = wait.get_mut().expect("a spare wait is not shared");
        (fields.only_next_frame, fields.deadline) = match deadline {
            Deadline::NextFrame => (true, split(0)),
            Deadline::At(time) => (false, split(time)),
        };
        (fields.serial, fields.owner) = (self.clock.take_serial(), self.owner);
        fields.state.set(WaitState::Pending);
        self.hang(wait, now);
    }

    /// Puts a wait in the wheel, unless it will never be due at this pace.
    #[inline(always)]
    fn hang(&self, wait: &Shared<Wait<S>>, now: Nanos) {
        let (deadline, base_time) = (wait.deadline(), self.clock.now());
        let key = match self.rate.get() {
            _ if self.is_paused() => return,
            // These come before all timers and sleeps.
            _ if wait.only_next_frame => 0,
            _ if deadline <= now => key_for(base_time, now - deadline),
            Rate::ONE => key_for(base_time + (deadline - now), 0),
            Rate::ZERO => return,
            _ => self.scaled_key(deadline),
        };
        wait.key.set(split(key));
        self.clock.wheel.insert(wait);
    }

    #[inline(never)]
    fn scaled_key(&self, deadline: Nanos) -> u128 {
        let Anchor { base_time, time, .. } = self.anchor.get();
        let distance = (deadline << FRACTION_BITS) - time;
        let due = MAX_BASE_TIME.min(base_time + self.rate.get().time_to_cover(distance));
        key_for(due, self.time_at(due).saturating_sub(deadline))
    }
}

/// `overshoot` is how far the scope's time is past the deadline at the base time `due`. The further
/// it is, the earlier in that nanosecond the deadline was reached.
#[inline(always)]
fn key_for(due: Nanos, overshoot: Nanos) -> u128 {
    due.min(MAX_BASE_TIME) << FRACTION_BITS | u128::from(u32::MAX).saturating_sub(overshoot)
}
