//! Sums the time that work takes, by name.

use std::cell::{Cell, RefCell};
use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::mem;
use std::time::Duration;

use crate::base::SpillVec;
use crate::ready::Identity;
use crate::values::{Key, Profile, ProfileRow};

const MOST_NAMES: usize = 1000;
const SHORTCUTS: usize = 256;

/// A queue's profiler, which most queues never need.
#[derive(Default)]
pub(crate) struct Profiling {
    is_on: Cell<bool>,
    profiler: RefCell<Option<Box<Profiler>>>,
}

impl Profiling {
    #[inline(always)]
    pub(crate) fn is_on(&self) -> bool {
        self.is_on.get()
    }

    pub(crate) fn set_on(&self, is_on: bool) {
        self.is_on.set(is_on);
    }

    #[inline(always)]
    pub(crate) fn start_round(&self) {
        if self.is_on() {
            self.profiler.borrow_mut().iter_mut().for_each(|it| it.start_round());
        }
    }

    #[inline(always)]
    pub(crate) fn record(&self, work: &Identity, scope: &Key, time: Duration) {
        self.profiler.borrow_mut().get_or_insert_default().record(work, scope, time);
    }

    pub(crate) fn take(&self) -> Profile {
        self.profiler.take().map_or_else(Profile::default, |mut it| it.take())
    }
}

#[derive(Default)]
struct Profiler {
    /// At twice `MOST_NAMES`, the cheaper half is merged into `others`.
    rows: SpillVec<NamedTimes>,
    others: Times,
    by_digest: BTreeMap<u64, usize>,
    /// Indexed by the low bits of an address digest.
    shortcuts: Option<Box<[Shortcut; SHORTCUTS]>>,
    round: u32,
}

/// The row of work that ran lately, which spares hashing a type's name for each call.
#[derive(Clone, Copy, Default)]
struct Shortcut {
    address_digest: u64,
    round: u32,
    row: u32,
}

const _: () = assert!(size_of::<[Shortcut; SHORTCUTS]>() <= 4096, "a flush needs no large block");

struct NamedTimes {
    digest: u64,
    name: String,
    location: Option<String>,
    times: Times,
}

#[derive(Default)]
struct Times {
    runs: usize,
    total: Duration,
    longest: Duration,
    /// That of the longest run. `None` before the first.
    scope: Option<Key>,
}

impl Times {
    #[inline(always)]
    fn add(&mut self, runs: usize, total: Duration, longest: Duration, scope: Option<&Key>) {
        self.runs = self.runs.saturating_add(runs);
        self.total = self.total.saturating_add(total);
        if longest > self.longest || self.scope.is_none() {
            (self.longest, self.scope) = (longest, scope.cloned());
        }
    }

    fn into_row(self, name: String, location: Option<String>) -> ProfileRow {
        let Self { runs, total, longest, scope } = self;
        let scope = scope.map_or_else(String::new, |scope| scope.unescaped().to_string());
        ProfileRow { name, scope, location, runs, total, longest }
    }
}

impl Profiler {
    /// Forgets the shortcuts. All the work of a round waits at its start, so within one no address
    /// stands for two names.
    #[inline]
    fn start_round(&mut self) {
        self.round = self.round.wrapping_add(1);
    }

    #[inline(always)]
    fn record(&mut self, work: &Identity, scope: &Key, time: Duration) {
        let index = self.shortcut(work).unwrap_or_else(|| self.add_shortcut(work));
        let row = self.rows.get_mut(index).expect("a shortcut leads to a row");
        row.times.add(1, time, time, Some(scope));
    }

    /// The row of work that has run lately.
    #[inline(always)]
    fn shortcut(&self, work: &Identity) -> Option<usize> {
        let digest = work.address_digest();
        let found = self.shortcuts.as_ref()?[digest as usize % SHORTCUTS];
        (found.address_digest == digest && found.round == self.round).then_some(found.row as usize)
    }

