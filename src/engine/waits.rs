//! The futures that wait for a frame or a deadline, as the clock holds them.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::task::Waker;
use std::time::Duration;

use super::Coroutine;
use crate::raw::Owner;
use crate::tables::{Arena, Id, Timeline};

/// A wait that is not due yet. Two words, so that it moves in registers.
pub(super) struct Waiter {
    /// Its ticket plus its target.
    pub(super) code: u64,
    /// The one whose `Co` made the wait.
    pub(super) coroutine: Rc<Coroutine>,
}

/// Whom a waiter wakes.
#[derive(Clone, Copy)]
pub(super) enum Target {
    /// Its coroutine, which awaits it directly. That takes no lock and no waker.
    Coroutine,
    /// Some other waker, filed under the ticket.
    Waker,
    /// The future was dropped.
    Nobody,
}

/// Tickets are this far apart, to leave room for a target.
pub(super) const TICKET_STEP: u64 = 4;

impl Waiter {
    pub(super) fn ticket(&self) -> u64 {
        self.code - self.code % TICKET_STEP
    }

    #[inline]
    pub(super) fn wakes(&self, target: Target) -> bool {
        self.code % TICKET_STEP == target as u64
    }

    pub(super) fn aim(&mut self, target: Target) {
        self.code = self.ticket() + target as u64;
    }
}

/// A future's claim on its waiter.
#[derive(Default)]
pub(crate) struct Registration {
    /// Zero while it has none.
    pub(super) ticket: u64,
    /// Its slot among the sleepers, unless it waits for the next frame.
    pub(super) sleeper: Option<u32>,
    pub(super) has_waker: bool,
}

impl Registration {
    #[inline]
    pub(crate) fn is_none(&self) -> bool {
        self.ticket == 0
    }
}

#[derive(Default)]
pub(super) struct Waits {
    pub(super) last_ticket: u64,
    /// Ordered by ticket.
    pub(super) next_frame: Vec<Waiter>,
    /// How many of those wake nobody.
    pub(super) abandoned: usize,
    /// Trades places with `next_frame`, so that warm frames allocate nothing.
    pub(super) spare: Vec<Waiter>,
    pub(super) sleepers: Arena<Waiter>,
    pub(super) deadlines: Timeline,
    /// By scope and ticket, so that closing a scope finds its wakers.
    pub(super) wakers: BTreeMap<(Owner, u64), Waker>,
}

pub(super) fn is_asleep(sleepers: &Arena<Waiter>, id: Id) -> bool {
    sleepers.get(id.index).is_some_and(|waiter| waiter.ticket() == id.serial)
}

impl Waits {
    pub(super) fn add_sleeper(&mut self, deadline: Duration, waiter: Waiter) -> u32 {
        let serial = waiter.ticket();
        let index = self.sleepers.insert(|_| waiter);
        self.deadlines.insert(deadline, Id { index, serial });
        index
    }

    /// `None` once the wait is due.
    pub(super) fn find(
        &mut self,
        &Registration { ticket, sleeper, .. }: &Registration,
    ) -> Option<&mut Waiter> {
        if let Some(index) = sleeper {
            return self.sleepers.get_mut(index).filter(|waiter| waiter.ticket() == ticket);
        }
        let at = self.next_frame.binary_search_by_key(&ticket, Waiter::ticket).ok()?;
        self.next_frame.get_mut(at)
    }

    pub(super) fn remove(&mut self, registration: &Registration) {
        let Some(waiter) = self.find(registration) else { return };
        waiter.aim(Target::Nobody);
        if let Some(index) = registration.sleeper {
            self.sleepers.remove(index);
            self.deadlines.cancelled_one(|id| is_asleep(&self.sleepers, id));
        } else {
            self.abandoned += 1;
            if self.abandoned > self.next_frame.len() / 2 {
                self.next_frame.retain(|waiter| !waiter.wakes(Target::Nobody));
                self.abandoned = 0;
            }
        }
    }
}
