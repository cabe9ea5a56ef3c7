//! Makes a coroutine yield once it has met many waits that were ready at once. A loop over such a
//! wait would otherwise never return to the flush, where the runaway guard could name it.
//!
//! A listener or a reply cannot reach the coroutine that polls it, so the count is the thread's. It has
//! no destructor, and is kept by the library that the coroutine's own code lies in.

use std::cell::Cell;
use std::task::{Poll, Waker};

const LONGEST_STREAK: u32 = 128;
/// No coroutine is being polled, so nothing is counted.
const OUTSIDE: u32 = u32::MAX;

struct Streak {
    left: Cell<u32>,
    yields: Cell<u32>,
    /// One that is started from inside another belongs to that one's.
    resumes: Cell<u64>,
}

thread_local! {
    static STREAK: Streak =
        const { Streak { left: Cell::new(OUTSIDE), yields: Cell::new(0), resumes: Cell::new(0) } };
}

/// Counts for one resume, until it is dropped.
pub(crate) struct Resume {
    outer_left: u32,
}

impl Resume {
    #[inline(always)]
    pub(crate) fn begin() -> Self {
        STREAK.with(|it| {
            let outer_left = it.left.replace(LONGEST_STREAK);
            it.resumes.set(it.resumes.get() + u64::from(outer_left == OUTSIDE));
            Self { outer_left }
        })
    }
}

impl Drop for Resume {
    #[inline(always)]
    fn drop(&mut self) {
        STREAK.with(|it| it.left.set(self.outer_left));
    }
}

/// Changes when a resume begins.
#[inline(always)]
pub(crate) fn resumes() -> u64 {
    STREAK.with(|it| it.resumes.get())
}

/// Changes when a wait yields.
#[inline(always)]
pub(crate) fn yields() -> u32 {
    STREAK.with(|it| it.yields.get())
}

/// `Pending` if the wait must yield before it tests or takes anything.
#[inline(always)]
pub(crate) fn check(waker: &Waker) -> Poll<()> {
    #[cold]
    fn yield_once(waker: &Waker) -> Poll<()> {
        STREAK.with(|it| it.yields.set(it.yields.get().wrapping_add(1)));
        waker.wake_by_ref();
        Poll::Pending
    }
    if STREAK.with(|it| it.left.get()) == 0 { yield_once(waker) } else { Poll::Ready(()) }
}

/// A wait was ready that may always be.
#[inline]
pub(crate) fn count() {
    STREAK.with(|it| it.left.set(it.left.get() - u32::from(!matches!(it.left.get(), 0 | OUTSIDE))));
}

/// Both, for a wait that is known to be ready.
#[inline(never)]
pub(crate) fn pass(waker: &Waker) -> Poll<()> {
    check(waker).map(|()| count())
}

/// Passes on what a task or a reply gives. It can give an error any number of times.
#[inline(always)]
pub(crate) fn pass_error<T, E>(result: Result<T, E>, waker: &Waker) -> Poll<Result<T, E>> {
    if result.is_err() && pass(waker).is_pending() { Poll::Pending } else { Poll::Ready(result) }
}
