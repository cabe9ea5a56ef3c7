//! A coroutine as the queue, its `Co` and its `Task` share it.
//!
//! | State | Meaning | Leads to |
//! |---|---|---|
//! | `Suspended` | In no queue: it is new, waits for a wake, or is being polled | the next four |
//! | `Ready` | In the ready queue | `Suspended`, `Held` |
//! | `AwaitsFrame` | Among the frame waiters | `Ready`, `Held`, `HeldForFrame` |
//! | `Held` | It would be `Ready`, but its scope is paused | `Ready` |
//! | `HeldForFrame` | It would be `AwaitsFrame`, but its scope is paused | `AwaitsFrame`, `Held` |
//! | `Cancelled` | It never runs again, and has yet to be dropped | `Abandoned`, `Ending` |
//! | `Abandoned` | The same, and `restart` no longer tries to drop it | `Ending` |
//! | `Ending` | It has left the stores, and its body is being dropped | the last three |
//! | `EndedWell`, `EndedCancelled`, `EndedInPanic` | Only a `Task`, a `Co` or a wait still needs it | |
//!
//! The first five are *live*, and each can also become `Cancelled`. One that returns or panics is
//! cancelled on its way out. Being polled is no state, as a poll may wake, pause or cancel its own
//! coroutine.
//!
//! The body is an allocation of its own, so a stale `Task` or waker does not keep a large future.

use std::cell::Cell;
use std::num::NonZeroU32;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::rc::Rc;
use std::task::{Context, Poll, Waker};
use std::{mem, thread};

use super::body::{Body, BoxedBody};
use super::families::NO_TIE;
use super::notes::{Note, Notes};
use crate::collections::{InScope, Link, Linked};
use crate::inbox::WakeHandle;
use crate::raw::{Origin, Owner, Shared, prefetch_boxed};
use crate::time::{Clock, Nanos, ScopeClock, Wait};
use crate::values::{Key, WaitError};

pub(crate) type QueueClock = Clock<Coroutine>;
pub(crate) type ScopeTime = ScopeClock<Coroutine>;
pub(crate) type Timer = Wait<Coroutine>;

/// The index that a coroutine's waker carries. It is reused once the coroutine has ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct CoroutineId(pub(crate) u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum CoroutineState {
    Suspended,
    Ready,
    AwaitsFrame,
    Held,
    HeldForFrame,
    Cancelled,
    Abandoned,
    Ending,
    EndedWell,
    EndedCancelled,
    EndedInPanic,
}

use CoroutineState::*;

/// The bits of `Coroutine::flags`.
const IS_POLLED: u8 = 1;
/// A `next_frame` has ended in this poll.
const ENDED_FRAME_WAIT: u8 = 2;
/// It has started a child in this poll.
const HAS_SPAWNED: u8 = 4;
const IGNORES_PAUSES: u8 = 8;
/// A flush came to its turn from inside its own poll.
const MISSED_TURN: u8 = 16;
pub(super) const HAS_PARENT: u8 = 32;
pub(super) const HAS_CHILDREN: u8 = 64;

// What a resume touches comes first, so that it lies in few cache lines.
#[repr(C)]
pub(crate) struct Coroutine {
    state: Cell<CoroutineState>,
    /// How many `NextFrame`s of `frame` it awaits directly. It joins the frame waiters when it
    /// suspends.
    frame_waits: Cell<u8>,
    pub(crate) notes: Notes,
    flags: Cell<u8>,
    /// The low bits of its scope's frame, as of its last resume.
    frame: Cell<u32>,
    /// Its place in the queue that it is in, or its rank among the held.
    pub(crate) ticket: Cell<u64>,
    /// Empty while it is polled.
    body: Cell<Option<BoxedBody>>,
    wake: WakeHandle,
    /// `None` while the block is spare.
    time: Option<Rc<ScopeTime>>,
    in_scope: Link<Self>,
    /// That of whoever awaits its task, unless its parent does so directly. Few have one, so it is boxed.
    waiter: Cell<Option<Box<Waker>>>,
    /// Its tie to its parent, or if it has none, that of its youngest child.
    pub(super) tie: Cell<u32>,
    /// Set once it can be found by its name.
    pub(crate) name_hash: Cell<Option<NonZeroU32>>,
    name: Key,
    pub(crate) origin: Cell<Origin>,
}

