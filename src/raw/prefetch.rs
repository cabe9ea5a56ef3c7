//! Asks the processor for memory that will be read soon.

use std::cell::Cell;
use std::pin::Pin;
use std::ptr::{self, NonNull};

const CACHE_LINE: usize = 64;

/// Fetches some cache lines from `address` on. Does nothing except on x86-64.
#[inline(always)]
pub(crate) fn prefetch<T>(address: *const T, lines: usize) {
    let start = address.cast::<i8>();
    for line in 0..lines {
        let _address = start.wrapping_add(line * CACHE_LINE);
        #[cfg(all(target_arch = "x86_64", target_feature = "sse"))]
        // SAFETY: the target has the instruction, which reads nothing and never faults.
        unsafe {
            std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(_address);
        }
    }
}

/// Starts loading what a pinned box points to. It makes no reference to that, which would invalidate
/// the borrows inside a future.
#[inline(always)]
pub(crate) fn prefetch_boxed<T: ?Sized>(place: &Cell<Option<Pin<Box<T>>>>, lines: usize) {
    // SAFETY: nothing refers into a `Cell`. `Pin` is transparent, and an optional box has the layout
    // of an optional pointer.
    let boxed = unsafe { place.as_ptr().cast::<Option<NonNull<T>>>().read() };
    prefetch(boxed.map_or(ptr::null(), |boxed| boxed.as_ptr().cast::<u8>()), lines);
}
