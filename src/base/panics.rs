//! Finishing a clean-up although the user code in it panics.

use std::any::Any;
use std::panic::{self, AssertUnwindSafe};
use std::{mem, thread};

/// Holds back the first panic of a series of steps until all of them have run.
#[derive(Default)]
#[must_use = "call `resume`, or the panic is lost"]
pub(crate) struct FirstPanic(Option<Box<dyn Any + Send>>);

impl FirstPanic {
    /// Runs `step`. Gives `None` if it panicked.
    #[inline]
    pub(crate) fn catch<R>(&mut self, step: impl FnOnce() -> R) -> Option<R> {
        panic::catch_unwind(AssertUnwindSafe(step)).map_err(|payload| self.keep(payload)).ok()
    }

    #[cold]
    pub(crate) fn keep(&mut self, payload: Box<dyn Any + Send>) {
        match self.0 {
            None => self.0 = Some(payload),
            Some(_) => discard(payload),
        }
    }

    /// Lets the panic go on, unless an earlier one is unwinding: a second would abort.
    #[inline(always)]
    pub(crate) fn resume(self) {
        #[cold]
        fn resume(payload: Box<dyn Any + Send>) {
            if thread::panicking() { discard(payload) } else { panic::resume_unwind(payload) }
        }
        if let Some(payload) = self.0 {
            resume(payload);
        }
    }

    /// Lets the panic go on in any case, as that of a plain call would.
    #[inline]
    pub(crate) fn resume_always(self) {
        if let Some(payload) = self.0 {
            panic::resume_unwind(payload);
        }
    }

    pub(crate) fn into_result(self) -> thread::Result<()> {
        self.0.map_or(Ok(()), Err)
    }

    /// Runs a step whose panic is of no interest.
    #[inline]
    pub(crate) fn ignore(step: impl FnOnce()) {
        panic::catch_unwind(AssertUnwindSafe(step)).unwrap_or_else(discard);
    }
}

/// A payload is user data too, and its destructor may panic with another such payload.
fn discard(payload: Box<dyn Any + Send>) {
    if let Err(next) = panic::catch_unwind(AssertUnwindSafe(|| drop(payload))) {
        mem::forget(next);
    }
}
