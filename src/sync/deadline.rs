//! When a wait gives up.

use std::cell::Cell;
use std::time::{Duration, Instant};
use std::{hint, thread};

use super::backend;

/// On wasm32-unknown-unknown, reading the clock or blocking traps.
const CAN_WAIT: bool = !cfg!(all(target_family = "wasm", target_os = "unknown"));

/// A wall-clock time to give up at. Where threads cannot wait, every deadline has passed.
#[derive(Clone, Copy)]
pub(crate) struct Deadline(Option<Instant>);

impl Deadline {
    pub(crate) const NEVER: Self = Self(None);

    /// A timeout too long for the clock never passes.
    pub(crate) fn after(timeout: Duration) -> Self {
        if CAN_WAIT { Self(backend::now().checked_add(timeout)) } else { Self::NEVER }
    }

    /// This deadline, or the end of `timeout` if that comes first.
    pub(crate) fn or_after(self, timeout: Duration) -> Self {
        Self(self.0.into_iter().chain(Self::after(timeout).0).min())
    }

    pub(crate) fn has_passed(self) -> bool {
        !CAN_WAIT || self.0.is_some_and(|instant| backend::now() >= instant)
    }

    pub(super) fn instant(self) -> Option<Instant> {
        self.0
    }

    /// Polls `is_done` for a few microseconds, and gives its last answer.
    ///
    /// Sleeping and being woken takes longer than that, so a quick answer is cheaper to poll for.
    /// Yielding lets the other thread answer when both share a core.
    pub(super) fn spin_until(self, is_done: &dyn Fn() -> bool) -> bool {
        const YIELDS: usize = 16;

        if cfg!(callqueue_loom) || self.has_passed() {
            return is_done();
        }
        if spin(is_done) {
            return true;
        }
        for _ in 0..YIELDS {
            if is_done() || self.has_passed() {
                break;
            }
            thread::yield_now();
        }
        is_done()
    }
}

/// A spin in vain suggests that the other thread is slow, or needs this very core to answer. So
/// this thread's next few waits do without one.
fn spin(is_done: impl Fn() -> bool) -> bool {
    const SPINS: usize = 128;
    const WAITS_WITHOUT: u8 = 8;
    thread_local!(static TO_SKIP: Cell<u8> = const { Cell::new(0) });

    if TO_SKIP.replace(TO_SKIP.get().saturating_sub(1)) > 0 {
        return false;
    }
    for _ in 0..SPINS {
        if is_done() {
            return true;
        }
        hint::spin_loop();
    }
    TO_SKIP.set(WAITS_WITHOUT);
    false
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_spin_in_vain_makes_the_next_few_waits_skip_theirs() {
        let polls = |answer| {
            let count = Cell::new(0);
            spin(|| {
                count.set(count.get() + 1);
                answer
            });
            count.get()
        };
        assert_eq!([polls(true), polls(true)], [1, 1]);
        assert!(polls(false) > 1);
        assert_eq!([(); 10].map(|()| polls(true)), [0, 0, 0, 0, 0, 0, 0, 0, 1, 1]);
    }
}
