//! Races for the last of the memory. A wait with a deadline lets other threads run, and then
//! times out.

use std::time::Duration;

use callqueue_loom::{OomCause, PushError, Sender};
use loom::thread::{self, JoinHandle};

use crate::*;

const NEVER: Duration = Duration::MAX;
const HOUR: Duration = Duration::from_secs(3600);

/// Sends a page from another thread, waiting up to `timeout`.
fn send(sender: Sender<Log>, timeout: Duration, entry: u8) -> JoinHandle<Result<(), PushError>> {
    let push = move || sender.push_timeout(timeout, page_filler(entry)).map_err(PushError::from);
    thread::Builder::new().stack_size(1 << 15).spawn(push).unwrap()
}

fn is_at_the_limit(result: Result<(), PushError>) -> bool {
    matches!(result, Err(PushError::OutOfMemory(error)) if error.cause == OomCause::Limit)
}

fn two_producers_want_a_page_each(pages: usize) {
    let mut queue = queue(pages);
    let workers = [1, 2].map(|entry| {
        let sender = queue.sender();
        thread::spawn(move || sender.push(page_filler(entry)))
    });
    let results = workers.map(|worker| worker.join().unwrap());
    assert_eq!(results.into_iter().filter(|&result| is_at_the_limit(result)).count(), 2 - pages);
    assert_eq!(queue.memory().reserved, pages * PAGE);
    assert_eq!(flushed(&mut queue).len(), pages);
}

#[test]
fn two_producers_grow_the_pool_at_the_limit() {
    model(|| two_producers_want_a_page_each(1));
    model(|| two_producers_want_a_page_each(2));
}

#[test]
fn a_producer_and_a_local_push_grow_the_pool_at_the_limit() {
    model(|| {
        let mut queue = queue(1);
        let sender = queue.sender();
        let worker = thread::spawn(move || sender.push(page_filler(1)));
        let (local, sent) = (queue.push(page_filler(2)), worker.join().unwrap());
        assert!(local.is_ok() != sent.is_ok() && is_at_the_limit(local.and(sent)));
        assert_eq!(queue.memory().reserved, PAGE);
        assert_eq!(flushed(&mut queue), [if sent.is_ok() { 1 } else { 2 }]);
    });
}

#[test]
fn a_producer_shares_the_page_that_another_is_allocating() {
    model(|| {
        let mut queue = queue(1);
        let workers = [1, 2].map(|entry| {
            let sender = queue.sender();
            thread::spawn(move || sender.push(log(entry)).unwrap())
        });
        workers.into_iter().for_each(|worker| worker.join().unwrap());
        assert_eq!(flushed(&mut queue).len(), 2);
    });
}

#[test]
fn headroom_against_a_local_push() {
    model(|| {
        let mut queue = CallQueue::with_config(Config::new().max_bytes(2 * PAGE).headroom(PAGE));
        let sender = queue.sender();
        let worker =
            thread::spawn(move || (1..=2).filter(|&n| sender.push(page_filler(n)).is_ok()).count());
        queue.push(page_filler(3)).unwrap();
        let sent = worker.join().unwrap();
        assert!(sent <= 1 && queue.memory().reserved <= 2 * PAGE);
        assert_eq!(flushed(&mut queue).len(), sent + 1);
    });
}

#[test]
fn growing_the_pool_against_shutdown() {
    model(|| {
        let queue = queue(1);
        let (stale, worker) = (queue.deferrer(), send(queue.sender(), NEVER, 1));
        drop(queue);
        assert!(matches!(worker.join().unwrap(), Ok(()) | Err(PushError::Closed)));
        assert_eq!(stale.memory().reserved, 0);
    });
}

#[test]
fn two_blocked_producers_each_get_a_turn() {
    model(|| {
        let mut queue = queue(1);
        queue.push(page_filler(0)).unwrap();
        let (workers, mut ran) = ([1, 2].map(|n| send(queue.sender(), NEVER, n)), Log::new());
        while ran.len() < 3 {
            queue.wait(NEVER);
            queue.flush_once(&mut ran);
        }
        workers.into_iter().for_each(|worker| worker.join().unwrap().unwrap());
    });
}

#[test]
fn a_producer_that_times_out_passes_its_turn_on() {
    model(|| {
        let mut queue = queue(1);
        let mut batch = queue.sender().batch();
        batch.push(log(0)).unwrap();
        let (hasty, patient) = (send(queue.sender(), HOUR, 1), send(queue.sender(), NEVER, 2));
        assert!(is_at_the_limit(hasty.join().unwrap()));
        drop(batch);
        patient.join().unwrap().unwrap();
        assert_eq!(flushed(&mut queue), [2]);
    });
}

