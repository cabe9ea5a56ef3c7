//! Hands failures to Bevy's error handler.

use std::any::Any;
use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};

use bevy_ecs::error::ErrorContext;
use bevy_ecs::prelude::*;
use callqueue::{Failure, Key, Runaway};

use crate::owner::Owner;
use crate::work::unwrap_name;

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
        // Bevy adds context to a `Result`, and has no method for it on the error itself.
        if let Err(error) = Err::<(), _>(error).context(context) {
            report(world, self.to_string(), error);
        }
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

pub(crate) fn report_failure(world: &mut World, mut failure: Failure) {
    unwrap_name(&mut failure.work.name);
    report(world, failure.work.name.clone(), failure.into());
    // A panic skips the wrapper that would have applied the work's commands.
    world.flush();
}

pub(crate) fn report_runaway(world: &World, mut runaway: Runaway) {
    runaway.culprits.iter_mut().for_each(|culprit| unwrap_name(&mut culprit.name));
    runaway.report.sites.iter_mut().for_each(|site| unwrap_name(&mut site.name));
    let name = runaway.culprits.first().map_or("runaway", |culprit| &culprit.name);
    report(world, name.into(), runaway.into());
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
