//! Counts work on its way into a [`Report`].

use std::borrow::Cow;
use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::time::Duration;

use crate::raw::{CallInfo, Name, Origin};
use crate::values::{CoroutineGroup, Key, PausedScope, Report, Site, WorkLabel};

/// The most rows that a runaway's report takes from one list of work.
const MOST_ROWS: usize = 1000;
/// Several times what counting one piece of work takes.
const TIME_EACH: Duration = Duration::from_micros(8);

#[derive(Default)]
pub(crate) struct Tally {
    sites: BTreeMap<(Cow<'static, str>, Origin), Calls>,
    /// By scope name, name and place.
    coroutines: BTreeMap<(String, String, Origin), usize>,
    /// The calls and coroutines in paused scopes, by scope name.
    paused: BTreeMap<String, (usize, usize)>,
    /// How much work it takes from each list. `None` for all of it.
    share: Option<usize>,
    /// The work that it has taken from the present list, and the rows that it had before.
    taken: usize,
    earlier_rows: usize,
    is_cut_short: bool,
}

struct Calls {
    count: usize,
    bytes: usize,
    /// That of the first.
    scope: Key,
}

impl Tally {
    /// One that takes a small part of `time`, however much work there is. It counts instead of
    /// reading the clock, which is user code.
    pub(crate) fn within(time: Duration) -> Self {
        let share = (time.as_nanos() / TIME_EACH.as_nanos()).try_into().unwrap_or(usize::MAX);
        Self { share: Some(share.max(64)), ..Self::default() }
    }

    /// Each list of work gets a share, so a flood of calls does not hide the coroutines.
    pub(crate) fn start_list(&mut self) {
        (self.taken, self.earlier_rows) = (0, self.rows());
    }

    /// Whether to add the next piece of work in the list.
    pub(crate) fn takes_more(&mut self) -> bool {
        let has_rows_left = self.rows() - self.earlier_rows < MOST_ROWS;
        let takes_more = self.share.is_none_or(|share| self.taken < share && has_rows_left);
        self.taken += 1;
        self.is_cut_short |= !takes_more;
        takes_more
    }

    fn rows(&self) -> usize {
        self.sites.len() + self.coroutines.len()
    }

    pub(crate) fn add_paused(&mut self, scope: &Key, is_coroutine: bool) {
        let (calls, coroutines) = self.paused.entry(scope.unescaped().to_string()).or_default();
        *if is_coroutine { coroutines } else { calls } += 1;
    }

    pub(crate) fn add_call(&mut self, call: CallInfo, scope: impl FnOnce() -> Key) {
        let name = match call.name {
            Name::Type(name) => name().into(),
            Name::Given(key) => key.unescaped().to_string().into(),
        };
        let site = self.sites.entry((name, call.origin));
        let calls = site.or_insert_with(|| Calls { count: 0, bytes: 0, scope: scope() });
        calls.count += 1;
        calls.bytes += call.bytes;
    }

    pub(crate) fn add_coroutine(&mut self, scope: &Key, name: &Key, origin: Origin) {
        *self
            .coroutines
            .entry((scope.unescaped().to_string(), name.unescaped().to_string(), origin))
            .or_default() += 1;
    }

    pub(crate) fn by_size(self) -> Report {
        self.sorted_by(|site| (site.bytes, site.calls)).0
    }

    /// Also gives the most numerous work.
    pub(crate) fn by_count(self) -> (Option<WorkLabel>, Report) {
        let (report, first_scope) = self.sorted_by(|site| (site.calls, site.bytes));
        let busiest = report.busiest().map(|(label, _)| match first_scope {
            Some(scope) if !label.is_coroutine => {
                WorkLabel { scope: scope.unescaped().to_string(), ..label }
            }
            _ => label,
        });
        (busiest, report)
    }

    /// Also gives a scope of the first site.
    fn sorted_by(self, weight: fn(&Site) -> (usize, usize)) -> (Report, Option<Key>) {
        let mut sites = Vec::from_iter(self.sites.into_iter().map(|((name, origin), calls)| {
            let Calls { count, bytes, scope } = calls;
            (Site { name: name.into(), location: origin.describe(), calls: count, bytes }, scope)
        }));
        sites.sort_by_key(|(site, _)| Reverse(weight(site)));
        let first_scope = sites.first().map(|(_, scope)| scope.clone());
        let groups = self.coroutines.into_iter();
        let mut coroutines = Vec::from_iter(groups.map(|((scope, name, origin), count)| {
            CoroutineGroup { location: origin.describe(), scope, name, count }
        }));
        coroutines.sort_by_key(|group| Reverse(group.count));
        let scopes = self.paused.into_iter();
        let mut paused = Vec::from_iter(scopes.map(|(name, (calls, coroutines))| PausedScope {
            name,
            calls,
            coroutines,
        }));
        paused.sort_by_key(|scope| Reverse(scope.calls + scope.coroutines));
        let sites = sites.into_iter().map(|(site, _)| site).collect();
        (Report { sites, coroutines, paused, is_cut_short: self.is_cut_short }, first_scope)
    }
}
