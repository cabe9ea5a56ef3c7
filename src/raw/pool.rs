//! Shares idle pages between threads, and keeps the queue's memory under its limit.

use crossbeam_utils::CachePadded;

use super::page::{self, PAGE_BYTES, PAGE_CAPACITY, Page};
use super::slab::{IdlePages, MAX_SLAB_PAGES};
use super::usage::Usage;
use crate::sync::{Deadline, Guard, Monitor};
use crate::{Memory, OomCause, OutOfMemory};

pub(crate) struct Pool {
    limit: usize,
    usage: CachePadded<Usage>,
    stock: Monitor<CachePadded<Stock>>,
}

struct Stock {
    idle: IdlePages,
    memory: Memory,
    /// Counts the events after which a refused producer should try again.
    epoch: u64,
    has_waiters: bool,
    /// After shutdown, returned memory is freed at once.
    closed: bool,
}

impl Pool {
    pub(crate) fn new(limit: usize) -> Self {
        let stock = Stock {
            idle: IdlePages::new(),
            memory: Memory { in_use: 0, reserved: 0, peak: 0, limit },
            epoch: 0,
            has_waiters: false,
            closed: false,
        };
        Self { limit, usage: CachePadded::default(), stock: Monitor::new(CachePadded::new(stock)) }
    }

    pub(crate) fn limit(&self) -> usize {
        self.limit
    }

    pub(crate) fn memory(&self) -> Memory {
        let stock = self.stock.lock();
        let in_use = self.usage.in_use();
        Memory { in_use, peak: self.usage.peak().max(in_use), ..stock.memory }
    }

    #[inline]
    pub(crate) fn set_jobs_in_use(&self, bytes: usize) {
        self.usage.set_jobs(bytes);
    }

    #[inline]
    pub(crate) fn is_mostly_free(&self) -> bool {
        self.usage.in_use() < self.limit / 2
    }

    pub(crate) fn refusal(&self, requested: usize, cause: OomCause) -> OutOfMemory {
        OutOfMemory { requested, in_use: self.usage.in_use(), limit: self.limit, cause }
    }

    /// Whether an entry of `size` bytes would fit an empty queue.
    pub(crate) fn could_hold(&self, size: usize) -> bool {
        page::cost_for(size) <= self.limit
    }

    /// An empty page with room for an entry of `size` bytes.
    pub(super) fn take(&self, size: usize) -> Result<Page, OutOfMemory> {
        let cost = page::cost_for(size);
        let mut stock = self.stock.lock();
        loop {
            if let Some(page) = stock.idle.take(cost) {
                self.usage.add_page(cost);
                return Ok(page);
            }
            // Growing by half keeps small queues small.
            let pages = if cost == PAGE_BYTES { stock.memory.reserved / cost / 2 } else { 1 };
            stock.grow(cost, pages).map_err(|cause| self.refusal(cost, cause))?;
        }
    }

    /// # Safety
    /// `page` came from this pool, and is in no list.
    pub(super) unsafe fn give_back(&self, page: Page) {
        page.wipe();
        let mut stock = self.stock.lock();
        self.usage.remove_page(page.header().cost);
        // SAFETY: the caller vouches for the page.
        unsafe { stock.idle.put(page) };
        if stock.closed {
            stock.free_idle(usize::MAX);
        }
        self.changed(stock);
    }

    pub(crate) fn charge(&self, bytes: usize) -> Result<(), OutOfMemory> {
        let mut stock = self.stock.lock();
        stock.make_room(bytes).map_err(|cause| self.refusal(bytes, cause))?;
        stock.memory.reserved += bytes;
        Ok(())
    }

    pub(crate) fn refund(&self, bytes: usize) {
        let mut stock = self.stock.lock();
        stock.memory.reserved -= bytes;
        self.changed(stock);
    }

