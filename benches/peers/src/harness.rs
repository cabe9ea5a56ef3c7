//! Times contestants in turns, so that noise hits them all alike.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use callqueue::{CallQueue, Config};

const TURNS: usize = 31;
const TURN: Duration = Duration::from_millis(10);

/// Every call adds to one of these, so all contestants run the same closure whatever their context.
/// Only the flushing thread writes it. It has its cache lines to itself.
#[repr(align(128))]
pub struct Sink(AtomicU64);

pub static SINKS: [Sink; 16] = [const { Sink(AtomicU64::new(0)) }; 16];
pub static SINK: &Sink = &SINKS[0];

impl Sink {
    #[inline(always)]
    pub fn add(&self, amount: u64) {
        self.0.store(self.total().wrapping_add(amount), Relaxed);
    }

    #[inline(always)]
    pub fn total(&self) -> u64 {
        self.0.load(Relaxed)
    }
}

/// The peers have no limit, so ours is set out of reach.
pub fn roomy_queue<C>() -> CallQueue<C> {
    CallQueue::with_config(Config::new().max_bytes(1 << 30))
}

pub struct Contestant {
    pub name: &'static str,
    pub run: Box<dyn FnMut()>,
}

pub fn contestant(name: &'static str, run: impl FnMut() + 'static) -> Contestant {
    Contestant { name, run: Box::new(run) }
}

pub const FLOOR: &str = "typed Vec (floor)";

/// One row of the table. The first contestant is callqueue.
pub struct Race {
    pub work: String,
    pub target: Option<f64>,
    pub items: u64,
    pub contestants: Box<dyn FnOnce() -> Vec<Contestant>>,
}

pub fn race(
    work: impl Into<String>,
    target: Option<f64>,
    items: u64,
    contestants: impl FnOnce() -> Vec<Contestant> + 'static,
) -> Race {
    Race { work: work.into(), target, items, contestants: Box::new(contestants) }
}

pub struct Outcome {
    pub work: String,
    pub target: Option<f64>,
    /// The median nanoseconds per item of each contestant, callqueue first.
    pub times: Vec<(&'static str, f64)>,
}

impl Outcome {
    /// How many times as fast as the fastest peer callqueue is.
    pub fn ratio(&self) -> f64 {
        let peers = self.times[1..].iter().filter(|(name, _)| *name != FLOOR);
        peers.map(|&(_, time)| time).fold(f64::INFINITY, f64::min) / self.times[0].1
    }
}

impl Race {
    pub fn run(self) -> Outcome {
        let mut contestants = (self.contestants)();
        let repeats: Vec<_> = contestants.iter_mut().map(warm_up).collect();
        check_same_work(&self.work, &mut contestants);
        let mut samples = vec![Vec::new(); contestants.len()];
        for _ in 0..TURNS {
            for ((contestant, &repeats), samples) in
                contestants.iter_mut().zip(&repeats).zip(&mut samples)
            {
                let time = timed(|| (0..repeats).for_each(|_| (contestant.run)()));
                samples.push(time / (repeats * self.items) as f64);
            }
        }
        let medians = samples.iter_mut().map(|samples| percentile(samples, 50));
        let times = contestants.iter().map(|contestant| contestant.name).zip(medians).collect();
        Outcome { work: self.work, target: self.target, times }
    }
}

/// Gives the number of runs that fill a turn.
fn warm_up(contestant: &mut Contestant) -> u64 {
    (0..3).for_each(|_| (contestant.run)());
    let (start, mut runs) = (Instant::now(), 0);
    while start.elapsed() < TURN {
        (contestant.run)();
        runs += 1;
    }
    runs
}

fn check_same_work(work: &str, contestants: &mut [Contestant]) {
    let total = || SINKS.iter().map(Sink::total).fold(0, u64::wrapping_add);
    let mut expected = None;
    for Contestant { name, run } in contestants {
        let before = total();
        run();
        let added = total().wrapping_sub(before);
        assert_eq!(added, *expected.get_or_insert(added), "{name} did other work in: {work}");
    }
}

/// In nanoseconds.
pub fn timed(work: impl FnOnce()) -> f64 {
    let start = Instant::now();
    work();
    start.elapsed().as_nanos() as f64
}

pub fn percentile(samples: &mut [f64], percent: usize) -> f64 {
    samples.sort_by(f64::total_cmp);
    samples[(samples.len() - 1) * percent / 100]
}
