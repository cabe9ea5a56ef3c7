//! Items with stable indices, which are reused.

use std::mem;
use std::ops::{Index, IndexMut};

use super::table::{Container, Shrink, next_capacity};
use crate::base::SpillVec;

/// Ends the list of free entries.
const NONE: u32 = u32::MAX;

const LIVE: &str = "the index is in use";

enum ArenaEntry<T> {
    Used(T),
    Free { next: u32 },
}

impl<T> ArenaEntry<T> {
    #[inline(always)]
    fn item_mut(&mut self) -> Option<&mut T> {
        if let Self::Used(item) = self { Some(item) } else { None }
    }
}

pub(crate) struct Arena<T> {
    entries: SpillVec<ArenaEntry<T>>,
    first_free: u32,
    len: usize,
    /// Items that a shrink has left beyond the entries, highest index first. Without this, one
    /// long-lived item would keep the memory of all before it.
    stragglers: Vec<(u32, Option<T>)>,
}

impl<T> Default for Arena<T> {
    fn default() -> Self {
        Self { entries: SpillVec::default(), first_free: NONE, len: 0, stragglers: Vec::new() }
    }
}

impl<T> Arena<T> {
    /// What each item takes after `set_aside`.
    const BYTES_SET_ASIDE: usize = size_of::<ArenaEntry<T>>() + size_of::<(u32, Option<T>)>();

    /// The index that `insert` will give. Unless it `has_room`, this allocates as `Box` does.
    #[inline(always)]
    pub(crate) fn next_index(&mut self) -> u32 {
        while self.first_free == NONE {
            self.extend_to(self.entries.len() + 1);
        }
        self.first_free
    }

    #[inline(always)]
    pub(crate) fn insert(&mut self, item: T) -> u32 {
        let index = self.next_index();
        let entry = self.entries.get_mut(index as usize).expect("a free entry exists");
        let ArenaEntry::Free { next } = mem::replace(entry, ArenaEntry::Used(item)) else {
            unreachable!("it was free")
        };
        (self.first_free, self.len) = (next, self.len + 1);
        index
    }

    #[inline(always)]
    pub(crate) fn remove(&mut self, index: u32) -> T {
        self.len -= 1;
        let Some(entry) = self.entries.get_mut(index as usize) else {
            return self.straggler_mut(index).take().expect(LIVE);
        };
        let free = ArenaEntry::Free { next: mem::replace(&mut self.first_free, index) };
        let ArenaEntry::Used(item) = mem::replace(entry, free) else { unreachable!("{LIVE}") };
        item
    }

    #[inline(always)]
    pub(crate) fn get(&self, index: u32) -> Option<&T> {
        match self.entries.get(index as usize) {
            Some(ArenaEntry::Used(item)) => Some(item),
            Some(ArenaEntry::Free { .. }) => None,
            None => self.stragglers[self.find_straggler(index)?].1.as_ref(),
        }
    }

    #[inline(always)]
    pub(crate) fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// Only stragglers have an index from this on.
    pub(crate) fn dense_len(&self) -> usize {
        self.entries.len()
    }

    #[cold]
    fn find_straggler(&self, index: u32) -> Option<usize> {
        self.stragglers.binary_search_by(|(other, _)| index.cmp(other)).ok()
    }

    #[cold]
    fn straggler_mut(&mut self, index: u32) -> &mut Option<T> {
        let place = self.find_straggler(index).expect(LIVE);
        &mut self.stragglers[place].1
    }

    /// Adds entries, and takes in the stragglers that they reach.
    #[cold]
    fn extend_to(&mut self, len: usize) {
        assert!(len < NONE as usize, "indices have 32 bits");
        let start = self.entries.len();
        for index in start..len {
            let is_straggler = self.stragglers.last().is_some_and(|&(at, _)| at as usize == index);
            let item = is_straggler.then(|| self.stragglers.pop()?.1).flatten();
            self.entries.push(item.map_or(ArenaEntry::Free { next: NONE }, ArenaEntry::Used));
        }
        // Low indices are used first, so that the high ones can go at the next shrink.
        for index in (start..self.entries.len()).rev() {
            if let Some(ArenaEntry::Free { next }) = self.entries.get_mut(index) {
                *next = mem::replace(&mut self.first_free, index as u32);
            }
        }
    }

