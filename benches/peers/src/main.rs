//! Measures callqueue against its peers, and prints the tables of `docs/performance.md`.
//!
//! Usage: `callqueue-peers [FILTER] [--chart FILE.svg]`. A filter picks the rows that contain it,
//! or the table `scaling` or `frame`.

mod chart;
mod frame;
mod harness;
mod local;
mod owned;
mod scaling;
mod threads;

use harness::Outcome;

fn print_row(outcome: &Outcome) {
    let ratio = outcome.ratio();
    let target = match outcome.target {
        Some(target) if ratio < target => format!("{target}x (missed)"),
        Some(target) => format!("{target}x"),
        None => String::new(),
    };
    let peers: Vec<_> =
        outcome.times[1..].iter().map(|(name, time)| format!("`{name}` {time:.1}")).collect();
    let (work, ours, peers) = (&outcome.work, outcome.times[0].1, peers.join(", "));
    println!("| {work} | {ratio:.2}x | {target} | {ours:.1} | {peers} |");
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let (mut filter, mut chart) = (String::new(), None);
    let mut arguments = std::env::args().skip(1);
    while let Some(argument) = arguments.next() {
        match argument.as_str() {
            "--chart" => chart = Some(arguments.next().ok_or("--chart needs a file name")?),
            _ => filter = argument,
        }
    }

    let races = [local::races(), owned::races(), threads::races()].into_iter().flatten();
    let races: Vec<_> = races.filter(|race| race.work.contains(&filter)).collect();
    let tables: [(_, fn()); 2] = [("scaling", scaling::print_table), ("frame", frame::print_times)];
    let tables: Vec<_> = tables.iter().filter(|(name, _)| name.contains(&filter)).collect();
    if races.is_empty() && tables.is_empty() {
        return Err(format!("no benchmark matches {filter:?}").into());
    }

    if !races.is_empty() {
        println!("| Work | Ratio | Target | callqueue, ns | Peers, ns |\n|---|--:|--:|--:|---|");
    }
    let outcomes: Vec<_> = races.into_iter().map(harness::Race::run).inspect(print_row).collect();
    for (_, print) in tables {
        println!();
        print();
    }
    if let Some(path) = chart {
        std::fs::write(path, chart::draw(&outcomes))?;
    }
    Ok(())
}
