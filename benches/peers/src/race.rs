//! Times contestants in turns, so that noise hits them all alike.

use std::time::{Duration, Instant};

use crate::harness::{SINKS, Sink, percentile, timed};
use crate::table::{Benchmark, Reading, Row};
use crate::versions::{NAMES, over_earlier};

const TURNS: usize = 31;
const TURN: Duration = Duration::from_millis(10);
const CHECKED_RUNS: usize = 3;
const UNTIMED_ITEMS: u64 = 50_000;

pub const TABLE: &str = "peers";
pub const FLOOR: &str = "typed Vec (floor)";

type Run = Box<dyn FnMut()>;

pub struct Contestant {
    name: &'static str,
    set_up: Box<dyn FnOnce() -> Run>,
}

/// `set_up` gives the work to time. It is called only if this contestant is to run.
pub fn contestant<R: FnMut() + 'static>(
    name: &'static str,
    set_up: impl FnOnce() -> R + 'static,
) -> Contestant {
    Contestant { name, set_up: Box::new(|| Box::new(set_up())) }
}

pub struct Race {
    pub work: String,
    /// How many items one run of a contestant handles.
    items: u64,
    /// The fraction by which the contestants' work may differ.
    tolerance: f64,
    versions: usize,
    /// The versions of callqueue come first, and then the peers.
    contestants: Vec<Contestant>,
}

pub fn race(
    work: impl Into<String>,
    items: u64,
    ours: Vec<Contestant>,
    peers: Vec<Contestant>,
) -> Race {
    let versions = ours.len();
    let contestants = ours.into_iter().chain(peers).collect();
    Race { work: work.into(), items, tolerance: 0.0, versions, contestants }
}

impl Race {
    /// Accepts contestants whose work is the same only on average.
    pub fn with_tolerance(self, tolerance: f64) -> Self {
        Self { tolerance, ..self }
    }

    /// `present` gets the median nanoseconds per item of today's callqueue and then of each peer.
    pub fn run(self, present: fn(&[(&'static str, f64)]) -> Vec<String>) -> Reading {
        let (names, mut runs): (Vec<_>, Vec<_>) =
            self.contestants.into_iter().map(|entry| (entry.name, (entry.set_up)())).unzip();
        check_same_work(&self.work, self.tolerance, &names, &mut runs);
        let repeats: Vec<_> = runs.iter_mut().map(runs_in_a_turn).collect();
        let mut samples = vec![Vec::new(); runs.len()];
        let mut order: Vec<_> = (0..runs.len()).collect();
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..TURNS {
            // A turn's time depends on who ran before it, by a third in some rows with threads.
            random.shuffle(&mut order);
            for &next in &order {
                let time = timed(|| (0..repeats[next]).for_each(|_| runs[next]()));
                samples[next].push(time / (repeats[next] * self.items) as f64);
            }
        }
        let medians: Vec<_> = samples.iter_mut().map(|times| percentile(times, 50.0)).collect();
        let over_earlier = over_earlier(&medians[..self.versions]);
        let mut times: Vec<_> = names.into_iter().zip(medians).collect();
        times.retain(|&(name, _)| name != NAMES[1]);
        Reading { cells: present(&times), over_earlier }
    }
}

fn runs_in_a_turn(run: &mut Run) -> u64 {
    let (start, mut runs) = (Instant::now(), 0);
    while start.elapsed() < TURN {
        run();
        runs += 1;
    }
    runs
}

/// This comes before the timing, while all contestants are at the same point of their load.
fn check_same_work(work: &str, tolerance: f64, names: &[&str], runs: &mut [Run]) {
    let total = || SINKS.iter().map(Sink::total).fold(0, u64::wrapping_add);
    for _ in 0..CHECKED_RUNS {
        let mut expected = None;
        for (name, run) in names.iter().zip(&mut *runs) {
            let before = total();
            run();
            let added = total().wrapping_sub(before);
            let expected = *expected.get_or_insert(added);
            let is_same = added.abs_diff(expected) as f64 <= expected as f64 * tolerance;
            assert!(is_same, "{name} added {added} and not {expected} in: {work}");
        }
    }
}

/// The table of how many times as fast as the fastest peer callqueue is.
pub fn benchmark(races: impl Iterator<Item = Race>) -> Benchmark {
    fn present(times: &[(&str, f64)]) -> Vec<String> {
        let (ours, others) = (times[0].1, &times[1..]);
        let peers = others.iter().filter(|(name, _)| *name != FLOOR);
        let fastest = peers.map(|&(_, time)| time).fold(f64::INFINITY, f64::min);
        let others: Vec<_> = others.iter().map(|(name, ns)| format!("`{name}` {ns:.1}")).collect();
        vec![format!("{:.2}x", fastest / ours), format!("{ours:.1}"), others.join(", ")]
    }
    let rows = races.map(|race| Row::Race(race, present)).collect();
    Benchmark { name: TABLE, columns: &["Work", "Ratio", "callqueue, ns", "Peers, ns"], rows }
}

/// Runs the contestant called `name` in each race that has one, without timing it. Prints the
/// number of items and the name of each row.
pub fn run_only(benchmarks: Vec<Benchmark>, name: &str, runs: Option<u64>) -> Result<(), String> {
    let mut found = false;
    for row in benchmarks.into_iter().flat_map(|benchmark| benchmark.rows) {
        let Row::Race(race, _) = row else { continue };
        if let Some(contestant) = race.contestants.into_iter().find(|entry| entry.name == name) {
            let mut run = (contestant.set_up)();
            (0..CHECKED_RUNS).for_each(|_| run());
            let runs = runs.unwrap_or(UNTIMED_ITEMS.div_ceil(race.items));
            run_untimed(&mut run, runs);
            println!("{}\t{}", runs.saturating_mul(race.items), race.work);
            found = true;
        }
    }
    if found { Ok(()) } else { Err(format!("no picked row has a contestant called {name:?}")) }
}

/// instructions.sh counts this alone, without set-up and warm-up.
#[inline(never)]
fn run_untimed(run: &mut Run, runs: u64) {
    (0..runs).for_each(|_| run());
}
