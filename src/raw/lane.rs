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
use std::sync::Arc;

use super::buffer::Buffer;
use super::owners::Owners;
use super::page::{PAGE_CAPACITY, Page};
use super::parcel::Parcel;
use super::pool::Pool;
use super::record::{Entry, Owner, Tag, TagState, kind_at};
use crate::OutOfMemory;
use crate::call::{Call, CallInfo, Origin};

pub(crate) struct Lane<C: ?Sized + 'static> {
    buffer: Buffer<C>,
    flipped_at: Cell<u64>,
    owners: RefCell<Owners>,
    /// The owner of the work that is running. Stale after a panic.
    pub(crate) running: Cell<Option<Owner>>,
}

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
            Some(page) => drop(self.buffer.detach(page)),
            None => {}
        }
        self.buffer.add_page(size)
    }

    /// Recycles every page that has been read.
    pub(crate) fn release_drained(&self) {
        drop(self.drained_page().map(|page| self.buffer.detach(page)));
    }

    /// The page that is kept for writing although all of it has been read.
    fn drained_page(&self) -> Option<Page> {
        if self.buffer.front().is_some() { None } else { self.buffer.pages.first() }
    }

    /// Leaves no room, so that the next push takes the slow path.
    pub(crate) fn seal(&self) {
        self.buffer.seal();
    }

    /// # Panics
    /// If there is no room.
    #[inline]
    pub(crate) fn push(&self, call: impl Call<C>, origin: Origin) {
        self.buffer.push(call, origin);
    }

    /// # Panics
    /// If there is no room.
    #[inline]
    pub(crate) fn push_owned(&self, owner: Owner, call: impl Call<C>, origin: Origin) {
        let at = self.buffer.push_tagged(owner, call, origin);
        // SAFETY: the tag was just written.
        unsafe { self.link_newest(owner, at) }
    }

    /// # Safety
    /// The last entry is at `at`, and has a tag for `owner` that is in no chain.
    #[inline(never)] // Keeps the code of each push small.
    unsafe fn link_newest(&self, owner: Owner, at: *mut u8) {
        let page = self.buffer.pages.last().expect("an entry lies in a page");
        // SAFETY: the last entry is in the last page.
        unsafe { self.owners.borrow_mut().link(owner, (page, at)) }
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
                    owners.link(owner, place);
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
        if self.buffer.pages.first().is_none() {
            return u64::MAX;
        }
        let Some(((page, at), _)) = self.buffer.front() else { return u64::MAX };
        page.header().base.get() + page.offset_of(at) as u64
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.start() == u64::MAX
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
        self.buffer.interrupt();
    }

    /// Runs up to `budget` of the calls before position `until`, but no further than one page.
    ///
    /// With `may_flip` it flips and goes on whenever it has drained the front buffer undisturbed.
    pub(crate) fn run(&self, context: &mut C, until: u64, budget: usize, may_flip: bool) -> Ran {
        let Some(((page, mut at), _)) = self.buffer.front() else { return Ran::default() };
        let cursor = &self.buffer.cursor;
        let base = page.header().base.get();
        let len = until.saturating_sub(base).min(self.buffer.len_of(page) as u64) as usize;
        let start = page.start();
        let mut stop = start.wrapping_add(len);
        cursor.stop.set(stop);
        let may_flip = may_flip && base + len as u64 == self.flipped_at.get();

        let (mut left, mut flips) = (budget, 0);
        while left > 0 {
            if at >= cursor.stop.get() {
                let write = self.buffer.write_cursor();
                let one_page = self.buffer.pages.first() == self.buffer.pages.last();
                if !(may_flip && at == cursor.stop.get() && one_page && at < write) {
                    break;
                }
                // The first page is the open one, so its entries reach `write` (rule 6).
                stop = write;
                cursor.stop.set(stop);
                flips += 1;
            }
            #[cfg(callqueue_loom)]
            self.buffer.pages.first().inspect(|page| page.touch());
            // SAFETY: `at` is the read cursor, loaded after the last call (rule 5), and is before
            // `stop` (rule 6). A record's kind is its own (rule 3).
            (at, left) = unsafe {
                match kind_at::<C>(at) {
                    Some(kind) => (kind.run)(cursor, at, context, left),
                    None => self.run_tagged(at, context, left),
                }
            };
        }
        if flips > 0 {
            self.flipped_at.set(base + stop.addr().wrapping_sub(start.addr()) as u64);
        }
        Ran { calls: budget - left, flips }
    }

    /// Handles one tagged entry. Gives the read cursor and what is left of the budget.
    ///
    /// # Safety
    /// `at` is the read cursor, and a tag is there. `budget` is not zero.
    #[inline(never)]
    unsafe fn run_tagged(&self, at: *mut u8, context: &mut C, budget: usize) -> (*mut u8, usize) {
        let cursor = &self.buffer.cursor;
        // SAFETY: the caller vouches for the entry.
        let entry = unsafe { Entry::<C>::at(at) };
        let (Some(owner), Some((record, kind))) = (entry.owner, entry.record) else {
            self.buffer.front(); // Skips the dead.
            return (cursor.read.get(), budget);
        };
        self.running.set(Some(owner));
        // Doomed calls are met only when a destructor flushes in the middle of a cancel.
        let ran = !self.discard_doomed(owner);
        if ran {
            self.owners.borrow_mut().unlink_first(owner);
            // SAFETY: the oldest entry of all was its owner's oldest, so it has left its chain
            // (rule 7). Its record is the next unread one, and the kind is its own (rule 3).
            unsafe { (kind.run)(cursor, record, context, 1) };
        }
        self.running.set(None);
        (cursor.read.get(), budget - usize::from(ran))
    }

    /// Drops the oldest call, if there is one.
    pub(crate) fn discard_first(&self) {
        if let Some((_, Entry { owner: Some(owner), .. })) = self.buffer.front() {
            self.owners.borrow_mut().unlink_first(owner);
        }
        self.buffer.discard_front();
    }

    /// Marks all of `owner`'s calls so far as never to run, and counts them.
    pub(crate) fn doom(&self, owner: Owner) -> usize {
        self.owners.borrow_mut().doom(owner)
    }

    #[inline]
    pub(crate) fn has_doomed(&self, owner: Owner) -> bool {
        self.owners.borrow().is_doomed(owner)
    }

    /// Drops `owner`'s oldest call if it is doomed, and says whether it was.
    #[inline]
    pub(crate) fn discard_doomed(&self, owner: Owner) -> bool {
        let doomed = self.has_doomed(owner);
        if doomed {
            self.discard_oldest(owner);
        }
        doomed
    }

    /// Recycles the call's page too, if only cancelled calls are left in it.
    fn discard_oldest(&self, owner: Owner) {
        let Some((page, at)) = self.owners.borrow_mut().unlink_first(owner) else { return };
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
        let read = if is_first { page.offset_of(self.buffer.cursor.read.get()) } else { 0 };
        let _emptied = (read + dead == self.buffer.len_of(page)).then(|| self.buffer.detach(page));
        // SAFETY: the tag is dead (rule 4), and the lane or `_emptied` still holds the page.
        unsafe { (kind.discard)(record) };
    }

    pub(crate) fn add_owner(&self, owner: Owner) {
        self.owners.borrow_mut().add(owner);
    }

    pub(crate) fn shrink_owners_to(&self, count: usize) {
        self.owners.borrow_mut().shrink_to(count);
    }

    pub(crate) fn calls_of(&self, owner: Owner) -> usize {
        self.owners.borrow().len(owner)
    }

    /// Describes the waiting calls.
    pub(crate) fn describe(&self, census: &mut crate::report::Census) {
        // SAFETY: a census only counts. It runs no user code and cannot reach the lane.
        unsafe { self.buffer.describe(|call: CallInfo| census.add_call(call)) }
    }
}
