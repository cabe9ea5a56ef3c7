//! Keyed calls, and the next-frame calls that do not lie in pages.

use std::cell::RefCell;
use std::num::NonZeroU32;
use std::rc::Rc;

use crate::collections::Blocks;
use crate::collections::{InLine, InScope, Index, List, Sorter, Table};
use crate::raw::{CallCells, Owner, Shared, StoredCall};
use crate::slots::{Slot, SlotState};
use crate::values::Key;

/// A scope, and its list of slots.
type Home<'a> = (Owner, &'a List<Slot, InScope>);

pub(crate) struct Slots<C: ?Sized + 'static> {
    cells: Rc<CallCells<C>>,
    spares: Blocks<Slot>,
    /// A cancelled call leaves this at once, so its key is free.
    by_key: RefCell<Index<Shared<Slot>>>,
    next_frame: List<Slot, InLine>,
}

impl<C: ?Sized> Slots<C> {
    pub(crate) fn new(cells: Rc<CallCells<C>>) -> Self {
        let maker = cells.clone();
        let make = move || Shared::try_new(|| Slot::spare(maker.new_cell()));
        let spares = Blocks::new(Shared::<Slot>::HEAP_BYTES, make);
        Self { cells, spares, by_key: RefCell::default(), next_frame: List::default() }
    }

    #[inline(always)]
    pub(crate) fn spares_table(&self) -> &dyn Table {
        &self.spares
    }

    #[inline(always)]
    pub(crate) fn keys_table(&self) -> &dyn Table {
        &self.by_key
    }

    #[inline(always)]
    pub(crate) fn hash(owner: Owner, key: &Key) -> NonZeroU32 {
        NonZeroU32::MIN | (key.digest(owner.0.into()) >> 32) as u32
    }

    /// The call that waits under `key` in this very scope.
    #[inline(always)]
    pub(crate) fn find(&self, owner: Owner, key: &Key, hash: NonZeroU32) -> Option<Shared<Slot>> {
        let by_key = self.by_key.borrow_mut();
        let place = by_key.find(hash, |slot| slot.owner == owner && slot.key == *key)?;
        Some(by_key.get(place).clone())
    }

    #[inline(always)]
    fn add(
        &self,
        (owner, in_scope): Home<'_>,
        key: &Key,
        hash: Option<NonZeroU32>,
        call: impl FnOnce() -> StoredCall<C>,
    ) -> Shared<Slot> {
        let mut slot = self.spares.take();
        let fields = slot.get_mut().expect("a spare slot is not shared");
        (fields.owner, fields.hash) = (owner, hash);
        key.copy_to(&mut fields.key);
        self.cells.put(&slot.call, call);
        in_scope.push(&slot);
        slot
    }

    /// Gives the slot, which the caller puts in the ready queue.
    #[inline(always)]
    pub(crate) fn add_keyed(
        &self,
        scope: Home<'_>,
        key: &Key,
        hash: NonZeroU32,
        call: impl FnOnce() -> StoredCall<C>,
    ) -> Shared<Slot> {
        let slot = self.add(scope, key, Some(hash), call);
        slot.state.set(SlotState::Ready);
        self.by_key.borrow_mut().insert(hash, slot.clone());
        slot
    }

    /// Gives the call that it held.
    #[inline(always)]
    pub(crate) fn replace_call(
        &self,
        slot: &Slot,
        call: impl FnOnce() -> StoredCall<C>,
    ) -> StoredCall<C> {
        let old = self.cells.take(&slot.call);
        self.cells.put(&slot.call, call);
        old
    }

    /// `position` is its place among the next-frame calls that lie in pages. With a `rank`, it is held.
    pub(crate) fn add_next_frame(
        &self,
        scope: Home<'_>,
        call: impl FnOnce() -> StoredCall<C>,
        position: u64,
        rank: Option<u64>,
    ) {
        let slot = self.add(scope, &Key::EMPTY, None, call);
        if let Some(rank) = rank {
            slot.state.set(SlotState::Held);
            slot.ticket.set(rank);
        } else {
            self.await_frame(&slot, position);
        }
    }

    fn await_frame(&self, slot: &Shared<Slot>, position: u64) {
        slot.state.set(SlotState::NextFrame);
        slot.ticket.set(position);
        self.next_frame.push(slot);
    }

    /// Lets those of `slots` that are held wait for the next frame, by rank.
    pub(crate) fn release(&self, slots: impl Iterator<Item = Shared<Slot>>, position: u64) {
        let mut held = Sorter::new(|a: &Slot, b: &Slot| a.ticket.cmp(&b.ticket));
        slots
            .filter(|slot| slot.state.get() == SlotState::Held)
            .for_each(|slot| held.push_run([slot].into_iter()));
        held.finish().for_each(|slot| self.await_frame(&slot, position));
    }

    #[inline]
    pub(crate) fn has_next_frame_calls(&self) -> bool {
        !self.next_frame.is_empty()
    }

    /// Takes the oldest next-frame call, for the ready queue. Its ticket is still its position.
    #[inline]
    pub(crate) fn pop_next_frame(&self) -> Option<Shared<Slot>> {
        self.next_frame.pop().inspect(|slot| slot.state.set(SlotState::Ready))
    }

    /// Makes sure that it never runs. If it is ready, `leave_line` gets its ticket.
    pub(crate) fn cancel(&self, slot: &Shared<Slot>, leave_line: impl FnOnce(u64)) {
        match slot.state.replace(SlotState::Cancelled) {
            SlotState::Ready => {
                leave_line(slot.ticket.get());
                self.free_key(slot);
            }
            SlotState::NextFrame => self.next_frame.remove(slot),
            SlotState::Held | SlotState::Cancelled => {}
        }
    }

    #[inline(always)]
    pub(crate) fn free_key(&self, slot: &Shared<Slot>) {
        if let Some(hash) = slot.hash {
            let mut by_key = self.by_key.borrow_mut();
            let place = by_key.find(hash, |other| other.is(slot));
            by_key.remove(place.expect("a waiting call holds its key")).drop_extra();
        }
    }

    /// Takes the call out of a slot that is in no list or queue, and has freed its key.
    #[inline(always)]
    pub(crate) fn remove(&self, mut slot: Shared<Slot>) -> StoredCall<C> {
        if slot.key.heap_bytes() > 0 {
            slot.get_mut().expect("a slot has no handles").key = Key::EMPTY;
        }
        // The call comes last, so that it is copied only once.
        self.spares.put(slot.clone());
        let call = self.cells.take(&slot.call);
        slot.drop_extra();
        call
    }
}
