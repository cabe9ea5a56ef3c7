//! A hash index over the items of an arena. Equal items stay in the order they were added.

use std::mem;

use super::{Arena, Linked, List, growth, next_capacity};
use crate::raw::prefetch;

pub(crate) trait Hashed: Linked {
    /// The hash for the index that uses link number `link`.
    fn hash(&self, link: usize) -> u32;
}

/// Chains its buckets through link number `L`.
#[derive(Default)]
pub(crate) struct Index<const L: usize> {
    buckets: Vec<List<L>>,
    len: usize,
}

impl<const L: usize> Index<L> {
    fn bucket(&self, hash: u32) -> usize {
        ((u64::from(hash) * self.buckets.len() as u64) >> 32) as usize
    }

    /// The items with this hash, among a few others.
    pub(crate) fn candidates(&self, hash: u32) -> List<L> {
        self.buckets.get(self.bucket(hash)).copied().unwrap_or_default()
    }

    /// Fetches an item's bucket into the cache.
    pub(crate) fn prefetch(&self, item: &impl Hashed) {
        prefetch(self.buckets.as_ptr().wrapping_add(self.bucket(item.hash(L))), 1);
    }

    /// Call `grow` first.
    pub(crate) fn insert<T: Hashed>(&mut self, items: &mut Arena<T>, index: u32) {
        self.len += 1;
        self.link(items, index);
    }

    pub(crate) fn remove<T: Hashed>(&mut self, items: &mut Arena<T>, index: u32) {
        self.len -= 1;
        let bucket = self.bucket(items[index].hash(L));
        self.buckets[bucket].remove(items, index);
    }

    /// Never allocates.
    pub(crate) fn free_idle(&mut self) {
        if self.len == 0 {
            *self = Self::default();
        }
    }

    pub(crate) fn shrink_to_fit<T: Hashed>(&mut self, items: &mut Arena<T>) {
        if self.wanted() < self.buckets.len() / 2 {
            self.rehash(items, Vec::with_capacity(self.wanted()));
        }
    }

    fn link<T: Hashed>(&mut self, items: &mut Arena<T>, index: u32) {
        let bucket = self.bucket(items[index].hash(L));
        self.buckets[bucket].push(items, index);
    }

    fn rehash<T: Hashed>(&mut self, items: &mut Arena<T>, mut buckets: Vec<List<L>>) {
        buckets.resize(buckets.capacity(), List::default());
        for bucket in mem::replace(&mut self.buckets, buckets) {
            let mut next = bucket.first();
            while let Some(index) = next {
                next = items[index].links()[L].next();
                self.link(items, index);
            }
        }
    }

    /// There are at least two buckets for each item, since every collision is a cache miss.
    fn wanted(&self) -> usize {
        self.len * 2
    }

    pub(crate) fn bytes(&self) -> usize {
        self.buckets.capacity() * size_of::<List<L>>()
    }

    pub(crate) fn growth(&self) -> usize {
        growth::<List<L>>(self.wanted(), self.buckets.len())
    }

    pub(crate) fn grow<T: Hashed>(&mut self, items: &mut Arena<T>) -> Option<()> {
        if self.growth() > 0 {
            let mut buckets = Vec::new();
            buckets.try_reserve_exact(next_capacity(self.wanted())).ok()?;
            self.rehash(items, buckets);
        }
        Some(())
    }
}
