//! The delays that timers and sleeps wait for, and the heap in which peers keep them.

use std::cmp::Ordering;
use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;
use std::time::Duration;

/// A delay ends in one of the frames 2 to 125, each as likely as the others.
const MEAN_FRAMES: f64 = 63.5;
/// After this many frames, about as many waits end in each frame as begin.
const SETTLING_FRAMES: usize = 300;

/// Delays of 16 ms to 2 s, in an order that depends only on the seed.
pub struct Delays(fastrand::Rng);

impl Delays {
    pub fn new(seed: u64) -> Self {
        Self(fastrand::Rng::with_seed(seed))
    }

    /// stakker rounds deadlines, so these keep 100 µs clear of a frame's end. Every contestant
    /// then fires the same timers in the same frame.
    #[inline]
    pub fn draw(&mut self) -> Duration {
        let bits = self.0.u64(..);
        let below = |end: u64, bits: u32| (u64::from(bits) * end) >> 32;
        let (frames, micros) = (below(124, bits as u32), below(15_800, (bits >> 32) as u32));
        Duration::from_micros((frames + 1) * 16_000 + 100 + micros)
    }
}

/// How many waits begin and end in a frame while `waiting` of them are under way.
pub fn per_frame(waiting: u64) -> u64 {
    (waiting as f64 / MEAN_FRAMES).round() as u64
}

/// Runs `frame` until its load is steady, and gives it back.
pub fn settled(mut frame: impl FnMut()) -> impl FnMut() {
    (0..SETTLING_FRAMES).for_each(|_| frame());
    frame
}

/// Gives its items back by deadline, and in push order where deadlines are equal.
pub struct Heap<T> {
    entries: BinaryHeap<Entry<T>>,
    pushes: u64,
}

impl<T> Heap<T> {
    pub fn new() -> Self {
        Self { entries: BinaryHeap::new(), pushes: 0 }
    }

    pub fn push(&mut self, deadline: Duration, item: T) {
        self.pushes += 1;
        self.entries.push(Entry { order: (deadline, self.pushes), item });
    }

    pub fn pop_due(&mut self, now: Duration) -> Option<T> {
        let due = self.entries.peek_mut().filter(|first| first.order.0 <= now)?;
        Some(PeekMut::pop(due).item)
    }
}

struct Entry<T> {
    order: (Duration, u64),
    item: T,
}

impl<T> Ord for Entry<T> {
    /// The order is reversed, because a `BinaryHeap` gives its greatest entry first.
    fn cmp(&self, other: &Self) -> Ordering {
        other.order.cmp(&self.order)
    }
}

impl<T> PartialOrd for Entry<T> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl<T> PartialEq for Entry<T> {
    fn eq(&self, other: &Self) -> bool {
        self.order == other.order
    }
}

impl<T> Eq for Entry<T> {}
