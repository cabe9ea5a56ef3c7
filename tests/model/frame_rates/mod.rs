//! Checks that a script does the same things, in the same order and at the same times, at any frame
//! rate. The `fuzz` package and the `model` test share this module.

mod event_list;
mod game;
mod play;
mod script;

use std::time::Duration;

use event_list::Expected;
use game::{Entry, Game, scaled};
use script::{Micros, Reader, Script};

/// How early a wait may end.
const LEEWAY: Duration = Duration::from_micros(1);
/// The rest of a longer script goes unchecked at that rate.
const MOST_FRAMES: u32 = if cfg!(miri) { 30 } else { 1500 };

/// The ways in which a host makes its step.
#[derive(Clone, Copy, Debug)]
enum Rounding {
    WholeMillis,
    Floored,
    F64,
    F32,
}

impl Rounding {
    const ALL: [Self; 4] = [Self::WholeMillis, Self::Floored, Self::F64, Self::F32];

    fn step(self, rate: u32) -> Duration {
        match self {
            Self::WholeMillis => Duration::from_millis((1000 / rate).into()),
            Self::Floored => Duration::from_secs(1) / rate,
            Self::F64 => Duration::from_secs_f64(1.0 / f64::from(rate)),
            Self::F32 => Duration::from_secs_f32(1.0 / rate as f32),
        }
    }
}

/// How much has been compared.
#[derive(Debug, Default)]
pub struct Tally {
    pub plays: usize,
    /// Plays that met a case which is not promised, and were checked only up to there.
    pub cut_short: usize,
    pub events: usize,
}

/// Plays the script that the bytes describe at eight rates. Panics if one differs from the oracle.
pub fn run(bytes: &[u8], tally: &mut Tally) {
    let mut reader = Reader::new(bytes);
    let mut any_rate = || 1 + (reader.below(250) * 4 + reader.below(4)) as u32;
    let (one, another) = (any_rate(), any_rate());
    let usual = [24, 30, 50, 60, 90, 120, 144, 240][reader.below(8)];
    let rates = [1, 2 + one % 8, 10 + another % 20, 60, usual, one, another, 1000];
    let first_rounding = reader.below(4);
    let script = reader.script();
    let expected = event_list::run(&script);
    for (place, rate) in rates.into_iter().enumerate() {
        let step = Rounding::ALL[(first_rounding + place) % 4].step(rate);
        play_with_step(&script, step, &expected, tally);
    }
}

fn play_with_step(script: &Script, step: Duration, expected: &Expected, tally: &mut Tally) {
    let (mut game, mut events) = (Game::new(script), expected.log.iter().peekable());
    tally.plays += 1;
    for frame in 0..MOST_FRAMES {
        let now = game.queue.now();
        let nominal = (step * frame).mul_f64(script.queue_scale);
        let drift = Duration::from_nanos(u64::from(frame) + 1).mul_f64(script.queue_scale.max(1.0));
        assert!(now.abs_diff(nominal) <= drift, "{frame} steps of {step:?} took {now:?}");
        let is_unclear = expected.unclear_from.is_some_and(|it| scaled(it, 100) <= now + LEEWAY);
        if is_unclear || is_too_close_to_call(script, expected, now) {
            tally.cut_short += 1;
            return;
        }
        game.queue.flush(&mut ()).unwrap();
        for entry in game.take_log() {
            let Some(&(time, _)) = events.next_if(|it| it.1 == entry.event) else {
                panic!("steps of {step:?} gave {entry:?} for {:?}, in {script:?}", events.peek());
            };
            assert!(is_on_time(&entry, time), "{entry:?} at {time} µs, by {step:?}, in {script:?}");
            tally.events += 1;
        }
        match events.peek() {
            Some(&&(time, _)) => assert!(
                Duration::from_micros(time) > now,
                "steps of {step:?} reached {now:?} without what is due at {time} µs, in {script:?}"
            ),
            None => return assert_eq!(game.queue.next_deadline(), None),
        }
        game.queue.advance(step);
    }
}

fn is_on_time(entry: &Entry, time: Micros) -> bool {
    let time = scaled(time, entry.speed);
    time <= entry.now + LEEWAY && entry.overshoot == entry.now.saturating_sub(time)
}

/// The leeway is in each scope's own time. So a deadline just after the frame's end may be reached in
/// a slow scope, and not yet in a fast one.
fn is_too_close_to_call(script: &Script, expected: &Expected, now: Duration) -> bool {
    let fastest = script.speeds.into_iter().fold(100, u64::max);
    let reached_by_all = now + LEEWAY * 100 / fastest as u32;
    let passed = |limit| expected.deadlines.partition_point(|&it| scaled(it, 100) <= limit);
    passed(reached_by_all) != passed(now + LEEWAY)
}
