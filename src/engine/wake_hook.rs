//! Arms the `on_wake` hook, and fires it for this thread's own work.

use super::state::Engine;

impl<C: ?Sized> Engine<C> {
    /// Arms the hook, and says whether that has found work which came too early to fire it.
    #[inline(always)]
    pub(super) fn arm(&self, most_wakes: usize) -> bool {
        #[inline(never)]
        fn arm_and_look<C: ?Sized>(engine: &Engine<C>, most_wakes: usize) -> bool {
            engine.inbox.arm();
            engine.collect_some(most_wakes);
            engine.has_ready()
        }
        // Whatever disarms the hook on another thread also leaves news.
        (self.agenda.take_arming() || self.inbox.has_news()) && arm_and_look(self, most_wakes)
    }

    pub(crate) fn rearm_wake(&self) {
        self.inbox.arm();
    }

    /// True only if nothing is ready, and the hook needs no arming.
    #[inline(always)]
    pub(super) fn is_at_rest(&self) -> bool {
        self.lane.is_drained()
            && self.ready.is_empty()
            && (self.agenda.has_only_turns() & self.clock.due.is_empty() & !self.inbox.has_news())
    }

    /// Fires the wake hook, unless a flush is under way or about to come. That is user code, so this
    /// comes last.
    #[inline(always)]
    pub(super) fn note_local_work(&self) {
        if self.inbox.awaits_local_work() {
            self.stop_awaiting_local_work(!self.is_flushing());
        }
    }

    /// The loop is awake and will flush, so its own work need not wake it.
    #[inline(always)]
    pub(super) fn expect_flush(&self) {
        if self.inbox.awaits_local_work() {
            self.stop_awaiting_local_work(false);
        }
    }

    #[cold]
    #[inline(never)]
    fn stop_awaiting_local_work(&self, fires: bool) {
        // The next flush must arm the hook again, even if it finds nothing to run.
        self.agenda.ask_for_arming();
        self.inbox.stop_awaiting_local_work(fires);
    }
}
