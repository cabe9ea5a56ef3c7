use std::fmt;

use super::WorkLabel;
use super::text::{OneLine, write_rows};

/// The queue's memory, in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Memory {
    /// What pending work takes. Plain calls count in whole pages.
    pub in_use: usize,
    /// What the queue holds from the allocator: `in_use`, plus idle memory kept for reuse.
    pub reserved: usize,
    /// The highest that `in_use` has been, counting the page that a flush keeps for the next push.
    pub peak: usize,
    /// [`Config::max_bytes`](crate::Config::max_bytes), which `reserved` never exceeds.
    pub limit: usize,
}

/// The pending work, grouped by where it came from. Its `Display` is a table of the first 20
/// rows of each kind, or of all with `{:#}`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Report {
    /// Calls of every kind, biggest first.
    pub sites: Vec<Site>,
    /// Coroutines, most numerous first.
    pub coroutines: Vec<CoroutineGroup>,
    /// The paused scopes that have some of that work, those with the most first.
    pub paused: Vec<PausedScope>,
    /// Whether it counts only the front of the work, as that of a [`Runaway`](crate::Runaway) may.
    pub is_cut_short: bool,
}

/// The waiting calls of one name.
///
/// All the closures of a function have one type name, and so share a site. To tell them apart, use
/// [`push_named`](crate::Deferrer::push_named) or the `track-location` feature.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Site {
    /// The name that they were given, or else the closure's type name, which includes the function
    /// that made it.
    pub name: String,
    /// The `file:line` of the push, with the `track-location` feature.
    pub location: Option<String>,
    /// How many wait.
    pub calls: usize,
    /// What they take in the queue.
    pub bytes: usize,
}

/// The coroutines of one name, in scopes of one name.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct CoroutineGroup {
    /// The name of their scope. Empty for the queue itself.
    pub scope: String,
    /// The name they were started under.
    pub name: String,
    /// The `file:line` of their `spawn`, with the `track-location` feature.
    pub location: Option<String>,
    /// How many there are.
    pub count: usize,
}

/// The work of the paused scopes of one name. A pause may be their own, or inherited.
///
/// ```
/// let queue = callqueue::CallQueue::<()>::new();
/// let cave = queue.scope("cave");
/// cave.set_paused(true);
/// for _frame in 0..100 {
///     cave.push_after(std::time::Duration::from_secs(1), |_| ())?;
/// }
/// let piled_up = &queue.report().paused[0];
/// assert_eq!((piled_up.name.as_str(), piled_up.calls), ("cave", 100));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct PausedScope {
    /// Empty for the queue itself.
    pub name: String,
    /// How many calls of any kind wait in them.
    pub calls: usize,
    /// How many coroutines they have.
    pub coroutines: usize,
}

impl Site {
    fn label(&self) -> WorkLabel {
        let (name, location) = (self.name.clone(), self.location.clone());
        WorkLabel { name, scope: String::new(), location, is_coroutine: false }
    }
}

impl CoroutineGroup {
    fn label(&self) -> WorkLabel {
        let (name, scope) = (self.name.clone(), self.scope.clone());
        WorkLabel { name, scope, location: self.location.clone(), is_coroutine: true }
    }
}

impl Report {
    /// The most numerous work and its number, if the sites are sorted by number.
    pub(crate) fn busiest(&self) -> Option<(WorkLabel, usize)> {
        let site = self.sites.first().map(|site| (site.label(), site.calls));
        let group = self.coroutines.first().map(|group| (group.label(), group.count));
        // Of two equals, this gives the later.
        group.into_iter().chain(site).max_by_key(|&(_, count)| count)
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:>9} {:>11}  work", "count", "bytes")?;
        write_rows(f, (&self.sites, "names of calls"), |f, site| {
            write!(f, "{:>9} {:>11}  {}", site.calls, site.bytes, site.label())
        })?;
        write_rows(f, (&self.coroutines, "groups of coroutines"), |f, group| {
            write!(f, "{:>9} {:>11}  {}", group.count, "", group.label())
        })?;
        write_rows(f, (&self.paused, "paused scopes"), |f, scope| {
            write!(f, "{:>9} {:>11}  of these wait in ", scope.calls + scope.coroutines, "")?;
            match scope.name.as_str() {
                "" => f.write_str("the queue itself, which is paused"),
                name => write!(f, "`{}`, which is paused", OneLine(name)),
            }
        })?;
        if self.is_cut_short {
            write!(f, "\n{:>9} cut short: more work waits, which `report` lists", "...")?;
        }
        Ok(())
    }
}
