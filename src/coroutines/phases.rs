//! Named points in the host's frame, and who awaits each.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::mem;
use std::rc::Rc;
use std::task::{Poll, Waker};
use std::time::Duration;

use super::coroutine::Coroutine;
use crate::collections::{InLine, InScope, Link, Linked, List, Spares};
use crate::raw::Shared;
use crate::values::Key;

#[derive(Default)]
pub(crate) struct Phases {
    /// By the digest of the name, and then by a number that tells equal digests apart.
    all: RefCell<BTreeMap<(u64, u32), Shared<Phase>>>,
    /// Most lookups ask for the same name as the last.
    last: RefCell<Option<Shared<Phase>>>,
    /// The number of phases at which those that nobody uses are forgotten.
    sweep_at: Cell<usize>,
    spares: Rc<Spares<PhasePlace>>,
}

impl Phases {
    #[inline(always)]
    pub(crate) fn get_or_add(&self, name: &Key) -> Shared<Phase> {
        let last = self.last.borrow().as_ref().filter(|it| it.name == *name).cloned();
        last.unwrap_or_else(|| self.look_up(name))
    }

    #[inline(never)]
    fn look_up(&self, name: &Key) -> Shared<Phase> {
        let phase = self.get(name).unwrap_or_else(|| self.add(name));
        self.last.replace(Some(phase.clone()));
        phase
    }

    pub(crate) fn get(&self, name: &Key) -> Option<Shared<Phase>> {
        let (all, digest) = (self.all.borrow(), name.digest(0));
        all.range((digest, 0)..=(digest, u32::MAX))
            .map(|it| it.1)
            .find(|it| it.name == *name)
            .cloned()
    }

    #[cold]
    fn add(&self, name: &Key) -> Shared<Phase> {
        if self.all.borrow().len() >= self.sweep_at.get() {
            self.sweep();
        }
        let (mut all, digest) = (self.all.borrow_mut(), name.digest(0));
        let free = (0..).map(|number| (digest, number)).find(|it| !all.contains_key(it));
        let phase = Shared::new(Phase::new(name.clone(), self.spares.clone()));
        all.insert(free.expect("few names share a digest"), phase.clone());
        phase
    }

    /// Forgets the phases that no future refers to.
    pub(crate) fn sweep(&self) {
        self.last.take();
        let mut all = self.all.borrow_mut();
        all.retain(|_, phase| phase.get_mut().is_none());
        self.sweep_at.set(16 + 2 * all.len());
    }

    #[inline(always)]
    pub(crate) fn spare_bytes(&self) -> usize {
        self.spares.bytes()
    }

    pub(crate) fn trim_spares(&self, least: usize, room: usize) {
        self.spares.trim(least, room);
    }

    /// Gives up all the phases. No flush will ever find them again.
    pub(crate) fn take_all(&self) -> impl Iterator<Item = Shared<Phase>> + use<> {
        self.last.take();
        self.all.take().into_values()
    }
}

pub(crate) struct Phase {
    name: Key,
    /// How many flushes of it have begun.
    begun: Cell<u64>,
    /// The step of the flush that is under way.
    step: Cell<Option<Duration>>,
    /// The queue is gone, so that last flush never ends, and no pause holds a wait.
    is_released: Cell<bool>,
    /// First those who were woken for an earlier flush but missed it, as in a pause; then the rest.
    lines: [List<PhasePlace, InLine>; 2],
    /// Those of all the phases. Like the places in use, they do not count toward the limit.
    spares: Rc<Spares<PhasePlace>>,
}

#[derive(Default)]
struct PhasePlace {
    link: Link<Self>,
    /// Who made the wait, and the waker that it was polled with, if that is not its own.
    waiter: Cell<Option<(Shared<Coroutine>, Option<Waker>)>>,
    /// The line that it is in, if any, and the last flush that it is too late for.
    line: Cell<Option<bool>>,
    joined_in: Cell<u64>,
}

impl Linked<InLine> for PhasePlace {
    #[inline(always)]
    fn link(&self) -> &Link<Self> {
        &self.link
    }
}

/// A spare place is in no line.
impl Linked<InScope> for PhasePlace {
    #[inline(always)]
    fn link(&self) -> &Link<Self> {
        &self.link
    }
}

