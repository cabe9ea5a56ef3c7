//! Gives a coroutine's sleeps a resume each, in the order of their deadlines. Otherwise a long
//! frame would end them all at once, and a race between them would go to the first that is polled.

use std::cell::Cell;
use std::iter;

use super::coroutine::Timer;
use crate::collections::{InLine, List};
use crate::raw::Shared;
use crate::time::{Nanos, WaitState};

/// Only a coroutine that has had two sleeps at once has this.
#[derive(Default)]
pub(crate) struct DueSleeps {
    /// The deadline of the sleeps that end in its next resume.
    next: Cell<Option<Nanos>>,
    /// Those that have fallen due since, in that order. They are in the state `Later`.
    later: List<Timer, InLine>,
}

impl DueSleeps {
    /// Whether a sleep that has just fallen due must wait for a later resume. If so, it is kept.
    pub(crate) fn holds_back(&self, sleep: &Shared<Timer>) -> bool {
        let next = self.next.get().unwrap_or(sleep.deadline());
        self.next.set(Some(next));
        if sleep.deadline() > next {
            sleep.state.set(WaitState::Later);
            self.later.push(sleep);
        }
        sleep.deadline() > next
    }

    pub(super) fn remove(&self, sleep: &Timer) {
        self.later.remove(sleep);
        sleep.state.set(WaitState::Due);
    }

    /// Call it after each resume. Gives the sleeps that end in the next, or else `all` that are left.
    /// They may be dropped between two items.
    pub(crate) fn release(&self, all: bool) -> impl Iterator<Item = Shared<Timer>> {
        self.next.set(self.later.first().map(|sleep| sleep.deadline()));
        iter::from_fn(move || {
            let is_next = |sleep: &Shared<Timer>| all || Some(sleep.deadline()) <= self.next.get();
            self.later.first().filter(is_next).inspect(|sleep| self.remove(sleep))
        })
    }
}
