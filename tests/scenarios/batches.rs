use std::sync::Barrier;
use std::thread;

use callqueue::PushError;

use crate::allocator::measure;
use crate::support::*;

#[test]
fn a_batch_shows_only_at_submit_and_then_runs_unbroken() {
    let mut queue = queue();
    let (sender, step) = (queue.sender(), Barrier::new(2));
    let mut ran = Log::new();
    thread::scope(|threads| {
        let worker = threads.spawn(|| {
            let mut batch = sender.batch();
            (1..=1000).for_each(|n| batch.push(log(n)).unwrap());
            step.wait();
            step.wait();
            batch.submit().unwrap();
        });
        step.wait();
        assert!(queue.is_empty() && queue.report().sites.is_empty() && queue.memory().in_use > 0);
        assert_eq!(flushed(&mut queue), []);
        step.wait();
        while !worker.is_finished() {
            sender.push(log(0)).unwrap();
            queue.flush_once(&mut ran);
        }
    });
    queue.flush(&mut ran).unwrap();
    let first = ran.iter().position(|&n| n == 1).unwrap();
    assert!(ran[first..first + 1000].iter().copied().eq(1..=1000));
}

#[test]
fn a_batch_that_outlives_its_queue_is_safe_and_frees_its_memory() {
    let drops = Counter::default();
    drop(queue());
    let usage = measure(|| {
        let queue = queue();
        let [mut submitted, mut dropped] = [(); 2].map(|()| queue.sender().batch());
        for batch in [&mut submitted, &mut dropped] {
            (0..500).for_each(|n| batch.push(drops.call(n)).unwrap());
        }
        drop(queue);
        assert_eq!((submitted.push(log(0)), drops.get()), (Err(PushError::Closed), 0));
        assert_eq!((submitted.submit(), drops.get()), (Err(PushError::Closed), 500));
    });
    assert_eq!((drops.get(), usage.held), (1000, 0));
}

#[test]
fn a_batch_belongs_to_its_scope() {
    let (mut queue, drops) = (queue(), Counter::default());
    let scope = queue.scope("owner");
    let [early, late] = [(); 2].map(|()| {
        let mut batch = scope.sender().batch();
        assert!(batch.is_empty());
        (0..300).for_each(|n| batch.push_or_return(drops.call(n)).unwrap());
        assert!(!batch.is_empty());
        batch
    });
    early.submit().unwrap();
    assert_eq!((scope.close().calls, drops.get()), (300, 300));
    assert_eq!((late.submit(), drops.get()), (Err(PushError::Closed), 600));
    assert_eq!((flushed(&mut queue), queue.memory().in_use), (vec![], 0));
}

#[test]
fn a_batch_counts_toward_the_limit_and_is_submitted_to_a_full_queue() {
    let mut queue = limited(4 * PAGE);
    let mut batch = queue.sender().batch();
    let accepted = (0..).find(|&n| batch.push(log(n)).is_err()).unwrap();
    out_of_memory(queue.push(log(0)));
    batch.submit().unwrap();
    assert!(flushed(&mut queue).into_iter().eq(0..accepted));
}

#[test]
fn small_batches_share_pages() {
    let queue = queue();
    for n in 0..1000 {
        let mut batch = queue.sender().batch();
        batch.push(log(n)).unwrap();
        batch.submit().unwrap();
    }
    assert!(queue.memory().peak <= 8 * PAGE);
}
