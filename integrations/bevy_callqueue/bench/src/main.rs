//! Races bevy_callqueue against its peers, and prints the table in its README.
//!
//! Each contestant is a headless app whose systems queue the work through `Commands`. A sample times
//! whole frames, on Bevy's single-threaded executor. An argument keeps only the rows that contain it.

mod coroutines;
mod harness;
mod timers;

fn main() {
    let filter = std::env::args().nth(1).unwrap_or_default();
    println!("| Work | Peer | Peer's frame | Our frame | Speed |\n|---|---|--:|--:|--:|");
    for race in timers::races().into_iter().chain(coroutines::races()) {
        if race.work.contains(&filter) {
            race.run();
        }
    }
}
