//! Keeps the pages that no buffer holds, and through them their slabs.
//!
//! A slab's pages are bumped one step ahead of need: taking its newest page lists the next. So an
//! idle slab always has a page in a list, and a slab that is barely used is barely touched.
//!
//! A light load takes and returns one page at a time. That page is kept aside, so that threads which
//! pass it to and fro need not pass a slab and a list too.

use super::page::{PAGE_BYTES, Page, PageList};
use super::slab::{Shape, Slab, SlabSource};

/// Idle pages are listed by cost. The last of those lists takes all the bigger ones.
const COSTS: usize = 15;
const ORDINARY: usize = 0;
/// One more list holds the pages of the headroom, of any cost.
const HEADROOM: usize = COSTS;

#[derive(Default)]
#[repr(C)] // See `lists`.
pub(super) struct IdlePages {
    /// Belongs at the front of the `ORDINARY` list. Until `list_aside` puts it there, its slab counts
    /// it as held, and the fields below leave it out.
    aside: Option<Page>,
    /// Whatever removes a page from a list clears this.
    returned: Option<Returned>,
    /// The cost of the slabs whose pages are all idle.
    freeable: usize,
    /// How many ordinary pages are idle, bumped or not.
    ordinary: usize,
    /// Last, so that the list of ordinary pages shares cache lines with the rest and the lock.
    lists: [PageList; COSTS + 1],
}

/// The pages that have come back in a row. They are at the front of their list, being in the cache.
#[derive(Clone, Copy)]
struct Returned {
    list: usize,
    /// The one that came back last.
    newest: Page,
    /// The one that is furthest back in the list.
    hindmost: Page,
}

// SAFETY: it alone reaches its idle pages and the `Slab`s (rule 1), and a `Bump` is `Send`.
unsafe impl Send for IdlePages {}

fn list_for_cost(cost: usize) -> usize {
    (cost / PAGE_BYTES).min(COSTS) - 1
}

fn list_for(shape: Shape) -> usize {
    if shape.is_headroom { HEADROOM } else { list_for_cost(shape.cost) }
}

/// # Safety
/// The caller has borrowed the idle list that the page's slab belongs to, mutably.
unsafe fn slab_of(page: &Page) -> &Slab {
    // SAFETY: a slab outlives its pages (rule 1), and only its idle list looks inside it.
    unsafe { page.header().slab.as_ref() }
}

impl IdlePages {
    pub(super) fn freeable(&mut self) -> usize {
        self.list_aside();
        self.freeable
    }

    pub(super) fn count_ordinary(&self) -> usize {
        self.ordinary + usize::from(self.aside.is_some())
    }

    /// Adds a slab. With `bump_all`, all its pages are made now, which also maps their memory.
    ///
    /// # Safety
    /// `first` is fresh from the one `SlabSource` that this list is used with.
    pub(super) unsafe fn add_slab(&mut self, first: Page, bump_all: bool) {
        // SAFETY: the slab belongs to this list from now on.
        let shape = unsafe { slab_of(&first) }.shape();
        self.freeable += shape.bytes();
        self.ordinary += if first.is_large() { 0 } else { shape.pages };
        let list = &self.lists[list_for(shape)];
        // SAFETY: the caller gives up the slab, and its new pages are in no list.
        unsafe {
            list.insert(list.last(), first);
            while let Some(page) = bump_all.then(|| Slab::bump(first.header().slab)).flatten() {
                list.insert(list.last(), page);
            }
        }
    }

    /// An idle page of `cost`. One from the headroom is a last resort, so that its slabs stay free
    /// to make way for blocks and tables.
    #[inline]
    pub(super) fn find(&self, cost: usize, may_use_headroom: bool) -> Option<Page> {
        let find = |list: usize| self.lists[list].iter().find(|page| page.cost() == cost);
        (self.aside.filter(|_| cost == PAGE_BYTES))
            .or_else(|| find(list_for_cost(cost)))
            .or_else(|| find(may_use_headroom.then_some(HEADROOM)?))
    }

