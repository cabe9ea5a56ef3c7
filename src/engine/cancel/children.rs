//! Ends children with their parent. None of this recurses, so a chain may have any length.

use std::thread;

use crate::base::{FirstPanic, Stack};
use crate::coroutines::{Coroutine, Note};
use crate::engine::state::Engine;
use crate::raw::Shared;

impl<C: ?Sized> Engine<C> {
    /// Makes sure that it and its descendants never run again. False if it had been cancelled, or has
    /// ended.
    #[inline]
    pub(super) fn mark_family(&self, coroutine: &Coroutine) -> bool {
        let is_live = self.mark_coroutine(coroutine);
        if is_live && coroutine.has_children() {
            self.mark_descendants(coroutine);
        }
        is_live
    }

    #[inline(never)]
    fn mark_descendants(&self, top: &Coroutine) {
        // All below one that had been cancelled are marked already.
        let marked_children = |parent: &Coroutine| {
            self.families.children(parent).filter(|it| self.mark_coroutine(it))
        };
        let mut parents = Stack::default();
        marked_children(top).for_each(|child| parents.push(child));
        while let Some(parent) = parents.next() {
            marked_children(&parent).for_each(|child| parents.push(child));
        }
    }

    /// Their parent has failed as it ran, or was cancelled meanwhile.
    #[inline(never)]
    pub(in crate::engine) fn end_children(&self, parent: &Coroutine) -> thread::Result<()> {
        let mut panic = FirstPanic::default();
        self.mark_descendants(parent);
        self.drop_descendants(parent, &mut panic);
        panic.into_result()
    }

    /// Drops a coroutine that was marked, or only its descendants if it has yet to suspend.
    #[inline]
    pub(super) fn drop_family(&self, coroutine: Shared<Coroutine>, panic: &mut FirstPanic) {
        if coroutine.awaits_drop() {
            self.drop_coroutine(coroutine, panic);
        } else if coroutine.is_polled() && coroutine.has_children() {
            self.drop_descendants(&coroutine, panic);
        }
    }

    /// They are marked. One that is being polled is dropped when it suspends.
    #[inline(never)]
    pub(super) fn drop_descendants(&self, top: &Coroutine, panic: &mut FirstPanic) {
        for descendant in self.families.take_descendants(top).filter(|it| it.awaits_drop()) {
            self.drop_coroutine(descendant, panic);
        }
    }

    /// One that has been cancelled stays, since its parent is about to drop it.
    pub(in crate::engine) fn detach_child(&self, child: &Coroutine) {
        let parent = child.is_live().then(|| self.families.untie(child)).flatten();
        if let Some(parent) = parent.filter(|_| child.notes.has(Note::WakesParent)) {
            child.notes.remove(Note::WakesParent);
            child.set_waiter(parent.wake_handle().waker().clone());
        }
    }
}
