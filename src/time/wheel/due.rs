//! Puts the items that leave a wheel in order.

use std::cmp::Ordering;

use crate::collections::Sorter;
use crate::collections::{Chain, InLine, Linked, List};
use crate::raw::Shared;

/// How many items are sorted in an array, which is several times faster than merging lists.
pub(super) const BATCH: usize = 256;

/// Items, each with a number that orders it unless another has the same.
pub(super) type SortBuffer<T> = Vec<(u64, Shared<T>)>;

pub(super) struct DueSorter<'a, T, F> {
    /// It never grows, so it may have no room at all.
    batch: &'a mut SortBuffer<T>,
    sorter: Sorter<T, F>,
    is_sorter_used: bool,
}

impl<'a, T: Linked<InLine>, F: Fn(&T, &T) -> Ordering> DueSorter<'a, T, F> {
    #[inline(always)]
    pub(super) fn new(batch: &'a mut SortBuffer<T>, compare: F) -> Self {
        Self { batch, sorter: Sorter::new(compare), is_sorter_used: false }
    }

    #[inline(always)]
    pub(super) fn push(&mut self, key: u64, item: Shared<T>) {
        if self.batch.len() < self.batch.capacity() {
            self.batch.push((key, item));
        } else {
            self.sort_batch();
            self.sorter.push_run([item].into_iter());
        }
    }

    /// Says that the items since the last call come after all those before it. Items that are
    /// pushed after the very last call may belong anywhere.
    #[inline(always)]
    pub(super) fn end_tick(&mut self) {
        if self.batch.len() > BATCH / 2 || self.sorter.has_runs() {
            self.sort_batch();
            self.sorter.set_aside();
        }
    }

    #[inline(always)]
    pub(super) fn finish(&mut self) -> Chain<T> {
        // Most frames end one wait at most. Not sorting it saves a sixth of such a frame.
        if !self.is_sorter_used && self.batch.len() <= 1 {
            let due = List::<T, InLine>::default();
            self.batch.pop().inspect(|(_, item)| due.push(item));
            return due.drain();
        }
        self.sort_batch();
        self.sorter.finish()
    }

    #[inline(never)]
    fn sort_batch(&mut self) {
        let Self { batch, sorter, is_sorter_used } = self;
        *is_sorter_used = true;
        // A comparison of plain numbers lets the sort do without branches.
        batch.sort_unstable_by_key(|&(key, _)| key);
        if batch.windows(2).any(|pair| pair[0].0 == pair[1].0) {
            let ties = batch.chunk_by_mut(|a, b| a.0 == b.0);
            ties.for_each(|tied| tied.sort_unstable_by(|a, b| (sorter.compare)(&a.1, &b.1)));
        }
        sorter.push_run(batch.drain(..).map(|(_, item)| item));
    }
}
