//! A list that always takes one more item, although the allocator may refuse large blocks.

use std::collections::BTreeMap;

/// A `Vec` for tables whose entries are never refused, such as those of scopes.
///
/// If the vector cannot grow, further items go to a tree, whose nodes are small. The bounds check
/// is what tells the two apart, so the common case pays nothing.
pub(crate) struct SpillVec<T> {
    dense: Vec<T>,
    spilled: BTreeMap<usize, T>,
}

impl<T> Default for SpillVec<T> {
    fn default() -> Self {
        Self { dense: Vec::new(), spilled: BTreeMap::new() }
    }
}

impl<T> SpillVec<T> {
    pub(crate) fn len(&self) -> usize {
        self.dense.len() + self.spilled.len()
    }

    /// How many items fit before the vector must grow.
    pub(crate) fn capacity(&self) -> usize {
        self.dense.capacity()
    }

    /// Whether `index` is in the vector. After this check, a lookup compiles to no call.
    #[inline(always)]
    pub(crate) fn is_dense(&self, index: usize) -> bool {
        index < self.dense.len()
    }

    #[inline]
    pub(crate) fn get(&self, index: usize) -> Option<&T> {
        #[cold]
        #[inline(never)]
        fn find<T>(spilled: &BTreeMap<usize, T>, index: usize) -> Option<&T> {
            spilled.get(&index)
        }
        crate::base::steps::count();
        self.dense.get(index).or_else(|| find(&self.spilled, index))
    }

    #[inline]
    pub(crate) fn get_mut(&mut self, index: usize) -> Option<&mut T> {
        #[cold]
        #[inline(never)]
        fn find<T>(spilled: &mut BTreeMap<usize, T>, index: usize) -> Option<&mut T> {
            spilled.get_mut(&index)
        }
        crate::base::steps::count();
        self.dense.get_mut(index).or_else(|| find(&mut self.spilled, index))
    }

    /// Makes room for `capacity` items in all, or gives `None` if the allocator refuses.
    pub(crate) fn reserve(&mut self, capacity: usize) -> Option<()> {
        self.dense.try_reserve_exact(capacity - self.dense.len()).ok()
    }

    pub(crate) fn push(&mut self, item: T) {
        if self.spilled.is_empty() && self.dense.try_reserve(1).is_ok() {
            self.dense.push(item);
        } else {
            self.spilled.insert(self.len(), item);
        }
    }

    pub(crate) fn into_items(self) -> impl Iterator<Item = T> {
        self.dense.into_iter().chain(self.spilled.into_values())
    }

    /// Drops items from the end for as long as `is_unused` holds.
    pub(crate) fn trim(&mut self, mut is_unused: impl FnMut(usize, &T) -> bool) {
        while let Some(last) = self.len().checked_sub(1) {
            if !self.get(last).is_some_and(|item| is_unused(last, item)) {
                break;
            }
            if self.spilled.pop_last().is_none() {
                self.dense.pop();
            }
        }
    }

    /// Keeps its memory if the allocator refuses a smaller block.
    pub(crate) fn shrink_to_fit(&mut self) {
        let (len, mut smaller) = (self.dense.len(), Vec::new());
        if len < self.dense.capacity() && smaller.try_reserve_exact(len).is_ok() {
            smaller.append(&mut self.dense);
            self.dense = smaller;
        }
        if self.spilled.is_empty() {
            self.spilled = BTreeMap::new();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_agrees_with_a_vec_on_both_sides_of_a_spill() {
        let mut random = fastrand::Rng::with_seed(1);
        let (mut list, mut oracle) = (SpillVec::default(), Vec::new());
        for item in 0..5000 {
            match random.u8(..20) {
                0 => {
                    let keep = random.usize(..=oracle.len());
                    list.trim(|index, _| index >= keep);
                    list.shrink_to_fit();
                    oracle.truncate(keep);
                    continue;
                }
                // This is what a push does when the allocator refuses.
                1 => _ = list.spilled.insert(list.len(), item),
                _ => list.push(item),
            }
            oracle.push(item);
            let index = random.usize(..oracle.len() + 2);
            assert_eq!((list.len(), list.get(index)), (oracle.len(), oracle.get(index)));
            assert_eq!(list.get_mut(index), oracle.get_mut(index));
        }
        assert!(list.into_items().eq(oracle));
    }
}
