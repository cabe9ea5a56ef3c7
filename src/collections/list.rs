//! Doubly linked lists through shared items. Joining or leaving one needs no memory.

use std::cell::Cell;
use std::iter;
use std::marker::PhantomData;
use std::ptr;

use crate::raw::{Shared, prefetch};

/// Selects the link for the list of a scope's work, or of its children.
pub(crate) struct InScope;
/// Selects the link for the list that an item waits in.
pub(crate) struct InLine;

pub(super) type Pointer<T> = Cell<Option<Shared<T>>>;

/// `look` must not use the list.
#[inline(always)]
fn peek<T, R>(pointer: &Pointer<T>, look: impl FnOnce(&Shared<T>) -> R) -> Option<R> {
    let item = pointer.take();
    let seen = item.as_ref().map(look);
    put(pointer, item);
    seen
}

#[inline(always)]
fn cloned<T>(pointer: &Pointer<T>) -> Option<Shared<T>> {
    peek(pointer, Shared::clone)
}

/// Drops a link to an item that has another pointer.
#[inline(always)]
fn drop_link<T>(link: Option<Shared<T>>) {
    if let Some(item) = link {
        item.drop_extra();
    }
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

    /// `look` must not use the list.
    #[inline(always)]
    pub(crate) fn peek_first<R>(&self, look: impl FnOnce(&T) -> R) -> Option<R> {
        peek(&self.first, |item| look(item))
    }

    pub(crate) fn last(&self) -> Option<Shared<T>> {
        cloned(&self.last)
    }

    /// Looks at the item before `item`, or at `item` itself if it is the first.
    #[inline(always)]
    pub(crate) fn peek_before<R>(item: &Shared<T>, look: impl FnOnce(&T) -> R) -> R {
        let before = item.link().prev.take();
        let seen = look(before.as_ref().map_or(&**item, |before| before));
        put(&item.link().prev, before);
        seen
    }

    /// Starts loading the first cache lines of the items that removing `item` will write to.
    #[inline(always)]
    pub(crate) fn prefetch_neighbours(item: &T, lines: usize) {
        for pointer in [&item.link().prev, &item.link().next] {
            prefetch(peek(pointer, Shared::address).unwrap_or(ptr::null()), lines);
        }
    }

    #[inline(always)]
    pub(crate) fn after(item: &T) -> Option<Shared<T>> {
        cloned(&item.link().next)
    }

    #[inline(always)]
    pub(crate) fn is_empty(&self) -> bool {
        peek(&self.first, |_| ()).is_none()
    }

    /// The item that it has just given may be removed meanwhile, but no other.
    pub(crate) fn iter(&self) -> impl Iterator<Item = Shared<T>> + use<T, L> {
        iter::successors(self.first(), |item| Self::after(item))
    }

    /// Like `iter`. If it `skips`, it starts behind the last item that `is_done`, which it looks for
    /// from the back.
    #[inline]
    pub(crate) fn iter_behind<F: Fn(&T) -> bool>(
        &self,
        skips: bool,
        is_done: F,
    ) -> impl Iterator<Item = Shared<T>> + use<T, L, F> {
        let backwards = || iter::successors(cloned(&self.last), |item| cloned(&item.link().prev));
        let first =
            if skips { backwards().take_while(|it| !is_done(it)).last() } else { self.first() };
        iter::successors(first, |item| Self::after(item))
    }

    /// `item` must be in no list of this kind.
    #[inline(always)]
    pub(crate) fn push(&self, item: &Shared<T>) {
        let prev = self.last.replace(Some(item.clone()));
        put(prev.as_ref().map_or(&self.first, |prev| &prev.link().next), Some(item.clone()));
        put(&item.link().prev, prev);
    }

    /// Moves the last item forward past those that it `precedes`. If they are more than `most`, it
    /// stays, and this gives `false`.
    pub(crate) fn sort_last(&self, most: usize, precedes: impl Fn(&T, &T) -> bool) -> bool {
        let Some(item) = cloned(&self.last) else { return true };
        let earlier = iter::successors(cloned(&item.link().prev), |it| cloned(&it.link().prev));
        let passed = earlier.take_while(|other| precedes(&item, other)).zip(0..=most);
        let Some((next, count)) = passed.last() else { return true };
        if count < most {
            self.remove(&item);
            let prev = next.link().prev.replace(Some(item.clone()));
            let to_next = prev.as_ref().map_or(&self.first, |prev| &prev.link().next);
            put(&item.link().next, to_next.replace(Some(item.clone())));
            put(&item.link().prev, prev);
        }
        count < most
    }

    /// `item` must be in this list, and be borrowed from a pointer outside it.
    #[inline(always)]
    pub(crate) fn remove(&self, item: &T) {
        let (prev, next) = (item.link().prev.take(), item.link().next.take());
        drop_link(next.as_ref().map_or(&self.last, |next| &next.link().prev).replace(prev.clone()));
        drop_link(prev.as_ref().map_or(&self.first, |prev| &prev.link().next).replace(next));
        drop_link(prev);
    }

    #[inline(always)]
    pub(crate) fn pop(&self) -> Option<Shared<T>> {
        let item = self.first.take()?;
        let next = item.link().next.take();
        drop_link(next.as_ref().map_or(&self.last, |next| &next.link().prev).take());
        put(&self.first, next);
        Some(item)
    }
}

