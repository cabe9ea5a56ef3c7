//! A reference-counted pointer like `Rc`, whose allocation can fail. `Rc::new` would abort.
//!
//! `count` is the number of `Shared`s that point to the block. The last one frees it, and a mutable
//! reference is given only to the only one. The pointer keeps it from leaving its thread.

use std::alloc::{Layout, handle_alloc_error};
use std::cell::Cell;
use std::marker::PhantomData;
use std::ops::Deref;
use std::ptr::NonNull;

use super::boxed::EmptyBox;
use super::prefetch::prefetch;

#[repr(C)]
struct Block<T> {
    count: Cell<usize>,
    value: T,
}

pub(crate) struct Shared<T>(NonNull<Block<T>>, PhantomData<Box<Block<T>>>);

impl<T> Shared<T> {
    /// What one takes from the allocator.
    pub(crate) const HEAP_BYTES: usize = size_of::<Block<T>>();

    /// `make` is called only once there is memory.
    pub(crate) fn try_new(make: impl FnOnce() -> T) -> Option<Self> {
        let block = EmptyBox::new()?.fill(Block { count: Cell::new(1), value: make() });
        Some(Self(NonNull::from(Box::leak(block)), PhantomData))
    }

    /// Allocates as `Box` does.
    pub(crate) fn new(value: T) -> Self {
        Self::try_new(|| value).unwrap_or_else(|| handle_alloc_error(Layout::new::<Block<T>>()))
    }

    #[inline(always)]
    fn block(&self) -> &Block<T> {
        // SAFETY: this pointer is counted, so the block is live. A mutable reference would have
        // borrowed this very pointer.
        unsafe { self.0.as_ref() }
    }

    /// `None` if there are other pointers to it.
    #[inline(always)]
    pub(crate) fn get_mut(&mut self) -> Option<&mut T> {
        if self.block().count.get() > 1 {
            return None;
        }
        // SAFETY: no other pointer exists, and this one is borrowed exclusively.
        Some(unsafe { &mut self.0.as_mut().value })
    }

    #[inline(always)]
    pub(crate) fn is(&self, other: &Self) -> bool {
        self.0 == other.0
    }

    /// Drops a pointer that is known not to be the last, without the check for that. If it is the
    /// last after all, the block leaks.
    #[inline(always)]
    pub(crate) fn drop_extra(self) {
        let count = &self.block().count;
        debug_assert!(count.get() > 1, "another pointer is left");
        count.set(count.get() - 1);
        std::mem::forget(self);
    }

    #[inline(always)]
    pub(crate) fn address(&self) -> *const () {
        self.0.as_ptr().cast()
    }

    /// Starts loading its first cache lines.
    #[inline(always)]
    pub(crate) fn prefetch(&self, lines: usize) {
        prefetch(self.0.as_ptr(), lines);
    }

    /// # Safety
    /// The last pointer to `block` has just been given up.
    #[cold]
    #[inline(never)]
    unsafe fn free(block: NonNull<Block<T>>) {
        // SAFETY: `try_new` leaked this box, and the caller held the last pointer to it.
        drop(unsafe { Box::from_raw(block.as_ptr()) });
    }
}

impl<T> Clone for Shared<T> {
    #[inline(always)]
    fn clone(&self) -> Self {
        let count = &self.block().count;
        count.set(count.get().wrapping_add(1));
        // Only forgotten pointers can overflow it, and on 64 bits that would take centuries.
        if usize::BITS < 64 && count.get() == 0 {
            std::process::abort();
        }
        Self(self.0, PhantomData)
    }
}

impl<T> Deref for Shared<T> {
    type Target = T;

    #[inline(always)]
    fn deref(&self) -> &T {
        crate::base::steps::count();
        &self.block().value
    }
}

impl<T> Drop for Shared<T> {
    #[inline(always)]
    fn drop(&mut self) {
        let count = &self.block().count;
        count.set(count.get() - 1);
        if count.get() == 0 {
            // SAFETY: this was the last pointer.
            unsafe { Self::free(self.0) };
        }
    }
}

#[cfg(test)]
mod tests {
    use std::rc::Rc;

    use super::*;

    #[test]
    fn it_agrees_with_an_rc() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..200 {
            let witness = Rc::new(());
            let mut pairs = vec![(Shared::new(witness.clone()), Rc::new(()))];
            while !pairs.is_empty() {
                assert_eq!(Rc::strong_count(&witness), 2);
                let index = random.usize(..pairs.len());
                let (ours, oracle) = &mut pairs[index];
                assert_eq!(ours.get_mut().is_some(), Rc::get_mut(oracle).is_some());
                if random.u8(..5) < 2 {
                    pairs.push(pairs[index].clone());
                } else {
                    pairs.swap_remove(index);
                }
            }
            assert_eq!(Rc::strong_count(&witness), 1);
        }
    }
}
