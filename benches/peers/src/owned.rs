//! Calls that belong to owners, and coroutines.

use std::cell::{Cell, RefCell};
use std::future::poll_fn;
use std::hint::black_box;
use std::rc::{Rc, Weak};
use std::task::{Poll, Waker};
use std::time::Duration;

use futures::task::LocalSpawnExt;

use crate::harness::{Contestant, Race, SINK, contestant, race, roomy_queue};

const CALLS: u64 = 1000;
const OWNERS: usize = 100;
const COROUTINES: u64 = 10_000;

fn scoped() -> Vec<Contestant> {
    let mut queue = roomy_queue::<()>();
    let scopes: Vec<_> = (0..OWNERS).map(|n| queue.scope(n)).collect();
    let owners: Vec<_> = (0..OWNERS).map(Rc::new).collect();
    type Owned = (Weak<usize>, Box<dyn FnOnce()>);
    let mut calls = Vec::<Owned>::new();
    vec![
        contestant("callqueue", move || {
            let salt = black_box(7);
            for (n, scope) in (0..CALLS).zip(scopes.iter().cycle()) {
                scope.push(move |_| SINK.add(n ^ salt)).unwrap();
            }
            queue.flush(&mut ()).unwrap();
        }),
        contestant("Vec<(Weak, Box)>", move || {
            let salt = black_box(7);
            for (n, owner) in (0..CALLS).zip(owners.iter().cycle()) {
                calls.push((Rc::downgrade(owner), Box::new(move || SINK.add(n ^ salt))));
            }
            for (owner, call) in calls.drain(..) {
                if owner.strong_count() > 0 {
                    call();
                }
            }
        }),
    ]
}

/// The executors have no notion of a frame, so they get the leanest one: a list of wakers.
#[derive(Default)]
struct Frames {
    number: Cell<u64>,
    waiting: RefCell<Vec<Waker>>,
}

impl Frames {
    fn advance(&self) {
        self.number.set(self.number.get() + 1);
        self.waiting.borrow_mut().drain(..).for_each(Waker::wake);
    }

    fn all_wait(&self) -> bool {
        self.waiting.borrow().len() as u64 == COROUTINES
    }

    async fn each_frame(self: Rc<Self>) {
        loop {
            let since = self.number.get();
            poll_fn(|context| {
                if self.number.get() > since {
                    return Poll::Ready(());
                }
                self.waiting.borrow_mut().push(context.waker().clone());
                Poll::Pending
            })
            .await;
            SINK.add(1);
        }
    }
}

fn coroutines() -> Vec<Contestant> {
    let mut queue = roomy_queue::<()>();
    let mut pool = futures::executor::LocalPool::new();
    let executor = async_executor::LocalExecutor::new();
    let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
    let set = tokio::task::LocalSet::new();
    let [pool_frames, executor_frames, set_frames] =
        std::array::from_fn(|_| Rc::<Frames>::default());

    // One loop each, so that no contestant's tasks are spread among another's in memory.
    for n in 0..COROUTINES {
        queue
            .spawn(n, async |co| {
                loop {
                    co.next_frame().await;
                    SINK.add(1);
                }
            })
            .unwrap();
    }
    (0..COROUTINES)
        .for_each(|_| pool.spawner().spawn_local(pool_frames.clone().each_frame()).unwrap());
    (0..COROUTINES).for_each(|_| executor.spawn(executor_frames.clone().each_frame()).detach());
    (0..COROUTINES).for_each(|_| drop(set.spawn_local(set_frames.clone().each_frame())));

    vec![
        contestant("callqueue", move || {
            queue.advance(Duration::from_millis(16));
            queue.flush(&mut ()).unwrap();
        }),
        contestant("LocalPool", move || {
            pool_frames.advance();
            pool.run_until_stalled();
        }),
        contestant("async-executor", move || {
            executor_frames.advance();
            while executor.try_tick() {}
        }),
        contestant("tokio LocalSet", move || {
            // Waking from inside the set takes tokio's local queue, which has no lock.
            set.block_on(&runtime, async {
                set_frames.advance();
                poll_fn(|context| {
                    if set_frames.all_wait() {
                        return Poll::Ready(());
                    }
                    context.waker().wake_by_ref();
                    Poll::Pending
                })
                .await;
            });
        }),
    ]
}

pub fn races() -> Vec<Race> {
    vec![
        race("1,000 calls over 100 scopes", Some(2.0), CALLS, scoped),
        race("10,000 coroutines, each frame", Some(2.5), COROUTINES, coroutines),
    ]
}
