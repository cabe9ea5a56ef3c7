//! A hash table with open addressing. It stores each hash, so a key is hashed only once.

use std::mem;
use std::num::NonZeroU32;

use super::table::{Container, Shrink};

type IndexEntry<V> = Option<(NonZeroU32, V)>;

/// The caller hashes and compares keys, and reaches a value by the slot that `find` gave.
pub(crate) struct Index<V> {
    /// Their number is zero or a power of two, and one is always empty.
    slots: Vec<IndexEntry<V>>,
    len: usize,
    /// How many values the slots may hold.
    capacity: usize,
    /// Room that is kept for values that may be inserted later.
    pub(crate) booked: usize,
}

impl<V> Default for Index<V> {
    fn default() -> Self {
        Self { slots: Vec::new(), len: 0, capacity: 0, booked: 0 }
    }
}

/// A small table is kept sparse, since each collision is a mispredicted branch. A large one is kept
/// dense, since there memory matters more.
fn capacity_of(slots: usize) -> usize {
    match slots {
        ..=32 => slots / 4 * 3,
        33..=64 => 32,
        65..=128 => 48,
        129..=16_384 => slots / 4,
        16_385..=32_768 => slots / 2,
        _ => slots / 5 * 4,
    }
}

fn slots_for(len: usize) -> usize {
    let mut sizes = (2..usize::BITS).map(|bits| 1 << bits);
    if len == 0 { 0 } else { sizes.find(|&slots| capacity_of(slots) >= len).unwrap_or(usize::MAX) }
}

impl<V> Index<V> {
    /// The high bits pick the slot, so a resize writes the new table from front to back.
    #[inline(always)]
    fn home(&self, hash: NonZeroU32) -> usize {
        ((u64::from(hash.get()) * self.slots.len() as u64) >> 32) as usize
    }

    #[inline(always)]
    fn after(&self, slot: usize) -> usize {
        crate::base::steps::count();
        (slot + 1) & (self.slots.len() - 1)
    }

    /// The slot of a value with this hash that `matches`. Any change to the table may move it.
    #[inline(always)]
    pub(crate) fn find(&self, hash: NonZeroU32, matches: impl Fn(&V) -> bool) -> Option<usize> {
        let mut slot = self.home(hash);
        loop {
            let (stored, value) = self.slots.get(slot)?.as_ref()?;
            if *stored == hash && matches(value) {
                return Some(slot);
            }
            slot = self.after(slot);
        }
    }

    #[inline(always)]
    pub(crate) fn get(&self, slot: usize) -> &V {
        &self.slots[slot].as_ref().expect("`find` gave this slot").1
    }

    #[inline(always)]
    pub(crate) fn get_mut(&mut self, slot: usize) -> &mut V {
        &mut self.slots[slot].as_mut().expect("`find` gave this slot").1
    }

    pub(crate) fn hash_at(&self, slot: usize) -> NonZeroU32 {
        self.slots[slot].as_ref().expect("`find` gave this slot").0
    }

    /// It must have room.
    #[inline(always)]
    pub(crate) fn insert(&mut self, hash: NonZeroU32, value: V) {
        assert!(self.len < self.capacity, "room is made before an insert");
        let mut slot = self.home(hash);
        while self.slots[slot].is_some() {
            slot = self.after(slot);
        }
        self.slots[slot] = Some((hash, value));
        self.len += 1;
    }

    #[inline(always)]
    pub(crate) fn remove(&mut self, mut gap: usize) -> V {
        let (_, value) = self.slots[gap].take().expect("`find` gave this slot");
        self.len -= 1;
        // Later values move up into the gap, or a search would end before it reaches them.
        let (mut slot, mask) = (self.after(gap), self.slots.len() - 1);
        while let Some((hash, _)) = self.slots[slot] {
            if slot.wrapping_sub(self.home(hash)) & mask >= slot.wrapping_sub(gap) & mask {
                self.slots.swap(gap, slot);
                gap = slot;
            }
            slot = self.after(slot);
        }
        value
    }

    fn resize(&mut self, slots: usize) -> Option<()> {
        let mut resized =
            Self { capacity: capacity_of(slots), booked: self.booked, ..Self::default() };
        resized.slots.try_reserve_exact(slots).ok()?;
        resized.slots.resize_with(slots, || None);
        for (hash, value) in mem::replace(self, resized).slots.into_iter().flatten() {
            self.insert(hash, value);
        }
        Some(())
    }
}

impl<V> Container for Index<V> {
    fn bytes(&self) -> usize {
        self.slots.len() * size_of::<IndexEntry<V>>()
    }

    #[inline(always)]
    fn has_room(&self) -> bool {
        self.len + self.booked < self.capacity
    }

    fn grown_bytes(&self) -> usize {
        slots_for(self.len + self.booked + 1).saturating_mul(size_of::<IndexEntry<V>>())
    }

    fn grow(&mut self) -> Option<()> {
        self.resize(slots_for(self.len + self.booked + 1))
    }

    fn shrink(&mut self, how: Shrink) {
        let needed = self.len + self.booked;
        if (how == Shrink::Fully || needed == 0) && slots_for(needed) < self.slots.len() {
            self.resize(slots_for(needed));
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::super::table::check_growth;
    use super::*;

    #[test]
    fn it_agrees_with_a_set_however_badly_keys_are_hashed() {
        let hashes: [fn(u32) -> u32; 3] =
            [|key| key.wrapping_mul(0x9E37_79B9), |key| !(key % 3), |key| key << 28];
        for hash in hashes.map(|hash| move |key| NonZeroU32::MIN | hash(key)) {
            let mut random = fastrand::Rng::with_seed(1);
            let (mut index, mut oracle) = (Index::default(), BTreeSet::new());
            for step in 0..4000 {
                let key = random.u32(..300);
                let found = index.find(hash(key), |&value| value == key);
                assert_eq!(found.map(|slot| *index.get(slot)), oracle.get(&key).copied());
                if let Some(slot) = found {
                    assert_eq!(Some(index.remove(slot)), oracle.take(&key));
                } else if step / 1000 % 2 == 0 {
                    check_growth(&mut index);
                    index.insert(hash(key), key);
                    oracle.insert(key);
                } else {
                    index.shrink(Shrink::Fully);
                    assert!(index.bytes() <= oracle.len() * 8 * size_of::<IndexEntry<u32>>());
                }
            }
        }
    }
}