    /// Keeps enough idle pages for `bytes` of entries.
    pub(crate) fn reserve(&self, bytes: usize) -> Result<(), OutOfMemory> {
        /// An allowance for the end of a page that the next entry does not fit.
        const SLACK: usize = PAGE_BYTES / 32;

        let mut stock = self.stock.lock();
        let mut idle = stock.idle.count_ordinary();
        let needed = bytes.div_ceil(PAGE_BYTES);
        let (in_use, limit) = (self.usage.in_use(), self.limit);
        if needed > (limit - in_use) / PAGE_BYTES {
            return Err(self.refusal(bytes, OomCause::Limit));
        }
        let wanted = bytes.div_ceil(PAGE_CAPACITY - SLACK);
        if idle < wanted && wanted - idle > (limit - stock.memory.reserved) / PAGE_BYTES {
            // Idle large pages may be in the way.
            stock.free_idle(usize::MAX);
            idle = stock.idle.count_ordinary();
        }
        while idle < wanted {
            let room = (limit - stock.memory.reserved) / PAGE_BYTES;
            match stock.add_slab(PAGE_BYTES, (wanted - idle).min(room)) {
                Ok(pages) => idle += pages,
                Err(OomCause::Limit) if idle >= needed => break,
                Err(cause) => return Err(self.refusal(bytes, cause)),
            }
        }
        Ok(())
    }

    pub(crate) fn shrink_to(&self, bytes: usize) {
        let mut stock = self.stock.lock();
        let excess = stock.memory.reserved.saturating_sub(bytes);
        stock.free_idle(excess);
    }

    pub(crate) fn close(&self) {
        let mut stock = self.stock.lock();
        stock.closed = true;
        stock.free_idle(usize::MAX);
    }

    /// Read this before a push, and pass it to [`wait`](Self::wait) if the push is refused.
    pub(crate) fn epoch(&self) -> u64 {
        self.stock.lock().epoch
    }

    /// Sleeps until memory is returned or a scope closes, unless that happened since `epoch`.
    pub(crate) fn wait(&self, epoch: u64, deadline: Deadline) {
        let mut stock = self.stock.lock();
        while stock.epoch == epoch && !deadline.has_passed() {
            stock.has_waiters = true;
            stock.wait(deadline);
        }
    }

    pub(crate) fn wake_waiters(&self) {
        self.changed(self.stock.lock());
    }

    fn changed(&self, mut stock: Guard<'_, CachePadded<Stock>>) {
        stock.epoch += 1;
        if std::mem::take(&mut stock.has_waiters) {
            drop(stock);
            self.stock.notify_all();
        }
    }
}

impl Stock {
    fn free_idle(&mut self, wanted: usize) {
        self.memory.reserved -= self.idle.free(wanted);
    }

    /// Frees idle slabs until `bytes` more fit the limit. Frees none if that would not be enough.
    fn make_room(&mut self, bytes: usize) -> Result<(), OomCause> {
        let missing = bytes.saturating_sub(self.memory.limit - self.memory.reserved);
        if missing > self.idle.freeable() {
            return Err(OomCause::Limit);
        }
        if missing > 0 {
            self.free_idle(missing);
        }
        Ok(())
    }

    /// Adds at least one idle page of `cost`, and up to `pages`.
    #[cold]
    fn grow(&mut self, cost: usize, pages: usize) -> Result<usize, OomCause> {
        self.make_room(cost)?;
        self.add_slab(cost, pages.max(1)).or_else(|_| {
            self.free_idle(usize::MAX);
            self.add_slab(cost, 1)
        })
    }

    /// Adds one slab of at most `pages` pages, and says how many.
    fn add_slab(&mut self, cost: usize, pages: usize) -> Result<usize, OomCause> {
        let Memory { reserved, limit, .. } = self.memory;
        // One busy page pins its whole slab, so a slab is a small part of the limit.
        let most = (limit / cost / 16).clamp(1, MAX_SLAB_PAGES);
        let pages = pages.min(most).min((limit - reserved) / cost);
        if pages == 0 {
            return Err(OomCause::Limit);
        }
        if !self.idle.add_slab(cost, pages) {
            return Err(OomCause::Allocator);
        }
        self.memory.reserved += cost * pages;
        Ok(pages)
    }
}
