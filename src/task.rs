use std::cell::Cell;
use std::fmt;
use std::pin::Pin;
use std::rc::{Rc, Weak};
use std::task::{Context, Poll, Waker};

use crate::WaitError;
use crate::call::Call;
use crate::engine::{CancelJob, Engine};
use crate::tables::Id;

/// A handle to a coroutine or a delayed call. Await it for the result, or cancel it.
///
/// Dropping it lets the work go on, and discards the result. It gives its value once, and
/// [`WaitError::Cancelled`] after that. A coroutine that awaits its own task gets
/// [`WaitError::WouldDeadlock`].
pub struct Task<T = ()> {
    engine: Weak<dyn CancelJob>,
    id: Id,
    outcome: Rc<Outcome<T>>,
}

/// What a task shares with its work.
pub(crate) struct Outcome<T> {
    /// Already says what went wrong, in case the work is dropped now.
    result: Cell<Result<T, WaitError>>,
    finished: Cell<bool>,
    waiter: Cell<Option<Waker>>,
}

/// The work's end of an [`Outcome`]. Dropping it finishes the task, so no waiter is left hanging.
pub(crate) struct Promise<T>(Rc<Outcome<T>>);

impl<T> Promise<T> {
    pub(crate) fn new() -> (Self, Rc<Outcome<T>>) {
        let outcome = Rc::new(Outcome {
            result: Cell::new(Err(WaitError::Cancelled)),
            finished: Cell::new(false),
            waiter: Cell::new(None),
        });
        (Self(outcome.clone()), outcome)
    }

    pub(crate) fn blame(&self) {
        self.0.result.set(Err(WaitError::Panicked));
    }

    pub(crate) fn fulfil(&self, value: T) {
        self.0.result.set(Ok(value));
    }
}

impl<T> Drop for Promise<T> {
    fn drop(&mut self) {
        self.0.finished.set(true);
        if let Some(waiter) = self.0.waiter.take() {
            waiter.wake();
        }
    }
}

/// A delayed call, which finishes its task.
pub(crate) struct Promised<F> {
    pub(crate) call: F,
    pub(crate) promise: Promise<()>,
}

impl<C: ?Sized, F: Call<C>> Call<C> for Promised<F> {
    fn call(self, context: &mut C) {
        self.promise.blame(); // Unless it returns.
        self.call.call(context);
        self.promise.fulfil(());
    }

    fn name() -> &'static str {
        F::name()
    }
}

impl<T> Task<T> {
    pub(crate) fn new<C: ?Sized>(engine: &Rc<Engine<C>>, id: Id, outcome: Rc<Outcome<T>>) -> Self {
        Self { engine: Rc::<Engine<C>>::downgrade(engine), id, outcome }
    }

    pub(crate) fn id(&self) -> Id {
        self.id
    }

    /// Drops the work now; or, for the coroutine that is running, when it next suspends.
    ///
    /// Returns `false` if it has finished, was cancelled before, or is a call that has begun.
    pub fn cancel(&self) -> bool {
        self.engine.upgrade().is_some_and(|engine| engine.cancel_job(self.id))
    }

    /// Whether the work has returned, panicked or been dropped.
    pub fn is_finished(&self) -> bool {
        self.outcome.finished.get()
    }
}

impl<T> Future for Task<T> {
    type Output = Result<T, WaitError>;

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        if !self.is_finished() {
            if self.engine.upgrade().is_some_and(|engine| engine.is_polling(self.id)) {
                return Poll::Ready(Err(WaitError::WouldDeadlock));
            }
            self.outcome.waiter.set(Some(context.waker().clone()));
        }
        // Look again: cloning a waker is user code, which might have finished the work.
        if !self.is_finished() {
            return Poll::Pending;
        }
        let result = self.outcome.result.replace(Err(WaitError::Cancelled));
        if let Err(error) = result {
            self.outcome.result.set(Err(error));
        }
        Poll::Ready(result)
    }
}

impl<T> Drop for Task<T> {
    fn drop(&mut self) {
        // The work may outlive the library that the waker came from.
        self.outcome.waiter.set(None);
    }
}

impl<T> fmt::Debug for Task<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Task").field("is_finished", &self.is_finished()).finish_non_exhaustive()
    }
}