impl Phase {
    fn new(name: Key, spares: Rc<Spares<PhasePlace>>) -> Self {
        let (begun, step, is_released, lines) = Default::default();
        Self { name, begun, step, is_released, lines, spares }
    }

    /// A flush of it has begun. Earlier waits end when they are polled, and later ones are for the next.
    #[inline]
    pub(crate) fn begin(&self, step: Duration) {
        self.begun.set(self.begun.get() + 1);
        self.step.set(Some(step));
    }

    /// Passes the coroutine and the waker of each wait for this flush to `wake`, which may be user code.
    #[inline]
    pub(crate) fn wake_all(&self, mut wake: impl FnMut(Shared<Coroutine>, Option<Waker>)) {
        for line in &self.lines {
            while let Some(place) = line.first().filter(|it| it.joined_in.get() < self.begun.get())
            {
                line.remove(&place);
                place.line.set(None);
                if let Some((coroutine, waker)) = place.waiter.take() {
                    wake(coroutine, waker);
                }
            }
        }
    }

    pub(crate) fn end(&self) {
        self.step.set(None);
    }

    /// Ends all its waits for good.
    pub(crate) fn release(&self, mut wake: impl FnMut(Waker)) {
        self.is_released.set(true);
        self.begin(Duration::ZERO);
        self.wake_all(|_, waker| waker.into_iter().for_each(&mut wake));
    }
}

/// A wait for a flush of a phase that begins after the first poll.
pub(crate) struct PhaseWait {
    phase: Shared<Phase>,
    coroutine: Shared<Coroutine>,
    /// From the first poll on: the phase's `begun` at that time, and a place.
    waiting: Option<(u64, Shared<PhasePlace>)>,
}

impl PhaseWait {
    #[inline(always)]
    pub(crate) fn new(phase: Shared<Phase>, coroutine: &Shared<Coroutine>) -> Self {
        Self { phase, coroutine: coroutine.clone(), waiting: None }
    }

    /// Gives the flush's step.
    #[inline(always)]
    pub(crate) fn poll(&mut self, waker: &Waker) -> Poll<Duration> {
        if let Some(step) = self.step() {
            self.leave();
            return Poll::Ready(step);
        }
        self.wait_on(waker)
    }

    #[inline(always)]
    fn step(&self) -> Option<Duration> {
        let phase = &self.phase;
        let is_later = self.waiting.as_ref().is_some_and(|&(since, _)| since < phase.begun.get());
        let is_due = (is_later && !self.coroutine.time().is_paused()) || phase.is_released.get();
        phase.step.get().filter(|_| is_due)
    }

    fn wait_on(&mut self, waker: &Waker) -> Poll<Duration> {
        let other = (!self.coroutine.is_polled_with(waker)).then(|| waker.clone());
        let phase = &*self.phase;
        // Cloning a waker is user code, which might have dropped the queue.
        if phase.is_released.get() {
            return Poll::Ready(Duration::ZERO);
        }
        let (since, place) = self.waiting.get_or_insert_with(|| {
            (
                phase.begun.get(),
                phase.spares.pop().unwrap_or_else(|| Shared::new(PhasePlace::default())),
            )
        });
        if place.line.get().is_none() {
            let is_on_time = *since == phase.begun.get();
            place.line.set(Some(is_on_time));
            place.joined_in.set(if phase.step.get().is_some() {
                phase.begun.get()
            } else {
                *since
            });
            phase.lines[usize::from(is_on_time)].push(place);
        }
        place.waiter.set(Some((self.coroutine.clone(), other)));
        Poll::Pending
    }

    #[inline(always)]
    fn leave(&mut self) {
        let (Some((_, place)), phase) = (mem::take(&mut self.waiting), &self.phase) else { return };
        let _dropped_last = place.waiter.take();
        if let Some(line) = place.line.take() {
            phase.lines[usize::from(line)].remove(&place);
        }
        if !phase.is_released.get() {
            phase.spares.push(place);
        }
    }
}

impl Drop for PhaseWait {
    #[inline(always)]
    fn drop(&mut self) {
        self.leave();
    }
}
