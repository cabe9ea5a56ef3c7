//! Whose turn it is: the deadline that has caused the work which runs now.

use std::cell::Cell;

use super::rate::{Nanos, Rate};
use super::wait::{Arrival, Wait};

/// An older deadline carries no time, so that a breakpoint is not replayed.
const OLDEST_CARRIED: Nanos = 1_000_000_000;

#[derive(Clone, Copy, PartialEq, Eq)]
enum TurnKind {
    /// No deadline has caused the work, or it has lost its place in time.
    Nobody,
    /// Later deadlines have yet to have their turns, but new waits count from now.
    InOrder,
    /// New waits count from the deadline too.
    Carried,
}

pub(super) struct DeadlineTurn {
    kind: Cell<TurnKind>,
    /// In base time.
    due: Cell<Nanos>,
    /// How far its scope was past the deadline by then, and at what rate.
    overshoot: Cell<u32>,
    rate: Cell<Rate>,
    /// Whether the deadlines of this step carry their time.
    pub(super) may_carry: Cell<bool>,
    /// The base time that new waits count from, if it is short and not after now. It is only a short cut.
    short_origin: Cell<Option<u64>>,
}

impl DeadlineTurn {
    pub(super) fn new() -> Self {
        Self {
            kind: Cell::new(TurnKind::Nobody),
            due: Cell::new(0),
            overshoot: Cell::new(0),
            rate: Cell::new(Rate::ONE),
            may_carry: Cell::new(false),
            short_origin: Cell::new(Some(0)),
        }
    }

    /// `rate` gives that of the wait's scope when it fell due.
    #[inline(always)]
    pub(super) fn begin<S>(&self, wait: &Wait<S>, now: Nanos, rate: impl FnOnce() -> Rate) {
        let due = wait.due();
        if wait.arrival.get() == Arrival::Late {
            return self.end(now);
        }
        self.due.set(due);
        self.overshoot.set(wait.overshoot.get());
        if self.overshoot.get() > 0 {
            self.rate.set(rate());
        }
        if self.may_carry.get() && now <= due + OLDEST_CARRIED {
            self.kind.set(TurnKind::Carried);
            self.short_origin.set(u64::try_from(due).ok().filter(|_| due <= now));
        } else {
            self.end(now);
            self.kind.set(TurnKind::InOrder);
        }
    }

    /// Call it also whenever time has moved.
    #[inline(always)]
    pub(super) fn end(&self, now: Nanos) {
        self.kind.set(TurnKind::Nobody);
        self.short_origin.set(now.try_into().ok());
    }

    #[inline(always)]
    pub(super) fn is_taken(&self) -> bool {
        self.kind.get() != TurnKind::Nobody
    }

    #[inline(always)]
    pub(super) fn is_carried(&self) -> bool {
        self.kind.get() == TurnKind::Carried
    }

    #[inline(always)]
    pub(super) fn due(&self) -> Nanos {
        self.due.get()
    }

    /// A scope of the same rate counts from the exact deadline, and others from its nanosecond.
    pub(super) fn overshoot_at(&self, rate: Rate) -> Nanos {
        if rate == self.rate.get() { self.overshoot.get().into() } else { 0 }
    }

    #[inline(always)]
    pub(super) fn short_origin(&self) -> Option<u64> {
        self.short_origin.get()
    }
}
