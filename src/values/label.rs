use std::fmt;

use super::text::OneLine;

/// Names a call or a coroutine, in a [`Failure`](crate::Failure) or among the culprits of a
/// [`Runaway`](crate::Runaway). Its `Display` reads "coroutine \`patrol\` in \`guard\`".
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct WorkLabel {
    /// The name that it was given, or else its closure's type name.
    pub name: String,
    /// The name of its scope. Empty for the queue itself.
    pub scope: String,
    /// The `file:line` of a call's push or a coroutine's `spawn`, with the `track-location` feature.
    pub location: Option<String>,
    /// False for a call of any kind.
    pub is_coroutine: bool,
}

impl fmt::Display for WorkLabel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{}`{}`",
            if self.is_coroutine { "coroutine " } else { "" },
            OneLine(&self.name)
        )?;
        if !self.scope.is_empty() {
            write!(f, " in `{}`", OneLine(&self.scope))?;
        }
        self.location.iter().try_for_each(|location| write!(f, " at {}", OneLine(location)))
    }
}
