//! A block for a keyed call, or for a next-frame call that does not lie in a page.

use std::cell::Cell;
use std::num::NonZeroU32;

use crate::collections::{InLine, InScope, Link, Linked};
use crate::raw::{CallCell, Owner};
use crate::values::Key;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum SlotState {
    /// In the ready queue.
    Ready,
    /// In the list for the next frame.
    NextFrame,
    /// It would be in that list, but its scope is paused.
    Held,
    /// It never runs, and has yet to be dropped.
    Cancelled,
}

pub(crate) struct Slot {
    pub(crate) state: Cell<SlotState>,
    /// By state: its place in the ready queue, its position among the next-frame calls in pages,
    /// or its rank among the held.
    pub(crate) ticket: Cell<u64>,
    pub(crate) owner: Owner,
    /// `None` for a next-frame call, which has no key.
    pub(crate) hash: Option<NonZeroU32>,
    pub(crate) key: Key,
    pub(crate) call: CallCell,
    in_scope: Link<Self>,
    in_line: Link<Self>,
}

impl Slot {
    pub(crate) fn spare(call: CallCell) -> Self {
        Self {
            state: Cell::new(SlotState::Cancelled),
            ticket: Cell::new(0),
            owner: Owner(0),
            hash: None,
            key: Key::EMPTY,
            call,
            in_scope: Link::default(),
            in_line: Link::default(),
        }
    }
}

impl Linked<InScope> for Slot {
    #[inline(always)]
    fn link(&self) -> &Link<Self> {
        &self.in_scope
    }
}

impl Linked<InLine> for Slot {
    #[inline(always)]
    fn link(&self) -> &Link<Self> {
        &self.in_line
    }
}
