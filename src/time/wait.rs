//! One wait for a deadline: a timer or a sleep.
//!
//! | State | Meaning | Leads to |
//! |---|---|---|
//! | `Pending` | In the wheel, unless its scope's time stands still | `Due`, `Cancelled` |
//! | `Due` | In the line of deadlines that wait for their turn | `Held`, `Over`, `Ready`, `Pending`, `Cancelled` |
//! | `Held` | It would be `Due` or `Ready`, but its scope is paused | `Due`, `Pending`, `Cancelled` |
//! | `Over` | A sleep whose deadline has had its turn. It stays so until it is polled. | |
//! | `Ready` | A timer in the ready queue | `Running`, `Held`, `Pending`, `Cancelled` |
//! | `Cancelled` | A timer that will never run, and has yet to be dropped | `Running` |
//! | `Running` | Its call is being run or dropped | `Ended` |
//! | `Ended` | Only a `Task` still needs it | |

use std::cell::Cell;
use std::cmp::{Ordering, Reverse};
use std::task::Waker;

use super::rate::Nanos;
use super::wheel::{Timed, WheelPlace};
use crate::collections::{InLine, InScope, Link, Linked, List};
use crate::raw::{CallCell, Owner, Shared};
use crate::values::WaitError;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)] // A tag of its own is cheaper to test.
pub(crate) enum WaitState {
    Pending,
    Due,
    Held,
    Over,
    Ready,
    Cancelled,
    Running,
    Ended(Result<(), WaitError>),
}

/// How a wait comes to be due.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Arrival {
    /// A step reaches its deadline.
    OnTime,
    /// Its deadline had passed when it began, or a pause held it. What it causes counts from now.
    Late,
    /// It began in the turn of an earlier deadline, in this very flush.
    Chained,
}

/// The deadline of a sleep that waits only for its scope's next frame.
pub(crate) const NEXT_FRAME: Nanos = Nanos::MAX;

enum Payload<S> {
    Timer(CallCell),
    /// Its own coroutine, if that polled it last. It is woken unless the sleep has a waker.
    Sleep(Cell<Option<Shared<S>>>),
}

// What the wheel and the sort touch comes first, so that it shares a cache line.
#[repr(C)]
pub(crate) struct Wait<S> {
    in_wheel: Link<Self>,
    /// The base time at which it is due.
    due: Cell<[u64; 2]>,
    /// In the wheel and the due line, a serial number that breaks ties. Then a timer's place in the ready queue.
    pub(crate) ticket: Cell<u64>,
    /// How far the scope's time is past the deadline when it is due. A fast scope reaches several
    /// deadlines in one nanosecond, and the earlier ones have the larger overshoot. Saturates.
    pub(super) overshoot: Cell<u32>,
    /// The most base time by which rounding may excuse an early end.
    pub(super) leeway: Cell<u16>,
    place: Cell<WheelPlace>,
    pub(crate) state: Cell<WaitState>,
    pub(super) arrival: Cell<Arrival>,
    /// Which run of the due line it lies in.
    pub(super) run: Cell<u8>,
    pub(crate) owner: Owner,
    in_scope: Link<Self>,
    deadline: Cell<[u64; 2]>,
    /// For a timer, that of whoever awaits its `Task`.
    pub(crate) waker: Cell<Option<Waker>>,
    payload: Payload<S>,
}

/// Two words need less alignment than a `u128`, and so less padding.
#[inline(always)]
fn split(number: u128) -> [u64; 2] {
    [number as u64, (number >> 64) as u64]
}

#[inline(always)]
fn join([low, high]: [u64; 2]) -> u128 {
    u128::from(low) | u128::from(high) << 64
}

impl<S> Wait<S> {
    pub(crate) fn new_timer(call: CallCell) -> Self {
        Self::new(Payload::Timer(call))
    }

    pub(super) fn new_sleep() -> Self {
        Self::new(Payload::Sleep(Cell::new(None)))
    }

    fn new(payload: Payload<S>) -> Self {
        Self {
            in_wheel: Link::default(),
            due: Cell::default(),
            overshoot: Cell::new(0),
            leeway: Cell::new(0),
            place: Cell::new(WheelPlace::NOWHERE),
            state: Cell::new(WaitState::Pending),
            arrival: Cell::new(Arrival::OnTime),
            run: Cell::new(0),
            owner: Owner(0),
            ticket: Cell::new(0),
            in_scope: Link::default(),
            deadline: Cell::default(),
            waker: Cell::new(None),
            payload,
        }
    }

