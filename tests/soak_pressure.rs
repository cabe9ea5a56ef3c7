//! Eight producers keep a queue full, over a page allocator that sometimes refuses. The limit must
//! never refuse the flushing thread, no call may be lost, and every slab must go back.
//! `CALLQUEUE_SOAK_CALLS` sets the length.

#[path = "scenarios/support/page_allocator.rs"]
mod page_allocator;

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::thread;
use std::time::Duration;

use callqueue::{CallQueue, Config, OomCause, PushError, Sender};
use page_allocator::Pages;

const PRODUCERS: usize = 8;
const LIMIT: usize = 256 << 10;
const HEADROOM: usize = 96 << 10;
/// The flushing thread's place in `World`.
const LOCAL: usize = PRODUCERS;

/// The most that the page allocator was asked to have out at once.
static MOST_HELD: AtomicUsize = AtomicUsize::new(0);

/// How many calls of each thread have run.
type World = [u64; PRODUCERS + 1];

/// A call that checks that it is the next from its thread, and that its bytes are intact.
fn call<const BULK: usize>(thread: usize, number: u64) -> impl FnOnce(&mut World) + Send {
    let bulk = [number as u8; BULK];
    move |world| {
        assert_eq!((world[thread], bulk), (number, [number as u8; BULK]));
        world[thread] += 1;
    }
}

/// Gives how many of its calls were accepted, which is at least `calls`.
fn produce(id: usize, calls: u64, sender: &Sender<World>) -> u64 {
    let (mut random, mut sent) = (fastrand::Rng::with_seed(id as u64), 0);
    while sent < calls && !sender.is_closed() {
        let brief = Duration::from_micros(random.u64(..200));
        let burst = sent..sent + random.u64(..600);
        sent += match random.u8(..16) {
            0 => sender.push_timeout(Duration::MAX, call::<6000>(id, sent)).is_ok().into(),
            1 => sender.push_timeout(brief, call::<20_000>(id, sent)).is_ok().into(),
            2 => sender.call(call::<40>(id, sent)).map(|mut reply| reply.wait()).is_ok().into(),
            3 => {
                let call = call::<8>(id, sent);
                sender.push_with_deferrer(|world, _| call(world)).is_ok().into()
            }
            4..9 => {
                let mut batch = sender.batch();
                let pushed = burst.take_while(|&n| batch.push(call::<0>(id, n)).is_ok()).count();
                batch.submit().map_or(0, |()| pushed as u64)
            }
            _ => {
                let push = |&n: &u64| sender.push_timeout(Duration::MAX, call::<3>(id, n)).is_ok();
                burst.take_while(push).count() as u64
            }
        };
    }
    sent
}

#[test]
fn the_flushing_thread_keeps_its_headroom_and_no_call_is_lost() {
    let calls: u64 =
        std::env::var("CALLQUEUE_SOAK_CALLS").map_or(1_000_000, |n| n.parse().unwrap());
    // Two refusals in a row get past the queue's own second try.
    let pages = Pages::refusing(|request| {
        MOST_HELD.fetch_max(request.total, Relaxed);
        request.number % 61 < 2
    });
    let config = Config::new().max_bytes(LIMIT).headroom(HEADROOM).page_allocator(pages.clone());
    let mut queue = CallQueue::with_config(config);
    let (mut world, mut sent) = (World::default(), World::default());
    let mut random = fastrand::Rng::with_seed(0);

    // They are not scoped, so that a failure drops the queue and that releases them.
    let spawn = |id| {
        let sender = queue.sender();
        thread::spawn(move || produce(id, calls.div_ceil(PRODUCERS as u64), &sender))
    };
    let producers: Vec<_> = (0..PRODUCERS).map(spawn).collect();
    while producers.iter().any(|producer| !producer.is_finished()) {
        queue.wait(Duration::from_millis(1));
        queue.spawn("local", async |_| ()).unwrap();
        for _ in 0..random.u8(..8) {
            let pushed = match random.u8(..8) {
                0 => queue.push(call::<5000>(LOCAL, sent[LOCAL])),
                _ => queue.push(call::<100>(LOCAL, sent[LOCAL])),
            };
            match pushed {
                Ok(()) => sent[LOCAL] += 1,
                Err(PushError::OutOfMemory(error)) if error.cause == OomCause::Allocator => {}
                Err(error) => panic!("{error}"),
            }
        }
        assert!(queue.memory().reserved <= LIMIT);
        queue.flush_once(&mut world);
        if random.u8(..10) == 0 {
            queue.shrink_to(random.usize(..LIMIT));
        }
    }
    for (id, producer) in producers.into_iter().enumerate() {
        sent[id] = producer.join().unwrap();
    }
    queue.flush(&mut world).unwrap();

    println!("{} calls run, {} slabs asked for", world.iter().sum::<u64>(), pages.requests());
    assert_eq!((world, queue.memory().in_use), (sent, 0));
    drop(queue);
    assert!(pages.held() == 0 && MOST_HELD.load(Relaxed) <= LIMIT);
}
