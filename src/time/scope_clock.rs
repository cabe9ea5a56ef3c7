//! One scope's time and frames.

use std::cell::Cell;
use std::ops::Range;
use std::rc::Rc;

use super::base::Clock;
use super::rate::{END_OF_TIME, Nanos, Rate};
use super::step::MOST_LEEWAY;
use super::wait::Wait;
use crate::collections::{InScope, List};
use crate::raw::Owner;

/// How a scope's time follows base time from a change of pace on. Readings are computed from this, so
/// a frame does no work for a scope, and rounding errors do not add up.
#[derive(Clone, Copy)]
pub(super) struct Leg {
    base_time: Nanos,
    time: Nanos,
    fraction: u64,
    /// Zero during a pause.
    pub(super) rate: Rate,
}

impl Leg {
    const FIRST: Self = Self { base_time: 0, time: 0, fraction: 0, rate: Rate::ONE };

    #[inline]
    fn moved_by(self, base_time: Nanos) -> (Nanos, u64) {
        self.rate.apply(base_time.saturating_sub(self.base_time), self.fraction)
    }

    #[inline(never)]
    pub(super) fn time_at(self, base_time: Nanos) -> Nanos {
        END_OF_TIME.min(self.time + self.moved_by(base_time).0)
    }

    /// The base time at which it reaches `deadline`, and how far it is past that by then. `None` if
    /// its time stands still before that.
    #[inline]
    pub(super) fn reaches(self, deadline: Nanos) -> Option<(Nanos, u32)> {
        let due = match (deadline.saturating_sub(self.time), self.rate) {
            (0, _) => self.base_time,
            (distance, Rate::ONE) => return Some((self.base_time + distance, 0)),
            (_, Rate::ZERO) => return None,
            (distance, rate) => self.base_time + rate.time_to_cover(distance, self.fraction),
        };
        Some((due, self.time_at(due).saturating_sub(deadline).try_into().unwrap_or(u32::MAX)))
    }
}

/// The deltas at the last change of pace.
#[derive(Clone, Copy, Default)]
struct Deltas {
    base_frames: u64,
    last: Nanos,
    /// The part of the next frame's delta that had passed.
    so_far: Nanos,
}

pub(crate) struct ScopeClock<S> {
    pub(super) clock: Rc<Clock<S>>,
    pub(crate) owner: Owner,
    /// By itself or through an ancestor.
    is_paused: Cell<bool>,
    /// The base time in which its own moves by `MOST_LEEWAY`, and no more than that.
    pub(super) leeway: Cell<u16>,
    pub(super) leg: Cell<Leg>,
    /// The one before it. A deadline may have its turn after a change of pace, but it lies before that.
    earlier_leg: Cell<Leg>,
    deltas: Cell<Deltas>,
    /// During a pause, how many it has had. Otherwise, how many it has missed.
    frames: Cell<u64>,
    steps: Cell<u64>,
    /// At rate one, how far its time is behind the base time. It is only a short cut.
    pub(super) lag: Cell<Option<i64>>,
    /// Oldest first. A timer stays here until it is run or dropped.
    pub(crate) timers: List<Wait<S>, InScope>,
    pub(crate) sleeps: List<Wait<S>, InScope>,
}

