//! Sums the time that work takes, by name.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::mem;
use std::time::Duration;

use crate::profile::{Profile, ProfileRow};
use crate::raw::Origin;
use crate::work::Identity;

const MOST_NAMES: usize = 1000;

#[derive(Default)]
pub(crate) struct Profiler {
    /// By the digest of their name and location. A tree needs no large allocation.
    rows: BTreeMap<u64, ProfileRow>,
    /// Stands for the names that came too late to get a row.
    others: Option<ProfileRow>,
}

fn new_row(name: String, location: Option<String>) -> ProfileRow {
    ProfileRow { name, location, runs: 0, total: Duration::ZERO, longest: Duration::ZERO }
}

impl Profiler {
    #[inline]
    pub(crate) fn record(&mut self, work: &Identity, time: Duration) {
        let digest = work.digest();
        let row = match self.rows.get_mut(&digest) {
            Some(row) => row,
            None => self.add_row(digest, work),
        };
        row.runs = row.runs.saturating_add(1);
        row.total = row.total.saturating_add(time);
        row.longest = row.longest.max(time);
    }

    #[cold]
    fn add_row(&mut self, digest: u64, work: &Identity) -> &mut ProfileRow {
        if self.rows.len() == MOST_NAMES {
            return self.others.get_or_insert_with(|| new_row("(others)".into(), None));
        }
        let row = new_row(work.name.to_string(), work.origin.and_then(Origin::describe));
        self.rows.entry(digest).or_insert(row)
    }

    pub(crate) fn take(&mut self) -> Profile {
        let Self { rows, others } = mem::take(self);
        let mut rows = Vec::from_iter(rows.into_values().chain(others));
        let cost = |row: &ProfileRow| Reverse((row.total, row.runs));
        rows.sort_by(|a, b| (cost(a), &a.name, &a.location).cmp(&(cost(b), &b.name, &b.location)));
        Profile { rows }
    }
}
