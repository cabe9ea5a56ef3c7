//! The futures that a [`Co`](crate::Co) makes.

use std::fmt;
use std::pin::Pin;
use std::rc::Rc;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use pin_project_lite::pin_project;

use crate::WaitError;
use crate::engine::{Coroutine, Registration};

/// A wait for a later frame, and perhaps a deadline.
pub(crate) struct Wait {
    /// The one whose `Co` made it.
    coroutine: Rc<Coroutine>,
    /// The frame it was made in.
    since: u64,
    registration: Registration,
}

impl Wait {
    #[inline]
    pub(crate) fn new(coroutine: &Rc<Coroutine>) -> Self {
        Self {
            coroutine: coroutine.clone(),
            since: coroutine.clock.frame(),
            registration: Registration::default(),
        }
    }

    #[inline(always)] // So that it is known whether there is a deadline.
    fn poll(&mut self, waker: &Waker, deadline: Option<Duration>) -> Poll<()> {
        let Self { coroutine, since, registration } = self;
        if coroutine.clock.is_due(*since, deadline) {
            coroutine.clock.complete(registration, coroutine.scope);
            Poll::Ready(())
        } else if deadline.is_none()
            && registration.is_none()
            && coroutine.is_polled_with(waker)
            && coroutine.clock.try_wait_a_frame(registration, coroutine)
        {
            Poll::Pending
        } else {
            self.register(waker, deadline)
        }
    }

    #[inline(never)]
    fn register(&mut self, waker: &Waker, deadline: Option<Duration>) -> Poll<()> {
        let Self { coroutine, since, registration } = self;
        let other = (!coroutine.is_polled_with(waker)).then(|| waker.clone());
        // Cloning a waker is user code, which might have started a frame.
        if coroutine.clock.is_due(*since, deadline) {
            self.abandon();
            return Poll::Ready(());
        }
        if registration.is_none() {
            coroutine.clock.wait(registration, coroutine, deadline);
        }
        coroutine.clock.redirect(registration, coroutine.scope, other);
        Poll::Pending
    }

    #[inline]
    fn abandon(&mut self) {
        if !self.registration.is_none() {
            self.coroutine.clock.abandon(&mut self.registration, self.coroutine.scope);
        }
    }
}

impl Drop for Wait {
    #[inline]
    fn drop(&mut self) {
        self.abandon();
    }
}

/// The future of [`Co::next_frame`](crate::Co::next_frame).
#[must_use = "futures do nothing unless awaited"]
pub struct NextFrame(pub(crate) Wait);

impl Future for NextFrame {
    type Output = ();

    #[inline(always)]
    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<()> {
        self.0.poll(context.waker(), None)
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
        let deadline = Some(self.deadline);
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
        if std::mem::replace(&mut self.yielded, true) {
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
            this.sleep.wait.abandon();
            return Poll::Ready(Ok(value));
        }
        Pin::new(this.sleep).poll(context).map(|()| Err(WaitError::TimedOut))
    }
}
