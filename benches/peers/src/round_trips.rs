//! A worker asks and blocks for the answer. The serving thread blocks until it is asked.

use std::sync::mpsc;
use std::thread;

use core_affinity::CoreId;

use crate::harness::SINK;
use crate::race::{Contestant, Race, contestant, race};

#[derive(Clone, Copy)]
pub struct Trips {
    count: u64,
    /// The server's core and the worker's. Left alone, the system may put both threads on one.
    cores: Option<[CoreId; 2]>,
}

impl Trips {
    /// A pinned server is set up on a new thread for each run, so that the main thread stays free.
    pub fn served_by<R: FnMut()>(self, set_up: fn(Self) -> R) -> impl FnMut() {
        let mut unpinned = self.cores.is_none().then(|| set_up(self));
        move || match &mut unpinned {
            Some(run) => run(),
            None => thread::scope(|threads| {
                threads.spawn(|| {
                    self.pin(0);
                    set_up(self)();
                });
            }),
        }
    }

    pub fn run(self, mut ask: impl FnMut() -> u64 + Send, mut serve: impl FnMut()) {
        let end = SINK.total().wrapping_add(self.count);
        thread::scope(|threads| {
            threads.spawn(|| {
                self.pin(1);
                (0..self.count).for_each(|_| assert_eq!(ask(), 1));
            });
            while SINK.total() != end {
                serve();
            }
        });
    }

    fn pin(self, thread: usize) {
        let is_placed = self.cores.is_none_or(|it| core_affinity::set_for_current(it[thread]));
        assert!(is_placed, "this system does not pin threads to cores");
    }
}

pub fn answer() -> u64 {
    SINK.add(1);
    1
}

fn peers(trips: Trips) -> Vec<Contestant> {
    type Question = Box<dyn FnOnce() -> u64 + Send>;
    macro_rules! two_channels {
        ($name:literal, $channel:path) => {{
            fn set_up(trips: Trips) -> impl FnMut() {
                move || {
                    let ((questions, asked), (answers, answered)) = ($channel(), $channel());
                    trips.run(
                        move || {
                            questions.send(Box::new(answer) as Question).unwrap();
                            answered.recv().unwrap()
                        },
                        || answers.send(asked.recv().unwrap()()).unwrap(),
                    );
                }
            }
            contestant($name, move || trips.served_by(set_up))
        }};
    }
    let mut peers = vec![two_channels!("two crossbeam channels", crossbeam_channel::unbounded)];
    // On two cores these sleep in every trip. That is 100 times slower, and makes the row slow.
    if trips.cores.is_none() {
        peers.push(two_channels!("two std channels", mpsc::channel));
    }
    peers
}

pub fn races() -> Vec<Race> {
    let row = |work, trips: Trips| {
        race(work, trips.count, enter!(ours::threads::round_trips(trips)), peers(trips))
    };
    let mut races = vec![row("Round trip of call and wait", Trips { count: 200, cores: None })];
    // Only Linux and Windows can pin a thread.
    let cores = core_affinity::get_core_ids().filter(|_| cfg!(any(target_os = "linux", windows)));
    if let Some(&[server, worker, ..]) = cores.as_deref() {
        // There are enough trips to hide the start of two threads.
        let trips = Trips { count: 10_000, cores: Some([server, worker]) };
        races.push(row("Round trip with a core for each thread", trips));
    }
    races
}
