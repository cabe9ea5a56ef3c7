//! A script that queues every kind of work, and leaves it pending.
//!
//! It starts no thread and uses no thread-local, since either would keep it mapped.

use std::fmt;
use std::future::poll_fn;
use std::task::Poll;
use std::time::Duration;

use callqueue::{CallQueue, Co, Deferrer, Sender, WaitError};
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use world::World;

const VERSION: usize = if cfg!(feature = "second-version") { 2 } else { 1 };
const HOUR: Duration = Duration::from_secs(3600);

fn count(world: &mut World) {
    world.calls_by_version[VERSION] += 1;
}

async fn each_frame(co: Co<World>) {
    loop {
        co.with(count);
        co.next_frame().await;
    }
}

/// The code of its clean-up is in this library.
async fn stun(co: Co<World>) {
    co.with(|world| world.icons += 1);
    let _icon = co.cleanup(|world| world.icons -= 1);
    co.sleep(HOUR).await;
}

async fn listen(co: Co<World>) {
    poll_fn(|context| {
        co.with(|world| world.listeners.push(context.waker().clone()));
        Poll::Pending
    })
    .await
}

/// Its sleeps hold wakers whose code is in this library.
async fn sleep_in_parallel(co: Co<World>) {
    FuturesUnordered::from_iter([co.sleep(HOUR), co.sleep(HOUR * 2)]).count().await;
}

/// The code that prints it is in this library.
struct NoSuchLevel;

impl fmt::Display for NoSuchLevel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "version {VERSION} has no such level")
    }
}

#[unsafe(no_mangle)]
pub extern "C" fn callqueue_fingerprint() -> u64 {
    callqueue::fingerprint()
}

#[unsafe(no_mangle)]
pub fn queue_work(script: &Deferrer<World>) {
    let (sender, bulk) = (script.sender(), [VERSION; 2000]);
    for n in 0..20_000 {
        script.push(count).unwrap();
        sender.push(count).unwrap();
        script.push_latest(("redraw", n % 500), count).unwrap();
    }
    script.push(move |world| world.calls_by_version[bulk[0]] += 1).unwrap();
    script.push_next_frame(count).unwrap();
    script.push_after(HOUR, count).unwrap();
    script.spawn("each_frame", each_frame).unwrap();
    script.spawn("stun", stun).unwrap();
    script.spawn("listen", listen).unwrap();
    let entity = script.scope("entity");
    entity.spawn("sleep_in_parallel", sleep_in_parallel).unwrap();
    script.push(move |world| world.entities.push(entity)).unwrap();
    assert_eq!(sender.call(count).unwrap().wait(), Err(WaitError::WouldDeadlock));
}

#[unsafe(no_mangle)]
pub fn work_in_background(script: &Sender<World>) -> usize {
    let mut batch = script.batch();
    for _ in 0..20_000 {
        script.push(count).unwrap();
        batch.push(count).unwrap();
    }
    batch.submit().unwrap();
    script.call(|_| VERSION).unwrap().wait().unwrap()
}

/// Leaves a failure pending: the error of a task that is dropped after its flush waits for the next.
#[unsafe(no_mangle)]
pub fn fail_to_load(queue: &mut CallQueue<World>, script: &Deferrer<World>, world: &mut World) {
    script.push(count).unwrap();
    script.push_named("autosave", count).unwrap();
    let load = script.spawn("load_level", async |_| Err::<(), _>(NoSuchLevel)).unwrap();
    queue.flush_once(world);
    assert!(load.is_finished());
}

/// Flushes a coroutine that never rests, and then stops it. Both make an event for `tracing`.
#[unsafe(no_mangle)]
pub fn run_away(queue: &mut CallQueue<World>, script: &Deferrer<World>, world: &mut World) {
    let spin = async |co: Co<World>| {
        loop {
            co.yield_now().await;
        }
    };
    script.spawn("spin", spin).unwrap();
    queue.flush(world).unwrap_err();
    assert_eq!(script.stop("spin"), 1);
}

const _: world::Fingerprint = callqueue_fingerprint;
const _: (world::QueueWork, world::WorkInBackground) = (queue_work, work_in_background);
const _: [world::Flush; 2] = [fail_to_load, run_away];
