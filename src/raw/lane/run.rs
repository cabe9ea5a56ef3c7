//! Runs the lane's calls.

use super::Lane;
use crate::raw::cursors::Cursors;
use crate::raw::owners::Chain;
use crate::raw::page::PAGE_CAPACITY;
use crate::raw::record::{Entry, HEADER_SIZE, kind_at};

/// What [`Lane::run`] did.
#[derive(Default)]
pub(crate) struct Ran {
    pub(crate) calls: usize,
    pub(crate) flips: usize,
}

/// Ends a run, also when a call panics (rule 6).
struct Run<'a>(&'a Cursors);

impl Drop for Run<'_> {
    fn drop(&mut self) {
        self.0.interrupt();
    }
}

impl<C: ?Sized> Lane<C> {
    /// Makes [`run`](Self::run) return after the call that is running.
    #[inline]
    pub(crate) fn interrupt(&self) {
        self.buffer.cursors.interrupt();
    }

    /// Runs at most `budget` of the calls before position `until`, and no more than one page.
    ///
    /// With `may_flip` it flips and goes on whenever it has drained the front buffer undisturbed.
    pub(crate) fn run(&self, context: &mut C, until: u64, budget: usize, may_flip: bool) -> Ran {
        let Some((page, mut at)) = self.buffer.front() else { return Ran::default() };
        let base = page.header().base.get();
        let len = until.saturating_sub(base).min(self.buffer.len_of(page) as u64) as usize;
        // No record is smaller than a header, so this keeps to the budget without counting.
        let affordable = page.offset_of(at).saturating_add(budget.saturating_mul(HEADER_SIZE));
        let may_flip = may_flip
            && self.buffer.is_open(page)
            && affordable >= PAGE_CAPACITY
            && base + len as u64 == self.flipped_at.get();

        let Run(cursors) = &Run(&self.buffer.cursors);
        cursors.stop.set(page.start().wrapping_add(len.min(affordable)));
        cursors.may_flip.set(may_flip);
        cursors.flips.set(0);
        let mut calls = 0;
        while cursors.goes_on(at) {
            page.touch();
            // SAFETY: the next unread entry is at `at` (rule 6). A record's kind is its own (rule 3).
            let (next, ran) = unsafe {
                match kind_at::<C>(at) {
                    Some(kind) => (kind.run)(cursors, at, context),
                    None => self.run_tagged(at, context),
                }
            };
            at = next;
            calls += ran;
        }
        let flips = cursors.flips.get();
        if flips > 0 {
            self.flipped_at.set(base + page.offset_of(cursors.flipped_to.get()) as u64);
        }
        Ran { calls, flips }
    }

    /// Like a kind's `run`, for one entry with a tag.
    ///
    /// # Safety
    /// The run goes on at `at`, and a tag is there.
    #[inline]
    unsafe fn run_tagged(&self, at: *mut u8, context: &mut C) -> (*mut u8, usize) {
        let cursors = &self.buffer.cursors;
        // SAFETY: the caller vouches for the entry.
        let entry = unsafe { Entry::<C>::at(at) };
        let (Some(owner), Some((record, kind))) = (entry.owner, entry.record) else {
            self.buffer.front(); // Skips the dead, and ends the run.
            return (at, 0);
        };
        self.running.set(Some(owner));
        let next = at.wrapping_add(entry.size);
        let spared = self.owners.borrow_mut().chain(owner).is_some_and(Chain::pass_first);
        if spared {
            cursors.read.set(next);
            // SAFETY: the oldest entry of all was its owner's oldest, so it has left its chain
            // (rule 7). The cursor has passed it (rule 4), and the kind is its own (rule 3).
            unsafe { (kind.take)(record, Some(context), None) };
        } else {
            // A destructor is flushing in the middle of a cancel.
            self.interrupt();
            self.discard_doomed(owner);
        }
        self.running.set(None);
        (next, usize::from(spared))
    }
}
