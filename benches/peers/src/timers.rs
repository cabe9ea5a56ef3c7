//! Delayed calls. One run is one frame.

use std::hint::black_box;
use std::time::{Duration, Instant};

use stakker::{FixedTimerKey, Stakker};

use crate::deadlines::{Delays, Heap, per_frame, settled};
use crate::harness::{FRAME, SINK};
use crate::race::{Race, contestant, race};

const RESET_TIMERS: u64 = 1000;

pub trait Timers: 'static {
    type Handle;
    fn set(&mut self, delay: Duration, call: impl FnOnce() + 'static) -> Self::Handle;
    /// Moves time on by a frame, and runs what is due.
    fn frame(&mut self);
}

pub trait Cancel: Timers {
    /// Says whether the timer was still waiting.
    fn cancel(&mut self, timer: &Self::Handle) -> bool;
}

/// These are stakker's fixed timers. Its cheaper `Max` and `Min` timers move in only one direction,
/// and the deadlines here move in both.
impl Timers for Stakker {
    type Handle = FixedTimerKey;

    #[inline(always)]
    fn set(&mut self, delay: Duration, call: impl FnOnce() + 'static) -> FixedTimerKey {
        self.after(delay, move |_| call())
    }

    fn frame(&mut self) {
        self.run(self.now() + FRAME, false);
    }
}

impl Cancel for Stakker {
    #[inline(always)]
    fn cancel(&mut self, timer: &FixedTimerKey) -> bool {
        self.timer_del(*timer)
    }
}

pub struct HeapOfBoxes {
    now: Duration,
    calls: Heap<Box<dyn FnOnce()>>,
}

impl HeapOfBoxes {
    pub fn new() -> Self {
        Self { now: Duration::ZERO, calls: Heap::new() }
    }
}

impl Timers for HeapOfBoxes {
    type Handle = ();

    #[inline(always)]
    fn set(&mut self, delay: Duration, call: impl FnOnce() + 'static) {
        self.calls.push(self.now + delay, Box::new(call));
    }

    fn frame(&mut self) {
        self.now += FRAME;
        while let Some(call) = self.calls.pop_due(self.now) {
            call();
        }
    }
}

/// Each frame adds as many timers as keep about `waiting` of them waiting.
pub fn steady(mut timers: impl Timers, waiting: u64) -> impl FnMut() {
    let (mut delays, added) = (Delays::new(1), per_frame(waiting));
    settled(move || {
        let salt = black_box(7);
        for n in 0..added {
            timers.set(delays.draw(), move || SINK.add(n ^ salt));
        }
        timers.frame();
    })
}

/// Each frame cancels every timer and sets it again, so none ever fires.
pub fn reset(mut timers: impl Cancel) -> impl FnMut() {
    let mut delays = Delays::new(1);
    let call = |n: u64, salt: u64| move || SINK.add(n ^ salt);
    let mut handles: Vec<_> =
        (0..RESET_TIMERS).map(|n| timers.set(delays.draw(), call(n, 7))).collect();
    move || {
        let salt = black_box(7);
        for (n, handle) in (0..).zip(&mut handles) {
            assert!(timers.cancel(handle));
            *handle = timers.set(delays.draw(), call(n, salt));
        }
        timers.frame();
    }
}

fn steady_race(work: &str, waiting: u64) -> Race {
    let peers = vec![
        contestant("stakker", move || steady(Stakker::new(Instant::now()), waiting)),
        contestant("BinaryHeap<Box>", move || steady(HeapOfBoxes::new(), waiting)),
    ];
    race(work, per_frame(waiting), enter!(ours::timers::steady(waiting)), peers)
}

pub fn races() -> Vec<Race> {
    vec![
        steady_race("Timers, 1,000 waiting", 1000),
        steady_race("Timers, 10,000 waiting", 10_000),
        steady_race("Timers, 100,000 waiting", 100_000),
        race(
            "Cancel a timer and set it again",
            RESET_TIMERS,
            enter!(ours::timers::reset()),
            vec![contestant("stakker", || reset(Stakker::new(Instant::now())))],
        ),
    ]
}
