//! Sums the time that work takes, by name.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::mem;
use std::time::Duration;

use crate::base::SpillVec;
use crate::raw::Origin;
use crate::ready::Identity;
use crate::values::{Profile, ProfileRow};

const MOST_NAMES: usize = 1000;
const SHORTCUTS: usize = 256;

#[derive(Default)]
pub(crate) struct Profiler {
    /// The row after the first `MOST_NAMES` stands for the names that came too late.
    rows: SpillVec<ProfileRow>,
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

fn new_row(name: String, location: Option<String>) -> ProfileRow {
    ProfileRow { name, location, runs: 0, total: Duration::ZERO, longest: Duration::ZERO }
}

impl Profiler {
    /// Forgets the shortcuts. All the work of a round waits at its start, so within one no address
    /// stands for two names.
    #[inline]
    pub(crate) fn start_round(&mut self) {
        self.round = self.round.wrapping_add(1);
    }

    #[inline(always)]
    pub(crate) fn record(&mut self, work: &Identity, time: Duration) {
        let index = self.shortcut(work).unwrap_or_else(|| self.add_shortcut(work));
        let row = self.rows.get_mut(index).expect("a row stays until the profile is taken");
        row.runs = row.runs.saturating_add(1);
        row.total = row.total.saturating_add(time);
        row.longest = row.longest.max(time);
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
        if self.rows.len() < MOST_NAMES {
            self.by_digest.insert(digest, self.rows.len());
            self.rows.push(new_row(work.name.to_string(), work.origin.and_then(Origin::describe)));
        } else if self.rows.len() == MOST_NAMES {
            self.rows.push(new_row("(others)".into(), None));
        }
        self.rows.len() - 1
    }

    pub(crate) fn take(&mut self) -> Profile {
        let mut rows = Vec::from_iter(mem::take(self).rows.into_items());
        let cost = |row: &ProfileRow| Reverse((row.total, row.runs));
        rows.sort_by(|a, b| (cost(a), &a.name, &a.location).cmp(&(cost(b), &b.name, &b.location)));
        Profile { rows }
    }
}

#[cfg(all(test, not(callqueue_loom)))]
mod tests {
    use std::cell::Cell;

    use super::*;
    use crate::raw::{Name, Owner};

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
                profiler.record(&Identity { name, origin: None, owner: Owner::ROOT }, time);
            }
        }
        let rows = profiler.take().rows.into_iter();
        let rows = rows.map(|row| (row.name, (row.runs, row.total, row.longest)));
        assert_eq!(rows.collect::<BTreeMap<_, _>>(), oracle);
    }
}
