//! Whether the cost per item stays level as a queue grows.

use std::time::{Duration, Instant};

use crate::harness::percentile;
use crate::table::{Benchmark, Reading, Row};
use crate::versions::over_earlier;

const SAMPLES: usize = 15;
/// A row that has turned quadratic gets fewer samples, so that the run still ends soon.
const TIME_LIMIT: Duration = Duration::from_secs(3);

/// Does the work once, and gives the nanoseconds per item.
pub type Sample = Box<dyn FnMut() -> f64>;

/// A small size and a large one, and how the table shows them.
type Sizes = ([u64; 2], &'static str);

const FEW: Sizes = ([1000, 10_000], "1,000 and 10,000");
const MANY: Sizes = ([10_000, 100_000], "10,000 and 100,000");

/// `set_up` takes a size, and gives a sample for each version.
fn row(work: &str, (sizes, shown): Sizes, set_up: fn(u64) -> Vec<Sample>) -> Row {
    Row::custom(work, move || {
        let with_times = |sample| (sample, Vec::new());
        let mut sizes = sizes.map(|size| Vec::from_iter(set_up(size).into_iter().map(with_times)));
        let start = Instant::now();
        for _ in (0..SAMPLES).take_while(|&taken| taken < 3 || start.elapsed() < TIME_LIMIT) {
            sizes.iter_mut().flatten().for_each(|(sample, times)| times.push(sample()));
        }
        let median = |(_, mut times): (_, Vec<f64>)| percentile(&mut times, 50.0);
        let [small, large] = sizes.map(|versions| Vec::from_iter(versions.into_iter().map(median)));
        let cells = vec![
            format!("{:.2}x", large[0] / small[0]),
            shown.to_owned(),
            format!("{:.0}", small[0]),
            format!("{:.0}", large[0]),
        ];
        Reading { cells, over_earlier: over_earlier(&large) }
    })
}

macro_rules! per_item {
    ($load:ident) => {
        |items| each_version!(ours::scaling::per_item(ours::scaling::$load, items))
    };
}

pub fn benchmark() -> Benchmark {
    let rows = vec![
        row("Closing a scope with one call", MANY, per_item!(close_scopes)),
        row("Firing a timer, deadlines at random", MANY, per_item!(fire_timers)),
        row("`push_once`, `push_latest` and the run", MANY, per_item!(keyed_pushes)),
        row("`restart` and the first poll", MANY, per_item!(restart)),
        row(
            "Replacing the oldest timer of a full queue",
            ([4 << 20, 32 << 20], "4 and 32 MiB"),
            |limit| each_version!(ours::scaling::replace_oldest_timers(limit)),
        ),
        // The rest are smaller, so that a version in which they are quadratic can be measured too.
        row("Spawning while `running(name) < n`", FEW, per_item!(spawn_up_to_a_count)),
        row("Destructors that `stop` their own name", ([500, 5000], "500 and 5,000"), |items| {
            each_version!(ours::scaling::stop_from_destructors(items))
        }),
        row("Guards that `close` their level", FEW, per_item!(close_from_guards)),
        row("Pausing each level of a deep tree", FEW, per_item!(pause_levels)),
        row("Closing each level from inside it", FEW, per_item!(close_levels_from_inside)),
    ];
    let columns = &["Work", "Growth", "Sizes", "Small, ns", "Large, ns"];
    Benchmark { name: "scaling", columns, rows }
}
