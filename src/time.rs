//! The futures that a [`Co`](crate::Co) makes.

use std::pin::Pin;
use std::rc::Rc;
use std::task::{Context, Poll, Waker};
use std::time::Duration;
use std::{fmt, mem};

use pin_project_lite::pin_project;

use crate::WaitError;
use crate::engine::Coroutine;
use crate::tables::Id;

/// A wait for a later frame, and perhaps a deadline.
pub(crate) struct Wait {
    /// The one whose `Co` made it.
    coroutine: Rc<Coroutine>,
    /// The frame it was made in.
    since: u64,
    state: State,
}

#[derive(Clone, Copy)]
enum State {
    /// It wakes nobody.
    Idle,
    /// A `NextFrame` that its own coroutine awaits directly.
    Counted,
    /// Anything else sleeps in the clock.
    Asleep(Id),
}

impl Wait {
    #[inline]
    pub(crate) fn new(coroutine: &Rc<Coroutine>) -> Self {
        Self { coroutine: coroutine.clone(), since: coroutine.clock.frame(), state: State::Idle }
    }

    /// Polls without a deadline, and handles the common cases in line.
    #[inline(always)]
    fn poll_frame(&mut self, waker: &Waker) -> Poll<()> {
        match (self.state, self.coroutine.clock.frame() > self.since) {
            (State::Idle | State::Counted, true) => {
                self.state = State::Idle;
                Poll::Ready(())
            }
            (State::Counted, false) if self.coroutine.is_polled_with(waker) => Poll::Pending,
            (State::Idle, false) if self.coroutine.is_polled_with(waker) => {
                self.coroutine.add_frame_wait(self.since);
                self.state = State::Counted;
                Poll::Pending
            }
            _ => self.poll(waker, Duration::ZERO),
        }
    }

    #[inline(never)]
    fn poll(&mut self, waker: &Waker, deadline: Duration) -> Poll<()> {
        // First, as cloning a waker is user code, which might start a frame.
        let other = (!self.coroutine.is_polled_with(waker)).then(|| waker.clone());
        if self.coroutine.clock.is_due(self.since, deadline) {
            self.end();
            return Poll::Ready(());
        }
        let id = match self.state {
            State::Asleep(id) => id,
            State::Idle | State::Counted => {
                self.end();
                self.coroutine.clock.sleep(&self.coroutine, deadline)
            }
        };
        self.state = State::Asleep(id);
        self.coroutine.clock.redirect(id, other);
        Poll::Pending
    }

    #[inline(never)]
    fn end(&mut self) {
        match mem::replace(&mut self.state, State::Idle) {
            State::Idle => {}
            State::Counted => self.coroutine.remove_frame_wait(self.since),
            State::Asleep(id) => self.coroutine.clock.forget(id, self.coroutine.scope),
        }
    }
}

impl Drop for Wait {
    #[inline]
    fn drop(&mut self) {
        if !matches!(self.state, State::Idle) {
            self.end();
        }
    }
}

/// The future of [`Co::next_frame`](crate::Co::next_frame).
#[must_use = "futures do nothing unless awaited"]
pub struct NextFrame(pub(crate) Wait);

impl Future for NextFrame {
    type Output = ();

    #[inline(always)]
    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<()> {
        self.0.poll_frame(context.waker())
    }
}

impl fmt::Debug for NextFrame {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("NextFrame").finish_non_exhaustive()
    }
}

/// The future of [`Co::sleep`](crate::Co::sleep).
#[must_use = "futures do nothing unless awaited"]
pub struct Sleep {
    pub(crate) wait: Wait,
    pub(crate) deadline: Duration,
}

impl Future for Sleep {
    type Output = ();

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<()> {
        let deadline = self.deadline;
        self.wait.poll(context.waker(), deadline)
    }
}

impl fmt::Debug for Sleep {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Sleep").field("deadline", &self.deadline).finish_non_exhaustive()
    }
}

/// The future of [`Co::yield_now`](crate::Co::yield_now).
#[derive(Debug)]
#[must_use = "futures do nothing unless awaited"]
pub struct YieldNow {
    pub(crate) yielded: bool,
}

impl Future for YieldNow {
    type Output = ();

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<()> {
        if mem::replace(&mut self.yielded, true) {
            return Poll::Ready(());
        }
        context.waker().wake_by_ref();
        Poll::Pending
    }
}

pin_project! {
    pub(crate) struct Timeout<Fut> {
        #[pin]
        future: Fut,
        sleep: Sleep,
    }
}

impl<Fut> Timeout<Fut> {
    pub(crate) fn new(future: Fut, sleep: Sleep) -> Self {
        Self { future, sleep }
    }
}

impl<Fut: Future> Future for Timeout<Fut> {
    type Output = Result<Fut::Output, WaitError>;

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        let this = self.project();
        if let Poll::Ready(value) = this.future.poll(context) {
            this.sleep.wait.end();
            return Poll::Ready(Ok(value));
        }
        Pin::new(this.sleep).poll(context).map(|()| Err(WaitError::TimedOut))
    }
}
