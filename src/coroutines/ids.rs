//! Finds coroutines by the ids that their wakers carry. Each row also lies in one ring of rows.

use crate::collections::Arena;
use crate::coroutines::Coroutine;
use crate::raw::Shared;

pub(super) struct IdRow {
    pub(super) coroutine: Shared<Coroutine>,
    /// Its neighbours in the ring. A row that is alone is its own.
    pub(super) prev: u32,
    pub(super) next: u32,
}

pub(super) type Ids = Arena<IdRow>;

impl Ids {
    /// `coroutine` has the id that `next_index` gave. It goes behind `prev`, or starts a ring.
    #[inline(always)]
    pub(super) fn add_row(&mut self, coroutine: Shared<Coroutine>, prev: Option<u32>) {
        let (prev, next) = self.open_gap(coroutine.id().0, prev);
        self.insert(IdRow { coroutine, prev, next });
    }

    /// Moves a row from its ring to the place behind `prev`, or to a new ring.
    #[inline(always)]
    pub(super) fn move_row(&mut self, id: u32, prev: Option<u32>) {
        let old = &self[id];
        self.close_gap(id, old.prev, old.next);
        let (prev, next) = self.open_gap(id, prev);
        let row = &mut self[id];
        (row.prev, row.next) = (prev, next);
    }

    /// Gives the row that was before it.
    #[inline(always)]
    pub(super) fn remove_row(&mut self, id: u32) -> u32 {
        let IdRow { coroutine, prev, next } = self.remove(id);
        coroutine.drop_extra();
        self.close_gap(id, prev, next);
        prev
    }

    /// Gives the `prev` and `next` that row `id` must get.
    #[inline(always)]
    fn open_gap(&mut self, id: u32, prev: Option<u32>) -> (u32, u32) {
        let Some(prev) = prev else { return (id, id) };
        let next = std::mem::replace(&mut self[prev].next, id);
        self[next].prev = id;
        (prev, next)
    }

    #[inline(always)]
    fn close_gap(&mut self, id: u32, prev: u32, next: u32) {
        if prev != id {
            (self[prev].next, self[next].prev) = (next, prev);
        }
    }
}
