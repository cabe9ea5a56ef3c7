//! A stack that needs no large allocation, and none at all for one item.

use std::collections::LinkedList;

pub(crate) struct Stack<T> {
    top: Option<T>,
    below: LinkedList<T>,
}

impl<T> Default for Stack<T> {
    #[inline(always)]
    fn default() -> Self {
        Self { top: None, below: LinkedList::new() }
    }
}

impl<T> Stack<T> {
    #[inline(always)]
    pub(crate) fn len(&self) -> usize {
        usize::from(self.top.is_some()) + self.below.len()
    }

    #[inline(always)]
    pub(crate) fn push(&mut self, item: T) {
        if let Some(older) = self.top.replace(item) {
            self.below.push_back(older);
        }
    }
}

/// Pops its items.
impl<T> Iterator for Stack<T> {
    type Item = T;

    #[inline(always)]
    fn next(&mut self) -> Option<T> {
        self.top.take().or_else(|| self.below.pop_back())
    }
}
