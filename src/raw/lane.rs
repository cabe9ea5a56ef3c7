//! The flushing thread's calls: running, flipping and cancelling.
//!
//! ```text
//!        read            flipped_at             write
//!         v                  v                    v
//! [ ....aaaaaa ] -> [ aaaaaaa bbbb ] -> [ bbbbbbbb..... ]
//!       \___ front buffer ___/\___ back buffer __/
//! ```
//!
//! A flush drains the front buffer while pushes fill the back one. The two lie end to end in one
//! list of pages, so a flip only moves the boundary.

use std::cell::{Cell, RefCell};
use std::ptr::NonNull;
use std::sync::Arc;

use super::buffer::Buffer;
use super::cursors::Cursors;
use super::owners::{Chain, Owners};
use super::page::{PAGE_CAPACITY, Page};
use super::parcel::Parcel;
use super::pool::Pool;
use super::record::{
    self, Entry, HEADER_SIZE, Owner, TAG_SIZE, Tag, TagState, kind_at, record_size,
};
use crate::call::{Call, CallInfo, Origin};
use crate::{OutOfMemory, PushError};

pub(crate) struct Lane<C: ?Sized + 'static> {
    buffer: Buffer<C>,
    flipped_at: Cell<u64>,
    owners: RefCell<Owners>,
    /// The owner of the work that is running. Stale after a panic.
    pub(crate) running: Cell<Option<Owner>>,
}

/// Decides whether a push is accepted.
pub(crate) trait Admission {
    /// Whether a call without an owner may be written at once, if there is room.
    fn is_plain(&self) -> bool;
    /// The owner of a call that may be written at once, if there is room.
    fn open_owner(&self) -> Option<Owner>;
    /// Makes room for a record and its tag, and says whose it is.
    fn admit(&self, record_size: usize) -> Result<Option<Owner>, PushError>;
}

/// Ends a run, also when a call panics (rule 6).
struct Run<'a>(&'a Cursors);

impl Drop for Run<'_> {
    fn drop(&mut self) {
        self.0.interrupt();
    }
}

/// Tells the compiler to lay the calling branch out of the way.
#[cold]
#[inline]
fn unlikely() {}

/// What [`Lane::run`] did.
#[derive(Default)]
pub(crate) struct Ran {
    pub(crate) calls: usize,
    pub(crate) flips: usize,
}

impl<C: ?Sized> Lane<C> {
    pub(crate) fn new(pool: Arc<Pool>) -> Self {
        Self {
            buffer: Buffer::new(pool),
            flipped_at: Cell::new(0),
            owners: RefCell::default(),
            running: Cell::new(None),
        }
    }

    #[inline]
    pub(crate) fn has_room(&self, size: usize) -> bool {
        self.buffer.has_room(size)
    }

    /// Starts a page with room for an entry of `size` bytes.
    pub(crate) fn make_room(&self, size: usize) -> Result<(), OutOfMemory> {
        match self.drained_page() {
            Some(page) if size <= PAGE_CAPACITY && !page.is_large() => {
                self.buffer.rewind(page);
                return Ok(());
            }
            Some(page) => self.buffer.recycle(page),
            None => {}
        }
        self.buffer.add_page(size)
    }

    /// Recycles every page that has been read.
    pub(crate) fn release_drained(&self) {
        if let Some(page) = self.drained_page() {
            self.buffer.recycle(page);
        }
    }

    /// The page that is kept for writing although all of it has been read.
    fn drained_page(&self) -> Option<Page> {
        if self.buffer.front().is_some() { None } else { self.buffer.pages.first() }
    }

    /// Leaves no room, so that the next push takes the slow path.
    pub(crate) fn seal(&self) {
        self.buffer.seal();
    }

    /// Adds a call, or passes it to `refuse`.
    #[inline]
    pub(crate) fn push<F: Call<C>, E>(
        &self,
        admission: &impl Admission,
        call: F,
        origin: Origin,
        refuse: impl FnOnce(PushError, F) -> E,
    ) -> Result<(), E> {
        let size = record_size::<F>();
        // SAFETY: the claimed bytes are filled at once, with a record of their size.
        unsafe {
            let at = if admission.is_plain() && self.has_room(size) {
                self.buffer.claim(size)
            } else {
                unlikely();
                match self
                    .claim_owned(admission, size)
                    .map_or_else(|| self.claim_admitted(admission, size), Ok)
                {
                    Ok(at) => at.as_ptr(),
                    Err(error) => return Err(refuse(error, call)),
                }
            };
            record::write(at, call, origin);
        }
        Ok(())
    }

    /// Gives the place for a record with an owner, if nothing else needs doing.
    ///
    /// # Safety
    /// The caller writes a record of `size` bytes there, before anything else uses the lane.
    #[inline(never)] // All closure types share it.
    unsafe fn claim_owned(&self, admission: &impl Admission, size: usize) -> Option<NonNull<u8>> {
        let owner = admission.open_owner()?;
        let page = self.buffer.pages.last().filter(|_| self.has_room(TAG_SIZE + size))?;
        // SAFETY: the caller completes the entry.
        unsafe { self.claim_tagged(owner, page, size) }
    }

