//! Reads a coroutine's error. All that is known of its type is that it can be displayed.

use std::any::Any;
use std::error::Error;
use std::fmt::Display;
use std::iter;

use super::{PushError, WaitError};

/// A faulty `source` may lead in a circle.
const MOST_SOURCES: usize = 64;

/// Its text, and those of its causes. anyhow and its like show them for `{:#}`, and a box does not.
pub(crate) fn with_causes(text: &dyn Display, error: &dyn Any) -> String {
    let boxed = (error.downcast_ref::<Box<dyn Error>>().map(|it| it.source()))
        .or_else(|| error.downcast_ref::<Box<dyn Error + Send>>().map(|it| it.source()))
        .or_else(|| error.downcast_ref::<Box<dyn Error + Send + Sync>>().map(|it| it.source()));
    let sources = iter::successors(boxed.flatten(), |&it| it.source()).take(MOST_SOURCES);
    sources.map(|it| it.to_string()).fold(format!("{text:#}"), |message, source| {
        // Some errors show their source themselves.
        if message.contains(&source) { message } else { format!("{message}: {source}") }
    })
}

/// Whether an error is, or was caused by, the end of other work or of its scope.
pub(crate) fn tells_of_a_cancel(message: &str) -> bool {
    [WaitError::Cancelled.to_string(), PushError::Closed.to_string()]
        .iter()
        .any(|it| message.contains(it))
}
