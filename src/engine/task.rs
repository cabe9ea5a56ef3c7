//! What a `Task` holds. It knows neither the context type nor that of the output.

use std::any::Any;
use std::mem::ManuallyDrop;
use std::ops::Deref;
use std::task::{Poll, Waker};
use std::time::Duration;

use crate::base::FirstPanic;
use crate::coroutines::{BoxedBody, Coroutine, CoroutineState, Note, Output};
use crate::raw::Shared;
use crate::ready::Identity;
use crate::scopes::{ScopeState, TaskWork};
use crate::time::WaitState;
use crate::values::{Failure, WaitError, tells_of_a_cancel, with_causes};

/// Passes on the errors in a coroutine's `output` that are failures, unless that has been done.
#[inline(always)]
pub(super) fn report_errors(
    coroutine: &Coroutine,
    output: &BoxedBody,
    scope: &ScopeState,
    mut report: impl FnMut(Failure),
) {
    if coroutine.notes.has(Note::IsExcused) {
        return;
    }
    coroutine.notes.add(Note::IsExcused);
    output.each_error(&mut |text, error| {
        let message = with_causes(text, error);
        if !tells_of_a_cancel(&message) {
            let work = Identity::of_coroutine(coroutine).label(&scope.name);
            let detail = scope.host.upgrade().and_then(|host| host.inspect(error));
            report(Failure::of_error(work, message, detail));
        }
    });
}

/// `None` only while it is dropped. Taking it out lets the compiler inline that drop, and so cancel
/// it against the making of a task that is not kept.
pub(crate) struct TaskHandle(ManuallyDrop<Option<TaskState>>);

pub(crate) struct TaskState {
    scope: Shared<ScopeState>,
    work: TaskWork,
    /// Set if the work is a child.
    parent: Option<Shared<Coroutine>>,
}

impl TaskHandle {
    #[inline(always)]
    pub(super) fn new(
        scope: &Shared<ScopeState>,
        work: TaskWork,
        parent: Option<Shared<Coroutine>>,
    ) -> Self {
        Self(ManuallyDrop::new(Some(TaskState { scope: scope.clone(), work, parent })))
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
            if let TaskWork::Coroutine(coroutine) = &self.work {
                if self.is_running(coroutine) {
                    return Poll::Ready(Err(WaitError::WouldDeadlock));
                }
                coroutine.notes.remove(Note::WakesParent);
                let parent =
                    self.parent.as_ref().filter(|it| it.is_polled() && coroutine.has_parent());
                if let Some(parent) = parent {
                    coroutine.notes.add(Note::IsAwaited);
                    if parent.is_polled_with(waker) {
                        coroutine.notes.add(Note::WakesParent);
                        drop(coroutine.take_waiter());
                        return Poll::Pending;
                    }
                }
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

    /// Makes an error a failure although the task is kept, now or when the coroutine ends.
    pub(crate) fn report_error(&self) {
        let TaskWork::Coroutine(coroutine) = &self.work else { return };
        coroutine.notes.add(Note::Reports);
        self.report_unread_error(coroutine);
    }

    fn report_unread_error(&self, coroutine: &Coroutine) {
        let Some(engine) = self.scope.host.upgrade() else { return };
        let Some(output) = coroutine.take_output() else { return };
        let mut panic = FirstPanic::default();
        panic.catch(|| report_errors(coroutine, &output, &self.scope, |it| engine.report(it)));
        coroutine.keep_output(output);
        panic.resume();
    }

    /// Whether it is a child's parent that drops this task now, after it has waited with it in hand.
    #[inline]
    fn is_abandoned(&self, child: &Coroutine) -> bool {
        self.parent.as_ref().is_some_and(|parent| {
            child.has_parent()
                && child.was_held_by(parent)
                && (parent.state() == CoroutineState::Ending || self.is_running(parent))
        })
    }

    #[inline]
    fn is_running(&self, coroutine: &Coroutine) -> bool {
        coroutine.is_polled()
            && self.scope.host.upgrade().is_some_and(|it| it.is_innermost(coroutine))
    }

    pub(crate) fn detach(&self) {
        if let (TaskWork::Coroutine(child), Some(engine)) = (&self.work, self.scope.host.upgrade())
        {
            engine.detach(child);
        }
    }

    /// `None` for a timer.
    pub(crate) fn coroutine(&self) -> Option<&Shared<Coroutine>> {
        if let TaskWork::Coroutine(coroutine) = &self.work { Some(coroutine) } else { None }
    }

    /// The task has been dropped.
    #[inline(never)]
    fn let_go(mut self) {
        let mut panic = FirstPanic::default();
        if let TaskWork::Coroutine(coroutine) = &self.work {
            if coroutine.notes.has(Note::HasReturned) {
                panic.catch(|| self.report_unread_error(coroutine));
            } else if self.is_abandoned(coroutine) {
                // Its end must not wake the parent, which has lost interest.
                panic.catch(|| coroutine.forget_task());
                panic.catch(|| self.cancel(true));
            }
        }
        let is_last = panic.catch(|| self.work.forget_task()) == Some(true);
        if let Some(engine) = is_last.then(|| self.scope.host.upgrade()).flatten() {
            engine.take_back(&mut self.work);
        }
        drop(self);
        panic.resume();
    }
}

impl Drop for TaskHandle {
    #[inline(always)]
    fn drop(&mut self) {
        let Some(TaskState { scope, work, parent }) = self.0.take() else { return };
        match work {
            // The queue still holds this timer, and so its scope.
            TaskWork::Timer(timer) if timer.is_unwatched_and_pending() => {
                timer.drop_extra();
                scope.drop_extra();
            }
            work => TaskState { scope, work, parent }.let_go(),
        }
    }
}
