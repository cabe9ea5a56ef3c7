//! Sorts linked items without any memory, so that a frame can start in a full queue.

use std::cell::Cell;

use super::list::{Chain, InLine, Linked, put};
use crate::raw::Shared;

/// A merge sort that takes its items bit by bit.
pub(crate) struct Sorter<T, F> {
    /// Run `n` merges 2ⁿ pushed runs if bit `n` of `len` is set, and is empty otherwise.
    runs: [Option<Shared<T>>; 32],
    len: u32,
    comes_before: F,
}

impl<T: Linked<InLine>, F: Fn(&T, &T) -> bool> Sorter<T, F> {
    pub(crate) fn new(comes_before: F) -> Self {
        Self { runs: [const { None }; 32], len: 0, comes_before }
    }

    /// Adds items that are in order, and in no list.
    #[inline]
    pub(crate) fn push_run(&mut self, items: impl DoubleEndedIterator<Item = Shared<T>>) {
        let linked = items.rev().reduce(|next, item| {
            put(&item.link().next, Some(next));
            item
        });
        let Some(mut first) = linked else { return };
        for run in &mut self.runs {
            match run.take() {
                Some(older) => first = merge(older, first, &self.comes_before),
                None => {
                    *run = Some(first);
                    break;
                }
            }
        }
        self.len += 1;
    }

    pub(crate) fn finish(mut self) -> Chain<T> {
        let used = (u32::BITS - self.len.leading_zeros()) as usize;
        let runs = self.runs[..used].iter_mut().filter_map(Option::take);
        let sorted = Chain(runs.reduce(|newer, older| merge(older, newer, &self.comes_before)));
        // The runs are empty now, and this spares looking at each again.
        std::mem::forget(self.runs);
        sorted
    }
}

#[inline]
fn merge<T: Linked<InLine>>(
    a: Shared<T>,
    b: Shared<T>,
    comes_before: impl Fn(&T, &T) -> bool,
) -> Shared<T> {
    let in_order = |a: Shared<T>, b: Shared<T>| if comes_before(&b, &a) { (b, a) } else { (a, b) };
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
            let mut oracle: Vec<_> = (0..len).map(|_| random.u32(..50)).collect();
            let mut sorter = Sorter::new(|a: &Item, b: &Item| a.0 < b.0);
            for run in oracle.chunks_mut(random.usize(1..4)) {
                run.sort_unstable();
                sorter.push_run(run.iter().map(|&number| item(number)));
            }
            oracle.sort_unstable();
            assert!(sorter.finish().map(|item| item.0).eq(oracle));
        }
    }
}
