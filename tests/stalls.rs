//! A producer that stalls in its allocator must not stall the frame.
//!
//! The global allocator here stops the producer in every allocation and free, until the flushing
//! thread has used each of the queue's locks. That needs a binary of its own.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::thread;
use std::time::{Duration, Instant};

use callqueue::{CallQueue, Config, Sender};

const PAGE: usize = 4096;

struct Stalling;

#[global_allocator]
static ALLOCATOR: Stalling = Stalling;
static IS_STALLED: AtomicBool = AtomicBool::new(false);
static HELD_UP_A_FRAME: AtomicBool = AtomicBool::new(false);

thread_local! {
    static STALLS: Cell<bool> = const { Cell::new(false) };
}

fn stall() {
    if STALLS.get() {
        let start = Instant::now();
        IS_STALLED.store(true, SeqCst);
        while IS_STALLED.load(SeqCst) && !HELD_UP_A_FRAME.load(SeqCst) {
            // Giving up turns a deadlock into a failure.
            HELD_UP_A_FRAME.store(start.elapsed() > Duration::from_secs(20), SeqCst);
            thread::yield_now();
        }
    }
}

// SAFETY: it passes everything on to the system allocator.
unsafe impl GlobalAlloc for Stalling {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        stall();
        // SAFETY: the caller's promises are the same.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, memory: *mut u8, layout: Layout) {
        stall();
        // SAFETY: the caller's promises are the same.
        unsafe { System.dealloc(memory, layout) }
    }
}

fn bulky<const N: usize>() -> impl FnOnce(&mut usize) + Send {
    let bulk = [1_u8; N];
    move |ran| *ran += usize::from(bulk[N - 1])
}

/// Sends five calls. Their sizes differ, so that slabs are freed as well as allocated.
fn produce(sender: &Sender<usize>) {
    let mut reply = sender.call(bulky::<{ 9 * PAGE }>()).unwrap();
    reply.wait().unwrap();
    sender.push(bulky::<{ 8 * PAGE }>()).unwrap();
    sender.push_timeout(Duration::MAX, bulky::<{ 7 * PAGE }>()).unwrap();
    sender.call(bulky::<1>()).unwrap().wait().unwrap();
    let mut batch = sender.batch();
    batch.push(bulky::<{ 10 * PAGE }>()).unwrap();
    batch.submit().unwrap();
}

fn frames_go_on(config: Config) {
    let mut queue = CallQueue::with_config(config.max_bytes(32 * PAGE).headroom(8 * PAGE));
    let (sender, mut ran, mut stalls) = (queue.sender(), 0, 0);
    let producer = thread::spawn(move || {
        // parking_lot may allocate when a thread first parks. A reply may come before it has to.
        let lock = parking_lot::Mutex::new(());
        parking_lot::Condvar::new().wait_for(&mut lock.lock(), Duration::ZERO);
        STALLS.set(true);
        produce(&sender);
        STALLS.set(false);
    });
    while !producer.is_finished() {
        if IS_STALLED.load(SeqCst) {
            queue.push(|_| ()).unwrap();
            queue.sender().push(|_| ()).unwrap();
            queue.spawn("local", async |_| ()).unwrap();
            queue.flush(&mut ran).unwrap();
            stalls += 1;
            IS_STALLED.store(false, SeqCst);
        }
        queue.flush(&mut ran).unwrap();
        thread::yield_now();
    }
    producer.join().unwrap();
    queue.flush(&mut ran).unwrap();
    assert!(!HELD_UP_A_FRAME.load(SeqCst));
    assert!(ran == 5 && stalls > 12, "{ran} calls, {stalls} stalls");
}

#[test]
fn a_producer_that_stalls_in_an_allocator_holds_up_no_frame() {
    frames_go_on(Config::new());
    frames_go_on(Config::new().page_allocator(Arc::new(Stalling)));
}
