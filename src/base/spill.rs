//! A list that always takes one more item, although the allocator may refuse large blocks.

use std::collections::BTreeMap;
use std::mem;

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

    #[inline(always)]
    pub(crate) fn dense(&self) -> &[T] {
        crate::base::steps::count();
        &self.dense
    }

    #[inline(always)]
    pub(crate) fn dense_mut(&mut self) -> &mut [T] {
        crate::base::steps::count();
        &mut self.dense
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
}

/// For a table that has gaps behind its vector. `len`, `push` and `into_items` do not suit one.
impl<T: Default> SpillVec<T> {
    /// Makes sure that there is an item at `index`.
    #[inline]
    pub(crate) fn fill(&mut self, index: usize) {
        #[cold]
        fn add<T: Default>(this: &mut SpillVec<T>, index: usize) {
            // Short gaps are closed, so that a table which grows again is soon dense.
            let is_near = index <= this.dense.len() + this.spilled.len() + 1;
            if is_near && this.dense.try_reserve(index + 1 - this.dense.len()).is_ok() {
                let items = (this.dense.len()..=index).map(|at| this.spilled.remove(&at));
                this.dense.extend(items.map(Option::unwrap_or_default));
            } else {
                this.spilled.entry(index).or_default();
            }
        }
        if !self.is_dense(index) {
            add(self, index);
        }
    }

    /// Keeps the first `len` items, and those that are `wanted`. It keeps its memory if the allocator
    /// refuses a smaller block.
    pub(crate) fn shrink_to(&mut self, len: usize, wanted: impl Fn(usize, &T) -> bool) {
        let (len, mut smaller) = (len.min(self.dense.len()), Vec::new());
        let rest = (len..).zip(self.dense.drain(len..)).chain(mem::take(&mut self.spilled));
        self.spilled.extend(rest.filter(|(index, item)| wanted(*index, item)));
        if len < self.dense.capacity() && smaller.try_reserve_exact(len).is_ok() {
            smaller.append(&mut self.dense);
            self.dense = smaller;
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
            match random.u16(..2000) {
                // This is what a push does when the allocator refuses.
                1 => _ = list.spilled.insert(list.len(), item),
                _ => list.push(item),
            }
            oracle.push(item);
            let index = random.usize(..oracle.len() + 2);
            assert_eq!((list.len(), list.get(index)), (oracle.len(), oracle.get(index)));
            assert_eq!(list.get_mut(index), oracle.get_mut(index));
        }
        assert!(!list.spilled.is_empty() && list.into_items().eq(oracle));
    }

    #[test]
    fn it_agrees_with_a_map_when_it_has_gaps() {
        let mut random = fastrand::Rng::with_seed(1);
        let (mut list, mut oracle) = (SpillVec::<usize>::default(), BTreeMap::new());
        for item in 1..3000 {
            let index = random.usize(..100);
            if item % 100 == 0 {
                list.shrink_to(index / 4, |_, item| item % 3 == 1);
                oracle.retain(|&at, item| list.is_dense(at) || *item % 3 == 1);
                assert!(list.capacity() <= index / 4);
            }
            list.fill(index);
            *list.get_mut(index).unwrap() = item;
            oracle.insert(index, item);
            assert!((0..100).all(|at| list.get(at).filter(|&&it| it > 0) == oracle.get(&at)));
        }
    }
}
