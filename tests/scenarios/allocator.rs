//! A global allocator that counts, and fails on request. Both are per thread, so tests stay apart.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

thread_local! {
    static ALLOCATIONS: Cell<usize> = const { Cell::new(0) };
    static HELD: Cell<isize> = const { Cell::new(0) };
    static PEAK: Cell<isize> = const { Cell::new(0) };
    static FAIL_FROM: Cell<usize> = const { Cell::new(usize::MAX) };
}

// SAFETY: it passes everything on to the system allocator, or reports failure.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        if layout.size() >= FAIL_FROM.get() {
            return std::ptr::null_mut();
        }
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        HELD.set(HELD.get().wrapping_add_unsigned(layout.size()));
        PEAK.set(PEAK.get().max(HELD.get()));
        // SAFETY: the caller's promises are the same.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, memory: *mut u8, layout: Layout) {
        HELD.set(HELD.get().wrapping_sub_unsigned(layout.size()));
        // SAFETY: the caller's promises are the same.
        unsafe { System.dealloc(memory, layout) }
    }
}

/// What this thread did with the allocator.
#[derive(Debug)]
pub struct Usage {
    pub allocations: usize,
    /// The change in bytes held, at the end and at its highest.
    pub held: isize,
    pub peak: usize,
}

pub fn measure(work: impl FnOnce()) -> Usage {
    let (allocations, held) = (ALLOCATIONS.get(), HELD.get());
    let outer_peak = PEAK.replace(held);
    work();
    let peak = PEAK.replace(PEAK.get().max(outer_peak)).abs_diff(held);
    Usage { allocations: ALLOCATIONS.get() - allocations, held: HELD.get() - held, peak }
}

/// Refuses allocations of `size` bytes or more during `work`.
pub fn failing_from<R>(size: usize, work: impl FnOnce() -> R) -> R {
    FAIL_FROM.set(size);
    let result = work();
    FAIL_FROM.set(usize::MAX);
    result
}