    #[inline(always)]
    pub(crate) fn is_timer(&self) -> bool {
        matches!(self.payload, Payload::Timer(_))
    }

    #[inline(always)]
    pub(crate) fn call(&self) -> &CallCell {
        let Payload::Timer(call) = &self.payload else { unreachable!("a sleep has no call") };
        call
    }

    #[inline(always)]
    pub(crate) fn sleeper(&self) -> &Cell<Option<Shared<S>>> {
        let Payload::Sleep(sleeper) = &self.payload else { unreachable!("a timer wakes nobody") };
        sleeper
    }

    /// `None` for a timer.
    #[inline(always)]
    pub(crate) fn copy_sleeper(&self) -> Option<Shared<S>> {
        let Payload::Sleep(cell) = &self.payload else { return None };
        let sleeper = cell.take();
        std::mem::forget(cell.replace(sleeper.clone()));
        sleeper
    }

    #[inline(always)]
    pub(crate) fn has_waker(&self) -> bool {
        let waker = self.waker.take();
        let has_waker = waker.is_some();
        std::mem::forget(self.waker.replace(waker));
        has_waker
    }

    #[inline(always)]
    pub(crate) fn is_unwatched_and_pending(&self) -> bool {
        !self.has_waker() && matches!(self.state.get(), WaitState::Pending)
    }

    /// Starts loading what ending it will touch.
    #[inline(always)]
    pub(super) fn prefetch_surroundings(&self) {
        List::<_, InScope>::prefetch_neighbours(self, 2);
        self.copy_sleeper().inspect(|sleeper| sleeper.prefetch(2));
    }

    #[inline(always)]
    pub(crate) fn is_only_for_next_frame(&self) -> bool {
        self.deadline() == NEXT_FRAME
    }

    /// In its scope's time.
    #[inline(always)]
    pub(crate) fn deadline(&self) -> Nanos {
        join(self.deadline.get())
    }

    /// It is in no wheel.
    #[inline(always)]
    pub(super) fn set_deadline(&self, deadline: Nanos, serial: u64) {
        self.deadline.set(split(deadline));
        self.ticket.set(serial);
    }

    #[inline(always)]
    pub(super) fn due(&self) -> Nanos {
        join(self.due.get())
    }

    /// It is in no wheel.
    #[inline(always)]
    pub(super) fn set_due(&self, (due, overshoot): (Nanos, u32), leeway: u16, arrival: Arrival) {
        self.due.set(split(due));
        self.overshoot.set(overshoot);
        self.leeway.set(leeway);
        self.arrival.set(arrival);
    }

    /// Whether both fall due at the same moment. Only one of a late wait and another would carry time,
    /// so those do not tie.
    #[inline(always)]
    pub(super) fn ties_with(&self, other: &Self) -> bool {
        self.due() == other.due() && self.rank_in_nanosecond() == other.rank_in_nanosecond()
    }

    #[inline]
    fn rank_in_nanosecond(&self) -> impl Ord + use<S> {
        let (overshoot, is_on_time) = (self.overshoot.get(), self.arrival.get() != Arrival::Late);
        (Reverse(overshoot), (overshoot == u32::MAX).then(|| self.deadline()), is_on_time)
    }

    /// Whether it is a timer that has neither begun nor been cancelled.
    #[inline]
    pub(crate) fn is_waiting(&self) -> bool {
        use WaitState::*;
        matches!(self.state.get(), Pending | Due | Held | Ready)
    }
}

impl<S> Linked<InLine> for Wait<S> {
    #[inline(always)]
    fn link(&self) -> &Link<Self> {
        &self.in_wheel
    }
}

impl<S> Linked<InScope> for Wait<S> {
    #[inline(always)]
    fn link(&self) -> &Link<Self> {
        &self.in_scope
    }
}

impl<S> Timed for Wait<S> {
    #[inline(always)]
    fn key(&self) -> u128 {
        self.due()
    }

    #[inline]
    fn break_tie(&self, other: &Self) -> Ordering {
        let rank = |wait: &Self| (wait.rank_in_nanosecond(), wait.ticket.get());
        rank(self).cmp(&rank(other))
    }

    #[inline(always)]
    fn place(&self) -> &Cell<WheelPlace> {
        &self.place
    }
}
