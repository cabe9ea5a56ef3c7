//! Starting coroutines, and starting them in place of others.

use std::hint::black_box;

use async_executor::LocalExecutor;
use futures::executor::LocalPool;
use futures::future::{AbortHandle, abortable};
use futures::task::LocalSpawnExt;

use crate::coroutines::{tokio_set, yield_until};
use crate::harness::{SINK, SINKS};
use crate::race::{Contestant, Race, contestant, race};

pub const SPAWNS: u64 = 1000;

pub async fn end_at_once(n: u64, salt: u64) {
    SINK.add(n ^ salt);
}

/// Counts its start and its drop, so that a contestant which keeps the old coroutine is caught.
pub async fn wait_for_ever() {
    struct CountDrop;
    impl Drop for CountDrop {
        fn drop(&mut self) {
            SINKS[1].add(1);
        }
    }
    let _count_drop = CountDrop;
    SINK.add(1);
    std::future::pending().await
}

fn spawn_peers() -> Vec<Contestant> {
    fn futures() -> impl Iterator<Item = impl Future<Output = ()>> {
        let salt = black_box(7);
        (0..SPAWNS).map(move |n| end_at_once(n, salt))
    }
    vec![
        contestant("LocalPool", || {
            let mut pool = LocalPool::new();
            let spawner = pool.spawner();
            move || {
                futures().for_each(|future| spawner.spawn_local(future).unwrap());
                pool.run();
            }
        }),
        contestant("async-executor", || {
            let (executor, mut tasks) = (LocalExecutor::new(), Vec::new());
            move || {
                executor.spawn_many(futures(), &mut tasks);
                tasks.drain(..).for_each(async_executor::Task::detach);
                while executor.try_tick() {}
            }
        }),
        contestant("tokio LocalSet", || {
            let (runtime, mut set) = tokio_set();
            move || {
                futures().for_each(|future| drop(set.spawn_local(future)));
                runtime.block_on(&mut set);
            }
        }),
    ]
}

/// Each peer keeps its handles in a map by name, and cancels the one that a new handle replaces.
fn restart_peers() -> Vec<Contestant> {
    vec![
        contestant("LocalPool", || {
            let (mut pool, mut handles) =
                (LocalPool::new(), foldhash::HashMap::<u64, AbortHandle>::default());
            let spawner = pool.spawner();
            move || {
                for name in 0..SPAWNS {
                    let (future, handle) = abortable(wait_for_ever());
                    handles.insert(name, handle).inspect(AbortHandle::abort);
                    spawner.spawn_local(async { _ = future.await }).unwrap();
                }
                pool.run_until_stalled();
            }
        }),
        contestant("async-executor", || {
            let (executor, mut tasks) = (LocalExecutor::new(), foldhash::HashMap::default());
            move || {
                // Dropping a task cancels it.
                (0..SPAWNS)
                    .for_each(|name| drop(tasks.insert(name, executor.spawn(wait_for_ever()))));
                while executor.try_tick() {}
            }
        }),
        contestant("tokio LocalSet", || {
            let ((runtime, set), mut tasks) = (tokio_set(), foldhash::HashMap::default());
            move || {
                let all_started = SINK.total().wrapping_add(SPAWNS);
                set.block_on(&runtime, async {
                    for name in 0..SPAWNS {
                        if let Some(old) = tasks.remove(&name) {
                            tokio::task::JoinHandle::abort(&old);
                        }
                        tasks.insert(name, tokio::task::spawn_local(wait_for_ever()));
                    }
                    yield_until(|| SINK.total() == all_started).await;
                });
            }
        }),
    ]
}

pub fn races() -> Vec<Race> {
    let one_name = enter!(ours::spawns::spawn(|_| "effect"));
    let a_name_each = enter!(ours::spawns::spawn(|n| n));
    vec![
        race("Spawn 1,000 with one name", SPAWNS, one_name, spawn_peers()),
        race("Spawn 1,000 with a name each", SPAWNS, a_name_each, spawn_peers()),
        race("`restart` of 1,000 names", SPAWNS, enter!(ours::spawns::restart()), restart_peers()),
    ]
}
