//! Hands failures to Bevy's error handler.

use std::any::Any;
use std::cell::RefCell;
use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use bevy_ecs::error::ErrorContext;
use bevy_ecs::prelude::*;
use callqueue::{Failure, Key, Runaway};

use crate::output::CoroutineOutput;
use crate::owner::Owner;

/// Calls the error handler. `?` gives every error [`Severity::Panic`], on which the default handler
/// ends the game, so that is lowered to [`Severity::Error`].
///
/// Bevy keeps `name` only with its `debug` feature, so `error` must name the work too.
#[cold]
pub(crate) fn report(world: &World, name: String, error: BevyError) {
    let severity = error.severity().min(Severity::Error);
    let context = ErrorContext::Command { name: name.into() };
    world.fallback_error_handler()(error.with_severity(severity), context);
}

/// Bevy adds context to a `Result`, and has no method for it on the error itself.
pub(crate) fn with_context(error: BevyError, context: String) -> BevyError {
    Err::<(), _>(error).context(context).expect_err("it was made as an error")
}

/// The work that an error is about.
pub(crate) enum Work<'a> {
    /// With the type name of its command.
    Call(&'static str),
    Coroutine(&'a Key),
}

impl Work<'_> {
    /// Reports an error that the work returned, or the reason why it was refused.
    #[cold]
    pub(crate) fn report(self, world: &World, owner: Owner, outcome: &str, error: BevyError) {
        let kind = match self {
            Self::Call(_) => "call",
            Self::Coroutine(_) => "coroutine",
        };
        let context = format!("{kind} `{self}` in `{}` {outcome}", owner.label(world));
        report(world, self.to_string(), with_context(error, context));
    }
}

impl fmt::Display for Work<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Call(name) => name.fmt(f),
            Self::Coroutine(name) => name.fmt(f),
        }
    }
}

/// A panic of the error handler, on its way through the call whose error it was given.
struct HandlerPanic(Box<dyn Any + Send>);

/// Reports an error from inside its call. The queue would take a panic of the handler for a second
/// failure of that call, so it is marked for [`report_failure`] to pass on.
#[cold]
pub(crate) fn report_own_error(world: &World, owner: Owner, name: &'static str, error: BevyError) {
    let report = || Work::Call(name).report(world, owner, "failed", error);
    if let Err(payload) = catch_unwind(AssertUnwindSafe(report)) {
        resume_unwind(Box::new(HandlerPanic(payload)));
    }
}

/// The error of a coroutine that came through `Commands`. That has no `Task` to take it, so the
/// handler can have the error itself, with its type.
pub(crate) struct Returned(RefCell<Option<BevyError>>);

impl Returned {
    pub(crate) fn from_output<M>(output: impl CoroutineOutput<M>) -> Result<(), Self> {
        output.into_error().map_or(Ok(()), |error| Err(Self(RefCell::new(Some(error)))))
    }
}

impl fmt::Display for Returned {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.borrow().iter().try_for_each(|error| error.fmt(f))
    }
}

/// Gives the [`BevyError`] that is to be reported for a coroutine's error, where its text would not do.
pub(crate) fn keep_bevy_error(error: &dyn Any) -> Option<Box<dyn Any + Send + Sync>> {
    let kept = match error.downcast_ref::<BevyError>() {
        Some(error) => BevyError::new(error.severity(), error.to_string().trim_end()),
        None => error.downcast_ref::<Returned>()?.0.take()?,
    };
    Some(Box::new(kept))
}

pub(crate) fn report_failure(world: &mut World, mut failure: Failure) {
    unwrap_name(&mut failure.work.name);
    let name = failure.work.name.clone();
    if let Some(Ok(error)) = failure.take_detail().map(|detail| detail.downcast()) {
        return report(world, name, with_context(*error, format!("{} failed", failure.work)));
    }
    let text = failure.to_string();
    match failure.into_panic().map(|payload| payload.downcast::<HandlerPanic>()) {
        Some(Ok(handler)) => resume_unwind(handler.0),
        _ => report(world, name, text.into()),
    }
}

pub(crate) fn report_runaway(world: &World, mut runaway: Runaway) {
    runaway.culprits.iter_mut().for_each(|culprit| unwrap_name(&mut culprit.name));
    runaway.report.sites.iter_mut().for_each(|site| unwrap_name(&mut site.name));
    let name = runaway.culprits.first().map_or("runaway", |culprit| &culprit.name);
    report(world, name.into(), runaway.into());
}

/// Turns `bevy_callqueue::work::wrap_command<game::Save>::{{closure}}` into `game::Save`, and leaves
/// other names as they are.
pub(crate) fn unwrap_name(name: &mut String) {
    if name.starts_with("bevy_callqueue::work::wrap_")
        && let (Some(open), Some(close)) = (name.find('<'), name.rfind('>'))
        && let Some(command) = name.get(open + 1..close)
    {
        *name = command.into();
    }
}

/// Runs something that may drop work, and reports a destructor's panic. Left to unwind from a
/// component hook, that would leave the entity half despawned.
pub(crate) fn catch_drop_panic<T>(
    world: &World,
    owner: Owner,
    action: impl FnOnce() -> T,
) -> Option<T> {
    // callqueue drops the rest of the cancelled work, and is in order again, before a panic goes on.
    catch_unwind(AssertUnwindSafe(action))
        .map_err(|payload| report_drop_panic(world, owner, payload))
        .ok()
}

#[cold]
fn report_drop_panic(world: &World, owner: Owner, payload: Box<dyn Any + Send>) {
    let text = match payload.downcast_ref::<String>() {
        Some(text) => text,
        None => payload.downcast_ref::<&str>().copied().unwrap_or("(not a string)"),
    };
    let owner = owner.label(world);
    let message = format!("work in `{owner}` panicked as it was dropped: {text}");
    report(world, owner, message.into());
}
