//! Counts work on its way into a [`Report`].

use std::borrow::Cow;
use std::cmp::Reverse;
use std::collections::BTreeMap;

use crate::raw::{CallInfo, Name, Origin};
use crate::values::{CoroutineGroup, Key, Report, Site, WorkLabel};

#[derive(Default)]
pub(crate) struct Tally {
    sites: BTreeMap<(Cow<'static, str>, Origin), Calls>,
    /// By scope name and name.
    coroutines: BTreeMap<(String, String), usize>,
}

struct Calls {
    count: usize,
    bytes: usize,
    /// That of the first.
    scope: Key,
}

impl Tally {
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

    pub(crate) fn add_coroutine(&mut self, scope: &Key, name: &Key) {
        *self
            .coroutines
            .entry((scope.unescaped().to_string(), name.unescaped().to_string()))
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
        let mut coroutines = Vec::from_iter(groups.map(|((scope, name), count)| CoroutineGroup {
            scope,
            name,
            count,
        }));
        coroutines.sort_by_key(|group| Reverse(group.count));
        (
            Report { sites: sites.into_iter().map(|(site, _)| site).collect(), coroutines },
            first_scope,
        )
    }
}
