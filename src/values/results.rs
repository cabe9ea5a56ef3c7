//! What a flush or a cancel did.

use std::collections::BTreeMap;
use std::fmt;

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

/// What a `clear` or `close` cancelled. Its `Display` is a warning that is ready to log.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Cancelled {
    /// The plain, delayed and keyed calls that were dropped.
    pub calls: usize,
    /// The name of each coroutine that was cancelled.
    pub coroutines: Vec<String>,
    /// Whether a call, coroutine or destructor of the cancelled scopes is on the stack right now.
    /// It is dropped when it returns or next suspends, and its code must stay loaded until then.
    pub still_running: bool,
}

impl fmt::Display for Cancelled {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let plural = |count| if count == 1 { "" } else { "s" };
        let (calls, coroutines) = (self.calls, self.coroutines.len());
        write!(f, "cancelled {calls} call{}", plural(calls))?;
        write!(f, " and {coroutines} coroutine{}", plural(coroutines))?;
        let mut counts = BTreeMap::new();
        for name in &self.coroutines {
            *counts.entry(name).or_insert(0_usize) += 1;
        }
        for (place, (name, count)) in counts.into_iter().enumerate() {
            write!(f, "{} `{name}`", if place == 0 { ":" } else { "," })?;
            if count > 1 {
                write!(f, " x{count}")?;
            }
        }
        if self.still_running {
            f.write_str("; some of the work is still running")?;
        }
        Ok(())
    }
}