impl<S> ScopeClock<S> {
    pub(crate) fn new(clock: Rc<Clock<S>>, owner: Owner) -> Self {
        let (is_paused, deltas, frames, steps, timers, sleeps) = Default::default();
        Self {
            clock,
            owner,
            is_paused,
            leg: Cell::new(Leg::FIRST),
            earlier_leg: Cell::new(Leg::FIRST),
            leeway: Cell::new(MOST_LEEWAY),
            deltas,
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
        self.leg.set(parent.leg.get());
        self.earlier_leg.set(parent.earlier_leg.get());
        self.deltas.set(parent.deltas.get());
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

    /// `base_time` is not before the last change of pace.
    #[inline(always)]
    fn time_at(&self, base_time: Nanos) -> Nanos {
        #[inline(never)]
        fn long<S>(this: &ScopeClock<S>, base_time: Nanos) -> Nanos {
            this.leg.get().time_at(base_time)
        }
        self.short_time_at(base_time).map_or_else(|| long(self, base_time), Nanos::from)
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

    /// The latest deadline that the last step has reached: `now`, plus the leeway.
    #[inline]
    pub(crate) fn horizon(&self) -> Nanos {
        self.time_at(self.clock.horizon(self.leeway.get()))
    }

    /// Whether what begins now counts from a deadline.
    #[inline(always)]
    pub(crate) fn is_carried(&self) -> bool {
        self.clock.turn.is_carried() && !self.is_paused()
    }

    /// The time that a wait counts from.
    #[inline]
    pub(crate) fn origin(&self) -> Nanos {
        #[inline(never)]
        fn long<S>(this: &ScopeClock<S>) -> Nanos {
            if this.is_carried() { this.time_of_turn() } else { this.now() }
        }
        let short = self.short_origin().and_then(|origin| self.short_time_at(origin.into()));
        short.map_or_else(|| long(self), Nanos::from)
    }

    /// The base time of `origin`, unless this scope has changed its pace since.
    #[inline(always)]
    pub(super) fn short_origin(&self) -> Option<u64> {
        self.clock.turn.short_origin().filter(|&it| self.leg.get().base_time <= it.into())
    }

    /// Its time at the deadline whose turn it is.
    fn time_of_turn(&self) -> Nanos {
        let (turn, leg) = (&self.clock.turn, self.leg_at(self.clock.turn.due()));
        leg.time_at(turn.due()).saturating_sub(turn.overshoot_at(leg.rate))
    }

    /// Whether `deadline` has had its turn. Once the queue is dropped, all have.
    #[inline]
    pub(crate) fn has_passed(&self, deadline: Nanos) -> bool {
        let is_reached = deadline <= self.horizon();
        is_reached
            && (!self.clock.turn.is_taken() || self.is_paused() || deadline <= self.time_of_turn())
            || self.clock.is_stopped()
    }

    fn leg_at(&self, base_time: Nanos) -> Leg {
        if base_time <= self.leg.get().base_time { &self.earlier_leg } else { &self.leg }.get()
    }

    pub(super) fn leg_that_reaches(&self, deadline: Nanos) -> Leg {
        if deadline <= self.leg.get().time { &self.earlier_leg } else { &self.leg }.get()
    }

    pub(super) fn rate_at(&self, base_time: Nanos) -> Rate {
        self.leg_at(base_time).rate
    }

    /// How far the last frame moved `now`.
    pub(crate) fn delta(&self) -> Nanos {
        // Stopping the clock counts as a frame, but has no delta.
        let frames = self.clock.frames() - u64::from(self.clock.is_stopped());
        match self.deltas.get() {
            deltas if deltas.base_frames >= frames => deltas.last,
            _ => self.delta_over(self.clock.last_delta()),
        }
    }

    /// `span` is the base time that a frame covers. It does not end before the last change of pace.
    fn delta_over(&self, span: Range<Nanos>) -> Nanos {
        match self.leg.get() {
            leg if span.start < leg.base_time => {
                self.deltas.get().so_far.saturating_add(leg.moved_by(span.end).0)
            }
            Leg { rate: Rate::ONE, .. } => span.end - span.start,
            leg => leg.moved_by(span.end).0 - leg.moved_by(span.start).0,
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

    /// Changes its pace from now on, also for the waits that have begun.
    pub(crate) fn set_pace(&self, is_paused: bool, scale: f64) {
        let rate = if is_paused { Rate::ZERO } else { Rate::new(scale) };
        let (old, base_time) = (self.leg.get(), self.clock.now());
        if (is_paused, rate) == (self.is_paused(), old.rate) {
            return;
        }
        self.deltas.set(Deltas {
            base_frames: self.clock.frames(),
            last: self.delta(),
            so_far: self.delta_over(self.clock.next_delta_from()..base_time),
        });
        if old.base_time < base_time {
            self.earlier_leg.set(old);
        }
        let (time, fraction) = (old.time_at(base_time), old.moved_by(base_time).1);
        self.leg.set(Leg { base_time, time, fraction, rate });
        if self.is_paused.replace(is_paused) != is_paused {
            self.frames.set(self.clock.frames() - self.frames.get());
            self.steps.set(self.clock.steps() - self.steps.get());
        }
        self.leeway.set((f64::from(MOST_LEEWAY) / scale.max(1.0)) as u16);
        let lag = i64::try_from(base_time as i128 - time as i128).ok();
        self.lag.set(lag.filter(|_| rate == Rate::ONE));
        self.hang_anew();
    }
}
