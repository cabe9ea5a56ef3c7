//! Who is woken when a sleep, a phase or a task has ended.

use std::task::Waker;

use super::coroutine::Coroutine;
use crate::raw::Shared;

pub(crate) enum Waiter {
    /// It awaits the future directly, so waking it takes no waker and no lock.
    Coroutine(Shared<Coroutine>),
    Waker(Waker),
}
