//! Counts the clean-ups that wait in a scope and below it.
//!
//! A closed scope stays in the tree while any does. It remembers its sum, so that closing each level
//! of a deep tree does not add up all the levels below it again.

use std::cell::Cell;
use std::collections::LinkedList;

use super::state::ScopeState;
use super::tree::Scopes;
use crate::raw::Shared;

#[derive(Default)]
pub(super) struct CleanupCount {
    own: Cell<usize>,
    /// With those below it. It holds while `edition` is that of the tree.
    sum: Cell<usize>,
    edition: Cell<Option<u64>>,
}

impl CleanupCount {
    #[inline(always)]
    pub(super) fn is_zero(&self) -> bool {
        self.own.get() == 0
    }
}

impl Scopes {
    /// A clean-up of `scope` has begun to wait, or has stopped.
    pub(crate) fn add_cleanups(&self, scope: &ScopeState, change: isize) {
        scope.cleanups.own.set(scope.cleanups.own.get().wrapping_add_signed(change));
        // An ancestor has a sum only if this one has.
        if self.has_sum(scope) {
            self.cleanup_edition.set(self.cleanup_edition.get() + 1);
        }
    }

    pub(crate) fn count_cleanups(&self, top: &Shared<ScopeState>) -> usize {
        if !self.has_sum(top) {
            for scope in LinkedList::from_iter(self.walk(top, |it| !self.has_sum(it))).iter().rev()
            {
                let below: usize = scope.children.iter().map(|it| it.cleanups.sum.get()).sum();
                scope.cleanups.sum.set(scope.cleanups.own.get() + below);
                // An open one may gain or lose children.
                scope.cleanups.edition.set(scope.is_closed().then(|| self.cleanup_edition.get()));
            }
        }
        top.cleanups.sum.get()
    }

    fn has_sum(&self, scope: &ScopeState) -> bool {
        scope.cleanups.edition.get() == Some(self.cleanup_edition.get())
    }
}
