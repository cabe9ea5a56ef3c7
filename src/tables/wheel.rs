//! Items ordered by when they are due: a hierarchical timing wheel.
//!
//! Time is cut into ticks of about 4 ms. Level 0 has a bucket for each of 64 ticks, level 1 for each
//! of 64 such spans, and so on, up to about 18 minutes. An item lies on the lowest level on which
//! it shares a span with the cursor, and moves down when the cursor enters its bucket. Buckets are
//! not sorted. What is due is sorted when it is taken, so the order is exact.

use std::cell::{Cell, RefCell};
use std::{array, iter};

use super::list::{InLine, Linked, List};
use super::sorter::{Sorted, Sorter};
use crate::raw::{EmptyBox, Shared};

const LEVELS: usize = 3;
const BUCKET_BITS: u32 = 6;
const BUCKETS: usize = 1 << BUCKET_BITS;
/// A key has 32 bits below the nanosecond, so a tick is 2²² ns.
const TICK_BITS: u32 = 32 + 22;

/// Where an item lies: a bucket's number, counting through the levels.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Place(u8);

impl Place {
    pub(crate) const NOWHERE: Self = Self(u8::MAX);
    /// The list for what lies beyond the levels, and for everything while there are none.
    const FAR: Self = Self((LEVELS * BUCKETS) as u8);

    /// Its level, and its bit in that level's masks.
    #[inline(always)]
    fn level_and_bit(self) -> (usize, u64) {
        (usize::from(self.0) / BUCKETS, 1 << (usize::from(self.0) % BUCKETS))
    }
}

pub(crate) trait Timed: Linked<InLine> {
    /// When it is due. It must not change while the item is in a wheel.
    fn key(&self) -> u128;
    /// Orders items by key, and breaks ties.
    fn comes_before(&self, other: &Self) -> bool;
    fn place(&self) -> &Cell<Place>;
}

type Buckets<T> = [List<T, InLine>; LEVELS * BUCKETS];

pub(crate) struct Wheel<T: Timed> {
    /// A few items do not need these, and a small queue cannot afford them.
    buckets: RefCell<Option<Box<Buckets<T>>>>,
    far: List<T, InLine>,
    /// A bit for each bucket that holds anything. The far list counts as a last level.
    occupied: [Cell<u64>; LEVELS + 1],
    /// A bit for each bucket whose first item need not be its earliest.
    shuffled: [Cell<u64>; LEVELS + 1],
    /// The tick that the items were placed for.
    cursor: Cell<u64>,
    /// No item is due before this. If `is_exact`, one is due just then.
    earliest: Cell<u128>,
    is_exact: Cell<bool>,
    len: Cell<usize>,
}

#[inline(always)]
fn tick_of(key: u128) -> u64 {
    u64::try_from(key >> TICK_BITS).unwrap_or(u64::MAX)
}

impl<T: Timed> Wheel<T> {
    /// What the levels take from the allocator.
    pub(crate) const LEVELS_BYTES: usize = size_of::<Buckets<T>>();

    /// Fewer items than this do without levels.
    pub(crate) const FEW: usize = BUCKETS;

    pub(crate) fn new() -> Self {
        Self {
            buckets: RefCell::new(None),
            far: List::default(),
            occupied: Default::default(),
            shuffled: Default::default(),
            cursor: Cell::new(0),
            earliest: Cell::new(u128::MAX),
            is_exact: Cell::new(false),
            len: Cell::new(0),
        }
    }

    /// Whether it has so many items that looking at each of them would be slow, and no levels.
    #[inline(always)]
    pub(crate) fn wants_levels(&self) -> bool {
        self.len.get() >= Self::FEW && self.buckets.borrow().is_none()
    }

    /// Gives `None` if the allocator refuses. The wheel works without, only more slowly.
    #[cold]
    pub(crate) fn add_levels(&self) -> Option<()> {
        if self.buckets.borrow().is_none() {
            let buckets = EmptyBox::new()?.fill(array::from_fn(|_| List::default()));
            let items = self.empty_bucket(None, Place::FAR);
            iter::from_fn(|| items.pop()).for_each(|item| self.place(Some(&buckets), &item));
            self.buckets.replace(Some(buckets));
        }
        Some(())
    }

