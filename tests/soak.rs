//! Eight producers, a small limit, and random cancels and panics. Every call must be accounted for,
//! and memory must stay flat. `CALLQUEUE_SOAK_CALLS` sets the length.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::thread;
use std::time::Duration;

use callqueue::{CallQueue, Config, Scope, Sender};

const PRODUCERS: usize = 8;
const LIMIT: usize = 256 << 10;
/// For the threads, the scopes and the test harness.
const ALLOWANCE: usize = 32 << 10;

struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;
static HELD: AtomicUsize = AtomicUsize::new(0);
static PEAK: AtomicUsize = AtomicUsize::new(0);

// SAFETY: it passes everything on to the system allocator.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        PEAK.fetch_max(HELD.fetch_add(layout.size(), Relaxed) + layout.size(), Relaxed);
        // SAFETY: the caller's promises are the same.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, memory: *mut u8, layout: Layout) {
        HELD.fetch_sub(layout.size(), Relaxed);
        // SAFETY: the caller's promises are the same.
        unsafe { System.dealloc(memory, layout) }
    }
}

thread_local! {
    /// The tickets made less those dropped on this thread, and the same for a hash of each.
    static BALANCE: Cell<(u64, u64)> = const { Cell::new((0, 0)) };
    static IS_FLUSHER: Cell<bool> = const { Cell::new(false) };
}

fn book(count: u64, hash: u64) {
    let (counts, hashes) = BALANCE.get();
    BALANCE.set((counts.wrapping_add(count), hashes.wrapping_add(hash)));
}

struct Planned;

#[derive(Default)]
struct World {
    last: [u64; PRODUCERS],
    ran: u64,
}

struct Ticket {
    producer: usize,
    number: u64,
}

impl Ticket {
    fn hash(&self) -> u64 {
        fastrand::Rng::with_seed(self.number << 3 | self.producer as u64).u64(..)
    }

    fn call<const BULK: usize>(producer: usize, number: u64) -> impl FnOnce(&mut World) + Send {
        let (ticket, bulk) = (Self { producer, number }, [number as u8; BULK]);
        book(1, ticket.hash());
        move |world| {
            let ticket = ticket;
            assert!(ticket.number > world.last[ticket.producer], "a call ran out of order");
            assert!(bulk == [ticket.number as u8; BULK]);
            world.last[ticket.producer] = ticket.number;
            world.ran += 1;
        }
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        let hash = self.hash();
        book(u64::MAX, hash.wrapping_neg());
        // In a call if it ran, and in a cancel if not.
        if hash % 20_000 == 0 && IS_FLUSHER.get() && !thread::panicking() {
            resume_unwind(Box::new(Planned));
        }
    }
}

fn produce(producer: usize, calls: u64, current: &Mutex<Sender<World>>) -> (u64, u64) {
    let mut random = fastrand::Rng::with_seed(producer as u64);
    let (mut number, mut accepted) = (0, 0);
    let mut next = || {
        number += 1;
        number
    };
    while accepted < calls {
        let sender = current.lock().unwrap().clone();
        let sent = match random.u8(..16) {
            0 => sender
                .push_timeout(Duration::MAX, Ticket::call::<6000>(producer, next()))
                .is_ok()
                .into(),
            1 => sender
                .call(Ticket::call::<40>(producer, next()))
                .map(|mut reply| reply.wait())
                .is_ok()
                .into(),
            2..9 => {
                let mut batch = sender.batch();
                let pushed = (0..random.u16(..600))
                    .take_while(|_| batch.push(Ticket::call::<0>(producer, next())).is_ok())
                    .count();
                batch.submit().map_or(0, |()| pushed)
            }
            _ => (0..random.u16(..600))
                .take_while(|_| {
                    sender.push_timeout(Duration::MAX, Ticket::call::<3>(producer, next())).is_ok()
                })
                .count(),
        };
        accepted += sent as u64;
    }
    BALANCE.get()
}

#[test]
fn every_call_is_accounted_for_in_flat_memory() {
    let calls: u64 =
        std::env::var("CALLQUEUE_SOAK_CALLS").map_or(1_000_000, |n| n.parse().unwrap());
    let before = HELD.load(Relaxed);
    PEAK.store(before, Relaxed);
    IS_FLUSHER.set(true);
    let mut queue = CallQueue::with_config(Config::new().max_bytes(LIMIT));
    let (mut world, mut random, mut panics) = (World::default(), fastrand::Rng::with_seed(0), 0);
    // Producer 0 has no scope.
    let mut scopes: Vec<Scope<World>> = (1..PRODUCERS).map(|n| queue.scope(n)).collect();
    let senders = [queue.sender()].into_iter().chain(scopes.iter().map(|scope| scope.sender()));
    let senders: Vec<_> = senders.map(Mutex::new).collect();

    thread::scope(|threads| {
        let share = calls.div_ceil(PRODUCERS as u64);
        let spawn = |(producer, sender)| threads.spawn(move || produce(producer, share, sender));
        let producers: Vec<_> = senders.iter().enumerate().map(spawn).collect();
        while producers.iter().any(|producer| !producer.is_finished()) || !queue.is_empty() {
            queue.wait(Duration::from_millis(1));
            let victim = random.usize(1..PRODUCERS);
            let step = || match random.u8(..100) {
                0 => drop(queue.clear()),
                1..5 => drop(scopes[victim - 1].clear()),
                5..9 => {
                    let fresh = queue.scope(victim);
                    *senders[victim].lock().unwrap() = fresh.sender();
                    drop(std::mem::replace(&mut scopes[victim - 1], fresh));
                }
                9 => queue.shrink_to(0),
                10..20 => drop(queue.flush_while(&mut world, |world| world.ran % 100 > 0)),
                _ => _ = queue.flush_once(&mut world),
            };
            if let Err(payload) = catch_unwind(AssertUnwindSafe(step)) {
                // Unwinding from here would wait for producers that are blocked.
                if !payload.is::<Planned>() {
                    std::process::abort();
                }
                panics += 1;
            }
        }
        producers
            .into_iter()
            .map(|producer| producer.join().unwrap())
            .for_each(|(count, hash)| book(count, hash));
    });

    let (peak, ran) = (PEAK.load(Relaxed) - before, world.ran);
    println!("{calls} calls accepted, {ran} run, {panics} panics, at most {peak} bytes held");
    assert_eq!((BALANCE.get(), queue.memory().in_use), ((0, 0), 0));
    assert!(peak <= LIMIT + ALLOWANCE && ran > calls / 4 && panics > 0);
}
