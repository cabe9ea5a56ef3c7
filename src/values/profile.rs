use std::fmt;
use std::time::Duration;

use super::text::{OneLine, write_rows};

/// Where the flushes' time went, from [`CallQueue::take_profile`](crate::CallQueue::take_profile).
/// Its `Display` is a table of the first 20 rows, or of all with `{:#}`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Profile {
    /// Costliest first. Beyond 1,000 names, the cheapest share a row called `(others)`. A name
    /// that runs again after it has been merged into that starts a new row.
    pub rows: Vec<ProfileRow>,
}

/// The calls or resumes of one name, over all scopes.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ProfileRow {
    /// The name that the work was given, or else its closure's type name.
    pub name: String,
    /// The name of the scope of its longest run. Empty for the queue itself.
    pub scope: String,
    /// The `file:line` of a call's push or a coroutine's `spawn`, with the `track-location` feature.
    pub location: Option<String>,
    /// How many calls or resumes there were.
    pub runs: usize,
    /// The wall time that they took together.
    pub total: Duration,
    /// The wall time of the slowest.
    pub longest: Duration,
}

impl fmt::Display for Profile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:>9} {:>9} {:>9}  work", "total", "longest", "runs")?;
        write_rows(f, (&self.rows, "names"), |f, row| {
            let ProfileRow { name, scope, location, runs, total, longest } = row;
            write!(f, "{total:>9.1?} {longest:>9.1?} {runs:>9}  `{}`", OneLine(name))?;
            location.iter().try_for_each(|location| write!(f, " at {}", OneLine(location)))?;
            if scope.is_empty() { Ok(()) } else { write!(f, ", longest in `{}`", OneLine(scope)) }
        })
    }
}