    /// Frees the levels if few items are left, and says whether they are gone.
    pub(crate) fn remove_levels(&self) -> bool {
        if self.len.get() < Self::FEW {
            let Some(buckets) = self.buckets.take() else { return true };
            for place in (0..Place::FAR.0).map(Place) {
                let items = self.empty_bucket(Some(&buckets), place);
                iter::from_fn(|| items.pop()).for_each(|item| self.place(None, &item));
            }
        }
        self.buckets.borrow().is_none()
    }

    #[inline]
    pub(crate) fn insert(&self, item: &Shared<T>) {
        self.place(self.buckets.borrow().as_deref(), item);
        self.len.set(self.len.get() + 1);
        self.note_key(item.key());
    }

    /// Does nothing if `item` is not in the wheel.
    #[inline]
    pub(crate) fn remove(&self, item: &T) {
        let place = item.place().replace(Place::NOWHERE);
        if place == Place::NOWHERE {
            return;
        }
        let buckets = self.buckets.borrow();
        let list = self.list(buckets.as_deref(), place);
        list.remove(item);
        if list.is_empty() {
            self.mark_empty(place);
        }
        self.len.set(self.len.get() - 1);
        if item.key() == self.earliest.get() {
            self.is_exact.set(false);
        }
    }

    /// The smallest key. Looks through one bucket at most, and only after the earliest item left.
    pub(crate) fn earliest(&self) -> Option<u128> {
        if !self.is_exact.get() {
            let (level, mask) =
                self.occupied.iter().map(Cell::get).enumerate().find(|it| it.1 != 0)?;
            let place = Place((level * BUCKETS) as u8 + mask.trailing_zeros() as u8);
            let is_shuffled = self.shuffled[level].get() & place.level_and_bit().1 != 0;
            let items = self.list(self.buckets.borrow().as_deref(), place).iter();
            let candidates = items.take(if is_shuffled { usize::MAX } else { 1 });
            self.earliest.set(candidates.map(|item| item.key()).min()?);
            self.is_exact.set(true);
        }
        Some(self.earliest.get())
    }

    /// Whether `take_due` might find anything.
    #[inline(always)]
    pub(crate) fn may_have_due(&self, horizon: u128) -> bool {
        self.earliest.get() <= horizon
    }

    /// Takes out the items whose keys are at most `horizon`, in order. Needs no memory, and visits
    /// only buckets that hold something, however far the horizon moves.
    pub(crate) fn take_due(&self, horizon: u128, mut taken: impl FnMut(&T)) -> Sorted<T> {
        let (buckets, mut due) = (self.buckets.borrow(), Sorter::new(T::comes_before));
        let buckets = buckets.as_deref();
        let to = tick_of(horizon).max(self.cursor.get());
        let moved = self.cursor.replace(to) ^ to;
        let mut earliest_left = u128::MAX;
        for level in 0..=LEVELS {
            let shift = level as u32 * BUCKET_BITS;
            let reached = match level {
                LEVELS => u64::from(moved >> shift != 0 || buckets.is_none()),
                _ if moved >> shift >= BUCKETS as u64 => u64::MAX,
                _ => u64::MAX >> (BUCKETS as u64 - 1 - (to >> shift) % BUCKETS as u64),
            };
            let mut mask = self.occupied[level].get() & reached;
            while mask != 0 {
                let place = Place((level * BUCKETS) as u8 + mask.trailing_zeros() as u8);
                mask &= mask - 1;
                let items = self.empty_bucket(buckets, place);
                while let Some(item) = items.pop() {
                    if item.key() > horizon {
                        earliest_left = earliest_left.min(item.key());
                        self.place(buckets, &item);
                        continue;
                    }
                    item.place().set(Place::NOWHERE);
                    self.len.set(self.len.get() - 1);
                    taken(&item);
                    due.push(item);
                }
            }
        }
        // The buckets that were not reached hold only later items.
        self.is_exact.set(earliest_left != u128::MAX);
        let is_unknown = !self.is_exact.get() && self.len.get() > 0;
        self.earliest.set(if is_unknown { horizon } else { earliest_left });
        due.finish()
    }

