//! Boxing that reports a failing allocator, where `Box::new` would abort.

use std::alloc::{self, Layout};
use std::mem::MaybeUninit;
use std::ptr::NonNull;

/// Memory for a `T`, taken before the value is given up.
pub(crate) struct EmptyBox<T>(Box<MaybeUninit<T>>);

impl<T> EmptyBox<T> {
    #[inline]
    pub(crate) fn new() -> Option<Self> {
        let layout = Layout::new::<T>();
        if layout.size() == 0 {
            return Some(Self(Box::new_uninit()));
        }
        // SAFETY: the size is not zero.
        let memory = NonNull::new(unsafe { alloc::alloc(layout) })?;
        // SAFETY: a box may own memory from the global allocator that has its layout.
        Some(Self(unsafe { Box::from_raw(memory.as_ptr().cast()) }))
    }

    #[inline]
    pub(crate) fn fill(mut self, value: T) -> Box<T> {
        // SAFETY: the box has room for a `T`, and is then initialised. `MaybeUninit::write` would
        // copy the value twice more in a debug build.
        unsafe {
            self.0.as_mut_ptr().write(value);
            self.0.assume_init()
        }
    }
}
