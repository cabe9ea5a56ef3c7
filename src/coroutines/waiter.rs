//! Who is woken when a sleep, a phase or a task has ended.

use std::task::Waker;

use super::coroutine::Coroutine;
use crate::raw::Shared;

pub(crate) enum Waiter {
    /// It awaits the future directly, so waking it takes no waker and no lock.
    Coroutine(Shared<Coroutine>),
    Waker(Waker),
}

impl Waiter {
    /// `other` is the waker that the coroutine's wait was polled with, if that was not its own.
    #[inline(always)]
    pub(crate) fn new(coroutine: Shared<Coroutine>, other: Option<Waker>) -> Self {
        other.map_or(Self::Coroutine(coroutine), Self::Waker)
    }
}
