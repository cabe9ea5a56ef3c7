//! Where a buffer is written and read, and how far a run of calls may go without asking.

use std::cell::Cell;
use std::ptr;

use super::call::{Name, Origin};

/// A header and no closure. Dividing by it bounds a number of calls without counting them.
pub(super) const SMALLEST_RECORD: usize = size_of::<(usize, Origin)>();

/// Tells the compiler to lay the calling branch out of the way.
#[cold]
#[inline]
fn unlikely() {}

#[repr(C)] // See `Buffer::swap`.
pub(super) struct Cursors {
    /// The free part of the last page. Both are null when that page is sealed.
    pub(super) write: Cell<*mut u8>,
    pub(super) limit: Cell<*mut u8>,
    /// In the first page, or null if there is none.
    pub(super) read: Cell<*mut u8>,
    /// Where the current run ends. Null if there is none, or it was interrupted (rule 6).
    pub(super) stop: Cell<*mut u8>,
    /// The run may flip by itself if it then cannot reach this many calls. Unless it is zero, `stop`
    /// and `write` are in the same page.
    pub(super) flip_limit: Cell<usize>,
    /// How often it did, and the last `stop` that gave it.
    pub(super) flips: Cell<usize>,
    pub(super) flipped_to: Cell<*mut u8>,
    /// Left by a call that panics, as it unwinds.
    pub(super) panicked: Cell<Option<PanickedCall>>,
}

pub(crate) struct PanickedCall {
    pub(crate) name: Name,
    pub(crate) origin: Origin,
    /// How many calls its run began, this one included.
    pub(crate) calls: usize,
}

impl Cursors {
    pub(super) fn new() -> Self {
        let null = || Cell::new(ptr::null_mut());
        Self {
            write: null(),
            limit: null(),
            read: null(),
            stop: null(),
            flip_limit: Cell::new(0),
            flips: Cell::new(0),
            flipped_to: null(),
            panicked: Cell::new(None),
        }
    }

    /// Ends the current run after the call that is running.
    #[inline]
    pub(super) fn interrupt(&self) {
        self.stop.set(ptr::null_mut());
        self.flip_limit.set(0);
    }

    /// Moves the read cursor from outside a run.
    ///
    /// # Safety
    /// `to` is where the unread entries of the first page begin (rule 2), or null without a page.
    #[inline]
    pub(super) unsafe fn move_read(&self, to: *mut u8) {
        self.read.set(to);
        self.interrupt();
    }

    /// Whether the run, which has begun `calls` and last set the read cursor to `at`, goes on.
    /// If so, the cursor is still there, and so is an entry (rule 6).
    #[inline(always)]
    pub(super) fn goes_on(&self, at: *mut u8, calls: usize) -> bool {
        if at < self.stop.get() {
            return true;
        }
        unlikely();
        // The front buffer is drained. What was written since is the back buffer.
        // Subtracting `at` instead would cost each call an instruction, to keep its negative at hand.
        let most = self.write.get().addr().wrapping_sub(self.read.get().addr()) / SMALLEST_RECORD;
        let flips = at < self.write.get() && calls.wrapping_add(most) < self.flip_limit.get();
        if flips {
            self.stop.set(self.write.get());
            self.flipped_to.set(self.write.get());
            self.flips.set(self.flips.get() + 1);
        }
        flips
    }
}
