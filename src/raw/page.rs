//! A page's header, and lists of pages.

use std::cell::Cell;
use std::iter;
use std::num::NonZeroU32;
use std::ptr::NonNull;

use super::prefetch::prefetch;
use super::slab::Slab;

/// What a page costs, and the step in which large pages grow. Tiny under loom, to reach boundaries.
pub(super) const PAGE_BYTES: usize = if cfg!(callqueue_loom) { 512 } else { 4096 };
/// Makes each page a slab of its own, which is freed on return, so that a sanitizer sees a stale use.
pub(super) const FREES_EACH_PAGE: bool = cfg!(callqueue_sanitize);
/// What bumpalo keeps of an allocation, for its footer and the allocator's.
pub(super) const BUMP_OVERHEAD: usize = 64;
/// The bytes of entries that fit an ordinary page.
pub(super) const PAGE_CAPACITY: usize = capacity_of(PAGE_BYTES);

const fn capacity_of(cost: usize) -> usize {
    cost - BUMP_OVERHEAD - size_of::<PageHeader>()
}

/// The cost of the smallest page that holds an entry of `size` bytes.
pub(crate) fn cost_for(size: usize) -> usize {
    size.saturating_add(PAGE_BYTES - PAGE_CAPACITY).div_ceil(PAGE_BYTES).saturating_mul(PAGE_BYTES)
}

/// Starts loading the same place in the next page. Pages are mostly reused in the order they lie in.
#[inline]
pub(super) fn look_ahead(at: *mut u8) {
    prefetch(at.wrapping_add(PAGE_BYTES - BUMP_OVERHEAD), 1);
}

/// The start of a page. Entries follow it.
pub(super) struct PageHeader {
    pub(super) slab: NonNull<Slab>,
    /// What the page counts against the limit.
    cost: u32,
    /// Whether a sender or batch took it from the pool.
    pub(super) is_producers: Cell<bool>,
    prev: Cell<Option<Page>>,
    next: Cell<Option<Page>>,
    /// The position of its first byte among all the bytes its buffer has held.
    pub(super) base: Cell<u64>,
    /// Bytes of entries. Out of date while the page is open for writing.
    pub(super) len: Cell<usize>,
    /// Unread bytes that belong to cancelled calls.
    pub(super) dead: Cell<usize>,
    #[cfg(callqueue_loom)]
    bytes: loom::cell::UnsafeCell<()>,
}

/// Points to a page. Code in `raw` uses one only while it holds the page (rule 1).
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Page(NonNull<PageHeader>);

impl Page {
    /// # Safety
    /// `memory` is `cost - BUMP_OVERHEAD` unused bytes of `slab`, aligned for a header.
    pub(super) unsafe fn new(memory: NonNull<u8>, slab: NonNull<Slab>, cost: usize) -> Self {
        let header = PageHeader {
            slab,
            cost: cost as u32, // No slab reaches 2 GiB.
            is_producers: Cell::new(false),
            prev: Cell::new(None),
            next: Cell::new(None),
            base: Cell::new(0),
            len: Cell::new(0),
            dead: Cell::new(0),
            #[cfg(callqueue_loom)]
            bytes: loom::cell::UnsafeCell::new(()),
        };
        // SAFETY: the caller vouches for the memory.
        unsafe { memory.cast().write(header) };
        Self(memory.cast())
    }

    /// # Safety
    /// A page that the caller holds begins at `memory`.
    #[inline]
    pub(super) unsafe fn at(memory: NonNull<u8>) -> Self {
        Self(memory.cast())
    }

    /// How far `at`, one of its entries, lies behind the header's start.
    #[inline]
    pub(super) fn distance_to(self, at: *mut u8) -> NonZeroU32 {
        // This is exact, since no slab reaches 2 GiB.
        NonZeroU32::new((at.addr() - self.0.addr().get()) as u32).unwrap_or(NonZeroU32::MIN)
    }

    #[inline]
    pub(super) fn header(&self) -> &PageHeader {
        // SAFETY: a held page is live, and no other thread touches it (rule 1).
        unsafe { self.0.as_ref() }
    }

    /// Where its first entry goes.
    #[inline]
    pub(super) fn start(self) -> *mut u8 {
        self.0.as_ptr().wrapping_add(1).cast()
    }

    #[inline]
    pub(super) fn offset_of(self, at: *mut u8) -> usize {
        at.addr() - self.start().addr()
    }

    pub(super) fn cost(self) -> usize {
        self.header().cost as usize
    }

    #[inline]
    pub(super) fn is_large(self) -> bool {
        self.cost() > PAGE_BYTES
    }

    pub(super) fn prev(self) -> Option<Page> {
        self.header().prev.get()
    }

    pub(super) fn next(self) -> Option<Page> {
        self.header().next.get()
    }

    /// Forgets its entries. Debug builds overwrite them, as sanitizers cannot see inside a slab.
    ///
    /// # Safety
    /// The caller holds the page, and no cursor or chain leads into it.
    pub(super) unsafe fn wipe(self) {
        self.touch();
        if cfg!(debug_assertions) {
            // SAFETY: these are the bytes after the header of a held page (rule 1).
            unsafe { self.start().write_bytes(0xDD, capacity_of(self.cost())) };
        }
        self.header().len.set(0);
        self.header().dead.set(0);
    }

    /// Tells loom and the count of steps that the page's bytes are being used.
    #[inline]
    pub(super) fn touch(self) {
        crate::base::steps::count();
        #[cfg(callqueue_loom)]
        self.header().bytes.with_mut(|_| ());
    }
}

/// Pages linked through their headers. Whoever owns the list holds its pages.
#[derive(Default)]
pub(super) struct PageList {
    first: Cell<Option<Page>>,
    last: Cell<Option<Page>>,
}

impl PageList {
    #[inline]
    pub(super) fn first(&self) -> Option<Page> {
        self.first.get()
    }

    #[inline]
    pub(super) fn last(&self) -> Option<Page> {
        self.last.get()
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = Page> {
        iter::successors(self.first(), |page| page.next())
    }

    /// Puts `page`, which is in no list, behind `prev`, which is in this one; or else at the front.
    ///
    /// # Safety
    /// The caller holds `page` and gives it up, and both are where this says.
    pub(super) unsafe fn insert(&self, prev: Option<Page>, page: Page) {
        let next = prev.map_or(self.first(), Page::next);
        self.join(prev, Some(page));
        self.join(Some(page), next);
    }

    /// # Safety
    /// `page` is in this list.
    pub(super) unsafe fn remove(&self, page: Page) {
        self.join(page.prev(), page.next());
    }

    fn join(&self, prev: Option<Page>, next: Option<Page>) {
        match prev {
            Some(prev) => prev.header().next.set(next),
            None => self.first.set(next),
        }
        match next {
            Some(next) => next.header().prev.set(prev),
            None => self.last.set(prev),
        }
    }
}
