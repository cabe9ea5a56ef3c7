//! A real allocator with a fixed heap serves the pages.

use std::sync::Arc;
use std::time::Duration;

use callqueue::{CallQueue, Config, OomCause, PushError};
use linked_list_allocator::LockedHeap;

#[test]
fn a_fixed_heap_is_filled_shared_with_a_worker_and_given_back() {
    let mut arena = vec![0_u8; 256 << 10];
    // SAFETY: nothing else uses the arena, and it is dropped after the heap and the queue.
    let heap = Arc::new(unsafe { LockedHeap::new(arena.as_mut_ptr(), arena.len()) });
    let mut queue = CallQueue::<usize>::with_config(Config::new().page_allocator(heap.clone()));
    let refused = (0..).find_map(|n| Some((n, queue.push(|sum| *sum += 1).err()?)));
    let Some((accepted, PushError::OutOfMemory(error))) = refused else { panic!("{refused:?}") };
    assert!(error.cause == OomCause::Allocator && heap.lock().free() < 4096);

    // This is ten times what the heap holds.
    let (sender, bulk) = (queue.sender(), [1_u8; 8000]);
    let send =
        move || sender.push_timeout(Duration::MAX, move |sum| *sum += usize::from(bulk[0])).is_ok();
    let worker = std::thread::spawn(move || (0..320).all(|_| send()));
    let mut sum = 0;
    while sum < accepted + 320 {
        queue.wait(Duration::MAX);
        queue.flush(&mut sum).unwrap();
    }
    assert!(worker.join().unwrap());
    drop(queue);
    assert_eq!(heap.lock().used(), 0);
}
