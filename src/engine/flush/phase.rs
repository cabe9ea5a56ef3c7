//! Begins and ends the flush of a phase.

use std::time::Duration;

use crate::base::FirstPanic;
use crate::coroutines::{Phase, Waiter};
use crate::engine::state::Engine;
use crate::raw::Shared;
use crate::values::Key;

/// Ends the phase when it is dropped, also if the flush panics.
pub(crate) struct OpenPhase(Shared<Phase>);

impl Drop for OpenPhase {
    fn drop(&mut self) {
        self.0.end();
    }
}

impl<C: ?Sized> Engine<C> {
    #[inline(always)]
    pub(crate) fn phase(&self, name: &Key) -> Shared<Phase> {
        self.phases.get_or_add(name)
    }

    /// Lines up the phase's waiters. The caller flushes, and then drops the result.
    pub(crate) fn begin_phase(&self, name: &Key, step: Duration) -> Option<OpenPhase> {
        let (phase, mut panic) = (OpenPhase(self.phases.get(name)?), FirstPanic::default());
        self.collect();
        let mut position = self.next_position();
        phase.0.begin(step, |waiter| position = self.wake(waiter, position, &mut panic));
        panic.resume();
        Some(phase)
    }

    /// Ends the waits that have outlived the queue's coroutines.
    pub(in crate::engine) fn release_phases(&self, panic: &mut FirstPanic) {
        for phase in self.phases.take_all() {
            phase.release(|waiter| {
                if let Waiter::Waker(waker) = waiter {
                    panic.catch(|| waker.wake());
                }
            });
        }
    }
}
