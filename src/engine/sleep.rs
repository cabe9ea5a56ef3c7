//! Tells a loop whether it may sleep and for how long, and lets it.

use std::time::Duration;

use super::state::Engine;
use crate::coroutines::CoroutineId;
use crate::ready::Ready;
use crate::sync::Deadline;

impl<C: ?Sized> Engine<C> {
    pub(crate) fn is_empty(&self) -> bool {
        let would_run = |id| {
            let woken = self.coroutines.get(CoroutineId(id));
            woken.is_some_and(|it| it.wake_handle().is_queued() && Ready::would_run(&it))
        };
        !(self.has_ready() || self.inbox.has_work(would_run))
    }

    /// Sleeps until there is work, and says whether there is.
    pub(crate) fn wait(&self, timeout: Duration) -> bool {
        let deadline = Deadline::after(timeout);
        loop {
            // The news may be only a wake for a coroutine that is cancelled or paused.
            self.collect();
            if !self.is_empty() {
                return true;
            }
            if deadline.has_passed() {
                return false;
            }
            self.inbox.wait_for_news(deadline);
        }
    }

    pub(crate) fn next_deadline(&self) -> Option<Duration> {
        if !self.is_empty() {
            return Some(Duration::ZERO);
        }
        self.update_time();
        match self.time_to_frame() {
            Some(Duration::ZERO) => Some(Duration::ZERO),
            frame => frame.into_iter().chain(self.clock.next_deadline()).min(),
        }
    }
}
