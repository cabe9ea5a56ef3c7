//! Cancels one timer or coroutine.

use crate::base::FirstPanic;
use crate::engine::state::Engine;
use crate::scopes::{TaskWork, Victims};
use crate::time::WaitState;

impl<C: ?Sized> Engine<C> {
    /// False if the work has ended or begun, or only has yet to suspend.
    #[inline]
    pub(in crate::engine) fn cancel_task(&self, work: &TaskWork, may_wait: bool) -> bool {
        let is_marked = match work {
            TaskWork::Timer(timer) => {
                let is_marked = self.cancel_timer(timer);
                // Its block may have been swept in an earlier life.
                timer.ticket.set(0);
                is_marked
            }
            TaskWork::Coroutine(it) => self.mark_family(it) || it.awaits_drop(),
        };
        if is_marked {
            let mut panic = FirstPanic::default();
            if may_wait {
                self.drop_in_turn([Victims::Task(work.clone())].into_iter(), true, &mut panic);
            } else {
                self.drop_task(work, &mut panic);
            }
            self.release_blocks(1);
            panic.resume();
        }
        is_marked
    }

    #[inline]
    pub(super) fn drop_task(&self, work: &TaskWork, panic: &mut FirstPanic) {
        match work {
            TaskWork::Timer(timer) if timer.state.get() == WaitState::Cancelled => {
                self.drop_timer(timer.clone(), panic);
            }
            TaskWork::Coroutine(coroutine) => self.drop_family(coroutine.clone(), panic),
            TaskWork::Timer(_) => {}
        }
    }
}
