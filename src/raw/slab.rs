//! Gets pages from bumpalo, keeps the idle ones, and frees them.
//!
//! A `Bump` frees only as a whole, so each slab has its own, of a fixed size.

use std::alloc::Layout;
use std::cell::Cell;
use std::ptr::NonNull;

use bumpalo::Bump;

use super::EmptyBox;
use super::page::{BUMP_OVERHEAD, Header, PAGE_BYTES, Page, PageList};

pub(super) const MAX_SLAB_PAGES: usize = 16;
/// Idle pages are listed by cost. The last list takes all the bigger ones.
const LISTS: usize = 32;

/// One allocation, cut into pages of one cost. Only the `IdlePages` that made it looks inside.
pub(super) struct Slab {
    _memory: Bump,
    /// The first page. The others follow it without gaps.
    first: NonNull<u8>,
    pages: usize,
    idle: Cell<usize>,
}

fn layout(page_cost: usize, pages: usize) -> Option<Layout> {
    let size = (page_cost - BUMP_OVERHEAD).checked_mul(pages)?;
    // Tags hold 32-bit offsets. The margin is for bumpalo's rounding, which panics on overflow.
    i32::try_from(size.checked_add(2 * PAGE_BYTES)?).ok()?;
    Layout::from_size_align(size, align_of::<Header>()).ok()
}

fn new_slab(page_cost: usize, pages: usize) -> Option<Box<Slab>> {
    let layout = layout(page_cost, pages)?;
    let memory = Bump::try_with_capacity(layout.size()).ok()?;
    let first = memory.try_alloc_layout(layout).ok()?;
    // `Buffer::has_room` adds up to a page to an address in the slab.
    first.addr().checked_add(layout.size() + PAGE_BYTES)?;
    Some(EmptyBox::new()?.fill(Slab { _memory: memory, first, pages, idle: Cell::new(0) }))
}

/// The pages that no buffer holds, and through them their slabs.
pub(super) struct IdlePages {
    lists: [PageList; LISTS],
    /// Returned pages go to the front, being in the cache, but each behind the one before it.
    /// So they are reused in the same order, which prefetching can follow.
    last_put: Option<Page>,
    /// The cost of the slabs whose pages are all idle.
    freeable: usize,
    // A `Bump` must be dropped by the library that made it.
    new_slab: fn(usize, usize) -> Option<Box<Slab>>,
    free_slab: fn(Box<Slab>),
}

// SAFETY: it alone reaches its idle pages and the `Slab`s (rule 1), and a `Bump` is `Send`.
unsafe impl Send for IdlePages {}

impl IdlePages {
    pub(super) fn new() -> Self {
        Self { lists: Default::default(), last_put: None, freeable: 0, new_slab, free_slab: drop }
    }

    fn list(&self, cost: usize) -> &PageList {
        &self.lists[(cost / PAGE_BYTES).min(LISTS) - 1]
    }

    fn slab_of<'a>(&'a self, page: &'a Page) -> &'a Slab {
        // SAFETY: a slab outlives its pages, and they come back to no other pool (rule 1).
        unsafe { page.header().slab.as_ref() }
    }

    pub(super) fn freeable(&self) -> usize {
        self.freeable
    }

    pub(super) fn count_ordinary(&self) -> usize {
        self.list(PAGE_BYTES).iter().count()
    }

    /// Adds `pages` idle pages of one cost. False if the allocator refuses.
    pub(super) fn add_slab(&mut self, cost: usize, pages: usize) -> bool {
        let Some(slab) = (self.new_slab)(cost, pages) else { return false };
        let first = slab.first;
        let slab = NonNull::from(Box::leak(slab));
        for index in 0..pages {
            // SAFETY: `layout` made room for `pages` such pieces, each a multiple of the alignment.
            let page = unsafe { Page::new(first.add(index * (cost - BUMP_OVERHEAD)), slab, cost) };
            // SAFETY: the page is new, and of this slab.
            unsafe { self.put(page) };
        }
        true
    }

    pub(super) fn take(&mut self, cost: usize) -> Option<Page> {
        let page = self.list(cost).iter().find(|page| page.header().cost == cost)?;
        self.last_put = None;
        // SAFETY: it was just found there.
        unsafe { self.list(cost).remove(page) };
        let slab = self.slab_of(&page);
        if slab.idle.replace(slab.idle.get() - 1) == slab.pages {
            self.freeable -= slab.pages * cost;
        }
        Some(page)
    }

    /// # Safety
    /// `page` came from here, and is in no list.
    pub(super) unsafe fn put(&mut self, page: Page) {
        let cost = page.header().cost;
        let prev = self.last_put.replace(page).filter(|prev| prev.header().cost == cost);
        // SAFETY: `last_put` is still in its list.
        unsafe { self.list(cost).insert(prev, page) };
        let slab = self.slab_of(&page);
        slab.idle.set(slab.idle.get() + 1);
        if slab.idle.get() == slab.pages {
            self.freeable += slab.pages * cost;
        }
    }

    /// Frees idle slabs, large pages first, until `wanted` bytes are freed or none is left.
    /// Gives the bytes freed.
    pub(super) fn free(&mut self, wanted: usize) -> usize {
        let before = self.freeable;
        self.last_put = None;
        for list in (0..LISTS).rev() {
            // The last page that stays. Freeing a slab may remove any page after it.
            let mut kept: Option<Page> = None;
            while self.freeable > 0 && before - self.freeable < wanted {
                let Some(page) = kept.map_or(self.lists[list].first(), Page::next) else { break };
                if !self.free_slab_of(page) {
                    kept = Some(page);
                }
            }
        }
        before - self.freeable
    }

    /// False if another page of the slab is in use.
    fn free_slab_of(&mut self, page: Page) -> bool {
        let &Header { slab, cost, .. } = page.header();
        let &Slab { first, pages, ref idle, .. } = self.slab_of(&page);
        if idle.get() < pages {
            return false;
        }
        for index in 0..pages {
            // SAFETY: `add_slab` put a page there, and it is idle, so this list holds it.
            unsafe { self.list(cost).remove(Page::at(first.add(index * (cost - BUMP_OVERHEAD)))) };
        }
        self.freeable -= pages * cost;
        // SAFETY: `add_slab` leaked this box, and nothing points to it or its pages any more.
        (self.free_slab)(unsafe { Box::from_raw(slab.as_ptr()) });
        true
    }
}

impl Drop for IdlePages {
    fn drop(&mut self) {
        self.free(usize::MAX);
    }
}