impl<T: Linked<InLine>> List<T, InLine> {
    /// Loads the first `most` items of each list into the cache. A walk waits for memory at each
    /// item, and walks that go side by side share those waits.
    pub(crate) fn prefetch_items<const N: usize>(lists: [Option<&Self>; N], most: usize) {
        let mut walks = lists.map(|list| list?.first());
        for _ in 0..most {
            for walk in &mut walks {
                *walk = walk.as_deref().and_then(Self::after).inspect(|item| item.prefetch(3));
            }
            if walks.iter().all(Option::is_none) {
                return;
            }
        }
    }

    /// Takes out all the items before `rest`, which is in this list. `None` stands for its end.
    #[inline(always)]
    pub(crate) fn drain_to(&self, rest: Option<Shared<T>>) -> Chain<T> {
        let Some(rest) = rest else { return self.drain() };
        let Some(last) = rest.link().prev.take() else { return Chain(None) };
        Chain(self.first.replace(last.link().next.take()))
    }

    /// Empties the list at once.
    #[inline(always)]
    pub(crate) fn drain(&self) -> Chain<T> {
        drop_link(self.last.take());
        Chain(self.first.take())
    }
}

/// Items that have left their list. Each is in no list once it has been given.
pub(crate) struct Chain<T: Linked<InLine>>(pub(super) Option<Shared<T>>);

impl<T: Linked<InLine>> Iterator for Chain<T> {
    type Item = Shared<T>;

    #[inline(always)]
    fn next(&mut self) -> Option<Shared<T>> {
        let item = self.0.take()?;
        self.0 = item.link().next.take();
        drop_link(self.0.as_ref().and_then(|next| next.link().prev.take()));
        Some(item)
    }
}

impl<T: Linked<InLine>> Drop for Chain<T> {
    #[inline]
    fn drop(&mut self) {
        self.for_each(drop);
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
        let (list, mut oracle) = (List::<Item, InLine>::default(), VecDeque::new());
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
                6 => {
                    let len = random.usize(..=oracle.len());
                    list.drain_to(oracle.get(len).cloned()).for_each(|item| list.push(&item));
                    oracle.rotate_left(len);
                }
                7 if !oracle.is_empty() => {
                    let place = random.usize(..oracle.len());
                    let passed =
                        Vec::from_iter(oracle.range(place..oracle.len() - 1).map(|it| it.0));
                    let is_moved = list.sort_last(2, |_, other| passed.contains(&other.0));
                    assert_eq!(is_moved, passed.len() <= 2);
                    if is_moved {
                        oracle.make_contiguous()[place..].rotate_right(1);
                    }
                }
                _ => assert_eq!(list.pop().map(|it| it.0), oracle.pop_front().map(|it| it.0)),
            }
            assert!(list.iter().map(|it| it.0).eq(oracle.iter().map(|it| it.0)));
            for (place, item) in oracle.iter().enumerate().take(3) {
                let before = List::<_, InLine>::peek_before(item, |it| it.0);
                assert_eq!(before, oracle[place.saturating_sub(1)].0);
            }
            assert_eq!(list.is_empty(), oracle.is_empty());
        }
        drop(list);
        assert!(oracle.iter_mut().all(|item| item.get_mut().is_some()));
    }
}
