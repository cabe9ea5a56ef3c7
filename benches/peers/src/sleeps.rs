//! Coroutines that sleep. One run is one frame.

use std::cell::{Cell, RefCell};
use std::future::poll_fn;
use std::rc::Rc;
use std::task::{Poll, Waker};
use std::time::Duration;

use futures::executor::LocalPool;
use futures::task::LocalSpawnExt;

use crate::deadlines::{Delays, Heap, per_frame, settled};
use crate::harness::{FRAME, SINK};
use crate::race::{Race, contestant, race};

pub const SLEEPERS: u64 = 10_000;

/// The game clock that a user would write for an executor.
pub struct Clock {
    now: Cell<Duration>,
    wakers: RefCell<Heap<Waker>>,
}

impl Clock {
    /// Nothing else wakes these coroutines, so each sleep registers its waker only once.
    pub fn sleep_until(&self, deadline: Duration) -> impl Future<Output = ()> {
        poll_fn(move |context| {
            if self.now.get() >= deadline {
                return Poll::Ready(());
            }
            self.wakers.borrow_mut().push(deadline, context.waker().clone());
            Poll::Pending
        })
    }

    fn advance(&self) {
        self.now.set(self.now.get() + FRAME);
        let mut wakers = self.wakers.borrow_mut();
        while let Some(waker) = wakers.pop_due(self.now.get()) {
            waker.wake();
        }
    }
}

/// Runs one `sleeper` for each number below `SLEEPERS` on a `LocalPool`.
pub fn pool_of<F: Future<Output = ()> + 'static>(sleeper: fn(Rc<Clock>, u64) -> F) -> impl FnMut() {
    let clock = Rc::new(Clock { now: Cell::default(), wakers: RefCell::new(Heap::new()) });
    let mut pool = LocalPool::new();
    (0..SLEEPERS).for_each(|n| pool.spawner().spawn_local(sleeper(clock.clone(), n)).unwrap());
    pool.run_until_stalled();
    settled(move || {
        clock.advance();
        pool.run_until_stalled();
    })
}

/// Each sleep counts from the last deadline, as callqueue's do.
async fn sleeper(clock: Rc<Clock>, seed: u64) {
    let (mut delays, mut deadline) = (Delays::new(seed), clock.now.get());
    loop {
        deadline += delays.draw();
        clock.sleep_until(deadline).await;
        SINK.add(1);
    }
}

pub fn races() -> Vec<Race> {
    let ours = enter!(ours::sleeps::sleepers());
    let peers = vec![contestant("LocalPool and a heap", || pool_of(sleeper))];
    // Before 0.3 a sleep counted from its frame's end, so an earlier version wakes others in each frame.
    let tolerance = if ours.len() > 1 { 0.4 } else { 0.0 };
    let work = "10,000 coroutines that sleep";
    vec![race(work, per_frame(SLEEPERS), ours, peers).with_tolerance(tolerance)]
}
