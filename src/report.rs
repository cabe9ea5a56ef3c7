use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fmt;

use crate::Key;
use crate::call::{Calls, Origin};

/// The queue's memory, in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Memory {
    /// What pending work takes. Plain calls count in whole pages.
    pub in_use: usize,
    /// What the queue holds from the allocator: `in_use`, plus idle memory kept for reuse.
    pub reserved: usize,
    /// The highest that `in_use` has been.
    pub peak: usize,
    /// [`Config::max_bytes`](crate::Config::max_bytes), which `reserved` never exceeds.
    pub limit: usize,
}

/// The pending work, grouped by where it came from. Its `Display` is a table.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Report {
    /// Plain, delayed and keyed calls, biggest first.
    pub sites: Vec<Site>,
    /// Coroutines, most numerous first.
    pub coroutines: Vec<CoroutineGroup>,
}

/// The waiting calls of one closure type.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Site {
    /// The closure's type name, which includes the function that made it.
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
    /// How many there are.
    pub count: usize,
}

impl Site {
    pub(crate) fn label(&self) -> String {
        match &self.location {
            Some(location) => format!("`{}` at {location}", self.name),
            None => format!("`{}`", self.name),
        }
    }
}

impl CoroutineGroup {
    pub(crate) fn label(&self) -> String {
        match self.scope.as_str() {
            "" => format!("coroutine `{}`", self.name),
            scope => format!("coroutine `{}` in `{scope}`", self.name),
        }
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:>9} {:>11}  work", "count", "bytes")?;
        for site in &self.sites {
            write!(f, "\n{:>9} {:>11}  {}", site.calls, site.bytes, site.label())?;
        }
        for group in &self.coroutines {
            write!(f, "\n{:>9} {:>11}  {}", group.count, "", group.label())?;
        }
        Ok(())
    }
}

/// Counts work on its way into a [`Report`].
#[derive(Default)]
pub(crate) struct Census {
    /// Calls and bytes.
    sites: BTreeMap<(&'static str, Origin), (usize, usize)>,
    /// By scope name and name.
    coroutines: BTreeMap<(String, String), usize>,
}

impl Census {
    pub(crate) fn add_calls(&mut self, calls: Calls) {
        let (count, bytes) = self.sites.entry(((calls.name)(), calls.origin)).or_default();
        *count += calls.count;
        *bytes += calls.bytes;
    }

    pub(crate) fn add_coroutine(&mut self, scope: &Key, name: &Key) {
        *self.coroutines.entry((scope.to_string(), name.to_string())).or_default() += 1;
    }

    pub(crate) fn by_size(self) -> Report {
        self.sorted_by(|site| (site.bytes, site.calls))
    }

    pub(crate) fn by_count(self) -> Report {
        self.sorted_by(|site| (site.calls, site.bytes))
    }

    fn sorted_by(self, weight: fn(&Site) -> (usize, usize)) -> Report {
        let mut report = Report::default();
        for ((name, origin), (calls, bytes)) in self.sites {
            report.sites.push(Site {
                name: name.into(),
                location: origin.describe(),
                calls,
                bytes,
            });
        }
        for ((scope, name), count) in self.coroutines {
            report.coroutines.push(CoroutineGroup { scope, name, count });
        }
        report.sites.sort_by_key(|site| Reverse(weight(site)));
        report.coroutines.sort_by_key(|group| Reverse(group.count));
        report
    }
}
