//! Makes a coroutine yield once it has met many waits that were ready at once. A loop over such a
//! wait would otherwise never return to the flush, where the runaway guard could name it.
//!
//! A listener or a reply cannot reach the coroutine that polls it, so the count is the thread's. It has
//! no destructor, and is kept by the library that the coroutine's own code lies in.

use std::cell::Cell;
use std::task::{Poll, Waker};

const LONGEST_STREAK: i16 = 128;
/// After this many yields in one resume, a new streak begins. Whoever polls is not going to suspend, as
/// under a `block_on`.
const MOST_YIELDS: i16 = 1024;

struct Streak {
    /// The resumes that are under way. It wraps. On fibers, they may end in any order.
    depth: Cell<u8>,
    /// What each of them has left, outermost first. Below zero, that counts its yields.
    left: [Cell<i16>; 256],
    yields: Cell<u32>,
    /// One that is started from inside another belongs to that one's.
    resumes: Cell<u64>,
}

impl Streak {
    #[inline(always)]
    fn left(&self) -> &Cell<i16> {
        &self.left[usize::from(self.depth.get().wrapping_sub(1))]
    }
}

thread_local! {
    static STREAK: Streak = const {
        let left = [const { Cell::new(0) }; 256];
        Streak { depth: Cell::new(0), left, yields: Cell::new(0), resumes: Cell::new(0) }
    };
}

/// Counts for one resume, until it is dropped.
pub(crate) struct Resume(());

impl Resume {
    #[inline(always)]
    pub(crate) fn begin() -> Self {
        STREAK.with(|it| {
            it.resumes.set(it.resumes.get() + u64::from(it.depth.get() == 0));
            it.depth.set(it.depth.get().wrapping_add(1));
            it.left().set(LONGEST_STREAK);
        });
        Self(())
    }
}

impl Drop for Resume {
    #[inline(always)]
    fn drop(&mut self) {
        STREAK.with(|it| it.depth.set(it.depth.get().wrapping_sub(1)));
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
        let must_yield = STREAK.with(|it| {
            let must_yield = it.depth.get() > 0 && it.left().get() > -MOST_YIELDS;
            it.left().set(if must_yield { it.left().get() - 1 } else { LONGEST_STREAK });
            it.yields.set(it.yields.get().wrapping_add(u32::from(must_yield)));
            must_yield
        });
        if !must_yield {
            return Poll::Ready(());
        }
        waker.wake_by_ref();
        Poll::Pending
    }
    if STREAK.with(|it| it.left().get()) <= 0 { yield_once(waker) } else { Poll::Ready(()) }
}

/// A wait was ready that may always be.
#[inline]
pub(crate) fn count() {
    STREAK.with(|it| it.left().set(it.left().get().saturating_sub(1)));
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
