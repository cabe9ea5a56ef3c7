//! Runs the lane's calls.

use super::Lane;
use crate::raw::call::Owner;
use crate::raw::cursors::{PanickedCall, SMALLEST_RECORD};
use crate::raw::page::Page;
use crate::raw::record::{TAG_SIZE, Tag, TagState, kind_at, kind_of};

/// Ends a run, also when a call panics (rule 6).
struct Run<'a, C: ?Sized + 'static> {
    lane: &'a Lane<C>,
    /// Used only for its address, as the run's calls may free it.
    page: Page,
    base: u64,
}

impl<C: ?Sized> Drop for Run<'_, C> {
    #[inline]
    fn drop(&mut self) {
        let cursors = &self.lane.buffer.cursors;
        cursors.interrupt();
        if cursors.flips.get() > 0 {
            let offset = cursors.flipped_to.get().addr().wrapping_sub(self.page.start().addr());
            self.lane.flipped_at.set(self.base.wrapping_add(offset as u64));
        }
    }
}

impl<C: ?Sized> Lane<C> {
    /// Makes the current run return after the call that is running.
    #[inline]
    pub(crate) fn interrupt(&self) {
        self.buffer.cursors.interrupt();
    }

    /// How often runs have flipped by themselves since this was last asked.
    #[inline]
    pub(crate) fn take_flips(&self) -> usize {
        self.buffer.cursors.flips.take()
    }

    /// The call whose panic ended the last run, if one did.
    #[inline]
    pub(crate) fn take_panicked(&self) -> Option<PanickedCall> {
        self.buffer.cursors.panicked.take()
    }

    /// Runs at most `budget` of the calls before position `until`, and no more than one page.
    /// Gives their number.
    ///
    /// With `may_flip` it flips and goes on whenever it has drained the front buffer undisturbed.
    /// Running again from inside a call is sound, but spoils the outer run's count of flips. Two
    /// runs must not take turns on fibers (rule 6), and cannot: a flush borrows its queue mutably.
    #[inline(always)]
    pub(crate) fn run(&self, context: &mut C, until: u64, budget: usize, may_flip: bool) -> usize {
        let Some((run, mut at)) = self.start_run(until, budget, may_flip) else { return 0 };
        let (cursors, mut calls) = (&self.buffer.cursors, 0);
        while cursors.goes_on(at, calls) {
            run.page.touch();
            // SAFETY: the next unread entry is at `at` (rule 6). A record's kind is its own (rule 3).
            (at, calls) = unsafe {
                match kind_at::<C>(at) {
                    Some(kind) => (kind.run)(cursors, at, calls + 1, context),
                    None => self.run_tagged(at, calls, context),
                }
            };
        }
        calls
    }

    /// Sets where a run stops, and gives the place of its first entry. `None` if no call waits.
    /// That place holds only while the `Run` lives and goes on (rule 6).
    #[inline(always)]
    fn start_run(
        &self,
        until: u64,
        budget: usize,
        may_flip: bool,
    ) -> Option<(Run<'_, C>, *mut u8)> {
        let (page, at) = self.buffer.front()?;
        let base = page.header().base.get();
        let len = until.saturating_sub(base).min(self.buffer.len_of(page) as u64) as usize;
        let affordable = page.offset_of(at).saturating_add(budget.saturating_mul(SMALLEST_RECORD));
        let ends_round = || len <= affordable && base + len as u64 == self.flipped_at.get();
        let may_flip = may_flip && self.buffer.is_open(page) && ends_round();

        let cursors = &self.buffer.cursors;
        cursors.stop.set(page.start().wrapping_add(len.min(affordable)));
        cursors.flip_limit.set(if may_flip { budget.saturating_add(1) } else { 0 });
        cursors.flips.set(0);
        Some((Run { lane: self, page, base }, at))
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
        // SAFETY: the run goes on at a tag, by the caller's word and then by the check below.
        while unsafe { self.pass_tag(at) }.is_some() {
            calls += 1;
            // SAFETY: a record follows a live tag (rule 2), and its kind is its own (rule 3). It
            // has left its chain (rule 7).
            at = unsafe {
                let record = at.add(TAG_SIZE);
                (kind_of::<C>(record).run_one)(cursors, record, calls, context)
            };
            // SAFETY: an entry starts at `at` if the run goes on (rule 6).
            if !cursors.goes_on(at, calls) || unsafe { kind_at::<C>(at) }.is_some() {
                break;
            }
        }
        self.running.clear();
        (at, calls)
    }

    /// Takes a tag out of its chain, and marks its owner as running. If its call was cancelled,
    /// this ends the run instead, and gives `None`. User code may then have freed the page.
    ///
    /// # Safety
    /// The run goes on at `at`, and a tag is there. Given an owner, the caller runs the record
    /// behind the tag before any user code.
    #[inline(always)]
    unsafe fn pass_tag(&self, at: *mut u8) -> Option<Owner> {
        // SAFETY: a tag is at `at`.
        let TagState::Live { owner, next, .. } = (unsafe { (*at.cast::<Tag>()).state }) else {
            self.buffer.front(); // Skips the dead.
            return None;
        };
        self.running.set(owner);
        let mut owners = self.owners.borrow_mut();
        // SAFETY: the oldest entry of all is its owner's oldest (rule 7).
        let spared = owners.row(owner).is_some_and(|row| unsafe { row.now.pass_first(next) });
        drop(owners);
        if !spared {
            // A destructor is flushing in the middle of a cancel.
            self.interrupt();
            self.discard_cancelled(owner);
        }
        spared.then_some(owner)
    }
}
