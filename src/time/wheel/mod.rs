//! Items ordered by when they are due: a hierarchical timing wheel.
//!
//! An item lies on the lowest level that reaches it, and moves down when the cursor enters its
//! bucket. Buckets are not sorted. What is due is sorted when it is taken, so the order is exact.
//!
//! A wheel of few items has no levels, and is one sorted list.

mod due;
mod earliest;
mod levels;

use std::cell::{Cell, RefCell};
use std::cmp::Ordering;

use self::due::{BATCH, DueSorter, SortBuffer};
use self::levels::{Bucket, FAR_SPAN_BITS, LEVELS, Levels, PILE, SIDE_BY_SIDE};
use crate::collections::{Chain, InLine, Linked, List};
use crate::raw::{EmptyBox, Shared};

/// A key is in nanoseconds, so a tick is 2²² ns.
const TICK_BITS: u32 = 22;
/// Up to this many items are likely to be in the cache.
const CACHED: usize = 16_384;

/// Where an item lies.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct WheelPlace(Bucket);

impl WheelPlace {
    pub(crate) const NOWHERE: Self = Self(Bucket(u16::MAX));
    const FAR: Self = Self(Bucket(u16::MAX - 1));
}

pub(crate) trait Timed: Linked<InLine> {
    /// When it is due. It must not change while the item is in a wheel.
    fn key(&self) -> u128;
    /// Orders two items with the same key.
    fn break_tie(&self, other: &Self) -> Ordering;
    fn place(&self) -> &Cell<WheelPlace>;
}

pub(crate) struct Wheel<T: Timed> {
    /// A few items do not need these, and a small queue cannot afford them.
    levels: RefCell<Option<Box<Levels<T>>>>,
    /// Its memory comes and goes with the levels. It is empty between two calls, and never grows.
    batch: RefCell<SortBuffer<T>>,
    /// What lies beyond the levels, and everything while there are none.
    far: List<T, InLine>,
    /// False only if it is in order, ties included.
    is_far_shuffled: Cell<bool>,
    /// The tick that the items were placed for.
    cursor: Cell<u64>,
    /// No item is due before this. If `is_exact`, one is due just then.
    earliest: Cell<u128>,
    is_exact: Cell<bool>,
    len: Cell<usize>,
}

/// Keys beyond 584 years share the last tick, where they still sort correctly.
#[inline(always)]
fn short(key: u128) -> u64 {
    key.try_into().unwrap_or(u64::MAX)
}

#[inline]
pub(super) fn compare<T: Timed>(a: &T, b: &T) -> Ordering {
    a.key().cmp(&b.key()).then_with(|| a.break_tie(b))
}

/// Says whether `item` is due before the one in front of it.
#[inline(always)]
fn append<T: Timed>(list: &List<T, InLine>, item: &Shared<T>, key: u128) -> bool {
    list.push(item);
    List::<_, InLine>::peek_before(item, |before| key < before.key())
}

impl<T: Timed> Wheel<T> {
    /// What the levels take from the allocator.
    pub(crate) const LEVELS_BYTES: usize =
        size_of::<Levels<T>>() + BATCH * size_of::<(u64, Shared<T>)>();

    /// Fewer items than this do without levels.
    pub(crate) const FEW: usize = 64;

    pub(crate) fn new() -> Self {
        let (levels, batch, far, is_far_shuffled, cursor, is_exact, len) = Default::default();
        Self {
            levels,
            batch,
            far,
            is_far_shuffled,
            cursor,
            earliest: Cell::new(u128::MAX),
            is_exact,
            len,
        }
    }

    #[inline(always)]
    pub(crate) fn len(&self) -> usize {
        self.len.get()
    }

    /// Whether it has so many items that looking at each of them would be slow, and no levels.
    #[inline(always)]
    pub(crate) fn wants_levels(&self) -> bool {
        self.levels.borrow().is_none() && self.len.get() >= Self::FEW
    }

    /// Gives `None` if the allocator refuses. The wheel works without, only more slowly.
    #[cold]
    pub(crate) fn add_levels(&self) -> Option<()> {
        if self.levels.borrow().is_none() {
            let levels = EmptyBox::new()?.fill(Levels::new());
            self.batch.borrow_mut().try_reserve_exact(BATCH).ok()?;
            self.far.drain().for_each(|item| self.place(Some(&levels), &item, item.key()));
            self.levels.replace(Some(levels));
        }
        Some(())
    }

    /// Frees the levels if few items are left.
    pub(crate) fn remove_levels(&self) {
        let Some(levels) = self.levels.borrow_mut().take_if(|_| self.len.get() < Self::FEW) else {
            return;
        };
        levels
            .all_lists()
            .iter()
            .flat_map(List::drain)
            .for_each(|item| self.place_far(&item, Self::FEW));
        self.batch.take();
    }

