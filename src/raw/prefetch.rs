//! Asks the processor for memory that will be read soon.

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
