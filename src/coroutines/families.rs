//! Which coroutine is whose child.
//!
//! The links lie in a table and not in the blocks, so a coroutine that has no family pays only for
//! two indices. A tie lasts until the child or the parent ends, or the child is detached.

use std::cell::{Cell, RefCell};
use std::iter;

use super::coroutine::{Coroutine, CoroutineState};
use super::notes::Note;
use crate::base::Stack;
use crate::collections::{Arena, Table};
use crate::raw::Shared;

const NO_TIE: u32 = u32::MAX;

/// A coroutine's way into the table.
pub(super) struct Kin {
    /// The tie to its parent, and that of its youngest child.
    own: Cell<u32>,
    youngest: Cell<u32>,
}

impl Kin {
    pub(super) const fn new() -> Self {
        Self { own: Cell::new(NO_TIE), youngest: Cell::new(NO_TIE) }
    }
}

impl Coroutine {
    #[inline(always)]
    pub(crate) fn has_parent(&self) -> bool {
        self.kin.own.get() != NO_TIE
    }

    #[inline(always)]
    pub(crate) fn has_children(&self) -> bool {
        self.kin.youngest.get() != NO_TIE
    }

    /// Whether `parent` has polled its task, or has been suspended since it started this child.
    #[inline]
    pub(crate) fn was_held_by(&self, parent: &Self) -> bool {
        self.notes.has(Note::IsAwaited) || !(self.notes.has(Note::IsNew) && parent.has_spawned())
    }
}

struct Tie {
    child: Shared<Coroutine>,
    parent: Shared<Coroutine>,
    /// Those of the child's siblings.
    older: u32,
    younger: u32,
}

#[derive(Default)]
pub(crate) struct Families {
    ties: RefCell<Arena<Tie>>,
}

impl Families {
    #[inline(always)]
    pub(crate) fn table(&self) -> &dyn Table {
        &self.ties
    }

    /// The table must have room.
    #[inline(always)]
    pub(crate) fn tie(&self, child: &Shared<Coroutine>, parent: &Shared<Coroutine>) {
        // Ageing the last resume's children now spares every resume a check.
        if parent.has_children() && !parent.has_spawned() {
            self.age_children(parent);
        }
        if parent.is_polled() {
            parent.note_spawn();
            child.notes.add(Note::IsNew);
        }
        let (mut ties, older) = (self.ties.borrow_mut(), parent.kin.youngest.get());
        let tie = Tie { child: child.clone(), parent: parent.clone(), older, younger: NO_TIE };
        let index = ties.insert(tie);
        child.kin.own.set(index);
        parent.kin.youngest.set(index);
        if older != NO_TIE {
            ties[older].younger = index;
        }
    }

    #[inline(never)]
    fn age_children(&self, parent: &Coroutine) {
        let new = self.children(parent).take_while(|it| it.notes.has(Note::IsNew));
        new.for_each(|child| child.notes.remove(Note::IsNew));
    }

    /// Youngest first.
    pub(crate) fn children(
        &self,
        parent: &Coroutine,
    ) -> impl Iterator<Item = Shared<Coroutine>> + use<'_> {
        let mut next = parent.kin.youngest.get();
        iter::from_fn(move || {
            let ties = self.ties.borrow();
            let tie = (next != NO_TIE).then(|| &ties[next])?;
            next = tie.older;
            Some(tie.child.clone())
        })
    }

    /// Unties all below `top`. They pop youngest first, and each before its parent.
    pub(crate) fn take_descendants(&self, top: &Coroutine) -> Stack<Shared<Coroutine>> {
        let (mut all, mut next) = (Stack::default(), Stack::default());
        let take_children = |parent: &Coroutine, next: &mut Stack<_>| {
            while parent.has_children() {
                next.push(self.remove(parent.kin.youngest.get()).child);
            }
        };
        take_children(top, &mut next);
        while let Some(coroutine) = next.next() {
            // One that is being dropped sees to its own children, which go on if it has succeeded.
            if coroutine.state() != CoroutineState::Ending {
                take_children(&coroutine, &mut next);
            }
            all.push(coroutine);
        }
        all
    }

    /// Makes it no child, and gives the parent that it had.
    #[inline(always)]
    pub(crate) fn untie(&self, child: &Coroutine) -> Option<Shared<Coroutine>> {
        child.has_parent().then(|| self.remove(child.kin.own.get()).parent)
    }

    #[inline(never)]
    pub(crate) fn let_children_go(&self, parent: &Coroutine) {
        while parent.has_children() {
            self.remove(parent.kin.youngest.get());
        }
    }

    #[inline]
    fn remove(&self, index: u32) -> Tie {
        let mut ties = self.ties.borrow_mut();
        let tie = ties.remove(index);
        tie.child.kin.own.set(NO_TIE);
        if tie.older != NO_TIE {
            ties[tie.older].younger = tie.younger;
        }
        match tie.younger {
            NO_TIE => tie.parent.kin.youngest.set(tie.older),
            younger => ties[younger].older = tie.older,
        }
        tie
    }
}
