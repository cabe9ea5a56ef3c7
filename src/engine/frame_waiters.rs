//! The coroutines that wait for the next frame, in the order they began to.

use std::rc::Rc;
use std::vec::Drain;

use super::coroutine::Coroutine;
use crate::tables::{growth, next_capacity, with_slack};

type Slot = Option<Rc<Coroutine>>;

/// Has room for every coroutine. One that leaves early leaves a hole.
#[derive(Default)]
pub(super) struct FrameWaiters {
    slots: Vec<Slot>,
    holes: usize,
}

impl FrameWaiters {
    pub(super) fn len(&self) -> usize {
        self.slots.len() - self.holes
    }

    #[inline(always)]
    pub(super) fn push(&mut self, coroutine: Rc<Coroutine>) {
        coroutine.frame_slot.set(self.slots.len());
        if self.slots.len() == self.slots.capacity() {
            return self.push_when_full(coroutine);
        }
        self.slots.push(Some(coroutine));
    }

    #[cold]
    fn push_when_full(&mut self, coroutine: Rc<Coroutine>) {
        self.close_holes();
        coroutine.frame_slot.set(self.slots.len());
        self.slots.push(Some(coroutine));
    }

    /// False if it is not here.
    pub(super) fn remove(&mut self, coroutine: &Rc<Coroutine>) -> bool {
        let slot = self.slots.get_mut(coroutine.frame_slot.get());
        let found =
            slot.and_then(|slot| slot.take_if(|held| Rc::ptr_eq(held, coroutine))).is_some();
        self.holes += usize::from(found);
        if self.holes > self.len() {
            self.close_holes();
        }
        found
    }

    /// Gives them all, without holes.
    pub(super) fn drain(&mut self) -> Drain<'_, Slot> {
        if std::mem::take(&mut self.holes) > 0 {
            self.slots.retain(Option::is_some);
        }
        self.slots.drain(..)
    }

    #[cold]
    fn close_holes(&mut self) {
        self.slots.retain(Option::is_some);
        self.holes = 0;
        for (slot, coroutine) in self.slots.iter().flatten().enumerate() {
            coroutine.frame_slot.set(slot);
        }
    }

    pub(super) fn bytes(&self) -> usize {
        self.slots.capacity() * size_of::<Slot>()
    }

    pub(super) fn growth(&self, coroutines: usize) -> usize {
        growth::<Slot>(with_slack(coroutines), self.slots.capacity())
    }

    pub(super) fn grow(&mut self, coroutines: usize) -> Option<()> {
        if self.growth(coroutines) > 0 {
            let capacity = next_capacity(with_slack(coroutines));
            self.slots.try_reserve_exact(capacity - self.slots.len()).ok()?;
        }
        Some(())
    }

    pub(super) fn shrink_to_fit(&mut self, coroutines: usize) {
        self.close_holes();
        self.slots.shrink_to(with_slack(coroutines));
    }
}
