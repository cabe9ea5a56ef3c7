//! The bytes in use, which any thread can read without the pool's lock.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// Each figure has one writer at a time, so none needs a read-modify-write.
///
/// `Relaxed` is enough, as they guard no memory. They are std's atomics even under loom, where a
/// stale figure would only add interleavings.
#[derive(Default)]
pub(super) struct Usage {
    /// Written under the pool's lock.
    pages: Part,
    /// Written by the flushing thread.
    blocks: Part,
}

#[derive(Default)]
struct Part {
    bytes: AtomicUsize,
    /// The highest total that this part's writer has seen.
    peak: AtomicUsize,
}

impl Part {
    #[inline]
    fn set(&self, bytes: usize, other: &Self) {
        self.bytes.store(bytes, Relaxed);
        let total = bytes + other.bytes.load(Relaxed);
        if total > self.peak.load(Relaxed) {
            self.peak.store(total, Relaxed);
        }
    }
}

impl Usage {
    #[inline]
    pub(super) fn in_use(&self) -> usize {
        self.pages.bytes.load(Relaxed) + self.blocks.bytes.load(Relaxed)
    }

    pub(super) fn peak(&self) -> usize {
        self.pages.peak.load(Relaxed).max(self.blocks.peak.load(Relaxed))
    }

    #[inline]
    pub(super) fn add_blocks(&self, bytes: usize) {
        self.blocks.set(self.blocks() + bytes, &self.pages);
    }

    #[inline]
    pub(super) fn remove_blocks(&self, bytes: usize) {
        self.blocks.bytes.store(self.blocks() - bytes, Relaxed);
    }

    #[inline]
    pub(super) fn blocks(&self) -> usize {
        self.blocks.bytes.load(Relaxed)
    }

    /// Call it under the pool's lock.
    pub(super) fn add_page(&self, cost: usize) {
        self.pages.set(self.pages.bytes.load(Relaxed) + cost, &self.blocks);
    }

    /// Call it under the pool's lock.
    pub(super) fn remove_page(&self, cost: usize) {
        self.pages.bytes.store(self.pages.bytes.load(Relaxed) - cost, Relaxed);
    }
}