impl Coroutine {
    /// What a block and its waker take from the allocator.
    pub(crate) const HEAP_BYTES: usize = Shared::<Self>::HEAP_BYTES + WakeHandle::HEAP_BYTES;

    pub(crate) fn spare(wake: WakeHandle) -> Self {
        Self {
            state: Cell::new(EndedWell),
            frame_waits: Cell::new(0),
            notes: Notes::default(),
            flags: Cell::new(0),
            frame: Cell::new(0),
            ticket: Cell::new(0),
            body: Cell::new(None),
            wake,
            time: None,
            in_scope: Link::default(),
            waiter: Cell::new(None),
            tie: Cell::new(NO_TIE),
            name_hash: Cell::new(None),
            name: Key::EMPTY,
            origin: Cell::new(Origin::NOWHERE),
        }
    }

    /// Makes a spare block a new coroutine, which still lacks its body.
    #[inline(always)]
    pub(crate) fn init(&mut self, id: CoroutineId, name: &Key, time: Rc<ScopeTime>) {
        self.wake.set_id(id.0);
        name.copy_to(&mut self.name);
        self.time = Some(time);
        self.name_hash.set(None);
        self.flags.set(0);
        self.frame_waits.set(0);
        self.notes = Notes::default();
        self.notes.add(Note::HasTask);
        self.change(self.result().is_some(), Suspended);
    }

    /// Makes an ended one spare. False if a clone of its waker is left.
    #[inline(always)]
    pub(crate) fn make_spare(&mut self) -> bool {
        (self.name, self.time) = (Key::EMPTY, None);
        self.origin.set(Origin::NOWHERE);
        self.wake.reset()
    }

    #[inline(always)]
    pub(crate) fn set_body(&self, body: Box<dyn Body>) {
        self.fill(Box::into_pin(body));
    }

    /// It is known to be empty, which spares the check for something to drop.
    #[inline(always)]
    fn fill(&self, body: BoxedBody) {
        let empty = self.body.replace(Some(body));
        debug_assert!(empty.is_none());
        mem::forget(empty);
    }

    #[inline(always)]
    pub(crate) fn id(&self) -> CoroutineId {
        CoroutineId(self.wake.id())
    }

    #[inline(always)]
    pub(crate) fn name(&self) -> &Key {
        &self.name
    }

    #[inline(always)]
    pub(crate) fn time(&self) -> &ScopeTime {
        self.time.as_ref().expect("a spare block is not used")
    }

    #[inline(always)]
    pub(crate) fn owner(&self) -> Owner {
        self.time().owner
    }

    #[inline(always)]
    pub(crate) fn wake_handle(&self) -> &WakeHandle {
        &self.wake
    }

    #[inline(always)]
    pub(crate) fn prefetch_body(&self) {
        prefetch_boxed(&self.body, 2);
    }
}

/// Its states.
impl Coroutine {
    #[inline(always)]
    pub(crate) fn state(&self) -> CoroutineState {
        self.state.get()
    }

    #[inline(always)]
    pub(crate) fn is_live(&self) -> bool {
        matches!(self.state(), Suspended | Ready | AwaitsFrame | Held | HeldForFrame)
    }

    /// `None` until it has ended.
    #[inline(always)]
    pub(crate) fn result(&self) -> Option<Result<(), WaitError>> {
        match self.state() {
            EndedWell => Some(Ok(())),
            EndedCancelled => Some(Err(WaitError::Cancelled)),
            EndedInPanic => Some(Err(WaitError::Panicked)),
            _ => None,
        }
    }

    /// Whether a cancel can drop it now.
    #[inline(always)]
    pub(crate) fn awaits_drop(&self) -> bool {
        matches!(self.state(), Cancelled | Abandoned) && !self.is_polled()
    }

