use std::any::Any;
use std::error::Error;
use std::fmt;
use std::panic::AssertUnwindSafe;
use std::sync::{Mutex, PoisonError};

use super::WorkLabel;
use super::text::OneLine;

/// What the host wants to keep of an error, beyond its text.
type Detail = Option<Box<dyn Any + Send + Sync>>;

/// A panic, or a coroutine's [error that nobody took](crate::Outcome), with the work that it came
/// from. Its `Display` is a line that is ready to log.
///
/// [`CallQueue::on_failure`](crate::CallQueue::on_failure) receives these.
#[non_exhaustive]
pub struct Failure {
    /// The work that failed.
    pub work: WorkLabel,
    /// The panic's message, or the error's text with its causes, as `{:#}` gives them. It keeps any line breaks.
    pub message: String,
    /// The mutex is never locked. It only makes the payload `Sync`.
    panic: Option<Mutex<Box<dyn Any + Send>>>,
    detail: AssertUnwindSafe<Detail>,
}

impl Failure {
    pub(crate) fn of_error(work: WorkLabel, message: String, detail: Detail) -> Self {
        Self { work, message, panic: None, detail: AssertUnwindSafe(detail) }
    }

    pub(crate) fn of_panic(work: WorkLabel, payload: Box<dyn Any + Send>) -> Self {
        let text = payload.downcast_ref::<String>().map(String::as_str);
        let message = text.or(payload.downcast_ref().copied()).unwrap_or("(no message)").into();
        Self { work, message, panic: Some(Mutex::new(payload)), detail: AssertUnwindSafe(None) }
    }

    /// Gives the panic's payload, and keeps one that holds no code of the work.
    pub(crate) fn replace_payload_with_message(&mut self) -> impl Sized + use<> {
        self.panic.replace(Mutex::new(Box::new(self.message.clone())))
    }

    /// False for an error that a coroutine returned.
    pub fn is_panic(&self) -> bool {
        self.panic.is_some()
    }
}

/// # For engines and integrations
impl Failure {
    /// Takes what [`inspect_errors`](crate::CallQueue::inspect_errors) kept of the error.
    pub fn take_detail(&mut self) -> Option<Box<dyn Any + Send + Sync>> {
        self.detail.take()
    }

    /// The panic's payload, to downcast it or to pass it to [`std::panic::resume_unwind`].
    pub fn into_panic(self) -> Option<Box<dyn Any + Send>> {
        Some(self.panic?.into_inner().unwrap_or_else(PoisonError::into_inner))
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let verb = if self.is_panic() { "panicked" } else { "failed" };
        write!(f, "{} {verb}: {}", self.work, OneLine(&self.message))
    }
}

impl fmt::Debug for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Failure")
            .field("work", &self.work)
            .field("message", &self.message)
            .field("is_panic", &self.is_panic())
            .finish()
    }
}

impl Error for Failure {}
