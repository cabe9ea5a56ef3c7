//! What a `Task` holds. It knows neither the context type nor that of the output.

use std::any::Any;
use std::mem::ManuallyDrop;
use std::ops::Deref;
use std::rc::{Rc, Weak};
use std::task::{Poll, Waker};
use std::time::Duration;

use super::state::Engine;
use crate::coroutines::{DescribeError, Output, Timer};
use crate::raw::Shared;
use crate::ready::Identity;
use crate::scopes::{ScopeState, TaskHost, TaskWork};
use crate::time::WaitState;
use crate::values::{Config, Failure, WaitError};

impl<C: ?Sized> Engine<C> {
    pub(crate) fn new(config: &Config) -> Rc<Self> {
        Rc::new_cyclic(|host: &Weak<Self>| Self::with_host(config, host.clone()))
    }
}

impl<C: ?Sized> TaskHost for Engine<C> {
    fn cancel(&self, work: &TaskWork, may_wait: bool) -> bool {
        self.cancel_task(work, may_wait)
    }

    fn time_left(&self, timer: &Shared<Timer>, new_delay: Option<Duration>) -> Option<Duration> {
        let scope = timer.is_waiting().then(|| self.scopes.get(timer.owner))?;
        let left = scope.time.time_left(timer);
        if let Some(delay) = new_delay {
            self.move_timer(timer, &scope, delay);
        }
        Some(left)
    }

    fn take_back(&self, work: &mut TaskWork) {
        self.recycle(work);
    }

    fn report(&self, failure: Failure) {
        if !self.root().is_closed() {
            self.failures.push(failure);
            self.needs_flush.set(true);
            self.note_local_work();
        }
    }
}

/// `None` only while it is dropped. Taking it out lets the compiler inline that drop, and so cancel
/// it against the making of a task that is not kept.
pub(crate) struct TaskHandle(ManuallyDrop<Option<TaskState>>);

pub(crate) struct TaskState {
    scope: Shared<ScopeState>,
    work: TaskWork,
}

impl TaskHandle {
    #[inline(always)]
    pub(super) fn new(scope: &Shared<ScopeState>, work: TaskWork) -> Self {
        Self(ManuallyDrop::new(Some(TaskState { scope: scope.clone(), work })))
    }
}

impl Deref for TaskHandle {
    type Target = TaskState;

    #[inline(always)]
    fn deref(&self) -> &TaskState {
        self.0.as_ref().expect("only its drop empties a handle")
    }
}

impl TaskState {
    /// If it `may_wait`, a cancel further out may be the one to drop the work.
    #[inline]
    pub(crate) fn cancel(&self, may_wait: bool) -> bool {
        !self.is_finished()
            && self.scope.host.upgrade().is_some_and(|engine| engine.cancel(&self.work, may_wait))
    }

    #[inline]
    pub(crate) fn is_finished(&self) -> bool {
        self.work.result().is_some()
    }

    /// A timer that waits is then moved to `new_delay`, if given.
    pub(crate) fn time_left(&self, new_delay: Option<Duration>) -> Option<Duration> {
        let TaskWork::Timer(timer) = &self.work else { return None };
        self.scope.host.upgrade()?.time_left(timer, new_delay)
    }

    /// Gives the output once, and `Cancelled` after that.
    pub(crate) fn poll(&self, waker: &Waker) -> Poll<Result<Box<dyn Any>, WaitError>> {
        if !self.is_finished() {
            if matches!(&self.work, TaskWork::Coroutine(coroutine) if coroutine.is_polled()) {
                return Poll::Ready(Err(WaitError::WouldDeadlock));
            }
            drop(self.work.set_waiter(waker.clone()));
        }
        // Look again: cloning or dropping a waker is user code, which might have ended the work.
        let Some(result) = self.work.result() else { return Poll::Pending };
        Poll::Ready(result.and_then(|()| {
            match &self.work {
                TaskWork::Coroutine(coroutine) => coroutine
                    .take_output()
                    .and_then(|output| output.into_output())
                    .ok_or(WaitError::Cancelled),
                TaskWork::Timer(timer) => {
                    timer.state.set(WaitState::Ended(Err(WaitError::Cancelled)));
                    Ok(Box::new(Output(())))
                }
            }
        }))
    }

    /// Makes an output for which `describe` has a text a failure, now or when the coroutine ends.
    pub(crate) fn report_error(&self, describe: DescribeError) {
        let TaskWork::Coroutine(coroutine) = &self.work else { return };
        if !coroutine.ask_to_report(describe) {
            return;
        }
        let Some(output) = coroutine.take_output() else { return };
        let message = output.as_output().and_then(describe);
        coroutine.keep_output(output);
        if let (Some(message), Some(engine)) = (message, self.scope.host.upgrade()) {
            let work = Identity::of_coroutine(coroutine).label(&self.scope.name);
            engine.report(Failure::of_error(work, message));
        }
    }
}

impl Drop for TaskHandle {
    #[inline(always)]
    fn drop(&mut self) {
        #[inline(never)]
        fn let_go(scope: Shared<ScopeState>, mut work: TaskWork) {
            let is_last = work.forget_task();
            if let Some(engine) = is_last.then(|| scope.host.upgrade()).flatten() {
                engine.take_back(&mut work);
            }
        }
        let Some(TaskState { scope, work }) = self.0.take() else { return };
        match work {
            // The queue still holds this timer, and so its scope.
            TaskWork::Timer(timer) if timer.is_unwatched_and_pending() => {
                timer.drop_extra();
                scope.drop_extra();
            }
            work => let_go(scope, work),
        }
    }
}