    #[inline(always)]
    fn change(&self, is_allowed: bool, to: CoroutineState) {
        debug_assert!(is_allowed, "{:?} does not lead to {to:?}", self.state());
        self.state.set(to);
    }

    #[inline(always)]
    pub(crate) fn mark_ready(&self) {
        self.change(matches!(self.state(), Suspended | AwaitsFrame | Held), Ready);
    }

    #[inline(always)]
    pub(crate) fn mark_awaiting_frame(&self) {
        self.change(matches!(self.state(), Suspended | HeldForFrame), AwaitsFrame);
    }

    pub(crate) fn mark_held(&self) {
        self.change(matches!(self.state(), Suspended | Ready | AwaitsFrame | HeldForFrame), Held);
    }

    pub(crate) fn mark_held_for_frame(&self) {
        self.change(matches!(self.state(), Suspended | AwaitsFrame), HeldForFrame);
    }

    #[inline(always)]
    pub(crate) fn mark_cancelled(&self) {
        self.change(self.is_live(), Cancelled);
        self.wake.silence();
    }

    pub(crate) fn mark_abandoned(&self) {
        self.change(self.awaits_drop(), Abandoned);
    }

    /// Gives its body, to be dropped.
    #[inline(always)]
    pub(crate) fn mark_ending(&self) -> BoxedBody {
        self.change(matches!(self.state(), Cancelled | Abandoned), Ending);
        // `HAS_SPAWNED` stays: if it has returned, it never waited with its newest children's tasks in hand.
        self.clear_flags(IS_POLLED | ENDED_FRAME_WAIT);
        self.body.take().expect("it ends once")
    }

    /// Gives the waker of whoever awaits its task.
    #[inline(always)]
    pub(crate) fn mark_ended(&self, result: Result<(), WaitError>) -> Option<Waker> {
        let ended = match result {
            Ok(()) => EndedWell,
            Err(WaitError::Panicked) => EndedInPanic,
            Err(_) => EndedCancelled,
        };
        self.change(self.state() == Ending, ended);
        self.take_waiter()
    }
}

/// Polling it, and its waits for the next frame.
impl Coroutine {
    /// Takes one that has left the ready queue, and polls it in its scope's `frame`. One that returns or
    /// panics counts as polled until it is `Ending`.
    #[inline(always)]
    pub(crate) fn poll(&self, frame: u64) -> thread::Result<Poll<BoxedBody>> {
        self.change(self.state() == Ready, Suspended);
        let Some(mut body) = self.body.take() else {
            // One that `start_now` has started may flush its own queue.
            self.set_flags(MISSED_TURN);
            return Ok(Poll::Pending);
        };
        if self.frame.replace(frame as u32) != frame as u32 {
            self.frame_waits.set(0);
        }
        let mut context = Context::from_waker(self.wake.waker());
        self.set_flags(IS_POLLED);
        let polled =
            catch_unwind(AssertUnwindSafe(|| body.as_mut().resume(&mut context, &self.notes)));
        self.fill(body);
        if let Ok(Poll::Pending) = polled {
            self.clear_flags(IS_POLLED | ENDED_FRAME_WAIT | HAS_SPAWNED);
        }
        polled
    }

    #[inline(always)]
    pub(crate) fn is_polled(&self) -> bool {
        self.has_flag(IS_POLLED)
    }

    /// Whether `waker` is the one it is being polled with, rather than a combinator's.
    #[inline(always)]
    pub(crate) fn is_polled_with(&self, waker: &Waker) -> bool {
        self.is_polled() && self.wake.waker().will_wake(waker)
    }

    /// The low bits of its scope's frame.
    #[inline(always)]
    pub(super) fn frame(&self) -> u32 {
        #[cold]
        fn look_up(coroutine: &Coroutine) -> u32 {
            coroutine.time().frame() as u32
        }
        if self.is_polled() { self.frame.get() } else { look_up(self) }
    }

    #[inline(always)]
    pub(crate) fn has_frame_waits(&self) -> bool {
        self.frame_waits.get() > 0
    }

