//! What every call and coroutine carries. It checks its payload, reports to the model, and then
//! does further random actions.

use std::panic::resume_unwind;
use std::sync::LazyLock;

use super::holdings::Holdings;
use super::model::{State, WorkId};
use super::{Focus, Planned, actions, byte, failures, tasks, time, with};

/// A closure's captures: `N` bytes that depend on its id, with `A`'s alignment.
pub struct Token<const N: usize, A> {
    id: u32,
    bytes: [u8; N],
    _align: [A; 0],
}

#[repr(align(64))]
pub struct Align64;
#[repr(align(4096))]
pub struct Align4096;

/// `N` bytes of noise, from a place that depends on the id.
fn pattern<const N: usize>(id: u32) -> &'static [u8; N] {
    static NOISE: LazyLock<Vec<u8>> = LazyLock::new(|| {
        (0..10_000_u32)
            .map(|at| (at.wrapping_mul(at).wrapping_mul(0x9E37_79B9) >> 24) as u8)
            .collect()
    });
    NOISE[id as usize % 997..].first_chunk().unwrap()
}

pub fn plans_a_panic() -> bool {
    // Each cuts a flush short, so a program about time has fewer.
    let odds = if with(|driver| driver.focus == Focus::Time) { 64 } else { 16 };
    byte() % odds == odds - 1 && !std::thread::panicking()
}

/// Skips the panic hook, which the fuzzer would take for a crash.
pub fn unwind(id: WorkId) -> ! {
    resume_unwind(Box::new(Planned(id)))
}

impl<const N: usize, A> Token<N, A> {
    pub fn new(id: WorkId) -> Self {
        let id = id as u32;
        Self { id, bytes: *pattern(id), _align: [] }
    }

    pub fn checked_id(&self) -> WorkId {
        assert!(std::ptr::from_ref(self).is_aligned());
        assert!(self.bytes == *pattern(self.id));
        self.id as WorkId
    }

    pub fn act(&self) -> WorkId {
        let id = self.checked_id();
        if with(|driver| driver.model.run(id)) {
            failures::spend_wall_time();
        }
        time::check_clock_of(id);
        actions::do_some();
        if plans_a_panic() {
            with(|driver| driver.model.panic(id));
            unwind(id);
        }
        id
    }

    pub fn run(self) -> WorkId {
        let id = self.act();
        with(|driver| driver.model.works[id].returned = true);
        id
    }
}

impl<const N: usize, A> Drop for Token<N, A> {
    fn drop(&mut self) {
        let id = self.checked_id();
        let was = with(|driver| {
            driver.note_acceptance(id);
            let was = driver.model.works[id].clone();
            driver.model.begin_drop(id);
            was
        });
        if was.state != State::Offered {
            actions::do_some();
        }
        tasks::drop_ties_of(id);
        drop(Holdings::take(id));
        with(|driver| driver.model.end_drop(id));
        // Whether an error outlives a panic in its coroutine's destructor is not promised.
        let may_panic =
            !(was.panicked || was.returned_error || was.is_connection() || was.drops_quietly);
        if was.state != State::Offered && may_panic && plans_a_panic() {
            // Any other panic comes out of the cancel that drops the work.
            if was.returned || was.doomed_while_running {
                with(|driver| driver.model.panic(id));
            }
            unwind(id);
        }
    }
}
