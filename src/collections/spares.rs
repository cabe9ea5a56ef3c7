//! Blocks that finished work has left, kept so that new work need not allocate.

use std::cell::Cell;

use super::list::{InScope, Linked, Pointer, put};
use crate::raw::Shared;

/// A stack of blocks that nothing else points to. Each is an allocation of its own, so an idle one
/// can always be freed, however long its neighbours live.
pub(crate) struct Spares<T: Linked<InScope>> {
    top: Pointer<T>,
    len: Cell<usize>,
}

impl<T: Linked<InScope>> Default for Spares<T> {
    fn default() -> Self {
        Self { top: Cell::new(None), len: Cell::new(0) }
    }
}

impl<T: Linked<InScope>> Spares<T> {
    #[inline(always)]
    pub(crate) fn len(&self) -> usize {
        self.len.get()
    }

    /// `block` must be in no list.
    #[inline(always)]
    pub(crate) fn push(&self, block: Shared<T>) {
        put(&block.link().next, self.top.take());
        put(&self.top, Some(block));
        self.len.set(self.len() + 1);
    }

    #[inline(always)]
    pub(crate) fn pop(&self) -> Option<Shared<T>> {
        let block = self.top.take()?;
        put(&self.top, block.link().next.take());
        self.len.set(self.len() - 1);
        Some(block)
    }

    #[inline(always)]
    pub(crate) fn bytes(&self) -> usize {
        self.len() * Shared::<T>::HEAP_BYTES
    }

    /// Frees `least` blocks, or more if the rest would take over `room` bytes.
    pub(crate) fn trim(&self, least: usize, room: usize) {
        self.free(least.max(self.len().saturating_sub(room / Shared::<T>::HEAP_BYTES)));
    }

    /// Frees at most `most` blocks, and gives their number.
    pub(crate) fn free(&self, most: usize) -> usize {
        std::iter::from_fn(|| self.pop()).take(most).count()
    }
}

impl<T: Linked<InScope>> Drop for Spares<T> {
    fn drop(&mut self) {
        self.free(usize::MAX);
    }
}

#[cfg(test)]
mod tests {
    use super::super::list::Link;
    use super::*;

    struct TestBlock(u32, Link<TestBlock>);

    impl Linked<InScope> for TestBlock {
        fn link(&self) -> &Link<Self> {
            &self.1
        }
    }

    #[test]
    fn it_agrees_with_a_vec() {
        let mut random = fastrand::Rng::with_seed(1);
        let (spares, mut oracle) = (Spares::default(), Vec::new());
        for number in 0..2000 {
            match random.u8(..8) {
                0..5 => {
                    spares.push(Shared::new(TestBlock(number, Link::default())));
                    oracle.push(number);
                }
                5 => {
                    let kept = oracle.len().saturating_sub(3);
                    assert_eq!(spares.free(3), oracle.drain(kept..).len());
                }
                _ => assert_eq!(spares.pop().map(|mut it| it.get_mut().unwrap().0), oracle.pop()),
            }
            assert_eq!(spares.len(), oracle.len());
        }
    }
}
