//! The queue's base time and frames, and the wheels that every wait hangs in.

use std::cell::Cell;
use std::iter;
use std::ops::Range;
use std::rc::Rc;
use std::time::Duration;

use super::deadline_turn::DeadlineTurn;
use super::due_line::DueLine;
use super::rate::{END_OF_TIME, NEVER, Nanos, to_duration};
use super::scope_clock::ScopeClock;
use super::step::{MOST_LEEWAY, StepRounding, leeway};
use super::wait::{Arrival, Wait, WaitState};
use super::wheel::Wheel;
use crate::collections::{Chain, Spares};
use crate::raw::{Owner, Shared};

/// Up to this many waits, prefetching costs more than it saves.
const IN_NEAREST_CACHES: usize = 2048;

pub(crate) struct Clock<S> {
    now: Cell<Nanos>,
    /// The base time that the last frame's delta covers.
    last_delta: Cell<(Nanos, Nanos)>,
    /// Where the next frame's delta begins.
    next_delta_from: Cell<Nanos>,
    /// How early the last step lets a wait end, to allow for rounding.
    leeway: Cell<u16>,
    /// A wait that is due by this base time is over, unless its scope is fast.
    horizon: Cell<Nanos>,
    rounding: StepRounding,
    frames: Cell<u64>,
    steps: Cell<u64>,
    stopped: Cell<bool>,
    pub(crate) due: DueLine<S>,
    pub(super) turn: DeadlineTurn,
    /// The stamp of the `next_frame` that ended last.
    pub(super) frame_wait_began: Cell<u64>,
    pub(super) wheel: Wheel<Wait<S>>,
    /// The sleeps that wait only for a frame. All are due at zero, so it needs no levels.
    pub(super) frame_sleeps: Wheel<Wait<S>>,
    /// Sleeps do not count toward the limit, so neither do these.
    pub(crate) spare_sleeps: Spares<Wait<S>>,
}

impl<S> Clock<S> {
    pub(crate) fn new() -> Self {
        Self {
            now: Cell::new(0),
            last_delta: Cell::new((0, 0)),
            next_delta_from: Cell::new(0),
            leeway: Cell::new(0),
            horizon: Cell::new(0),
            rounding: StepRounding::default(),
            frames: Cell::new(0),
            steps: Cell::new(0),
            stopped: Cell::new(false),
            due: DueLine::default(),
            turn: DeadlineTurn::new(),
            frame_wait_began: Cell::new(0),
            wheel: Wheel::new(),
            frame_sleeps: Wheel::new(),
            spare_sleeps: Spares::default(),
        }
    }

    #[inline(always)]
    pub(super) fn now(&self) -> Nanos {
        self.now.get()
    }

    pub(super) fn last_delta(&self) -> Range<Nanos> {
        self.last_delta.get().0..self.last_delta.get().1
    }

    pub(super) fn next_delta_from(&self) -> Nanos {
        self.next_delta_from.get()
    }

    /// A wait that is due by this base time is over, if its scope allows that much `leeway`.
    #[inline(always)]
    pub(super) fn horizon(&self, leeway: u16) -> Nanos {
        if leeway == MOST_LEEWAY {
            return self.horizon.get();
        }
        self.now() + Nanos::from(self.leeway.get().min(leeway))
    }

    #[inline(always)]
    pub(super) fn frames(&self) -> u64 {
        self.frames.get()
    }

    #[inline(always)]
    pub(super) fn steps(&self) -> u64 {
        self.steps.get()
    }

    pub(super) fn is_stopped(&self) -> bool {
        self.stopped.get()
    }

    /// Moves on by `dt`, and begins a step and a frame.
    #[inline]
    pub(crate) fn advance(&self, dt: Duration) {
        self.pass(dt.as_nanos() + Nanos::from(self.rounding.regains_a_nanosecond(dt)));
        self.turn.may_carry.set(true);
        self.begin_step(leeway(dt));
        self.begin_frame();
    }

    /// Moves on with the wall clock. No wait ends before the next step.
    pub(crate) fn follow(&self, passed: Duration, was_frame_wanted: bool) {
        self.pass(passed.as_nanos());
        self.horizon.set(self.horizon.get() + passed.as_nanos());
        if !was_frame_wanted {
            self.next_delta_from.set(self.now());
        }
    }

    /// Begins a step at the time that it has followed to.
    pub(crate) fn step_in_place(&self, begins_frame: bool) {
        self.turn.may_carry.set(false);
        self.begin_step(0);
        if begins_frame {
            self.begin_frame();
        }
    }

    /// The base time since the last frame began. Before the first, it is endless.
    pub(crate) fn time_since_frame(&self) -> Duration {
        if self.frames() == 0 {
            Duration::MAX
        } else {
            to_duration(self.now() - self.last_delta().end)
        }
    }

    #[inline(always)]
    fn pass(&self, time: Nanos) {
        self.now.set(END_OF_TIME.min(self.now() + time));
        self.turn.end(self.now());
    }

    #[inline(always)]
    fn begin_step(&self, leeway: u16) {
        self.steps.set(self.steps() + 1);
        self.leeway.set(leeway);
        self.horizon.set(self.now() + Nanos::from(leeway));
    }

    #[inline(always)]
    fn begin_frame(&self) {
        self.frames.set(self.frames() + 1);
        self.last_delta.set((self.next_delta_from.replace(self.now()), self.now()));
    }

