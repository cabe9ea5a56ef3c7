//! Finds a wheel's earliest item, at an amortised cost that hardly follows the number of items.
//!
//! A sleeping loop asks on every turn, and one coarse bucket may hold all the items. So a large
//! bucket is not scanned, but sorted into a run, once. Runs of like sizes are joined, so they are few.
//! Sorting 100,000 items at once takes 80 ms, so such a bucket is piled up, and sorted in slices.

use super::due::DueSorter;
use super::levels::{Bucket, FAR_SPAN_BITS, LEVELS, Levels, PILE};
use super::{TICK_BITS, Timed, Wheel, WheelPlace, compare, short};
use crate::collections::{InLine, List};
use crate::raw::Shared;

/// A bucket with more items than this is sorted rather than scanned.
const MOST_SCANNED: usize = 16;
/// A bucket with more items than this goes to the pile.
const MOST_SORTED: usize = if cfg!(test) { 128 } else { 4096 };
/// A slice covers this part of the pile's range of keys.
const SLICES: u128 = 16;

fn scan<T: Timed>(list: &List<T, InLine>, is_shuffled: bool) -> Option<u128> {
    list.iter().take(if is_shuffled { usize::MAX } else { 1 }).map(|item| item.key()).min()
}

#[cold]
fn pile_up<T: Timed>(levels: &Levels<T>, items: impl Iterator<Item = Shared<T>>) {
    let pile = levels.list(PILE);
    let (mut floor, mut ceiling) =
        if pile.is_empty() { (u128::MAX, 0) } else { levels.pile_keys.get() };
    for item in items {
        (floor, ceiling) = (floor.min(item.key()), ceiling.max(item.key()));
        item.place().set(WheelPlace(PILE));
        pile.push(&item);
    }
    levels.pile_keys.set((floor, ceiling));
}

impl<T: Timed> Wheel<T> {
    /// The smallest key. It searches only after the earliest item has left, and needs no memory.
    pub(crate) fn earliest(&self) -> Option<u128> {
        if !self.is_exact.get() {
            self.earliest.set(match self.levels.borrow().as_deref() {
                Some(levels) => self.search(levels)?,
                None => scan(&self.far, self.is_far_shuffled.get())?,
            });
            self.is_exact.set(true);
        }
        Some(self.earliest.get())
    }

    fn search(&self, levels: &Levels<T>) -> Option<u128> {
        let cursor = self.cursor.get();
        let first_buckets = LEVELS.into_iter().filter_map(|level| {
            let span = levels.occupied_spans(level, cursor, u64::MAX).next()?;
            Some((span << level.span_bits, Some(level.bucket(span))))
        });
        let far = (((cursor >> FAR_SPAN_BITS) + 1) << FAR_SPAN_BITS, None);
        let mut best = levels.runs().filter_map(|run| scan(levels.list(run), false)).min();
        for (first_tick, bucket) in first_buckets.chain([far]) {
            // The cursor's bucket also holds what is overdue.
            if best.is_some_and(|best| (short(best) >> TICK_BITS).max(cursor) < first_tick) {
                continue;
            }
            let (mut list, mut is_shuffled) = match bucket {
                Some(bucket) => (levels.list(bucket), levels.is_shuffled(bucket)),
                None => (&self.far, self.is_far_shuffled.get()),
            };
            if is_shuffled && list.iter().nth(MOST_SCANNED).is_some() {
                bucket.into_iter().for_each(|bucket| levels.note_empty(bucket));
                if list.iter().nth(MOST_SORTED).is_some() {
                    pile_up(levels, list.drain());
                    continue;
                }
                (list, is_shuffled) = (levels.list(self.sort_into_run(levels, list)), false);
            }
            best = best.into_iter().chain(scan(list, is_shuffled)).min();
        }
        while levels.pile_floor().is_some_and(|floor| best.is_none_or(|best| floor < best)) {
            best = best.into_iter().chain(self.sort_a_slice(levels)).min();
        }
        best
    }

    /// Moves the pile's earliest items to a run, and gives that run's first key. `None` if all those
    /// items had left.
    #[cold]
    fn sort_a_slice(&self, levels: &Levels<T>) -> Option<u128> {
        let ((floor, ceiling), slice) = (levels.pile_keys.get(), List::default());
        let end = floor + (ceiling - floor) / SLICES;
        let rest = levels.list(PILE).drain().filter(|item| {
            if item.key() <= end {
                slice.push(item);
            }
            item.key() > end
        });
        pile_up(levels, rest);
        (!slice.is_empty()).then(|| scan(levels.list(self.sort_into_run(levels, &slice)), false))?
    }

    /// Empties `list`, which is not empty.
    #[cold]
    fn sort_into_run<'a>(&self, levels: &'a Levels<T>, mut list: &'a List<T, InLine>) -> Bucket {
        let batch = &mut *self.batch.borrow_mut();
        let (mut sorter, mut len) = (DueSorter::new(batch, compare), 0);
        while !list.is_empty() {
            for item in list.drain() {
                sorter.push(short(item.key()), item);
                len += 1;
            }
            list = levels.list(Bucket::run_for(len));
            levels.note_empty(Bucket::run_for(len));
        }
        let run = Bucket::run_for(len);
        for item in sorter.finish() {
            item.place().set(WheelPlace(run));
            list.push(&item);
        }
        levels.note_push(run, false);
        run
    }
}
