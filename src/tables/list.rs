//! Doubly linked lists through the items of an arena. Joining or leaving one needs no memory.

use std::iter;

use super::Arena;

const NONE: u32 = u32::MAX;

#[inline]
fn some(index: u32) -> Option<u32> {
    (index != NONE).then_some(index)
}

/// An item's place in one list. Meaningless while it is not in that list.
#[derive(Clone, Copy, Default)]
pub(crate) struct Link {
    prev: u32,
    next: u32,
}

impl Link {
    #[inline]
    pub(crate) fn prev(self) -> Option<u32> {
        some(self.prev)
    }

    #[inline]
    pub(crate) fn next(self) -> Option<u32> {
        some(self.next)
    }
}

/// An item that can be in several lists at once, with a link for each.
pub(crate) trait Linked {
    fn links(&self) -> &[Link];
    fn links_mut(&mut self) -> &mut [Link];
}

/// A list through link number `L` of its items.
#[derive(Clone, Copy)]
pub(crate) struct List<const L: usize> {
    first: u32,
    last: u32,
}

impl<const L: usize> Default for List<L> {
    fn default() -> Self {
        Self { first: NONE, last: NONE }
    }
}

impl<const L: usize> List<L> {
    #[inline]
    pub(crate) fn first(self) -> Option<u32> {
        some(self.first)
    }

    #[inline]
    pub(crate) fn last(self) -> Option<u32> {
        some(self.last)
    }

    #[inline]
    pub(crate) fn is_empty(self) -> bool {
        self.first == NONE
    }

    pub(crate) fn iter<T: Linked>(self, items: &Arena<T>) -> impl Iterator<Item = u32> {
        iter::successors(self.first(), |&index| items[index].links()[L].next())
    }

    #[inline]
    pub(crate) fn push<T: Linked>(&mut self, items: &mut Arena<T>, index: u32) {
        items[index].links_mut()[L] = Link { prev: self.last, next: NONE };
        match self.last() {
            Some(last) => items[last].links_mut()[L].next = index,
            None => self.first = index,
        }
        self.last = index;
    }

    #[inline]
    pub(crate) fn remove<T: Linked>(&mut self, items: &mut Arena<T>, index: u32) {
        let link = items[index].links()[L];
        match link.prev() {
            Some(prev) => items[prev].links_mut()[L].next = link.next,
            None => self.first = link.next,
        }
        match link.next() {
            Some(next) => items[next].links_mut()[L].prev = link.prev,
            None => self.last = link.prev,
        }
    }
}
