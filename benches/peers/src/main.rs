//! Measures callqueue against its peers, and prints the tables of `docs/performance.md`.

#[macro_use]
mod versions;

// The machinery.
mod chart;
mod deadlines;
mod harness;
mod options;
mod race;
mod repeat;
mod table;

// callqueue's side of each row, which is written once in `ours/`.
#[cfg(feature = "earlier")]
mod earlier;
mod today;

// The rows, with their loads and their peers.
mod additions;
mod awaits;
mod bounded;
mod bystanders;
mod coroutines;
mod costs;
mod frame;
mod keys;
mod latency;
mod local;
mod next_frame;
mod round_trips;
mod scaling;
mod scoped;
mod script_costs;
mod signals;
mod sleeps;
mod small_frames;
mod spawns;
mod stalls;
mod threads;
mod timers;
mod tweens;

use std::error::Error;
use std::process::ExitCode;

use options::Options;
use table::Benchmark;

fn benchmarks(with_threads: bool) -> Vec<Benchmark> {
    // The rows with threads come last, since glibc's allocator slows down for good once a process
    // has started a thread. That would count against the peers that box their calls.
    let mut races = vec![
        small_frames::races(),
        local::races(),
        scoped::races(),
        coroutines::races(),
        next_frame::races(),
        timers::races(),
        sleeps::races(),
        spawns::races(),
        awaits::races(),
        keys::races(),
        additions::local_races(),
        signals::races(),
        tweens::races(),
    ];
    if with_threads {
        races.extend([threads::races(), round_trips::races(), additions::thread_races()]);
        races.push(bounded::races());
    }
    vec![
        race::benchmark(races.into_iter().flatten()),
        costs::benchmark(),
        scaling::benchmark(),
        bystanders::benchmark(),
        stalls::benchmark(),
        latency::benchmark(),
        frame::benchmark(),
    ]
}

fn run() -> Result<(), Box<dyn Error>> {
    let options = Options::parse(std::env::args().skip(1))?;
    if options.help {
        println!("{}", options::USAGE);
        return Ok(());
    }
    let benchmarks = table::pick(benchmarks(!options.no_threads), &options.filters)?;
    if let Some(name) = &options.only {
        return Ok(race::run_only(benchmarks, name, options.runs)?);
    }
    if options.chart.is_some() && !benchmarks.iter().any(|picked| picked.name == race::TABLE) {
        return Err("--chart needs at least one row that has a peer".into());
    }
    let tables = match options.repeat {
        Some(runs) => repeat::run_and_print(&options.filters, runs)?,
        None => benchmarks.into_iter().map(Benchmark::run_and_print).collect(),
    };
    if let Some(path) = options.chart {
        let svg = chart::draw(&tables[0]);
        std::fs::write(format!("{}-inline.md", path.trim_end_matches(".svg")), chart::link(&svg))?;
        std::fs::write(path, svg)?;
    }
    Ok(())
}

fn main() -> ExitCode {
    match run() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}
