//! Each call that races a `seal` is either refused or run by the next flush.

use std::time::Duration;

use callqueue_loom::PushError;

use crate::*;

#[test]
fn against_a_push() {
    model(|| {
        let mut queue = queue(4);
        let parent = queue.scope("parent");
        let child = parent.scope("child");
        let sender = child.sender();
        let worker =
            on_a_thread(move || (1..=2).filter(|&n| sender.push(log(n)).is_ok()).collect());
        parent.seal();
        let ran = flushed(&mut queue);
        let accepted: Log = worker.join().unwrap();
        assert_eq!((ran, parent.close().calls), (accepted, 0));
    });
}

#[test]
fn against_a_batch() {
    model(|| {
        let (mut queue, drops) = (queue(4), Drops::default());
        let mut batch = queue.sender().batch();
        (1..=2).for_each(|n| batch.push(drops.call(n)).unwrap());
        let worker = on_a_thread(move || batch.submit());
        queue.seal();
        let ran = flushed(&mut queue);
        let expected = if worker.join().unwrap().is_ok() { vec![1, 2] } else { vec![] };
        assert_eq!((ran, drops.get()), (expected, 2));
    });
}

#[test]
fn against_producers_that_wait_for_memory_or_a_permit() {
    model(|| {
        let mut queue = queue(1);
        let (sender, bounded) = (queue.sender(), queue.sender().bounded(1));
        bounded.push(page_filler(0)).unwrap();
        let workers = [
            on_a_thread(move || Ok(sender.push_timeout(Duration::MAX, page_filler(1))?)),
            on_a_thread(move || Ok(bounded.push_timeout(Duration::MAX, log(2))?)),
        ];
        queue.seal();
        assert_eq!(workers.map(|worker| worker.join().unwrap()), [Err(PushError::Closed); 2]);
        assert_eq!(flushed(&mut queue), [0]);
    });
}
