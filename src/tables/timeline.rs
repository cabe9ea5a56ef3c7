//! Ids ordered by deadline, then by age.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::time::Duration;

use super::{Id, growth, next_capacity};

type Entry = Reverse<(Duration, Id)>;

/// Cancelled entries stay until they surface or outnumber the rest. Each method takes `is_live`
/// to tell them apart.
#[derive(Default)]
pub(crate) struct Timeline {
    heap: BinaryHeap<Entry>,
    stale: usize,
}

impl Timeline {
    pub(crate) fn insert(&mut self, deadline: Duration, id: Id) {
        self.heap.push(Reverse((deadline, id)));
    }

    /// Notes that one more entry is no longer live.
    pub(crate) fn cancelled_one(&mut self, is_live: impl Fn(Id) -> bool) {
        self.stale += 1;
        if self.stale > self.heap.len() / 2 {
            self.heap.retain(|&Reverse((_, id))| is_live(id));
            self.stale = 0;
        }
    }

    /// The earliest entry, live or not.
    pub(crate) fn first(&self) -> Option<Id> {
        self.heap.peek().map(|&Reverse((_, id))| id)
    }

    pub(crate) fn next_deadline(&mut self, is_live: impl Fn(Id) -> bool) -> Option<Duration> {
        loop {
            let &Reverse((deadline, id)) = self.heap.peek()?;
            if self.stale == 0 || is_live(id) {
                return Some(deadline);
            }
            self.heap.pop();
            self.stale -= 1;
        }
    }

    pub(crate) fn pop_due(&mut self, now: Duration, is_live: impl Fn(Id) -> bool) -> Option<Id> {
        self.next_deadline(is_live).filter(|&deadline| deadline <= now)?;
        self.heap.pop().map(|Reverse((_, id))| id)
    }

    /// Never allocates.
    pub(crate) fn free_idle(&mut self) {
        if self.heap.len() == self.stale {
            *self = Self::default();
        }
    }

    pub(crate) fn shrink_to_fit(&mut self) {
        self.free_idle();
        self.heap.shrink_to_fit();
    }

    pub(crate) fn bytes(&self) -> usize {
        self.heap.capacity() * size_of::<Entry>()
    }

    pub(crate) fn growth(&self) -> usize {
        growth::<Entry>(self.heap.len(), self.heap.capacity())
    }

    pub(crate) fn grow(&mut self) -> Option<()> {
        let len = self.heap.len();
        if len == self.heap.capacity() {
            self.heap.try_reserve_exact(next_capacity(len) - len).ok()?;
        }
        Some(())
    }
}
