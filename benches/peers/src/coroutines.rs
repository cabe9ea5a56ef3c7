//! Coroutines that resume in every frame.

use std::cell::{Cell, RefCell};
use std::future::poll_fn;
use std::rc::Rc;
use std::task::{Poll, Waker};

use futures::task::LocalSpawnExt;

use crate::harness::SINK;
use crate::race::{Contestant, Race, contestant, race};

pub const MANY: u64 = 10_000;
pub const FEW: u64 = 1000;

/// The executors have no notion of a frame, so they get the leanest one: a list of wakers.
#[derive(Default)]
pub struct Frames {
    number: Cell<u64>,
    waiting: RefCell<Vec<Waker>>,
}

impl Frames {
    pub fn advance(&self) {
        self.number.set(self.number.get() + 1);
        self.waiting.borrow_mut().drain(..).for_each(Waker::wake);
    }

    #[inline(always)]
    pub fn next(&self) -> impl Future<Output = ()> {
        let since = self.number.get();
        poll_fn(move |context| {
            if self.number.get() > since {
                return Poll::Ready(());
            }
            self.waiting.borrow_mut().push(context.waker().clone());
            Poll::Pending
        })
    }

    pub async fn each_frame(self: Rc<Self>) {
        loop {
            self.next().await;
            SINK.add(1);
        }
    }
}

/// Lets a `LocalSet` run its tasks until `is_done`, since it cannot be asked to run until it stalls.
pub async fn yield_until(is_done: impl Fn() -> bool) {
    poll_fn(|context| {
        if is_done() {
            return Poll::Ready(());
        }
        context.waker().wake_by_ref();
        Poll::Pending
    })
    .await;
}

pub fn tokio_set() -> (tokio::runtime::Runtime, tokio::task::LocalSet) {
    let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
    (runtime, tokio::task::LocalSet::new())
}

/// A run is `FRAMES` frames of `count` coroutines.
pub fn executors<const FRAMES: u64>(count: u64) -> Vec<Contestant> {
    vec![
        contestant("LocalPool", move || {
            let (mut pool, frames) = (futures::executor::LocalPool::new(), Rc::<Frames>::default());
            (0..count)
                .for_each(|_| pool.spawner().spawn_local(frames.clone().each_frame()).unwrap());
            move || {
                for _ in 0..FRAMES {
                    frames.advance();
                    pool.run_until_stalled();
                }
            }
        }),
        contestant("async-executor", move || {
            let (executor, frames) =
                (async_executor::LocalExecutor::new(), Rc::<Frames>::default());
            (0..count).for_each(|_| executor.spawn(frames.clone().each_frame()).detach());
            move || {
                for _ in 0..FRAMES {
                    frames.advance();
                    while executor.try_tick() {}
                }
            }
        }),
        contestant("tokio LocalSet", move || {
            let ((runtime, set), frames) = (tokio_set(), Rc::<Frames>::default());
            (0..count).for_each(|_| drop(set.spawn_local(frames.clone().each_frame())));
            move || {
                // Waking from inside the set takes tokio's local queue, which has no lock.
                set.block_on(&runtime, async {
                    for _ in 0..FRAMES {
                        frames.advance();
                        yield_until(|| frames.waiting.borrow().len() as u64 == count).await;
                    }
                });
            }
        }),
    ]
}

pub fn races() -> Vec<Race> {
    let each_frame = enter!(ours::coroutines::each_frame(ours::roomy_queue(), MANY));
    let woken = enter!(ours::coroutines::woken());
    vec![
        race("10,000 coroutines, each frame", MANY, each_frame, executors::<1>(MANY)),
        race("1,000 coroutines woken by a `Waker`", FEW, woken, executors::<1>(FEW)),
    ]
}
