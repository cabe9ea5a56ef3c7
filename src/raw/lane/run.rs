//! Runs the lane's calls.

use super::Lane;
use crate::raw::cursors::Cursors;
use crate::raw::page::PAGE_CAPACITY;
use crate::raw::record::{HEADER_SIZE, TAG_SIZE, Tag, TagState, kind_at, kind_of};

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
    /// Running again from inside a call is sound, but spoils the outer run's count of flips.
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
            (at, calls) = unsafe {
                match kind_at::<C>(at) {
                    Some(kind) => (kind.run)(cursors, at, calls + 1, context),
                    None => self.run_tagged(at, calls, context),
                }
            };
        }
        let flips = cursors.flips.get();
        if flips > 0 {
            self.flipped_at.set(base + page.offset_of(cursors.flipped_to.get()) as u64);
        }
        Ran { calls, flips }
    }

    /// Runs the entry with a tag at `at` and, while the run goes on, those with tags behind it.
    /// Gives the place behind the last one, and `calls` plus one for each.
    ///
    /// # Safety
    /// The run goes on at `at`, and a tag is there.
    #[inline(never)]
    unsafe fn run_tagged(
        &self,
        mut at: *mut u8,
        mut calls: usize,
        context: &mut C,
    ) -> (*mut u8, usize) {
        let cursors = &self.buffer.cursors;
        loop {
            // SAFETY: a tag is at `at`.
            let TagState::Live { owner, next, .. } = (unsafe { (*at.cast::<Tag>()).state }) else {
                self.buffer.front(); // Skips the dead, and ends the run.
                break;
            };
            self.running.set(owner);
            // SAFETY: the oldest entry of all is its owner's oldest (rule 7).
            if !unsafe { self.owners.borrow_mut().pass_first(owner, next) } {
                // A destructor is flushing in the middle of a cancel.
                self.interrupt();
                self.discard_doomed(owner);
                break;
            }
            // SAFETY: a record follows a live tag (rule 2), and its kind is its own (rule 3). It
            // has left its chain (rule 7), and the cursor passes it (rule 4). It ends within its
            // page, but the call may free that page, so the last step wraps.
            unsafe {
                let record = at.add(TAG_SIZE);
                let kind = kind_of::<C>(record);
                cursors.read.set(record.add(kind.size));
                at = record.wrapping_add((kind.take)(record, Some(context), None));
            }
            calls += 1;
            // SAFETY: an entry starts at `at` if the run goes on (rule 6).
            if !cursors.goes_on(at) || unsafe { kind_at::<C>(at) }.is_some() {
                break;
            }
        }
        self.running.clear();
        (at, calls)
    }
}
