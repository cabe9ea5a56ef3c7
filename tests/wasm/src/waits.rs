//! What can block. On wasm there is one thread, and each of these must return at once.

use std::sync::Arc;
use std::time::Duration;

use callqueue::{CallQueue, PushError};
use linked_list_allocator::LockedHeap;

use crate::clock::Clock;
use crate::show;

const PAGE: usize = 4096;
const TIMEOUTS: [Duration; 3] = [Duration::ZERO, Duration::from_millis(1), Duration::MAX];

pub fn wait_for_work(clock: Clock) {
    let mut queue = CallQueue::<()>::with_config(clock.config());
    for timeout in TIMEOUTS {
        // Natively, this one would never end.
        if timeout < Duration::MAX || cfg!(target_family = "wasm") {
            assert!(!queue.wait(timeout));
        }
        queue.push(|_| ()).unwrap();
        show!("wait with local work: {}", queue.wait(timeout));
        queue.flush(&mut ()).unwrap();
        queue.sender().push(|_| ()).unwrap();
        show!("wait with sent work: {}", queue.wait(timeout));
        queue.flush(&mut ()).unwrap();
    }
}

pub fn wait_for_a_reply(clock: Clock) {
    let mut queue = CallQueue::<u32>::with_config(clock.config());
    let sender = queue.sender();
    let ask = || sender.call(|health| *health).unwrap();
    for timeout in TIMEOUTS {
        let (mut first, mut second) = (ask(), ask());
        show!("before the flush: {:?}, {:?}", first.wait(), second.wait_timeout(timeout));
        queue.flush(&mut 100).unwrap();
        show!("after the flush: {:?}, {:?}", first.wait(), second.wait_timeout(timeout));
        let (mut first, mut second) = (ask(), ask());
        queue.clear();
        show!("after a clear: {:?}, {:?}", first.wait(), second.wait_timeout(timeout));
    }
}

/// Pushes with each timeout until that is refused. How many calls fit depends on the word size.
fn fill_and_flush(mut queue: CallQueue<usize>) {
    let sender = queue.sender();
    for timeout in TIMEOUTS {
        let (mut pushed, mut ran, bulk) = (0, 0, [1_u8; 500]);
        let refused = loop {
            match sender.push_timeout(timeout, move |ran| *ran += usize::from(bulk[499])) {
                Ok(()) => pushed += 1,
                Err(refused) => break refused.error(),
            }
        };
        let PushError::OutOfMemory(error) = refused else { panic!("{refused}") };
        queue.flush(&mut ran).unwrap();
        assert!(pushed > 0 && ran == pushed, "{ran} of {pushed} calls ran");
        show!("push_timeout is refused by: {:?}", error.cause);
    }
    drop(queue);
    show!(
        "and at the end: {:?}",
        sender.push_timeout(Duration::MAX, |_| ()).map_err(PushError::from)
    );
}

pub fn wait_for_room(clock: Clock) {
    fill_and_flush(CallQueue::with_config(clock.config().max_bytes(4 * PAGE)));
}

pub fn wait_for_a_permit(clock: Clock) {
    let queue = CallQueue::<()>::with_config(clock.config());
    let sender = queue.sender().bounded(1);
    sender.push(|_| ()).unwrap();
    for timeout in TIMEOUTS {
        show!("at the bound: {:?}", sender.push_timeout(timeout, |_| ()).map_err(PushError::from));
    }
}

/// An allocator's refusal has its own timing, as `push_timeout` retries it.
pub fn wait_for_a_fixed_heap(clock: Clock) {
    let mut arena = vec![0_u8; 64 * PAGE];
    // SAFETY: nothing else uses the arena, and it is dropped after the heap and the queue.
    let heap = Arc::new(unsafe { LockedHeap::new(arena.as_mut_ptr(), arena.len()) });
    fill_and_flush(CallQueue::with_config(clock.config().page_allocator(heap.clone())));
    show!("the heap has {} bytes out", heap.lock().used());
}
