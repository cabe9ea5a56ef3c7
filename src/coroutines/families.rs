//! Which coroutine is whose child.
//!
//! The links lie in a table and not in the blocks, so a coroutine that has no family pays only for
//! two indices. A tie lasts until the child or the parent ends, or the child is detached.

use std::cell::{Cell, RefCell};

use super::coroutine::Coroutine;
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
        let (mut ties, older) = (self.ties.borrow_mut(), parent.kin.youngest.get());
        let tie = Tie { child: child.clone(), parent: parent.clone(), older, younger: NO_TIE };
        let index = ties.insert(tie);
        child.kin.own.set(index);
        parent.kin.youngest.set(index);
        if older != NO_TIE {
            ties[older].younger = index;
        }
    }

    /// Makes it no child, and gives the parent that it had.
    #[inline(always)]
    pub(crate) fn untie(&self, child: &Coroutine) -> Option<Shared<Coroutine>> {
        child.has_parent().then(|| self.remove(child.kin.own.get()).parent)
    }

    #[inline(always)]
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
