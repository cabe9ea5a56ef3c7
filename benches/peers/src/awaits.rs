//! Coroutines that await a child, or a wait with a time limit.

use std::hint::black_box;
use std::rc::Rc;
use std::time::Duration;

use async_executor::LocalExecutor;
use futures::executor::LocalPool;
use futures::task::LocalSpawnExt;

use crate::coroutines::tokio_set;
use crate::harness::{FRAME, SINK};
use crate::race::{Contestant, Race, contestant, race};

pub const CHILDREN: u64 = 1000;
pub const WAITERS: u64 = 1000;
/// Each wait lasts a frame, and so ends long before this.
pub const LIMIT: Duration = Duration::from_secs(1);

/// Awaits one child after another, each of which ends at once.
pub async fn parent<Task: Future<Output = u64>>(spawn: impl Fn(u64) -> Task) {
    for n in 0..CHILDREN {
        SINK.add(spawn(n).await);
    }
}

pub async fn child(n: u64) -> u64 {
    black_box(n)
}

fn parents() -> Vec<Contestant> {
    vec![
        contestant("LocalPool", || {
            let mut pool = LocalPool::new();
            move || {
                let spawner = pool.spawner();
                pool.run_until(parent(|n| spawner.spawn_local_with_handle(child(n)).unwrap()));
            }
        }),
        contestant("async-executor", || {
            let executor = Rc::new(LocalExecutor::new());
            move || {
                let spawner = executor.clone();
                executor.spawn(parent(move |n| spawner.spawn(child(n)))).detach();
                while executor.try_tick() {}
            }
        }),
        contestant("tokio LocalSet", || {
            let (runtime, set) = tokio_set();
            move || {
                let spawn = |n| async move { tokio::task::spawn_local(child(n)).await.unwrap() };
                set.block_on(&runtime, set.spawn_local(parent(spawn))).unwrap();
            }
        }),
    ]
}

/// tokio's paused clock serves as game time. It jumps to the next deadline when all tasks wait.
fn tokio_timeouts() -> impl FnMut() {
    let mut builder = tokio::runtime::Builder::new_current_thread();
    let runtime = builder.enable_time().start_paused(true).build().unwrap();
    let set = tokio::task::LocalSet::new();
    for _ in 0..WAITERS {
        set.spawn_local(async {
            loop {
                tokio::time::timeout(LIMIT, tokio::time::sleep(FRAME)).await.unwrap();
                SINK.add(1);
            }
        });
    }
    // Each run then ends between two rounds of waits.
    let sleep = move |time| set.block_on(&runtime, async { tokio::time::sleep(time).await });
    sleep(FRAME / 2);
    move || sleep(FRAME)
}

pub fn races() -> Vec<Race> {
    let (children, timeouts) = (enter!(ours::awaits::children()), enter!(ours::awaits::timeouts()));
    let tokio = vec![contestant("tokio LocalSet", tokio_timeouts)];
    vec![
        race("A child that is spawned and awaited", CHILDREN, children, parents()),
        race("`timeout` around a short wait", WAITERS, timeouts, tokio),
    ]
}