    #[inline(always)]
    fn note_key(&self, key: u128) {
        if key <= self.earliest.get() {
            self.earliest.set(key);
            self.is_exact.set(true);
        }
    }

    #[inline(always)]
    fn list<'a>(&'a self, buckets: Option<&'a Buckets<T>>, place: Place) -> &'a List<T, InLine> {
        buckets.and_then(|buckets| buckets.get(usize::from(place.0))).unwrap_or(&self.far)
    }

    #[inline(always)]
    fn place(&self, buckets: Option<&Buckets<T>>, item: &Shared<T>) {
        let tick = tick_of(item.key()).max(self.cursor.get());
        let level = ((tick ^ self.cursor.get()) | 1).ilog2() / BUCKET_BITS;
        let place = if buckets.is_some() && (level as usize) < LEVELS {
            let bucket = (tick >> (level * BUCKET_BITS)) as usize % BUCKETS;
            Place((level as usize * BUCKETS + bucket) as u8)
        } else {
            Place::FAR
        };
        let (list, (level, bit)) = (self.list(buckets, place), place.level_and_bit());
        let is_shuffled = list.last().is_some_and(|last| item.key() < last.key());
        self.shuffled[level].set(self.shuffled[level].get() | if is_shuffled { bit } else { 0 });
        self.occupied[level].set(self.occupied[level].get() | bit);
        item.place().set(place);
        list.push(item);
    }

    #[inline(always)]
    fn empty_bucket(&self, buckets: Option<&Buckets<T>>, place: Place) -> List<T, InLine> {
        self.mark_empty(place);
        self.list(buckets, place).take()
    }

    #[inline(always)]
    fn mark_empty(&self, place: Place) {
        let (level, bit) = place.level_and_bit();
        self.occupied[level].set(self.occupied[level].get() & !bit);
        self.shuffled[level].set(self.shuffled[level].get() & !bit);
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::super::list::Link;
    use super::*;

    struct Item((u128, u32), Link<Item>, Cell<Place>);

    impl Linked<InLine> for Item {
        fn link(&self) -> &Link<Self> {
            &self.1
        }
    }

    impl Timed for Item {
        fn key(&self) -> u128 {
            self.0.0
        }

        fn comes_before(&self, other: &Self) -> bool {
            self.0 < other.0
        }

        fn place(&self) -> &Cell<Place> {
            &self.2
        }
    }

    #[test]
    fn it_agrees_with_a_sorted_map_on_every_scale_of_time() {
        for seed in 0..120 {
            let mut random = fastrand::Rng::with_seed(seed);
            let (wheel, mut oracle, mut now) = (Wheel::new(), BTreeMap::new(), 0_u128);
            let most_bits = [56, 62, 68, 74, 80, 125][seed as usize % 6];
            for serial in 0..600 {
                let span = random.u128(..) >> (128 - random.u32(50..=most_bits));
                match random.u8(..16) {
                    0..8 => {
                        let key = now.saturating_add(span).saturating_sub(1 << 52);
                        let place = Cell::new(Place::NOWHERE);
                        let item = Shared::new(Item((key, serial), Link::default(), place));
                        wheel.insert(&item);
                        oracle.insert(item.0, item);
                    }
                    8..10 if !oracle.is_empty() => {
                        let place = random.usize(..oracle.len()) * random.usize(..2);
                        let key = *oracle.keys().nth(place).unwrap();
                        wheel.remove(&oracle.remove(&key).unwrap());
                    }
                    10..12 => {
                        now = now.saturating_add(span / 4).min(u128::MAX - 1);
                        let later = oracle.split_off(&(now + 1, 0));
                        let due = std::mem::replace(&mut oracle, later);
                        assert!(due.is_empty() || wheel.may_have_due(now));
                        assert!(wheel.take_due(now, |_| ()).map(|it| it.0).eq(due.into_keys()));
                    }
                    12 => wheel.add_levels().unwrap(),
                    13 if seed % 5 == 0 => _ = wheel.remove_levels(),
                    _ => assert_eq!(wheel.earliest(), oracle.keys().next().map(|key| key.0)),
                }
            }
        }
    }
}
