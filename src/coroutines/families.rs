//! Which coroutine is whose child.
//!
//! The links lie in a table and not in the blocks, so a coroutine that has no family pays only for
//! one index. A tie lasts until the child or the parent ends, or the child is detached.

use std::cell::RefCell;
use std::iter;

use super::coroutine::{Coroutine, CoroutineState, HAS_CHILDREN, HAS_PARENT};
use super::notes::Note;
use crate::base::Stack;
use crate::collections::{Arena, Table};
use crate::raw::Shared;

pub(super) const NO_TIE: u32 = u32::MAX;

impl Coroutine {
    #[inline(always)]
    pub(crate) fn has_parent(&self) -> bool {
        self.has_flag(HAS_PARENT)
    }

    #[inline(always)]
    pub(crate) fn has_children(&self) -> bool {
        self.has_flag(HAS_CHILDREN)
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
    /// That of the child's own youngest child. A block has room for only one index.
    youngest: u32,
}

impl Arena<Tie> {
    #[inline(always)]
    fn youngest(&self, parent: &Coroutine) -> u32 {
        if parent.has_parent() { self[parent.tie.get()].youngest } else { parent.tie.get() }
    }

    #[inline(always)]
    fn set_youngest(&mut self, parent: &Coroutine, index: u32) {
        match parent.has_parent() {
            true => self[parent.tie.get()].youngest = index,
            false => parent.tie.set(index),
        }
        match index {
            NO_TIE => parent.clear_flags(HAS_CHILDREN),
            _ => parent.set_flags(HAS_CHILDREN),
        }
    }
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

    /// The child is new, and the table must have room.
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
        let mut ties = self.ties.borrow_mut();
        let (older, younger, youngest) = (ties.youngest(parent), NO_TIE, NO_TIE);
        let tie = Tie { child: child.clone(), parent: parent.clone(), older, younger, youngest };
        let index = ties.insert(tie);
        child.tie.set(index);
        child.set_flags(HAS_PARENT);
        ties.set_youngest(parent, index);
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
        let mut next = self.youngest(parent);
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
                next.push(self.remove(self.youngest(parent)).child);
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
        child.has_parent().then(|| self.remove(child.tie.get()).parent)
    }

    #[inline(never)]
    pub(crate) fn let_children_go(&self, parent: &Coroutine) {
        while parent.has_children() {
            self.remove(self.youngest(parent));
        }
    }

    fn youngest(&self, parent: &Coroutine) -> u32 {
        self.ties.borrow().youngest(parent)
    }

    #[inline]
    fn remove(&self, index: u32) -> Tie {
        let mut ties = self.ties.borrow_mut();
        let tie = ties.remove(index);
        tie.child.tie.set(tie.youngest);
        tie.child.clear_flags(HAS_PARENT);
        if tie.older != NO_TIE {
            ties[tie.older].younger = tie.younger;
        }
        match tie.younger {
            NO_TIE => ties.set_youngest(&tie.parent, tie.older),
            younger => ties[younger].older = tie.older,
        }
        tie
    }
}