    /// `key` is the item's. The caller often knows it to be short, which spares some work.
    #[inline(always)]
    pub(crate) fn insert(&self, item: &Shared<T>, key: u128) {
        debug_assert_eq!(key, item.key());
        if key <= self.earliest.get() {
            self.earliest.set(key);
            self.is_exact.set(true);
        }
        self.len.set(self.len.get() + 1);
        self.place(self.levels.borrow_mut().as_deref(), item, key);
    }

    /// Does nothing if `item` is not in the wheel.
    #[inline(always)]
    pub(crate) fn remove(&self, item: &T) {
        let place = item.place().replace(WheelPlace::NOWHERE);
        if place == WheelPlace::NOWHERE {
            return;
        }
        match self.levels.borrow().as_deref().filter(|_| place != WheelPlace::FAR) {
            Some(levels) => {
                levels.list(place.0).remove(item);
                if levels.list(place.0).is_empty() {
                    levels.note_empty(place.0);
                }
            }
            None => self.far.remove(item),
        }
        self.len.set(self.len.get() - 1);
        if item.key() == self.earliest.get() {
            self.is_exact.set(false);
        }
    }

    /// Whether `take_due` might find anything.
    #[inline(always)]
    pub(crate) fn may_have_due(&self, horizon: u128) -> bool {
        self.earliest.get() <= horizon
    }

    /// Takes out the items whose keys are at most `horizon`, in order. Needs no memory, and visits
    /// only buckets that hold something, however far the horizon moves. An item stays unless
    /// `may_leave` agrees, which may be asked twice.
    #[inline(always)]
    pub(crate) fn take_due(
        &self,
        horizon: u128,
        mut may_leave: impl FnMut(&T) -> bool,
    ) -> Chain<T> {
        if self.levels.borrow_mut().is_some() || self.is_far_shuffled.get() {
            return self.sift(horizon, may_leave);
        }
        let (mut rest, mut len) = (self.far.first(), self.len.get());
        while let Some(item) = rest.take_if(|item| item.key() <= horizon) {
            if !may_leave(&item) {
                return self.sift(horizon, may_leave);
            }
            item.place().set(WheelPlace::NOWHERE);
            (rest, len) = (List::<T, InLine>::after(&item), len - 1);
            item.drop_extra();
        }
        self.len.set(len);
        self.cursor.set(self.cursor.get().max(short(horizon) >> TICK_BITS));
        self.is_exact.set(rest.is_some());
        self.earliest.set(rest.as_ref().map_or(u128::MAX, |item| item.key()));
        self.far.drain_to(rest)
    }

    #[inline(never)]
    fn sift(&self, horizon: u128, mut may_leave: impl FnMut(&T) -> bool) -> Chain<T> {
        let (levels, batch) = (self.levels.borrow(), &mut *self.batch.borrow_mut());
        let (levels, mut due) = (levels.as_deref(), DueSorter::new(batch, compare));
        let to = (short(horizon) >> TICK_BITS).max(self.cursor.get());
        let (from, mut earliest_left) = (self.cursor.replace(to), u128::MAX);
        let is_large = self.len.get() > CACHED;
        // Only as an argument may a closure have an attribute.
        let mut sift = std::convert::identity(
            #[inline(always)]
            |item: Shared<T>, due: &mut DueSorter<_, _>| {
                let key = item.key();
                if key > horizon || !may_leave(&item) {
                    earliest_left = earliest_left.min(key);
                    return self.place(levels, &item, key);
                }
                item.place().set(WheelPlace::NOWHERE);
                self.len.set(self.len.get() - 1);
                due.push(short(key), item);
            },
        );
        let mut earliest_in_runs = u128::MAX;
        // Lower levels come first, so no item moves to a bucket that has yet to be sifted.
        if let Some(levels) = levels {
            for level in LEVELS {
                for (count, span) in levels.occupied_spans(level, from, to).enumerate() {
                    if is_large && count % SIDE_BY_SIDE == 0 {
                        levels.prefetch(level, span, to);
                    }
                    levels.note_empty(level.bucket(span));
                    for item in levels.list(level.bucket(span)).drain() {
                        sift(item, &mut due);
                    }
                    if level.span_bits == 0 {
                        due.end_tick();
                    }
                }
            }
            if levels.pile_floor().is_some_and(|floor| floor <= horizon) {
                for item in levels.list(PILE).drain() {
                    sift(item, &mut due);
                }
            }
            for run in levels.runs() {
                let list = levels.list(run);
                while let Some(item) = list.first().filter(|item| item.key() <= horizon) {
                    list.remove(&item);
                    sift(item, &mut due);
                }
                match list.first() {
                    Some(item) => earliest_in_runs = earliest_in_runs.min(item.key()),
                    None => levels.note_empty(run),
                }
            }
        }
        if levels.is_none() || (from ^ to) >> FAR_SPAN_BITS != 0 {
            for item in self.far.drain() {
                sift(item, &mut due);
            }
        }
        let earliest_left = earliest_left.min(earliest_in_runs);
        // Every item of the cursor's tick has been seen, and without levels every item at all.
        let is_exact = earliest_left != u128::MAX
            && (levels.is_none() || short(earliest_left) >> TICK_BITS <= to)
            && levels.and_then(Levels::pile_floor).is_none_or(|floor| floor >= earliest_left);
        self.is_exact.set(is_exact);
        self.earliest.set(if is_exact || self.len.get() == 0 { earliest_left } else { horizon });
        due.finish()
    }

