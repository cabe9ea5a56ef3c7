//! The time of whole frames, with every kind of work in them.

use crate::harness::{percentile, timed};
use crate::table::{Benchmark, Reading, Row};
use crate::versions::over_earlier;

const WARM_UP: usize = 500;
const TURNS: usize = 20;
const FRAMES_IN_A_TURN: usize = 500;

fn measure() -> Reading {
    let mut frames = each_version!(ours::frame::mixed());
    let warm_up = |frame: &mut dyn FnMut() -> usize| (0..WARM_UP).fold(0, |_, _| frame());
    let calls: Vec<_> = frames.iter_mut().map(|frame| warm_up(frame)).collect();
    let mut times = vec![Vec::new(); frames.len()];
    for _ in 0..TURNS {
        for (frame, times) in frames.iter_mut().zip(&mut times) {
            times.extend((0..FRAMES_IN_A_TURN).map(|_| timed(|| _ = frame()) / 1000.0));
        }
    }
    let medians: Vec<_> = times.iter_mut().map(|times| percentile(times, 50.0)).collect();
    let (median, slow) = (medians[0], percentile(&mut times[0], 99.0));
    let cells = vec![format!("{median:.0}"), format!("{slow:.0}"), calls[0].to_string()];
    Reading { cells, over_earlier: over_earlier(&medians) }
}

pub fn benchmark() -> Benchmark {
    Benchmark {
        name: "frame",
        columns: &["Work", "Median, µs", "99th percentile, µs", "Calls and resumes"],
        rows: vec![Row::custom("A mixed frame", measure)],
    }
}
