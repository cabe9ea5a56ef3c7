//! What a feature costs: the same work with it and without it.
//!
//! These rows need more than the first release's API, so they are never built for an earlier commit.

use std::hint::black_box;
use std::time::{Duration, Instant};

use callqueue::{CallQueue, Co};

use crate::coroutines::MANY;
use crate::deadlines::{Delays, per_frame};
use crate::harness::{FRAME, SINK};
use crate::local::{CHAIN, OneType};
use crate::race::{Race, contestant, race};
use crate::scoped::CALLS;
use crate::sleeps::SLEEPERS;
use crate::table::{Benchmark, Row};
use crate::today::{coroutines, local, roomy_config, roomy_queue, sleeps};

pub fn pair<With: FnMut() + 'static, Without: FnMut() + 'static>(
    work: impl Into<String>,
    items: u64,
    with: impl FnOnce() -> With + 'static,
    without: impl FnOnce() -> Without + 'static,
) -> Race {
    race(work, items, vec![contestant("with", with)], vec![contestant("without", without)])
}

fn paused_coroutines() -> Race {
    /// One idle frame is too short to time through a `dyn` call.
    const FRAMES: u64 = 1000;
    fn idle_frames(queue: &mut CallQueue) {
        for _ in 0..FRAMES {
            black_box(&mut *queue).advance(FRAME);
            assert_eq!(queue.flush(&mut ()).unwrap().calls, 0);
        }
    }
    let paused = || {
        let mut queue = roomy_queue::<()>();
        let world = queue.scope("world");
        for n in 0..100_000_u64 {
            if n % 2 == 0 {
                world.spawn(n, move |co| sleeps::sleeper(co, n)).unwrap();
            } else {
                world
                    .spawn(n, async |co| {
                        loop {
                            co.next_frame().await
                        }
                    })
                    .unwrap();
            }
        }
        queue.flush(&mut ()).unwrap();
        world.set_paused(true);
        move || {
            let _keep_open = &world;
            idle_frames(&mut queue);
        }
    };
    let empty = || {
        let mut queue = roomy_queue();
        move || idle_frames(&mut queue)
    };
    pair("An idle frame beside 100,000 paused coroutines, or none", FRAMES, paused, empty)
}

fn scaled_enemies() -> Race {
    /// Over this many frames, the two sides wake about as many enemies.
    const FRAMES: u64 = 50;
    fn enemies(scaled: bool) -> impl FnMut() {
        let queue = roomy_queue::<()>();
        let scopes: Vec<_> = (0..SLEEPERS).map(|n| queue.scope(("enemy", n))).collect();
        for (n, enemy) in (0..).zip(&scopes) {
            if scaled {
                // The scales spread evenly from 0.5 to 1.5, so their mean is 1.
                enemy.set_time_scale(0.5 + (n as f64 + 0.5) / SLEEPERS as f64).unwrap();
            }
            enemy.spawn("think", move |co| sleeps::sleeper(co, n)).unwrap();
        }
        let mut frame = sleeps::settled_frames(queue);
        move || {
            let _keep_open = &scopes;
            (0..FRAMES).for_each(|_| frame());
        }
    }
    let (work, wakes) = ("10,000 sleeping enemies with a scale each", FRAMES * per_frame(SLEEPERS));
    pair(work, wakes, || enemies(true), || enemies(false)).with_tolerance(0.05)
}

fn changing_a_scale() -> Race {
    const TIMERS: u64 = 10_000;
    fn timers(change_scale: bool) -> impl FnMut() {
        let mut queue = roomy_queue::<()>();
        let (world, mut delays) = (queue.scope("world"), Delays::new(1));
        let defer = world.deferrer();
        let mut set_timer = move |n: u64| {
            let salt = black_box(7);
            defer.push_after(delays.draw(), move |_| SINK.add(n ^ salt)).unwrap()
        };
        let mut timers: Vec<_> = (0..TIMERS).map(&mut set_timer).collect();
        move || {
            if change_scale {
                world.set_time_scale(if world.time_scale() < 1.0 { 2.0 } else { 0.5 }).unwrap();
            } else {
                for (n, timer) in (0..).zip(&mut timers) {
                    assert!(timer.cancel());
                    *timer = set_timer(n);
                }
            }
            // A new scale applies from the next frame. This one is too short for any timer to fire.
            queue.advance(Duration::from_nanos(1));
            queue.flush(&mut ()).unwrap();
        }
    }
    let work = "Changing the scale above 10,000 timers, or setting them again";
    pair(work, TIMERS, || timers(true), || timers(false))
}