    /// False if it cannot count one more.
    #[inline(always)]
    pub(super) fn add_frame_wait(&self) -> bool {
        self.frame_waits.get().checked_add(1).map(|waits| self.frame_waits.set(waits)).is_some()
    }

    pub(super) fn remove_frame_wait(&self, made_in: u32) {
        if self.frame.get() == made_in {
            self.frame_waits.set(self.frame_waits.get().saturating_sub(1));
        }
    }
}

/// Its flags and its deltas.
impl Coroutine {
    #[inline(always)]
    pub(super) fn has_flag(&self, flag: u8) -> bool {
        self.flags.get() & flag != 0
    }

    #[inline(always)]
    pub(super) fn set_flags(&self, flags: u8) {
        self.flags.set(self.flags.get() | flags);
    }

    #[inline(always)]
    pub(super) fn clear_flags(&self, flags: u8) {
        self.flags.set(self.flags.get() & !flags);
    }

    #[inline(always)]
    pub(super) fn end_frame_wait(&self, began: u64) {
        if self.is_polled() {
            self.set_flags(ENDED_FRAME_WAIT);
            self.time().end_frame_wait(began);
        }
    }

    #[inline(always)]
    pub(super) fn has_spawned(&self) -> bool {
        self.has_flag(HAS_SPAWNED)
    }

    #[inline(always)]
    pub(super) fn note_spawn(&self) {
        self.set_flags(HAS_SPAWNED);
    }

    /// If a pause holds it, it needs another wake.
    pub(crate) fn ignore_pauses(&self) {
        if self.state() == Held {
            self.state.set(Suspended);
        }
        self.set_flags(IGNORES_PAUSES);
    }

    /// Whether a pause keeps it from running.
    #[inline(always)]
    pub(crate) fn is_held_up(&self) -> bool {
        self.time().is_paused() && !self.has_flag(IGNORES_PAUSES)
    }

    #[inline]
    pub(crate) fn take_missed_turn(&self) -> bool {
        self.flags.replace(self.flags.get() & !MISSED_TURN) & MISSED_TURN != 0
    }

    pub(crate) fn delta(&self) -> Nanos {
        let time = self.time();
        if self.has_flag(ENDED_FRAME_WAIT) { time.length_of_frame_wait() } else { time.delta() }
    }
}

/// What it shares with its `Task`.
impl Coroutine {
    /// Gives the earlier waker, since dropping one is user code.
    pub(crate) fn set_waiter(&self, waker: Waker) -> Option<Waker> {
        let Some(mut boxed) = self.waiter.take() else {
            return self.waiter.replace(Some(Box::new(waker))).map(|earlier| *earlier);
        };
        let earlier = mem::replace(&mut *boxed, waker);
        self.waiter.set(Some(boxed));
        Some(earlier)
    }

    /// Gives the waker, for the same reason.
    #[inline(always)]
    pub(crate) fn take_waiter(&self) -> Option<Waker> {
        self.waiter.take().map(|boxed| *boxed)
    }

    /// Keeps the output for the task, or gives it back if there is none.
    #[inline(always)]
    pub(crate) fn keep_output(&self, output: BoxedBody) -> Option<BoxedBody> {
        if !self.notes.has(Note::HasTask) {
            return Some(output);
        }
        self.fill(output);
        None
    }

    #[inline]
    pub(crate) fn take_output(&self) -> Option<BoxedBody> {
        (self.state() == Ending || self.result().is_some()).then(|| self.body.take())?
    }

    /// Drops what only the task needed. The work may outlive the library that the waker came from.
    #[inline(always)]
    pub(crate) fn forget_task(&self) {
        #[inline(never)]
        fn drop_leftovers(_: Option<Box<Waker>>, _: Option<BoxedBody>) {}

        self.notes.remove(Note::HasTask);
        self.notes.remove(Note::WakesParent);
        match (self.waiter.take(), self.take_output()) {
            (None, None) => {}
            (waiter, output) => drop_leftovers(waiter, output),
        }
    }
}

impl Linked<InScope> for Coroutine {
    #[inline(always)]
    fn link(&self) -> &Link<Self> {
        &self.in_scope
    }
}