    #[inline(always)]
    pub(super) fn take(&mut self, cost: usize, may_use_headroom: bool) -> Option<Page> {
        if let Some(page) = self.aside.take_if(|_| cost == PAGE_BYTES) {
            return Some(page);
        }
        let page = self.find(cost, may_use_headroom)?;
        // SAFETY: the page is in this list.
        let slab = unsafe { slab_of(&page) };
        let list = &self.lists[list_for(slab.shape())];
        if slab.has_more_after(page) {
            // SAFETY: this list holds the slab, and the new page is in no list.
            unsafe {
                Slab::bump(page.header().slab).inspect(|&next| list.insert(list.last(), next))
            };
        }
        // SAFETY: an idle page is in the list for its slab's shape.
        unsafe { list.remove(page) };
        self.returned = None;
        self.ordinary -= usize::from(!page.is_large());
        if slab.is_idle() {
            self.freeable -= slab.shape().bytes();
        }
        slab.note_taken();
        Some(page)
    }

    /// # Safety
    /// `page` came from `take` on this list, and is in no list.
    #[inline]
    pub(super) unsafe fn put(&mut self, page: Page) {
        let is_alone = self.aside.is_none() && self.returned.is_none();
        // SAFETY: the caller vouches that the page came from this list.
        if is_alone && list_for(unsafe { slab_of(&page) }.shape()) == ORDINARY {
            self.aside = Some(page);
        } else {
            self.list_aside();
            // SAFETY: the caller's promises are the same.
            unsafe { self.list(page) };
        }
    }

    #[inline]
    fn list_aside(&mut self) {
        if let Some(page) = self.aside.take() {
            // SAFETY: it was given to `put`, and has been in no list since.
            unsafe { self.list(page) };
        }
    }

    /// # Safety
    /// As for `put`.
    unsafe fn list(&mut self, page: Page) {
        // SAFETY: the caller vouches that the page came from this list.
        let slab = unsafe { slab_of(&page) };
        let list = list_for(slab.shape());
        // Pages are reused in the order they came back, which prefetching can follow. But they
        // were bumped downwards, so those of one slab are turned round. That makes a million calls
        // 1.3 times as fast.
        let (prev, hindmost) = match self.returned.filter(|returned| returned.list == list) {
            Some(Returned { newest, hindmost, .. })
                if newest.header().slab == page.header().slab && page.start() < newest.start() =>
            {
                (newest.prev(), hindmost)
            }
            returned => (returned.map(|returned| returned.hindmost), page),
        };
        // SAFETY: no page has left the list since those in `returned` joined it, so `prev` is in it.
        unsafe { self.lists[list].insert(prev, page) };
        self.returned = Some(Returned { list, newest: page, hindmost });
        self.ordinary += usize::from(!page.is_large());
        // SAFETY: the page has just joined the list.
        unsafe { slab.note_returned() };
        if slab.is_idle() {
            self.freeable += slab.shape().bytes();
        }
    }

    /// Takes out idle slabs until they come to `wanted` bytes or none is left: first the
    /// headroom's, and then those with large pages.
    pub(super) fn remove_slabs(&mut self, wanted: usize) -> RemovedSlabs {
        let mut removed = RemovedSlabs::default();
        self.list_aside();
        self.returned = None;
        for list in self.lists.iter().rev() {
            // The newest slabs are at the back. Removing one may remove any page before this one.
            let mut kept: Option<Page> = None;
            while self.freeable > 0 && removed.bytes < wanted {
                let Some(page) = kept.map_or(list.last(), Page::prev) else { break };
                // SAFETY: the page is in this list.
                let slab = unsafe { slab_of(&page) };
                if !slab.is_idle() {
                    kept = Some(page);
                    continue;
                }
                // SAFETY: the slab is idle, so this list holds all its pages, until they leave it.
                unsafe {
                    slab.bumped_pages().for_each(|page| list.remove(page));
                    removed.one_page_each.insert(None, page);
                }
                let shape = slab.shape();
                self.ordinary -= if page.is_large() { 0 } else { shape.pages };
                self.freeable -= shape.bytes();
                removed.bytes += shape.bytes();
            }
        }
        removed
    }
}

