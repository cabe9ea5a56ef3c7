//! The two kinds of work that have a `Task`.

use std::task::Waker;

use super::coroutine::{Coroutine, CoroutineState, Timer};
use crate::clock::WaitState;
use crate::error::WaitError;
use crate::raw::Shared;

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
            Self::Coroutine(coroutine) => match coroutine.state() {
                CoroutineState::Ended(result) => Some(result),
                _ => None,
            },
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
                timer.waker.set(None);
                timer.get_mut().is_some()
            }
            Self::Coroutine(coroutine) => {
                coroutine.forget_task();
                coroutine.get_mut().is_some()
            }
        }
    }
}