    /// Gives the place for any record that is accepted.
    ///
    /// # Safety
    /// As for `claim_owned`.
    #[cold]
    #[inline(never)]
    unsafe fn claim_admitted(
        &self,
        admission: &impl Admission,
        size: usize,
    ) -> Result<NonNull<u8>, PushError> {
        let owner = admission.admit(size)?.inspect(|&owner| self.add_owner(owner));
        // SAFETY: the caller completes the entry.
        let at = unsafe {
            match owner.zip(self.buffer.pages.last()) {
                Some((owner, page)) => self.claim_tagged(owner, page, size),
                None => NonNull::new(self.buffer.claim(size)),
            }
        };
        Ok(at.expect("the owner was just added"))
    }

    /// `None` if the owner was never added.
    ///
    /// # Safety
    /// As for `claim_owned`, and `page` is the last page.
    #[inline]
    unsafe fn claim_tagged(&self, owner: Owner, page: Page, size: usize) -> Option<NonNull<u8>> {
        let mut owners = self.owners.try_borrow_mut().ok()?;
        let chain = owners.chain(owner)?;
        // SAFETY: this is the newest entry. Its tag is written here, and its record by the caller.
        unsafe {
            let at = self.buffer.claim(TAG_SIZE + size);
            chain.link(owner, (page, at));
            Some(NonNull::new_unchecked(at.add(TAG_SIZE)))
        }
    }

    /// Moves the parcel's calls behind ours. Needs no memory.
    pub(crate) fn append(&self, parcel: &mut Parcel<C>) {
        let start = self.buffer.append(&parcel.buffer);
        let (true, Some(start)) = (std::mem::take(&mut parcel.has_tags), start) else { return };
        let mut owners = self.owners.borrow_mut();
        // SAFETY: the walk covers the new entries, oldest first. A parcel's tags are in no chain.
        unsafe {
            self.buffer.walk(start, |place, entry| {
                if let Some(owner) = entry.owner {
                    owners.add(owner).link(owner, place);
                }
            });
        }
    }

    /// The position behind the newest call.
    #[inline]
    pub(crate) fn end(&self) -> u64 {
        self.buffer.end()
    }

    /// The position of the oldest call, or `u64::MAX` if none waits.
    #[inline]
    pub(crate) fn start(&self) -> u64 {
        let Some((page, at)) = self.buffer.front() else { return u64::MAX };
        page.header().base.get() + page.offset_of(at) as u64
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.buffer.front().is_none()
    }

    /// Makes all that waits the front buffer, and starts an empty back buffer.
    pub(crate) fn flip(&self) {
        self.flipped_at.set(self.end());
    }

    /// The position where the front buffer ends.
    pub(crate) fn flipped_at(&self) -> u64 {
        self.flipped_at.get()
    }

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
            unsafe { (kind.take)(record, Some(context)) };
        } else {
            // A destructor is flushing in the middle of a cancel.
            self.interrupt();
            self.discard_doomed(owner);
        }
        self.running.set(None);
        (next, usize::from(spared))
    }

    /// Drops the oldest call, if there is one.
    pub(crate) fn discard_first(&self) {
        self.buffer.discard_front(|owner| _ = self.owners.borrow_mut().add(owner).unlink_first());
    }

    /// Marks all of `owner`'s calls so far as never to run, and counts them.
    pub(crate) fn doom(&self, owner: Owner) -> usize {
        self.owners.borrow_mut().chain(owner).map_or(0, Chain::doom)
    }

    /// Drops `owner`'s oldest call if it is doomed, and says whether it was.
    /// Recycles the call's page too, if only cancelled calls are left in it.
    pub(crate) fn discard_doomed(&self, owner: Owner) -> bool {
        let oldest = self.owners.borrow_mut().chain(owner).and_then(Chain::unlink_doomed);
        let Some((page, at)) = oldest else { return false };
        page.touch();
        // SAFETY: the chain held a live tag (rule 7).
        let Entry { size, record: Some((record, kind)), .. } = (unsafe { Entry::<C>::at(at) })
        else {
            unreachable!("a live tag has a record");
        };
        // SAFETY: as above.
        unsafe { (*at.cast::<Tag>()).state = TagState::Dead { size } };
        self.interrupt();

        let dead = page.header().dead.get() + size;
        page.header().dead.set(dead);
        let is_first = self.buffer.pages.first() == Some(page);
        let read = if is_first { page.offset_of(self.buffer.cursors.read.get()) } else { 0 };
        let _emptied = (read + dead == self.buffer.len_of(page)).then(|| self.buffer.detach(page));
        // SAFETY: the tag is dead (rule 4), and the lane or `_emptied` still holds the page.
        unsafe { (kind.take)(record, None) };
        true
    }

    pub(crate) fn add_owner(&self, owner: Owner) {
        self.owners.borrow_mut().add(owner);
    }

    pub(crate) fn shrink_owners_to(&self, count: usize) {
        self.owners.borrow_mut().shrink_to(count);
    }

    pub(crate) fn has_calls_of(&self, owner: Owner) -> bool {
        self.owners.borrow_mut().chain(owner).is_some_and(|chain| !chain.is_empty())
    }

    /// Describes the waiting calls.
    pub(crate) fn describe(&self, census: &mut crate::report::Census) {
        // SAFETY: a census only counts. It runs no user code and cannot reach the lane.
        unsafe { self.buffer.describe(|call: CallInfo| census.add_call(call)) }
    }
}
