//! Game time, and the futures that wait for it.
//!
//! It does not know the context type, so neither do `Sleep` and `NextFrame`.

use std::cell::{Cell, RefCell};
use std::mem;
use std::rc::Rc;
use std::task::Waker;
use std::time::Duration;

use super::Coroutine;
use super::waits::{Registration, TICKET_STEP, Target, Waiter, Waits, is_asleep};
use crate::panics::FirstPanic;
use crate::raw::Owner;

#[derive(Default)]
pub(crate) struct Clock {
    now: Cell<Duration>,
    frame: Cell<u64>,
    stopped: Cell<bool>,
    waits: RefCell<Waits>,
}

impl Clock {
    #[inline]
    pub(crate) fn now(&self) -> Duration {
        self.now.get()
    }

    #[inline]
    pub(crate) fn frame(&self) -> u64 {
        self.frame.get()
    }

    /// Whether a wait made in frame `since` is over.
    #[inline]
    pub(crate) fn is_due(&self, since: u64, deadline: Option<Duration>) -> bool {
        self.frame() > since
            && deadline.is_none_or(|deadline| deadline <= self.now() || self.stopped.get())
    }

    /// Starts a wait that wakes `coroutine` directly.
    pub(crate) fn wait(
        &self,
        registration: &mut Registration,
        coroutine: &Rc<Coroutine>,
        deadline: Option<Duration>,
    ) {
        let mut waits = self.waits.borrow_mut();
        waits.last_ticket += TICKET_STEP;
        registration.ticket = waits.last_ticket;
        let waiter = Waiter { code: waits.last_ticket, coroutine: coroutine.clone() };
        match deadline {
            Some(deadline) => registration.sleeper = Some(waits.add_sleeper(deadline, waiter)),
            None => waits.next_frame.push(waiter),
        }
    }

    /// Like `wait` without a deadline, but gives up where it would have to allocate.
    /// It calls nothing, so the coroutine it is inlined into saves few registers.
    #[inline(always)]
    pub(crate) fn try_wait_a_frame(
        &self,
        registration: &mut Registration,
        coroutine: &Rc<Coroutine>,
    ) -> bool {
        let Ok(mut waits) = self.waits.try_borrow_mut() else { return false };
        let coroutine = coroutine.clone();
        let Waits { last_ticket, next_frame, .. } = &mut *waits;
        if next_frame.len() == next_frame.capacity() {
            return false;
        }
        let code = *last_ticket + TICKET_STEP;
        next_frame.push(Waiter { code, coroutine });
        (*last_ticket, registration.ticket) = (code, code);
        true
    }

    /// Makes a wait that is not due wake `waker`, or else its coroutine.
    pub(crate) fn redirect(
        &self,
        registration: &mut Registration,
        scope: Owner,
        waker: Option<Waker>,
    ) {
        if waker.is_none() && !registration.has_waker {
            return;
        }
        let mut waits = self.waits.borrow_mut();
        if let Some(waiter) = waits.find(registration) {
            waiter.aim(if waker.is_some() { Target::Waker } else { Target::Coroutine });
        }
        registration.has_waker = waker.is_some();
        let replaced = match waker {
            Some(waker) => waits.wakers.insert((scope, registration.ticket), waker),
            None => waits.wakers.remove(&(scope, registration.ticket)),
        };
        // Dropping a waker is user code.
        drop(waits);
        drop(replaced);
    }

    /// Ends a wait that is due, so `tick` has taken its waiter.
    #[inline]
    pub(crate) fn complete(&self, registration: &mut Registration, scope: Owner) {
        if registration.has_waker {
            self.abandon(registration, scope);
        }
        registration.ticket = 0;
    }

    /// Ends any wait.
    #[cold]
    pub(crate) fn abandon(&self, registration: &mut Registration, scope: Owner) {
        let registration = mem::take(registration);
        let mut waits = self.waits.borrow_mut();
        waits.remove(&registration);
        let waker = waits.wakers.remove(&(scope, registration.ticket));
        drop(waits);
        drop(waker);
    }

    /// Starts the next frame, and gives the waiters that are now due, in order.
    pub(super) fn tick(&self, dt: Duration) -> Vec<Waiter> {
        self.now.set(self.now().saturating_add(dt));
        self.frame.set(self.frame() + 1);
        let Waits { next_frame, abandoned, spare, sleepers, deadlines, .. } =
            &mut *self.waits.borrow_mut();
        let mut due = mem::replace(next_frame, mem::take(spare));
        *abandoned = 0;
        while let Some(id) = deadlines.pop_due(self.now(), |id| is_asleep(sleepers, id)) {
            due.push(sleepers.remove(id.index));
        }
        // The two lists take turns, so both must be warm.
        next_frame.reserve_exact(due.capacity());
        due
    }

    /// Takes back the list that `tick` gave, emptied.
    pub(super) fn recycle(&self, due: Vec<Waiter>) {
        self.waits.borrow_mut().spare = due;
    }

    pub(super) fn wake(&self, scope: Owner, ticket: u64) {
        let waker = self.waits.borrow_mut().wakers.remove(&(scope, ticket));
        if let Some(waker) = waker {
            waker.wake();
        }
    }

    /// Zero if anything waits for the next frame.
    pub(super) fn next_deadline(&self) -> Option<Duration> {
        let Waits { next_frame, abandoned, sleepers, deadlines, .. } =
            &mut *self.waits.borrow_mut();
        if next_frame.len() > *abandoned {
            return Some(Duration::ZERO);
        }
        deadlines.next_deadline(|id| is_asleep(sleepers, id))
    }

    /// Lets go of the wakers of waits that outlived their closed scope, as their code may be
    /// unloaded. They are woken, so that whoever still awaits one polls it again.
    pub(super) fn release_wakers(&self, scope: Owner, panic: &mut FirstPanic) {
        let waits = self.waits.borrow();
        let keys: Vec<_> =
            waits.wakers.range((scope, 0)..=(scope, u64::MAX)).map(|(&key, _)| key).collect();
        drop(waits);
        for (scope, ticket) in keys {
            panic.catch(|| self.wake(scope, ticket));
        }
    }

    /// Makes every existing wait due, since no frame will ever come.
    pub(super) fn stop(&self, panic: &mut FirstPanic) {
        self.stopped.set(true);
        self.frame.set(self.frame() + 1);
        let mut waits = self.waits.borrow_mut();
        let fresh = Waits { last_ticket: waits.last_ticket, ..Waits::default() };
        let wakers = mem::replace(&mut *waits, fresh).wakers;
        drop(waits);
        for waker in wakers.into_values() {
            panic.catch(|| waker.wake());
        }
    }

    pub(super) fn shrink_to_fit(&self) {
        let mut waits = self.waits.borrow_mut();
        waits.next_frame.shrink_to_fit();
        waits.spare = Vec::new();
        waits.sleepers.shrink_to_fit();
        waits.deadlines.shrink_to_fit();
    }
}
