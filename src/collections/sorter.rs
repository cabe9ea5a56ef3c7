//! Sorts linked items without any memory, so that a frame can start in a full queue.

use std::cell::Cell;
use std::cmp::Ordering;
use std::iter;
use std::mem::{self, ManuallyDrop};

use super::list::{Chain, InLine, Linked, List, put};
use crate::raw::Shared;

/// A merge sort that takes its items bit by bit.
pub(crate) struct Sorter<T, F> {
    /// Run `n` merges 2ⁿ pushed runs if bit `n` of `len` is set, and is empty otherwise.
    /// `finish` leaves none, so a drop need not look at each.
    runs: ManuallyDrop<[Option<Shared<T>>; 32]>,
    len: u32,
    /// The first and the last of what has been set aside.
    aside: Option<(Shared<T>, Shared<T>)>,
    pub(crate) compare: F,
}

impl<T: Linked<InLine>, F: Fn(&T, &T) -> Ordering> Sorter<T, F> {
    pub(crate) fn new(compare: F) -> Self {
        Self { runs: ManuallyDrop::new([const { None }; 32]), len: 0, aside: None, compare }
    }

    /// Adds items that are in order, and in no list.
    #[inline]
    pub(crate) fn push_run(&mut self, items: impl DoubleEndedIterator<Item = Shared<T>>) {
        let linked = items.rev().reduce(|next, item| {
            put(&item.link().next, Some(next));
            item
        });
        let Some(mut first) = linked else { return };
        for run in self.runs.iter_mut() {
            match run.take() {
                Some(older) => first = merge(older, first, &self.compare),
                None => {
                    *run = Some(first);
                    break;
                }
            }
        }
        self.len += 1;
    }

    /// Whether it has items that are not set aside.
    #[inline(always)]
    pub(crate) fn has_runs(&self) -> bool {
        self.len > 0
    }

    /// Sorts the items so far, and spares them all merges but the last. None of them may come before
    /// an item that was set aside earlier.
    #[inline(never)]
    pub(crate) fn set_aside(&mut self) {
        let Some(mut first) = self.merge_runs() else { return };
        let items = iter::successors(Some(first.clone()), |item| List::<_, InLine>::after(item));
        let last = items.last().expect("a run has an item");
        if let Some((older_first, older_last)) = self.aside.take() {
            debug_assert!((self.compare)(&older_last, &first).is_le());
            put(&older_last.link().next, Some(mem::replace(&mut first, older_first)));
        }
        self.aside = Some((first, last));
    }

    /// Gives all its items.
    pub(crate) fn finish(&mut self) -> Chain<T> {
        let parts = self.merge_runs().into_iter().chain(self.aside.take().map(|(first, _)| first));
        Chain(parts.reduce(|newer, older| merge(older, newer, &self.compare)))
    }

    #[inline(always)]
    fn merge_runs(&mut self) -> Option<Shared<T>> {
        let used = (u32::BITS - mem::take(&mut self.len).leading_zeros()) as usize;
        let runs = self.runs[..used].iter_mut().filter_map(Option::take);
        runs.reduce(|newer, older| merge(older, newer, &self.compare))
    }
}

#[inline]
fn merge<T: Linked<InLine>>(
    a: Shared<T>,
    b: Shared<T>,
    compare: impl Fn(&T, &T) -> Ordering,
) -> Shared<T> {
    let in_order =
        |a: Shared<T>, b: Shared<T>| if compare(&b, &a).is_lt() { (b, a) } else { (a, b) };
    let (first, mut other) = in_order(a, b);
    let mut tail = first.clone();
    while let Some(next) = Cell::take(&tail.link().next) {
        let earlier;
        (earlier, other) = in_order(next, other);
        put(&tail.link().next, Some(earlier.clone()));
        std::mem::replace(&mut tail, earlier).drop_extra();
    }
    put(&tail.link().next, Some(other));
    first
}

#[cfg(test)]
mod tests {
    use super::super::list::tests::{Item, item};
    use super::*;

    #[test]
    fn it_agrees_with_sorting_a_vec() {
        let mut random = fastrand::Rng::with_seed(1);
        for len in (0..70).chain([1000]) {
            let mut oracle = Vec::new();
            let mut sorter = Sorter::new(|a: &Item, b: &Item| a.0.cmp(&b.0));
            let parts = random.u32(..4);
            for part in 0..=parts {
                // The last part is not set aside, so it may reach back into the others.
                let least = if part == parts { 0 } else { part * 50 };
                let mut numbers: Vec<_> =
                    (0..len).map(|_| random.u32(least..=part * 50 + 50)).collect();
                for run in numbers.chunks_mut(random.usize(1..4)) {
                    run.sort_unstable();
                    sorter.push_run(run.iter().map(|&number| item(number)));
                }
                assert_eq!(sorter.has_runs(), len > 0);
                if part < parts {
                    sorter.set_aside();
                }
                oracle.extend(numbers);
            }
            oracle.sort_unstable();
            assert!(sorter.finish().map(|item| item.0).eq(oracle));
        }
    }
}