/// Idle slabs that have left their list, so that they can be freed with no lock held.
#[derive(Default)]
#[must_use = "free them, or they leak"]
pub(super) struct RemovedSlabs {
    one_page_each: PageList,
    bytes: usize,
}

impl RemovedSlabs {
    pub(super) fn bytes(&self) -> usize {
        self.bytes
    }

    /// # Safety
    /// They came from `source`.
    pub(super) unsafe fn free(self, source: &SlabSource) {
        let mut next = self.one_page_each.first();
        while let Some(page) = next {
            next = page.next();
            // SAFETY: this page was the only way left to its slab, and is not read again.
            unsafe { source.free(page.header().slab) };
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashMap;

    use super::*;

    #[test]
    fn it_agrees_with_a_count_for_each_slab() {
        let mut random = fastrand::Rng::with_seed(1);
        let (source, mut idle) = (SlabSource::new(None), IdlePages::default());
        // Each slab's shape, and how many of its pages are idle.
        let mut oracle = HashMap::<_, (Shape, usize)>::new();
        let mut held = Vec::new();
        for step in 0..20_000 {
            let cost = if random.u8(..5) == 0 { 2 * PAGE_BYTES } else { PAGE_BYTES };
            let in_headroom = random.u8(..4) == 0;
            let idle_slabs = oracle.values().filter(|(shape, count)| *count == shape.pages);
            let freeable: usize = idle_slabs.map(|(shape, _)| shape.bytes()).sum();
            match random.u8(..32) {
                0 => {
                    let pages = if cost == PAGE_BYTES { random.usize(1..4) } else { 1 };
                    let shape = Shape { cost, pages, is_headroom: in_headroom };
                    let first = source.allocate(shape).unwrap();
                    oracle.insert(first.header().slab, (shape, pages));
                    // SAFETY: the slab is fresh from the list's one source.
                    unsafe { idle.add_slab(first, random.bool()) };
                }
                1 => {
                    let removed = idle.remove_slabs(usize::MAX);
                    assert_eq!(removed.bytes(), freeable, "step {step}");
                    oracle.retain(|_, (shape, count)| *count < shape.pages);
                    // SAFETY: all slabs came from this source.
                    unsafe { removed.free(&source) };
                }
                2..5 => assert_eq!(idle.freeable(), freeable, "step {step}"),
                5..20 => {
                    // The headroom comes last, and only if it may be used.
                    let usable = oracle.values().filter(|(shape, count)| {
                        *count > 0 && shape.cost == cost && (in_headroom || !shape.is_headroom)
                    });
                    let expected = usable.map(|(shape, _)| (shape.is_headroom, cost)).min();
                    let (found, taken) =
                        (idle.find(cost, in_headroom), idle.take(cost, in_headroom));
                    assert!(found == taken && taken.is_none_or(|page| !held.contains(&page)));
                    let got = taken.map(|page| {
                        held.push(page);
                        let (shape, count) = oracle.get_mut(&page.header().slab).unwrap();
                        *count -= 1;
                        (shape.is_headroom, shape.cost)
                    });
                    assert_eq!(got, expected, "step {step}");
                }
                _ if held.is_empty() => {}
                _ => {
                    let page = held.swap_remove(random.usize(..held.len()));
                    oracle.get_mut(&page.header().slab).unwrap().1 += 1;
                    // SAFETY: it came from `take`, and is given back once.
                    unsafe { idle.put(page) };
                }
            }
            let ordinary = oracle.values().filter(|(shape, _)| shape.cost == PAGE_BYTES);
            assert_eq!(
                idle.count_ordinary(),
                ordinary.map(|(_, count)| count).sum(),
                "step {step}"
            );
        }
        // SAFETY: as above.
        unsafe {
            held.into_iter().for_each(|page| idle.put(page));
            idle.remove_slabs(usize::MAX).free(&source);
        }
    }
}
