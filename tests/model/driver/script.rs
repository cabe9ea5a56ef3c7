//! The coroutine that programs spawn. It waits for something else after each poll.

use std::pin::Pin;
use std::task::{Context, Poll};

use callqueue::{Co, WaitError};

use super::failures::{PlannedError, Reason};
use super::holdings::Holdings;
use super::model::{State, WorkId};
use super::waits::Waiter;
use super::work::Token;
use super::{byte, one_of, pick, roll, with};

pub type Output = Result<WorkId, PlannedError>;

pub struct Script<const N: usize, A> {
    waiter: Waiter,
    co: Co,
    token: Token<N, A>,
}

impl<const N: usize, A> Script<N, A> {
    pub fn new(co: Co, token: Token<N, A>) -> Self {
        with(|driver| driver.cos.push((token.checked_id(), co.clone())));
        Self { waiter: Waiter::default(), co, token }
    }

    /// Mostly its own handle, and sometimes that of another coroutine.
    fn choose_co(&self) -> (WorkId, Co) {
        let other = if byte() % 4 == 3 { pick(|driver| &mut driver.cos) } else { None };
        with(|driver| driver.cos.extend(other.clone()));
        // The queue would take a wait of the coroutine that has started this one for that one's own.
        let is_idle =
            |(id, _): &(WorkId, Co)| with(|it| it.model.works[*id].state != State::Running);
        other.filter(is_idle).unwrap_or_else(|| (self.token.checked_id(), self.co.clone()))
    }
}

fn finish(id: WorkId) -> Output {
    let (cancelled, timed_out) =
        (Reason::Wait(WaitError::Cancelled), Reason::Wait(WaitError::TimedOut));
    let reason =
        one_of([Reason::Nothing, Reason::Nothing, timed_out, cancelled, Reason::ClosedScope]);
    let fails = one_of([false, true]);
    with(|driver| {
        driver.model.works[id].returned = true;
        if !fails {
            return Ok(id);
        }
        driver.model.return_error(id, reason.is_a_cancel());
        Err(PlannedError(id, reason))
    })
}

/// Tells the model where a resume ends, also one that unwinds.
struct Resume(WorkId);

impl Resume {
    fn begin(id: WorkId) -> Self {
        with(|driver| driver.model.begin_resume(id));
        Self(id)
    }
}

impl Drop for Resume {
    fn drop(&mut self) {
        with(|driver| driver.model.end_resume(self.0));
    }
}

impl<const N: usize, A: Unpin> Future for Script<N, A> {
    type Output = Output;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Output> {
        assert_eq!(self.co.try_with(|()| self.co.try_with(|()| ())), Some(None));
        let _resume = Resume::begin(self.token.checked_id());
        let mut holdings = Holdings::take(self.token.checked_id());
        let id = self.token.act();
        with(|driver| driver.wakers.push((id, context.waker().clone())));
        let Self { waiter, co, .. } = &mut *self;
        waiter.resume(id, co, context.waker());
        for _ in 0..roll(4, &[0], &[1, 2, 3]) {
            holdings.change(id, &self.co, context.waker());
        }
        match roll(16, &[2, 2, 2, 15], &[0, 2, 13, 13, 13, 15]) {
            way @ (0 | 1) => {
                // They are its locals, or else they last until its future is dropped.
                if way == 0 && byte() % 4 < 3 {
                    drop(holdings)
                } else {
                    holdings.put_back(id)
                }
                return Poll::Ready(finish(id));
            }
            2..13 => {
                let (maker, co) = self.choose_co();
                let Self { waiter, co: own, .. } = &mut *self;
                match roll(11, &[0, 0, 0, 0, 5, 7, 8], &[0, 5, 7]) {
                    8 | 9 => waiter.begin_rivals(id, own),
                    0..5 => waiter.begin(id, maker, &co),
                    5 | 6 => waiter.begin_phase(id, own),
                    _ => waiter.begin_each_frame(id, own),
                }
                // Or else its first poll comes with the next resume, perhaps frames later.
                if byte() % 8 < 6 {
                    self.waiter.poll(id, context.waker());
                }
            }
            13 => {
                assert!(Pin::new(&mut self.co.yield_now()).poll(context).is_pending());
                with(|driver| driver.model.wake(id));
            }
            // Goes on with the wait it has, or with none.
            _ => {}
        }
        holdings.put_back(id);
        with(|driver| driver.model.works[id].state = State::Waiting);
        Poll::Pending
    }
}