#[derive(Clone, Copy)]
enum Setting {
    OnFailure,
    RunawayTime,
}

impl Setting {
    fn queue<C>(self) -> CallQueue<C> {
        match self {
            Self::OnFailure => {
                let mut queue = roomy_queue::<C>();
                queue.on_failure(|_, failure| panic!("{failure}"));
                queue
            }
            Self::RunawayTime => roomy_queue(),
        }
    }

    fn queue_without<C>(self) -> CallQueue<C> {
        match self {
            Self::OnFailure => roomy_queue(),
            Self::RunawayTime => CallQueue::with_config(roomy_config().runaway_time(Duration::MAX)),
        }
    }

    fn races(self, name: &str) -> [Race; 3] {
        let plain = |queue| local::plain(queue, OneType::<16>(CALLS));
        [
            pair(
                format!("`{name}` on plain calls"),
                CALLS,
                move || plain(self.queue()),
                move || plain(self.queue_without()),
            ),
            pair(
                format!("`{name}` on a chain"),
                CHAIN,
                move || local::chain(self.queue()),
                move || local::chain(self.queue_without()),
            ),
            pair(
                format!("`{name}` on resumes"),
                MANY,
                move || coroutines::each_frame(self.queue(), MANY),
                move || coroutines::each_frame(self.queue_without(), MANY),
            ),
        ]
    }
}

/// The difference of the two sides is what profiling adds to a call beyond reading the clock.
fn profiling() -> Race {
    let profiled = || {
        let mut queue = roomy_queue::<()>();
        queue.set_profiling(true);
        move || {
            let salt = black_box(7);
            (0..CALLS).for_each(|n| queue.push(move |_| SINK.add(n ^ salt)).unwrap());
            queue.flush(&mut ()).unwrap();
        }
    };
    let reading_the_clock = || {
        let mut queue = roomy_queue::<()>();
        move || {
            let salt = black_box(7);
            for n in 0..CALLS {
                let call = move |_: &mut ()| {
                    black_box(Instant::now());
                    SINK.add(n ^ salt);
                    black_box(Instant::now());
                };
                queue.push(call).unwrap();
            }
            queue.flush(&mut ()).unwrap();
        }
    };
    pair("Profiling a call, or reading the clock twice", CALLS, profiled, reading_the_clock)
}

fn profiling_resumes() -> Race {
    fn resumes<const IS_PROFILED: bool>() -> impl FnMut() {
        let mut queue = roomy_queue::<()>();
        queue.set_profiling(IS_PROFILED);
        let read_clock = || _ = black_box((!IS_PROFILED).then(Instant::now));
        for n in 0..CALLS {
            let update = async move |co: Co<()>| {
                loop {
                    co.next_frame().await;
                    read_clock();
                    SINK.add(n);
                    read_clock();
                }
            };
            queue.spawn(("update", n % 20), update).unwrap();
        }
        queue.flush(&mut ()).unwrap();
        move || {
            queue.advance(FRAME);
            queue.flush(&mut ()).unwrap();
        }
    }
    pair("Profiling resumes under 20 names, or the same", CALLS, resumes::<true>, resumes::<false>)
}

pub fn benchmark() -> Benchmark {
    fn present(times: &[(&str, f64)]) -> Vec<String> {
        let (with, without) = (times[0].1, times[1].1);
        let nanos = [with, without, with - without].map(|nanos| format!("{nanos:.1}"));
        [format!("{:.2}x", with / without)].into_iter().chain(nanos).collect()
    }
    let mut races = vec![paused_coroutines(), scaled_enemies(), changing_a_scale()];
    races.extend(Setting::OnFailure.races("on_failure"));
    races.extend(Setting::RunawayTime.races("runaway_time"));
    races.extend([profiling(), profiling_resumes()]);
    races.extend(crate::script_costs::races());
    Benchmark {
        name: "costs",
        columns: &["Work", "Cost", "With, ns", "Without, ns", "Difference, ns"],
        rows: races.into_iter().map(|race| Row::Race(race, present)).collect(),
    }
}
