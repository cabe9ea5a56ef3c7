//! Game time, and the futures that sleep until a deadline.
//!
//! It does not know the context type, so neither do `Sleep` and `NextFrame`.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::mem;
use std::rc::Rc;
use std::task::Waker;
use std::time::Duration;

use super::Coroutine;
use crate::panics::FirstPanic;
use crate::raw::Owner;
use crate::tables::{Arena, Id, Timeline};

#[derive(Default)]
pub(crate) struct Clock {
    now: Cell<Duration>,
    frame: Cell<u64>,
    stopped: Cell<bool>,
    sleeps: RefCell<Sleeps>,
}

/// A future that is waiting for its deadline.
pub(super) struct Sleeper {
    pub(super) serial: u64,
    /// The one whose `Co` made the future.
    pub(super) coroutine: Rc<Coroutine>,
    /// If not, that coroutine awaits it directly, and waking it takes no lock and no waker.
    pub(super) has_waker: bool,
}

#[derive(Default)]
struct Sleeps {
    next_serial: u64,
    sleepers: Arena<Sleeper>,
    deadlines: Timeline,
    /// By scope and serial, so that closing a scope finds its wakers.
    wakers: BTreeMap<(Owner, u64), Waker>,
    /// The list that `tick` fills, kept so that warm frames allocate nothing.
    spare: Vec<Sleeper>,
}

fn is_asleep(sleepers: &Arena<Sleeper>, id: Id) -> bool {
    sleepers.get(id.index).is_some_and(|sleeper| sleeper.serial == id.serial)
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
    pub(crate) fn is_due(&self, since: u64, deadline: Duration) -> bool {
        self.frame() > since && (deadline <= self.now() || self.stopped.get())
    }

    /// Starts a sleep that wakes `coroutine` directly.
    pub(crate) fn sleep(&self, coroutine: &Rc<Coroutine>, deadline: Duration) -> Id {
        let mut sleeps = self.sleeps.borrow_mut();
        let serial = sleeps.next_serial;
        sleeps.next_serial += 1;
        let sleeper = Sleeper { serial, coroutine: coroutine.clone(), has_waker: false };
        let id = Id { serial, index: sleeps.sleepers.insert(|_| sleeper) };
        sleeps.deadlines.insert(deadline, id);
        id
    }

    /// Makes a sleep that is not due wake `waker`, or else its coroutine.
    pub(crate) fn redirect(&self, id: Id, waker: Option<Waker>) {
        let mut sleeps = self.sleeps.borrow_mut();
        let sleeper = &mut sleeps.sleepers[id.index];
        let key = (sleeper.coroutine.scope, id.serial);
        let had_waker = mem::replace(&mut sleeper.has_waker, waker.is_some());
        let replaced = match waker {
            Some(waker) => sleeps.wakers.insert(key, waker),
            None if had_waker => sleeps.wakers.remove(&key),
            None => None,
        };
        // Dropping a waker is user code.
        drop(sleeps);
        drop(replaced);
    }

    /// Ends a sleep, due or not.
    pub(crate) fn forget(&self, id: Id, scope: Owner) {
        let mut sleeps = self.sleeps.borrow_mut();
        let Sleeps { sleepers, deadlines, wakers, .. } = &mut *sleeps;
        if is_asleep(sleepers, id) {
            sleepers.remove(id.index);
            deadlines.cancelled_one(|id| is_asleep(sleepers, id));
        }
        let waker = wakers.remove(&(scope, id.serial));
        drop(sleeps);
        drop(waker);
    }

    /// Starts the next frame, and gives the sleepers that are now due, in order.
    pub(super) fn tick(&self, dt: Duration) -> Vec<Sleeper> {
        self.now.set(self.now().saturating_add(dt));
        self.frame.set(self.frame() + 1);
        let Sleeps { spare, sleepers, deadlines, .. } = &mut *self.sleeps.borrow_mut();
        while let Some(id) = deadlines.pop_due(self.now(), |id| is_asleep(sleepers, id)) {
            spare.push(sleepers.remove(id.index));
        }
        mem::take(spare)
    }

    /// Takes back the list that `tick` gave, emptied.
    pub(super) fn recycle(&self, due: Vec<Sleeper>) {
        self.sleeps.borrow_mut().spare = due;
    }

    pub(super) fn wake(&self, scope: Owner, serial: u64) {
        let waker = self.sleeps.borrow_mut().wakers.remove(&(scope, serial));
        if let Some(waker) = waker {
            waker.wake();
        }
    }

    pub(super) fn next_deadline(&self) -> Option<Duration> {
        let Sleeps { sleepers, deadlines, .. } = &mut *self.sleeps.borrow_mut();
        deadlines.next_deadline(|id| is_asleep(sleepers, id))
    }

    /// Lets go of the wakers of sleeps that outlived their closed scope, as their code may be
    /// unloaded. They are woken, so that whoever still awaits one polls it again.
    pub(super) fn release_wakers(&self, scope: Owner, panic: &mut FirstPanic) {
        let sleeps = self.sleeps.borrow();
        let in_scope = sleeps.wakers.range((scope, 0)..=(scope, u64::MAX));
        let serials: Vec<_> = in_scope.map(|(&(_, serial), _)| serial).collect();
        drop(sleeps);
        for serial in serials {
            panic.catch(|| self.wake(scope, serial));
        }
    }

    /// Makes every existing wait due, since no frame will ever come.
    pub(super) fn stop(&self, panic: &mut FirstPanic) {
        self.stopped.set(true);
        self.frame.set(self.frame() + 1);
        let next_serial = self.sleeps.borrow().next_serial;
        let ended = self.sleeps.replace(Sleeps { next_serial, ..Sleeps::default() });
        for waker in ended.wakers.into_values() {
            panic.catch(|| waker.wake());
        }
    }

    pub(super) fn shrink_to_fit(&self) {
        let mut sleeps = self.sleeps.borrow_mut();
        sleeps.spare = Vec::new();
        sleeps.sleepers.shrink_to_fit();
        sleeps.deadlines.shrink_to_fit();
    }
}
