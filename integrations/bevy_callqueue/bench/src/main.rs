//! Races bevy_callqueue against its peers, and prints the table in its README.
//!
//! Each contestant is a headless app whose systems queue the work through `Commands`. A sample times
//! whole frames, on Bevy's single-threaded executor. An argument keeps only the rows that contain it.
//!
//! With `ours` or `peer` as a second argument, that side runs alone and nothing is printed. This counts
//! the instructions of 100 warm frames:
//!
//! ```sh
//! valgrind --tool=callgrind --toggle-collect='*counted_frames*' bevy_callqueue_bench idle ours
//! ```

mod coroutines;
mod harness;
mod timers;

fn main() {
    let mut args = std::env::args().skip(1);
    let filter = args.next().unwrap_or_default();
    let races = timers::races().into_iter().chain(coroutines::races());
    let races = races.filter(|race| race.work.contains(&filter));
    match args.next().as_deref() {
        None => {
            println!("| Work | Peer | Peer's frame | Our frame | Speed |\n|---|---|--:|--:|--:|");
            races.for_each(|race| race.run());
        }
        Some(side @ ("ours" | "peer")) => races.for_each(|race| race.run_alone(side == "ours")),
        Some(other) => panic!("the second argument is `ours` or `peer`, not `{other}`"),
    }
}