    #[inline(always)]
    fn place(&self, levels: Option<&Levels<T>>, item: &Shared<T>, key: u128) {
        let Some(levels) = levels else { return self.place_far(item, Self::FEW) };
        let cursor = self.cursor.get();
        let Some(bucket) = Bucket::of((short(key) >> TICK_BITS).max(cursor), cursor) else {
            return self.place_far(item, 0);
        };
        item.place().set(WheelPlace(bucket));
        levels.note_push(bucket, append(levels.list(bucket), item, key));
    }

    /// Keeps the list in order if that means passing no more than `most` items.
    #[inline(always)]
    fn place_far(&self, item: &Shared<T>, most: usize) {
        item.place().set(WheelPlace::FAR);
        let is_first = self.far.is_empty();
        self.far.push(item);
        self.is_far_shuffled.set(!is_first && (self.is_far_shuffled.get() || !self.sort_far(most)));
    }

    #[inline(never)]
    fn sort_far(&self, most: usize) -> bool {
        self.far.sort_last(most, |a, b| compare(a, b).is_lt())
    }
}

#[cfg(test)]
mod tests {
    use std::collections::{BTreeMap, BTreeSet};

    use super::*;
    use crate::collections::Link;

    struct TestWait((u128, u32), Link<TestWait>, Cell<WheelPlace>);

    fn item(key: u128, serial: u32) -> Shared<TestWait> {
        Shared::new(TestWait((key, serial), Link::default(), Cell::new(WheelPlace::NOWHERE)))
    }

    impl Linked<InLine> for TestWait {
        fn link(&self) -> &Link<Self> {
            &self.1
        }
    }

    impl Timed for TestWait {
        fn key(&self) -> u128 {
            self.0.0
        }

        fn break_tie(&self, other: &Self) -> Ordering {
            self.0.cmp(&other.0)
        }

        fn place(&self) -> &Cell<WheelPlace> {
            &self.2
        }
    }

    #[test]
    fn it_agrees_with_a_sorted_map_on_every_scale_of_time() {
        for seed in 0..120 {
            let mut random = fastrand::Rng::with_seed(seed);
            let (wheel, mut oracle, mut now) = (Wheel::new(), BTreeMap::new(), 0_u128);
            let most_bits = [24, 32, 38, 44, 48, 93][seed as usize % 6];
            for serial in 0..600 {
                let span = random.u128(..) >> (128 - random.u32(18..=most_bits));
                match random.u8(..16) {
                    0..8 => {
                        let key = now.saturating_add(span).saturating_sub(1 << 20) & !0xFFFF;
                        let item = item(key, serial);
                        wheel.insert(&item, key);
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
                        assert!(wheel.take_due(now, |_| true).map(|it| it.0).eq(due.into_keys()));
                    }
                    12 => wheel.add_levels().unwrap(),
                    13 if seed % 5 == 0 => wheel.remove_levels(),
                    _ => assert_eq!(wheel.earliest(), oracle.keys().next().map(|key| key.0)),
                }
            }
        }
    }

    #[test]
    fn a_crowd_comes_out_in_order() {
        for (seed, bits) in [(1, 24), (2, 28), (3, 31), (4, 33), (5, 45)] {
            let (mut random, wheel) = (fastrand::Rng::with_seed(seed), Wheel::new());
            let (mut oracle, mut now) = (BTreeSet::new(), 0_u128);
            wheel.add_levels().unwrap();
            for serial in 0..3 * CACHED as u32 {
                // Some are overdue, and many share their key.
                let key = (now + random.u128(..1 << bits)).saturating_sub(1 << 23) & !0xFFF;
                wheel.insert(&item(key, serial), key);
                oracle.insert((key, serial));
                if serial % 100 == 0 {
                    // The search for the next sorts crowded buckets into runs.
                    let earliest = wheel.earliest().unwrap();
                    assert_eq!(Some(earliest), oracle.first().map(|item| item.0));
                    wheel.is_exact.set(false);
                }
                if serial % 20_000 == 19_999 {
                    now += random.u128(..1 << bits);
                    let later = oracle.split_off(&(now + 1, 0));
                    let due = std::mem::replace(&mut oracle, later);
                    assert!(wheel.take_due(now, |_| true).map(|it| it.0).eq(due));
                }
            }
            assert!(wheel.take_due(1 << 50, |_| true).map(|it| it.0).eq(oracle));
        }
    }
}
