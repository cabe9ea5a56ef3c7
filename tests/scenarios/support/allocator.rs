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
    static AMBUSH: Cell<Option<Ambush>> = const { Cell::new(None) };
}

/// Waits for one allocation.
#[derive(Clone, Copy)]
struct Ambush {
    least_size: usize,
    to_skip: usize,
    /// Without one, the allocation is refused.
    hook: Option<fn()>,
}

/// Whether this allocation is to be refused.
fn spring_ambush(size: usize) -> bool {
    let Some(ambush) = AMBUSH.get().filter(|it| size >= it.least_size) else { return false };
    AMBUSH.set(ambush.to_skip.checked_sub(1).map(|to_skip| Ambush { to_skip, ..ambush }));
    ambush.to_skip == 0 && ambush.hook.map(|hook| hook()).is_none()
}

// SAFETY: it passes everything on to the system allocator, or reports failure.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        if layout.size() >= FAIL_FROM.get() || spring_ambush(layout.size()) {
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

/// Refuses only the `nth` allocation of `size` bytes or more. False if `work` made fewer.
pub fn failing_once(size: usize, nth: usize, work: impl FnOnce()) -> bool {
    AMBUSH.set(Some(Ambush { least_size: size, to_skip: nth, hook: None }));
    work();
    AMBUSH.take().is_none()
}

/// Runs `hook` inside the `nth` allocation of `work`.
pub fn with_hook<R>(nth: usize, hook: fn(), work: impl FnOnce() -> R) -> R {
    AMBUSH.set(Some(Ambush { least_size: 0, to_skip: nth, hook: Some(hook) }));
    let result = work();
    assert!(AMBUSH.take().is_none(), "the hook has not run");
    result
}
