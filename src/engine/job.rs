//! One piece of work that does not lie in a page.

use std::cell::Cell;
use std::rc::Rc;

use super::ScopeState;
use super::coroutine::Coroutine;
use crate::Key;
use crate::inbox::WakeHandle;
use crate::raw::{Owner, StoredCall};
use crate::report::Census;
use crate::tables::{Arena, Hashed, Id, Link, Linked};

// The lists that a job can be in, each with its own link.
pub(super) const NEXT_FRAME: usize = 0;
pub(super) const IN_SCOPE: usize = 1;
pub(super) const BY_KEY: usize = 2;
pub(super) const BY_NAME: usize = 3;

pub(super) enum Work<C: ?Sized + 'static> {
    Call(StoredCall<C>, Cell<Status>),
    Coroutine(Rc<Coroutine>, WakeHandle),
}

impl<C: ?Sized> Work<C> {
    /// Runs the destructors of the user's closure or future.
    pub(super) fn discard(self) {
        if let Self::Coroutine(coroutine, _) = self {
            drop(coroutine.body.take());
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Status {
    Ready,
    /// A coroutine keeps this status when the frame puts it in line, until it runs.
    NextFrame,
    Timer,
    /// In no line: it waits for a wake, or is being polled.
    Suspended,
    /// Cancelled, and not dropped yet. It never runs again.
    Doomed,
}

pub(super) struct Job<C: ?Sized + 'static> {
    pub(super) work: Work<C>,
    pub(super) scope: Rc<ScopeState>,
    pub(super) serial: u64,
    pub(super) links: [Link; 4],
    pub(super) key_hash: u32,
    /// What it holds from the allocator, beside its slot.
    pub(super) heap_bytes: usize,
    /// A call's key, or a coroutine's name.
    pub(super) key: Option<Key>,
}

impl<C: ?Sized> Job<C> {
    pub(super) const SLOT_BYTES: usize = Arena::<Self>::SLOT_BYTES;

    pub(super) fn id(&self, index: u32) -> Id {
        Id { index, serial: self.serial }
    }

    pub(super) fn is_coroutine(&self) -> bool {
        matches!(self.work, Work::Coroutine(..))
    }

    pub(super) fn is_being_polled(&self) -> bool {
        matches!(&self.work, Work::Coroutine(coroutine, _) if coroutine.is_being_polled())
    }

    pub(super) fn is_doomed(&self) -> bool {
        self.status().get() == Status::Doomed
    }

    #[inline]
    pub(super) fn status(&self) -> &Cell<Status> {
        match &self.work {
            Work::Call(_, status) => status,
            Work::Coroutine(coroutine, _) => &coroutine.status,
        }
    }

    /// Whether it was cancelled while being polled, and is dropped when it suspends.
    pub(super) fn awaits_its_drop(&self) -> bool {
        self.is_doomed() && self.is_being_polled()
    }

    pub(super) fn describe(&self, census: &mut Census) {
        match (&self.work, &self.key) {
            (Work::Call(call, _), _) => {
                census.add_calls(call.describe(Self::SLOT_BYTES + self.heap_bytes));
            }
            (Work::Coroutine(..), Some(name)) => census.add_coroutine(&self.scope.name, name),
            (Work::Coroutine(..), None) => unreachable!("every coroutine has a name"),
        }
    }
}

impl<C: ?Sized> Linked for Job<C> {
    #[inline]
    fn links(&self) -> &[Link] {
        &self.links
    }

    #[inline]
    fn links_mut(&mut self) -> &mut [Link] {
        &mut self.links
    }
}

impl<C: ?Sized> Hashed for Job<C> {
    fn hash(&self, link: usize) -> u32 {
        if link == BY_KEY { hash_in(self.scope.index, self.key_hash) } else { self.key_hash }
    }
}

pub(super) fn hash_in(scope: Owner, key_hash: u32) -> u32 {
    key_hash ^ scope.wrapping_mul(0x9E37_79B9)
}
