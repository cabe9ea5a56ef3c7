//! Asks the processor for memory that will be read soon.

use std::cell::Cell;
use std::pin::Pin;
use std::ptr;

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

/// Starts loading what a pinned box points to. A reference to that, and even a `&raw const` through the
/// box, counts as a read of a whole future, and so ends its borrows into itself. `&raw mut` reads nothing.
#[inline(always)]
pub(crate) fn prefetch_boxed<T: ?Sized>(place: &Cell<Option<Pin<Box<T>>>>, lines: usize) {
    // SAFETY: nothing else refers into a `Cell`, `Pin` is transparent, and the `T` is not moved.
    let boxed =
        unsafe { (*place.as_ptr()).as_mut().map(|pin| &mut *ptr::from_mut(pin).cast::<Box<T>>()) };
    prefetch(boxed.map_or(ptr::null_mut(), |boxed| (&raw mut **boxed).cast::<u8>()), lines);
}
