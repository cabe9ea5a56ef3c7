//! The slowest frames of the main thread, while producers push as fast as they can.
//!
//! A frame is 1,000 pushes and a flush of all that waits by then, and frames follow without a gap.
//! Both contestants hold their producers to the same backlog. So memory is bounded alike, and the
//! main thread's own pushes are never refused.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;
use std::time::{Duration, Instant};

use crate::harness::{SINK, SINKS, Sink, percentile, timed};
use crate::table::{Benchmark, Reading, Row};
use crate::threads::Boxed;
use crate::versions::over_earlier;

pub const PUSHES: u64 = 1000;
const BACKLOG: u64 = 16_384;
/// A producer looks at its backlog once in this many pushes, since that is a cache miss.
const BURST: u64 = 256;
const DURATION: Duration = Duration::from_millis(1500);

pub struct Frames {
    /// In microseconds.
    times: Vec<f64>,
    sent_calls: u64,
}

/// `send` queues a call that adds one to the sink it is given. `frame` runs on this thread.
pub fn time_frames(
    producers: u64,
    send: impl Fn(&'static Sink, u64) + Sync,
    mut frame: impl FnMut(),
) -> Frames {
    let sinks = &SINKS[1..=producers as usize];
    let total = || sinks.iter().map(Sink::total).fold(0, u64::wrapping_add);
    let (before, stop) = (total(), AtomicBool::new(false));
    let produce = |sink: &'static Sink| {
        let (start, mut sent) = (sink.total(), 0);
        while !stop.load(Relaxed) {
            if sent - sink.total().wrapping_sub(start) + BURST > BACKLOG / producers {
                thread::yield_now();
                continue;
            }
            (sent..sent + BURST).for_each(|n| send(sink, n));
            sent += BURST;
        }
        sent
    };
    let mut times = Vec::new();
    let sent_calls = thread::scope(|threads| {
        let workers: Vec<_> = sinks.iter().map(|sink| threads.spawn(|| produce(sink))).collect();
        let start = Instant::now();
        while start.elapsed() < DURATION {
            times.push(timed(&mut frame) / 1000.0);
        }
        stop.store(true, Relaxed);
        workers.into_iter().map(|worker| worker.join().unwrap()).sum()
    });
    frame();
    assert_eq!(total().wrapping_sub(before), sent_calls, "every sent call has run once");
    Frames { times, sent_calls }
}

/// A 16-byte closure that adds one.
#[inline(always)]
pub fn count(sink: &'static Sink, n: u64) -> impl FnOnce() + Send + 'static {
    move || sink.add(u64::from(n != u64::MAX))
}

fn crossbeam(producers: u64) -> Frames {
    let (sender, receiver) = crossbeam_channel::bounded::<Boxed>((BACKLOG + PUSHES) as usize);
    let send = |sink, n| sender.send(Box::new(count(sink, n))).unwrap();
    time_frames(producers, send, || {
        (0..PUSHES).for_each(|n| send(SINK, n));
        // `try_iter` would stop at a message that a producer has only half written.
        receiver.iter().take(receiver.len()).for_each(|call| call());
    })
}

fn row(work: String, producers: u64, versions: Vec<fn(u64) -> Frames>) -> Row {
    Row::custom(work, move || {
        let mut runs: Vec<_> = versions.iter().map(|run| run(producers)).collect();
        let slow: Vec<_> = runs.iter_mut().map(|run| percentile(&mut run.times, 99.9)).collect();
        let Frames { times, sent_calls } = &mut runs[0];
        let micros = [slow[0], percentile(times, 100.0), percentile(times, 50.0)];
        let mut cells = Vec::from(micros.map(|micros| format!("{micros:.0}")));
        cells.push(times.len().to_string());
        cells.push(format!("{:.1}", *sent_calls as f64 / DURATION.as_micros() as f64));
        Reading { cells, over_earlier: over_earlier(&slow) }
    })
}

pub fn benchmark() -> Benchmark {
    let mut rows = Vec::new();
    for (producers, shown) in [(1, "1 producer"), (8, "8 producers")] {
        let ours: Vec<fn(u64) -> Frames> = each_version!(ours::latency::frames);
        rows.push(row(format!("{shown}, callqueue"), producers, ours));
        rows.push(row(format!("{shown}, `crossbeam-channel`"), producers, vec![crossbeam]));
    }
    let columns = &[
        "Work",
        "99.9th percentile, µs",
        "Worst, µs",
        "Median, µs",
        "Frames",
        "Sent calls per µs",
    ];
    Benchmark { name: "latency", columns, rows }
}