#[test]
fn a_timeout_against_returned_memory() {
    model(|| {
        let mut queue = queue(1);
        queue.push(page_filler(0)).unwrap();
        let worker = send(queue.sender(), HOUR, 1);
        let mut ran = flushed(&mut queue);
        let sent = worker.join().unwrap();
        ran.extend(flushed(&mut queue));
        assert!(sent.is_ok() && ran == [0, 1] || is_at_the_limit(sent) && ran == [0]);
    });
}

#[test]
fn two_blocked_producers_against_shutdown() {
    model(|| {
        let queue = queue(1);
        let mut batch = queue.sender().batch();
        batch.push(log(0)).unwrap();
        let workers = [1, 2].map(|n| send(queue.sender(), NEVER, n));
        drop(queue);
        assert_eq!(workers.map(|worker| worker.join().unwrap()), [Err(PushError::Closed); 2]);
    });
}

#[test]
fn closing_a_scope_releases_its_producer_from_anywhere_in_line() {
    model(|| {
        let queue = queue(1);
        let (scope, mut batch) = (queue.scope("owner"), queue.sender().batch());
        batch.push(log(0)).unwrap();
        let (staying, leaving) = (send(queue.sender(), NEVER, 1), send(scope.sender(), NEVER, 2));
        drop(scope);
        assert_eq!(leaving.join().unwrap(), Err(PushError::Closed));
        drop(batch);
        staying.join().unwrap().unwrap();
    });
}

fn with_headroom(pages: usize, headroom: usize) -> Config {
    Config::new().max_bytes(pages * PAGE).headroom(headroom * PAGE)
}

#[test]
fn a_producer_takes_all_but_a_page_of_its_share_while_a_flush_keeps_one() {
    model(|| {
        let mut queue = CallQueue::with_config(with_headroom(5, 2));
        queue.push(log(0)).unwrap();
        let sender = queue.sender();
        let worker = thread::Builder::new().stack_size(1 << 15).spawn(move || {
            let mut batch = sender.batch();
            batch.push(page_filler(1)).unwrap();
            sender.push_timeout(NEVER, page_filler(2)).unwrap();
            batch.submit().unwrap();
        });
        // If this flush keeps its page, no other comes to give it back.
        let mut ran = Log::new();
        queue.flush_once(&mut ran);
        worker.unwrap().join().unwrap();
        ran.extend(flushed(&mut queue));
        assert_eq!((ran, queue.memory().in_use), (vec![0, 2, 1], 0));
    });
}

#[test]
fn writing_to_the_kept_page_against_a_producer() {
    model(|| {
        let mut queue = CallQueue::with_config(with_headroom(4, 3));
        queue.push(log(0)).unwrap();
        flushed(&mut queue);
        let worker = send(queue.sender(), NEVER, 1);
        queue.push(page_filler(2)).unwrap();
        worker.join().unwrap().unwrap();
        let mut ran = flushed(&mut queue);
        ran.sort_unstable();
        assert_eq!((ran, queue.memory().in_use), (vec![1, 2], 0));
    });
}

#[test]
fn a_blocked_producer_gets_the_only_page_of_an_allocator() {
    use std::alloc::{GlobalAlloc, Layout, System};

    struct OnePage(AtomicUsize);

    // SAFETY: it refuses, or passes the call on.
    unsafe impl GlobalAlloc for OnePage {
        unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
            if layout.size() > PAGE || self.0.swap(1, Relaxed) == 1 {
                return std::ptr::null_mut();
            }
            // SAFETY: the caller's promises are the same.
            unsafe { System.alloc(layout) }
        }

        unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
            self.0.store(0, Relaxed);
            // SAFETY: as above.
            unsafe { System.dealloc(block, layout) }
        }
    }
    model(|| {
        let allocator = Arc::new(OnePage(AtomicUsize::new(0)));
        let mut queue = CallQueue::with_config(with_headroom(8, 2).page_allocator(allocator));
        queue.push(log(0)).unwrap();
        let worker = send(queue.sender(), NEVER, 1);
        let mut ran = flushed(&mut queue);
        worker.join().unwrap().unwrap();
        ran.extend(flushed(&mut queue));
        assert_eq!(ran, [0, 1]);
    });
}

/// The timer is too small for its refund to reach the pool by itself.
#[test]
fn a_cancel_releases_a_producer_that_waits_for_its_memory() {
    model(|| {
        let mut queue = CallQueue::with_config(with_headroom(8192, 8188));
        let mut batch = queue.sender().batch();
        batch.push(log(0)).unwrap();
        let bulk = [0_u8; 2 * PAGE];
        let task = queue.push_after(HOUR, move |log: &mut Log| log.push(bulk[0])).unwrap();
        let (worker, mut ran) = (send(queue.sender(), NEVER, 1), Log::new());
        // A cancel touches nothing that loom sees, so it would never be preempted.
        thread::yield_now();
        task.cancel();
        drop(task);
        while ran.is_empty() {
            queue.wait(NEVER);
            queue.flush_once(&mut ran);
        }
        worker.join().unwrap().unwrap();
    });
}
