//! One wait for a deadline: a timer or a sleep.
//!
//! | State | Meaning | Leads to |
//! |---|---|---|
//! | `Pending` | In the wheel, unless its scope's time stands still | `Due`, `Cancelled` |
//! | `Due` | An `advance` has taken it out of the wheel. A sleep stays so until it is polled. | `Ready`, `Cancelled` |
//! | `Ready` | A timer in the ready queue | `Running`, `Cancelled` |
//! | `Cancelled` | A timer that will never run, and has yet to be dropped | `Running` |
//! | `Running` | Its call is being run or dropped | `Ended` |
//! | `Ended` | Only a `Task` still needs it | |

use std::cell::Cell;
use std::task::Waker;

use super::rate::Nanos;
use crate::error::WaitError;
use crate::raw::{CallCell, Owner};
use crate::tables::{InLine, InScope, Link, Linked, Place, Timed};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum WaitState {
    Pending,
    Due,
    Ready,
    Cancelled,
    Running,
    Ended(Result<(), WaitError>),
}

/// What a wait is for. None ends before its scope's next frame.
#[derive(Clone, Copy)]
pub(crate) enum Deadline {
    NextFrame,
    /// A time of its scope.
    At(Nanos),
}

enum Payload<S> {
    Timer(CallCell),
    /// Empty if the sleep has a waker instead.
    Sleep(Cell<Option<S>>),
}

// What the wheel and the sort touch comes first, so that it shares a cache line.
#[repr(C)]
pub(crate) struct Wait<S> {
    in_wheel: Link<Self>,
    /// The base time at which it is due, and below that 32 bits that order the deadlines which a
    /// fast scope reaches in the same nanosecond.
    pub(super) key: Cell<[u64; 2]>,
    /// Breaks the remaining ties, oldest first.
    pub(super) serial: u64,
    place: Cell<Place>,
    pub(crate) state: Cell<WaitState>,
    pub(super) only_next_frame: bool,
    pub(crate) owner: Owner,
    /// A timer's place in the ready queue.
    pub(crate) ticket: Cell<u64>,
    in_scope: Link<Self>,
    pub(super) deadline: [u64; 2],
    /// For a timer, that of whoever awaits its `Task`.
    pub(crate) waker: Cell<Option<Waker>>,
    payload: Payload<S>,
}

/// Two words need less alignment than a `u128`, and so less padding.
#[inline(always)]
pub(super) fn split(number: u128) -> [u64; 2] {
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
            key: Cell::default(),
            serial: 0,
            place: Cell::new(Place::NOWHERE),
            state: Cell::new(WaitState::Pending),
            only_next_frame: false,
            owner: Owner(0),
            ticket: Cell::new(0),
            in_scope: Link::default(),
            deadline: [0; 2],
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
    pub(crate) fn sleeper(&self) -> &Cell<Option<S>> {
        let Payload::Sleep(sleeper) = &self.payload else { unreachable!("a timer wakes nobody") };
        sleeper
    }

    /// In its scope's time.
    #[inline(always)]
    pub(crate) fn deadline(&self) -> Nanos {
        join(self.deadline)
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
        join(self.key.get())
    }

    #[inline(always)]
    fn comes_before(&self, other: &Self) -> bool {
        if self.key() != other.key() {
            return self.key() < other.key();
        }
        // At an absurd scale the key's low bits run out, and say so by being zero.
        let tie =
            |wait: &Self| (if wait.key() as u32 == 0 { wait.deadline() } else { 0 }, wait.serial);
        tie(self) < tie(other)
    }

    #[inline(always)]
    fn place(&self) -> &Cell<Place> {
        &self.place
    }
}
