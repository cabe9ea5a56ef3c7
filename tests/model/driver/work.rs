//! The calls and coroutines that programs queue. Each checks its payload, reports to the model,
//! and then does further random actions.

use std::panic::resume_unwind;
use std::pin::Pin;
use std::sync::{Arc, LazyLock};
use std::task::{Context, Poll, Wake, Waker};
use std::time::Duration;

use callqueue::Co;

use super::model::{State, When, WorkId};
use super::{Planned, actions, byte, with};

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

/// Unwinds without calling the panic hook, which the fuzzer would take for a crash.
fn plans_a_panic() -> bool {
    byte() % 16 == 15 && !std::thread::panicking()
}

impl<const N: usize, A> Token<N, A> {
    pub fn new(id: WorkId) -> Self {
        let id = id as u32;
        Self { id, bytes: *pattern(id), _align: [] }
    }

    fn checked_id(&self) -> WorkId {
        assert!(std::ptr::from_ref(self).is_aligned());
        assert!(self.bytes == *pattern(self.id));
        self.id as WorkId
    }

    fn act(&self) -> WorkId {
        let id = self.checked_id();
        with(|driver| driver.model.run(id));
        actions::do_some();
        if plans_a_panic() {
            with(|driver| driver.model.works[id].panicked = true);
            resume_unwind(Box::new(Planned));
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
            let was = driver.model.works[id].state;
            driver.model.begin_drop(id);
            was
        });
        if was != State::Offered {
            actions::do_some();
        }
        with(|driver| driver.model.end_drop(id));
        if was == State::Waiting && plans_a_panic() {
            resume_unwind(Box::new(Planned));
        }
    }
}

/// Stands for a combinator that polls with a waker of its own.
struct Relay(Waker);

impl Wake for Relay {
    fn wake(self: Arc<Self>) {
        self.0.wake_by_ref();
    }
}

/// A coroutine that waits for something else after each poll.
pub struct Script<const N: usize, A> {
    pub wait: Option<Pin<Box<dyn Future<Output = ()>>>>,
    pub co: Co,
    pub token: Token<N, A>,
}

impl<const N: usize, A> Script<N, A> {
    fn poll_wait(&mut self, id: WorkId, waker: &Waker) {
        let Some(wait) = &mut self.wait else { return };
        let waker =
            if byte() % 4 == 3 { Arc::new(Relay(waker.clone())).into() } else { waker.clone() };
        let pending = wait.as_mut().poll(&mut Context::from_waker(&waker)).is_pending();
        with(|driver| {
            assert!(driver.model.works[id].doomed || pending == driver.model.is_asleep(id))
        });
    }

    fn start_wait(&mut self, id: WorkId, delay: Option<u64>) {
        self.wait = Some(match delay {
            Some(delay) => Box::pin(self.co.sleep(Duration::from_secs(delay))),
            None => Box::pin(self.co.next_frame()),
        });
        with(|driver| {
            let when = delay.map_or(When::NextFrame, |delay| When::At(driver.model.now + delay));
            driver.model.stop_sleeping(id);
            driver.model.sleep(id, when);
        });
    }
}

impl<const N: usize, A: Unpin> Future for Script<N, A> {
    type Output = ();

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<()> {
        assert_eq!(self.co.try_with(|()| self.co.try_with(|()| ())), Some(None));
        let id = self.token.act();
        with(|driver| driver.wakers.push((id, context.waker().clone())));
        match byte() % 8 {
            0 => {
                with(|driver| driver.model.works[id].returned = true);
                return Poll::Ready(());
            }
            1 | 2 => self.start_wait(id, None),
            3 | 4 => self.start_wait(id, Some(u64::from(byte() % 4))),
            5 => {
                assert!(Pin::new(&mut self.co.yield_now()).poll(context).is_pending());
                with(|driver| driver.model.wake(id));
            }
            // Goes on with the wait it has, or with none.
            _ => {}
        }
        self.poll_wait(id, context.waker());
        with(|driver| driver.model.works[id].state = State::Waiting);
        Poll::Pending
    }
}
