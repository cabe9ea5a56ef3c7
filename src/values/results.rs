//! What a flush or a cancel did.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fmt;

use super::text::OneLine;

/// What a flush did.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Flushed {
    /// The calls it ran and the coroutines it resumed.
    pub calls: usize,
    /// How often the buffers flipped. Work queued during one round runs in the next.
    pub rounds: usize,
    /// Whether it left work that another flush would run now.
    pub remaining: bool,
}

/// What a `clear` or `close` cancelled. Its `Display` is a warning that is ready to log. It gives the
/// eight most numerous names, or all with `{:#}`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Cancelled {
    /// The plain, delayed and keyed calls that were dropped.
    pub calls: usize,
    /// The name of each coroutine that was cancelled.
    pub coroutines: Vec<String>,
    /// The [clean-ups](crate::Co::cleanup) of the cancelled scopes that wait for the context.
    pub cleanups: usize,
    /// Whether a call, coroutine or destructor of the cancelled scopes is on the stack right now.
    /// It is dropped when it returns or next suspends, and its code must stay loaded until then.
    /// It is also true while any of their clean-ups waits.
    pub still_running: bool,
}

impl fmt::Display for Cancelled {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const MOST_NAMED: usize = 8;

        let plural = |count| if count == 1 { "" } else { "s" };
        let (calls, coroutines) = (self.calls, self.coroutines.len());
        write!(f, "cancelled {calls} call{}", plural(calls))?;
        write!(f, " and {coroutines} coroutine{}", plural(coroutines))?;
        let mut counts = BTreeMap::new();
        for name in &self.coroutines {
            *counts.entry(name).or_insert(0_usize) += 1;
        }
        let (mut shown, mut more) = (Vec::from_iter(counts), coroutines);
        if !f.alternate() {
            shown.sort_by_key(|&(_, count)| Reverse(count));
            shown.truncate(MOST_NAMED);
            shown.sort();
        }
        for (place, (name, count)) in shown.into_iter().enumerate() {
            more -= count;
            write!(f, "{} `{}`", if place == 0 { ":" } else { "," }, OneLine(name))?;
            if count > 1 {
                write!(f, " x{count}")?;
            }
        }
        if more > 0 {
            write!(f, " and {more} more")?;
        }
        if self.cleanups > 0 {
            write!(f, "; {} clean-up{} yet to run", self.cleanups, plural(self.cleanups))?;
        } else if self.still_running {
            f.write_str("; some of the work is still running")?;
        }
        Ok(())
    }
}
