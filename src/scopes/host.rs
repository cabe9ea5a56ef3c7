//! The two kinds of work that have a `Task`.

use std::any::Any;
use std::task::Waker;
use std::time::Duration;

use crate::coroutines::{Coroutine, Timer};
use crate::raw::Shared;
use crate::time::WaitState;
use crate::values::{Failure, WaitError};

/// What a task needs of its queue, whatever the context type is.
pub(crate) trait TaskHost {
    fn cancel(&self, work: &TaskWork, may_wait: bool) -> bool;
    /// Offers the block of work that has ended for reuse.
    fn take_back(&self, work: &mut TaskWork);
    fn detach(&self, child: &Coroutine);
    /// Whether a coroutine that is being polled has started no other that is being polled too.
    fn is_innermost(&self, coroutine: &Coroutine) -> bool;
    fn report(&self, failure: Failure);
    /// Runs the hook that says what a failure keeps of this error.
    fn inspect(&self, error: &dyn Any) -> Option<Box<dyn Any + Send + Sync>>;
    /// The timer's time left, or `None` unless it waits. It is then moved to `new_delay`, if given.
    fn time_left(&self, timer: &Shared<Timer>, new_delay: Option<Duration>) -> Option<Duration>;
}

/// A queue that is gone.
#[cfg(test)]
pub(crate) fn no_host() -> std::rc::Weak<dyn TaskHost> {
    enum Gone {}

    impl TaskHost for Gone {
        fn cancel(&self, _: &TaskWork, _: bool) -> bool {
            match *self {}
        }

        fn time_left(&self, _: &Shared<Timer>, _: Option<Duration>) -> Option<Duration> {
            match *self {}
        }

        fn inspect(&self, _: &dyn Any) -> Option<Box<dyn Any + Send + Sync>> {
            match *self {}
        }

        fn is_innermost(&self, _: &Coroutine) -> bool {
            match *self {}
        }

        fn detach(&self, _: &Coroutine) {}
        fn take_back(&self, _: &mut TaskWork) {}
        fn report(&self, _: Failure) {}
    }
    std::rc::Weak::<Gone>::new()
}

#[derive(Clone)]
pub(crate) enum TaskWork {
    Timer(Shared<Timer>),
    Coroutine(Shared<Coroutine>),
}

impl TaskWork {
    /// `None` until it has ended.
    #[inline]
    pub(crate) fn result(&self) -> Option<Result<(), WaitError>> {
        match self {
            Self::Timer(timer) => match timer.state.get() {
                WaitState::Ended(result) => Some(result),
                _ => None,
            },
            Self::Coroutine(coroutine) => coroutine.result(),
        }
    }

    /// Gives the earlier waker, since dropping one is user code.
    pub(crate) fn set_waiter(&self, waker: Waker) -> Option<Waker> {
        match self {
            Self::Timer(timer) => timer.waker.replace(Some(waker)),
            Self::Coroutine(coroutine) => coroutine.set_waiter(waker),
        }
    }

    /// Drops what only the task needed, and says whether this is the last pointer to the block.
    #[inline(always)]
    pub(crate) fn forget_task(&mut self) -> bool {
        match self {
            Self::Timer(timer) => {
                if let Some(waiter) = timer.waker.take() {
                    drop_waiter(waiter);
                }
                timer.get_mut().is_some()
            }
            Self::Coroutine(coroutine) => {
                coroutine.forget_task();
                coroutine.get_mut().is_some()
            }
        }
    }
}

#[cold]
fn drop_waiter(_: Waker) {}
