//! Doubly linked lists through shared items. Joining or leaving one needs no memory.

use std::cell::Cell;
use std::iter;
use std::marker::PhantomData;

use crate::raw::Shared;

/// Selects the link for the list of a scope's work, or of its children.
pub(crate) struct InScope;
/// Selects the link for the list that an item waits in.
pub(crate) struct InLine;

pub(super) type Pointer<T> = Cell<Option<Shared<T>>>;

#[inline(always)]
fn cloned<T>(pointer: &Pointer<T>) -> Option<Shared<T>> {
    let item = pointer.take()?;
    let clone = item.clone();
    put(pointer, Some(item));
    Some(clone)
}

/// Fills a pointer that is known to be empty, and so spares the check for something to drop.
#[inline(always)]
pub(super) fn put<T>(pointer: &Pointer<T>, item: Option<Shared<T>>) {
    let empty = pointer.replace(item);
    debug_assert!(empty.is_none(), "an item is in one list at a time");
    std::mem::forget(empty);
}

/// An item's place in one list. Empty while it is in none.
pub(crate) struct Link<T> {
    prev: Pointer<T>,
    pub(super) next: Pointer<T>,
}

impl<T> Default for Link<T> {
    fn default() -> Self {
        Self { prev: Cell::new(None), next: Cell::new(None) }
    }
}

/// An item with a link for lists of kind `L`.
pub(crate) trait Linked<L>: Sized {
    fn link(&self) -> &Link<Self>;
}

pub(crate) struct List<T: Linked<L>, L> {
    first: Pointer<T>,
    last: Pointer<T>,
    kind: PhantomData<L>,
}

impl<T: Linked<L>, L> Default for List<T, L> {
    fn default() -> Self {
        Self { first: Cell::new(None), last: Cell::new(None), kind: PhantomData }
    }
}

impl<T: Linked<L>, L> List<T, L> {
    #[inline(always)]
    pub(crate) fn first(&self) -> Option<Shared<T>> {
        cloned(&self.first)
    }

    #[inline(always)]
    pub(crate) fn last(&self) -> Option<Shared<T>> {
        cloned(&self.last)
    }

    #[inline(always)]
    pub(crate) fn after(item: &T) -> Option<Shared<T>> {
        cloned(&item.link().next)
    }

    #[inline(always)]
    pub(crate) fn is_empty(&self) -> bool {
        self.first().is_none()
    }

    /// The item that it has just given may be removed meanwhile, but no other.
    pub(crate) fn iter(&self) -> impl Iterator<Item = Shared<T>> + use<T, L> {
        iter::successors(self.first(), |item| Self::after(item))
    }

    /// `item` must be in no list of this kind.
    #[inline(always)]
    pub(crate) fn push(&self, item: &Shared<T>) {
        let prev = self.last.replace(Some(item.clone()));
        put(prev.as_ref().map_or(&self.first, |prev| &prev.link().next), Some(item.clone()));
        put(&item.link().prev, prev);
    }

    /// `item` must be in this list.
    #[inline(always)]
    pub(crate) fn remove(&self, item: &T) {
        let (prev, next) = (item.link().prev.take(), item.link().next.take());
        next.as_ref().map_or(&self.last, |next| &next.link().prev).set(prev.clone());
        prev.as_ref().map_or(&self.first, |prev| &prev.link().next).set(next);
    }

    #[inline(always)]
    pub(crate) fn pop(&self) -> Option<Shared<T>> {
        let item = self.first.take()?;
        let next = item.link().next.take();
        next.as_ref().map_or(&self.last, |next| &next.link().prev).set(None);
        put(&self.first, next);
        Some(item)
    }

    /// Moves all the items to a new list.
    #[inline(always)]
    pub(crate) fn take(&self) -> Self {
        let (first, last) = (Cell::new(self.first.take()), Cell::new(self.last.take()));
        Self { first, last, kind: PhantomData }
    }
}

impl<T: Linked<L>, L> Drop for List<T, L> {
    #[inline]
    fn drop(&mut self) {
        // Neighbours point to each other, so they would never be freed.
        while self.pop().is_some() {}
    }
}

#[cfg(test)]
pub(super) mod tests {
    use std::collections::VecDeque;

    use super::*;

    pub(crate) struct Item(pub(crate) u32, Link<Item>);

    pub(crate) fn item(number: u32) -> Shared<Item> {
        Shared::new(Item(number, Link::default()))
    }

    impl Linked<InLine> for Item {
        fn link(&self) -> &Link<Self> {
            &self.1
        }
    }

    #[test]
    fn it_agrees_with_a_deque_and_lets_go_of_what_leaves() {
        let mut random = fastrand::Rng::with_seed(1);
        let (mut list, mut oracle) = (List::<Item, InLine>::default(), VecDeque::new());
        for number in 0..3000 {
            match random.u8(..9) {
                0..4 => {
                    oracle.push_back(item(number));
                    list.push(&oracle[oracle.len() - 1]);
                }
                4..6 if !oracle.is_empty() => {
                    let mut gone = oracle.remove(random.usize(..oracle.len())).unwrap();
                    list.remove(&gone);
                    assert!(gone.get_mut().is_some());
                }
                6 => list = list.take(),
                _ => assert_eq!(list.pop().map(|it| it.0), oracle.pop_front().map(|it| it.0)),
            }
            assert!(list.iter().map(|it| it.0).eq(oracle.iter().map(|it| it.0)));
            assert_eq!(list.last().map(|it| it.0), oracle.back().map(|it| it.0));
            assert_eq!(list.is_empty(), oracle.is_empty());
        }
        drop(list);
        assert!(oracle.iter_mut().all(|item| item.get_mut().is_some()));
    }
}