    /// Keeps only as many entries as there are items, and makes stragglers of the items beyond.
    fn set_aside(&mut self) -> Option<()> {
        let mut smaller = Self { len: self.len, ..Self::default() };
        smaller.entries.reserve(self.len)?;
        smaller.stragglers.try_reserve_exact(self.len).ok()?;
        smaller.stragglers.extend(self.stragglers.drain(..).filter(|(_, item)| item.is_some()));
        for index in (0..self.entries.len()).rev() {
            if let ArenaEntry::Used(item) =
                mem::replace(self.entries.get_mut(index)?, ArenaEntry::Free { next: NONE })
            {
                smaller.stragglers.push((index as u32, Some(item)));
            }
        }
        smaller.extend_to(self.len);
        *self = smaller;
        Some(())
    }

    /// So many that not all the new entries can be stragglers'.
    fn next_len(&self) -> usize {
        next_capacity(self.entries.len() + self.stragglers.len())
    }
}

impl<T> Container for Arena<T> {
    fn bytes(&self) -> usize {
        self.entries.capacity() * size_of::<ArenaEntry<T>>()
            + self.stragglers.capacity() * size_of::<(u32, Option<T>)>()
    }

    #[inline(always)]
    fn has_room(&self) -> bool {
        self.first_free != NONE
    }

    fn grown_bytes(&self) -> usize {
        let added = self.next_len().saturating_sub(self.entries.capacity());
        added.saturating_mul(size_of::<ArenaEntry<T>>()).saturating_add(self.bytes())
    }

    fn grow(&mut self) -> Option<()> {
        self.entries.reserve(self.next_len()).map(|()| self.extend_to(self.next_len()))
    }

    fn shrink(&mut self, how: Shrink) {
        if self.len == 0 {
            *self = Self::default();
        } else if how == Shrink::Fully && self.bytes() > self.len * Self::BYTES_SET_ASIDE {
            self.set_aside();
        }
    }
}

impl<T> Index<u32> for Arena<T> {
    type Output = T;

    #[inline(always)]
    fn index(&self, index: u32) -> &T {
        #[cold]
        #[inline(never)]
        fn search<T>(this: &Arena<T>, index: u32) -> &T {
            this.get(index).expect(LIVE)
        }
        match self.entries.dense().get(index as usize) {
            Some(ArenaEntry::Used(item)) => item,
            _ => search(self, index),
        }
    }
}

impl<T> IndexMut<u32> for Arena<T> {
    #[inline(always)]
    fn index_mut(&mut self, index: u32) -> &mut T {
        #[cold]
        #[inline(never)]
        fn search<T>(this: &mut Arena<T>, index: u32) -> &mut T {
            if index as usize >= this.entries.len() {
                return this.straggler_mut(index).as_mut().expect(LIVE);
            }
            this.entries.get_mut(index as usize).and_then(ArenaEntry::item_mut).expect(LIVE)
        }
        if !self.entries.is_dense(index as usize) {
            return search(self, index);
        }
        self.entries.dense_mut()[index as usize].item_mut().expect(LIVE)
    }
}

#[cfg(test)]
mod tests {
    use super::super::table::check_growth;
    use super::*;

    #[test]
    fn it_agrees_with_a_list_of_pairs() {
        let mut random = fastrand::Rng::with_seed(1);
        let (mut slab, mut oracle) = (Arena::default(), Vec::new());
        for item in 0..6000 {
            let is_filling = item / 500 % 2 == 0;
            match random.u8(..40) {
                0 => {
                    slab.shrink(Shrink::Fully);
                    assert!(slab.bytes() <= oracle.len() * Arena::<i32>::BYTES_SET_ASIDE);
                }
                1 => slab.shrink(Shrink::Idle { most: 1 }),
                roll if (roll < 30) == is_filling => {
                    if random.bool() {
                        check_growth(&mut slab);
                    }
                    oracle.push((slab.next_index(), item));
                    assert_eq!(slab.insert(item), oracle[oracle.len() - 1].0);
                }
                _ if !oracle.is_empty() => {
                    let (index, item) = oracle.swap_remove(random.usize(..oracle.len()));
                    assert_eq!((slab.remove(index), slab.get(index)), (item, None));
                }
                _ => {}
            }
            assert!(
                oracle
                    .iter()
                    .all(|&(index, item)| slab[index] == item && *slab.index_mut(index) == item)
            );
            assert_eq!(slab.is_empty(), oracle.is_empty());
        }
        oracle.into_iter().for_each(|(index, _)| _ = slab.remove(index));
        slab.shrink(Shrink::Idle { most: 1 });
        assert_eq!(slab.bytes(), 0);
    }
}