    /// Ends every wait that exists, since no frame will ever come.
    pub(crate) fn stop(&self) -> impl Iterator<Item = Shared<Wait<S>>> {
        self.stopped.set(true);
        self.frames.set(self.frames() + 1);
        self.begin_step(0);
        self.due.place_all();
        self.due.append(
            self.frame_sleeps.take_due(0, |_| true).chain(self.wheel.take_due(NEVER, |_| true)),
        );
        iter::from_fn(|| self.due.pop_if(|_| true)).inspect(|it| it.state.set(WaitState::Over))
    }

    #[inline(always)]
    pub(crate) fn has_frame_sleeps(&self) -> bool {
        self.frame_sleeps.len() > 0
    }

    /// In the order of their first polls.
    #[cold]
    pub(crate) fn take_frame_sleeps(&self) -> Chain<Wait<S>> {
        self.frame_sleeps.take_due(0, |sleep| {
            sleep.state.set(WaitState::Over);
            true
        })
    }

    #[inline(always)]
    pub(crate) fn may_have_due(&self) -> bool {
        self.wheel.may_have_due(self.horizon(MOST_LEEWAY))
    }

    /// Whether it has so many waits that prefetching them pays.
    #[inline(always)]
    pub(crate) fn is_crowded(&self) -> bool {
        self.wheel.len() > IN_NEAREST_CACHES
    }

    /// Puts the timers and sleeps that are now due in the due line, all of which must be placed.
    #[inline(always)]
    pub(crate) fn line_up_due(&self) {
        let is_crowded = self.is_crowded();
        self.due.append(self.wheel.take_due(self.horizon(MOST_LEEWAY), |wait| {
            if is_crowded {
                wait.prefetch_surroundings();
            }
            let leeway = wait.leeway.get();
            leeway == MOST_LEEWAY || wait.due() <= self.horizon(leeway)
        }));
    }

    /// Whether the next deadline is one that this flush has made.
    pub(crate) fn is_next_chained(&self) -> bool {
        self.due.peek(|it| self.is_chained(it)) == Some(true)
    }

    /// Looks at the next wait, unless it is such a one.
    #[inline(always)]
    pub(crate) fn next_unchained<R>(&self, look: impl FnOnce(&Wait<S>) -> R) -> Option<R> {
        self.due.peek(|it| (!self.is_chained(it)).then(|| look(it)))?
    }

    #[inline(always)]
    fn is_chained(&self, wait: &Wait<S>) -> bool {
        wait.arrival.get() == Arrival::Chained && !self.due.is_placed(wait)
    }

    /// Takes the first wait of the next deadline, unless that is chained and not `may_be_chained`. Work
    /// now runs in its turn.
    #[inline(always)]
    pub(crate) fn begin_turn(
        &self,
        may_be_chained: bool,
        scope_of: impl FnOnce(Owner) -> Rc<ScopeClock<S>>,
    ) -> Option<Shared<Wait<S>>> {
        let wait = self.due.pop_if(|it| may_be_chained || !self.is_chained(it))?;
        if self.due.is_placed(&wait) {
            self.end_turn();
        } else {
            self.turn.begin(&wait, self.now(), || scope_of(wait.owner).rate_at(wait.due()));
        }
        Some(wait)
    }

    #[inline(always)]
    pub(crate) fn has_tie(&self, first: &Wait<S>) -> bool {
        self.due.peek(|it| it.ties_with(first)) == Some(true)
    }

    /// Takes the next wait that falls due with `first`, unless it lies behind the fence whose last ticket is
    /// `last`. `u64::MAX` stands for no fence.
    #[inline(always)]
    pub(crate) fn take_tie(&self, first: &Wait<S>, last: u64) -> Option<Shared<Wait<S>>> {
        // A wait that a pause has held keeps its old ticket, but has lost its place.
        let is_in_reach =
            |it: &Wait<S>| last == u64::MAX || it.ticket.get() <= last && self.due.is_placed(it);
        self.due.pop_if(|it| it.ties_with(first) && is_in_reach(it))
    }

    #[inline(always)]
    pub(crate) fn end_turn(&self) {
        if self.turn.is_taken() {
            self.turn.end(self.now());
        }
    }

    /// The deadlines that are left of this step carry no time.
    pub(crate) fn stop_chaining(&self) {
        self.turn.may_carry.set(false);
    }

    pub(crate) fn frame_length(&self) -> Duration {
        to_duration(self.last_delta().end - self.last_delta().start)
    }

    /// The base time until the next timer or sleep is due.
    pub(crate) fn next_deadline(&self) -> Option<Duration> {
        let due = self.wheel.earliest().filter(|&due| due != NEVER)?;
        Some(to_duration(due.saturating_sub(self.now())))
    }

    /// Takes a wait out of the wheel or the due line. It does nothing to one that is in neither.
    #[inline(always)]
    pub(super) fn unhang(&self, wait: &Wait<S>) {
        match wait.state.get() {
            WaitState::Pending if wait.is_only_for_next_frame() => self.frame_sleeps.remove(wait),
            WaitState::Pending => self.wheel.remove(wait),
            WaitState::Due => self.due.remove(wait),
            _ => {}
        }
    }

    /// Gives the wheel its levels if sleeps have crowded it. Timers see to that as they come.
    #[inline(always)]
    pub(super) fn make_room_for_sleeps(&self) {
        if self.wheel.wants_levels() {
            self.wheel.add_levels();
        }
    }

    #[inline(always)]
    pub(super) fn spare_sleep(&self) -> Shared<Wait<S>> {
        self.make_room_for_sleeps();
        self.spare_sleeps.pop().unwrap_or_else(|| Shared::new(Wait::new_sleep()))
    }
}