    #[cold]
    #[inline(never)]
    fn add_shortcut(&mut self, work: &Identity) -> usize {
        let (digest, address_digest) = (work.digest(), work.address_digest());
        let row = self.by_digest.get(&digest).copied();
        let row = row.unwrap_or_else(|| self.add_row(digest, work));
        let all = self.shortcuts.get_or_insert_with(|| Box::new([Shortcut::default(); SHORTCUTS]));
        all[address_digest as usize % SHORTCUTS] =
            Shortcut { address_digest, round: self.round, row: row as u32 };
        row
    }

    #[cold]
    fn add_row(&mut self, digest: u64, work: &Identity) -> usize {
        if self.rows.len() == 2 * MOST_NAMES {
            self.keep_the_costliest();
        }
        let (name, location) = (work.name.to_string(), work.origin.describe());
        self.push(NamedTimes { digest, name, location, times: Times::default() })
    }

    fn push(&mut self, row: NamedTimes) -> usize {
        self.by_digest.insert(row.digest, self.rows.len());
        self.rows.push(row);
        self.rows.len() - 1
    }

    /// It sorts in a tree, since a flush must not need a large block.
    fn keep_the_costliest(&mut self) {
        let rank = |at, row: &NamedTimes| (Reverse((row.times.total, row.times.runs)), at);
        let mut ranks = BTreeSet::new();
        ranks.extend((0..self.rows.len()).filter_map(|at| Some(rank(at, self.rows.get(at)?))));
        let Some(first_merged) = ranks.into_iter().nth(MOST_NAMES) else { return };
        self.by_digest.clear();
        for (at, row) in mem::take(&mut self.rows).into_items().enumerate() {
            if rank(at, &row) < first_merged {
                self.push(row);
            } else {
                let Times { runs, total, longest, scope } = row.times;
                self.others.add(runs, total, longest, scope.as_ref());
            }
        }
        // The rows have moved, so the shortcuts must go.
        self.start_round();
    }

    fn take(&mut self) -> Profile {
        self.keep_the_costliest();
        let Self { rows, others, .. } = mem::take(self);
        let others = (others.runs > 0).then(|| others.into_row("(others)".into(), None));
        let rows = rows.into_items().map(|row| row.times.into_row(row.name, row.location));
        let mut rows = Vec::from_iter(rows.chain(others));
        let cost = |row: &ProfileRow| Reverse((row.total, row.runs));
        rows.sort_by(|a, b| (cost(a), &a.name, &a.location).cmp(&(cost(b), &b.name, &b.location)));
        Profile { rows }
    }
}

#[cfg(all(test, not(callqueue_loom)))]
mod tests {
    use super::*;
    use crate::raw::{Name, Origin, Owner};

    #[test]
    fn it_agrees_with_a_map_when_addresses_get_other_names_between_rounds() {
        thread_local!(static LOADED: Cell<&'static str> = const { Cell::new("") });
        let mut random = fastrand::Rng::with_seed(1);
        let (mut profiler, mut oracle) = (Profiler::default(), BTreeMap::new());
        for _ in 0..50 {
            profiler.start_round();
            LOADED.set(random.choice(["old plugin", "new plugin"]).unwrap());
            for _ in 0..200 {
                let name = match random.usize(..3 * SHORTCUTS) {
                    number if number < SHORTCUTS => Name::Type(|| LOADED.get()),
                    number => Name::Given(number.into()),
                };
                let time = Duration::from_nanos(random.u64(..1000));
                let (runs, total, longest): &mut (usize, Duration, Duration) =
                    oracle.entry(name.to_string()).or_default();
                (*runs, *total, *longest) = (*runs + 1, *total + time, time.max(*longest));
                profiler.record(
                    &Identity::call(name, Origin::NOWHERE, Owner::ROOT),
                    &Key::EMPTY,
                    time,
                );
            }
        }
        let rows = profiler.take().rows.into_iter();
        let rows = rows.map(|row| (row.name, (row.runs, row.total, row.longest)));
        assert_eq!(rows.collect::<BTreeMap<_, _>>(), oracle);
    }
}
