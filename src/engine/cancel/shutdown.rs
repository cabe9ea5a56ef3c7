//! Ends a queue that has been dropped.

use super::Cancel;
use crate::base::FirstPanic;
use crate::engine::state::Engine;

impl<C: ?Sized> Engine<C> {
    /// Closes the queue, and drops all its work.
    pub(in crate::engine) fn shut_down(&self, panic: &mut FirstPanic) {
        let hook = self.inbox.take_hook();
        self.wall_time.stop();
        self.cancel_tree(self.root(), Cancel::Drop, panic);
        // Wakes may have come in before the coroutines were silenced.
        self.collect_now();
        for waker in self.clock.stop().filter_map(|sleep| sleep.waker.take()) {
            panic.catch(|| waker.wake());
        }
        self.release_phases(panic);
        self.drop_cleanups(panic);
        while self.agenda.pop_close().is_some() {}
        while let Some(failure) = self.agenda.pop_failure() {
            panic.catch(|| drop(failure));
        }
        panic.catch(|| drop(hook));
        self.shrink_to(0);
        self.intake.link.get().and_then(|link| link.take());
        self.inbox.pool().close();
    }
}
