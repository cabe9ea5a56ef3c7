//! A bounded sender's permit comes back, and wakes who waits for it, however its call ends.

use std::time::Duration;

use callqueue_loom::{BoundedSender, PushError};
use loom::thread::JoinHandle;

use crate::*;

fn send(sender: &BoundedSender<Log>, entry: u8) -> JoinHandle<Result<(), PushError>> {
    let sender = sender.clone();
    on_a_thread(move || Ok(sender.push_timeout(Duration::MAX, log(entry))?))
}

#[test]
fn two_producers_want_the_last_one() {
    model(|| {
        let mut queue = queue(4);
        let sender = queue.sender().bounded(1);
        let other = sender.clone();
        let worker = on_a_thread(move || other.push(log(1)));
        let results = [sender.push(log(1)), worker.join().unwrap()];
        assert!(results.contains(&Ok(())) && results.contains(&Err(PushError::Full)));
        assert_eq!(flushed(&mut queue), [1]);
    });
}

#[test]
fn against_a_flush() {
    model(|| {
        let mut queue = queue(4);
        let sender = queue.sender().bounded(1);
        sender.push(log(0)).unwrap();
        let worker = send(&sender, 1);
        let mut ran = Log::new();
        assert_eq!(queue.flush_once(&mut ran).calls, 1);
        worker.join().unwrap().unwrap();
        ran.extend(flushed(&mut queue));
        assert_eq!(ran, [0, 1]);
    });
}

/// A call that lies in a page with other work returns no memory, so only its permit can wake.
#[test]
fn against_a_cancel() {
    model(|| {
        let (mut queue, drops) = (queue(4), Drops::default());
        let scope = queue.scope("owner");
        let sender = scope.sender().bounded(1);
        sender.push(drops.call(0)).unwrap();
        queue.push(log(1)).unwrap();
        let worker = send(&sender, 2);
        assert_eq!((scope.clear().calls, drops.get()), (1, 1));
        worker.join().unwrap().unwrap();
        assert_eq!(flushed(&mut queue), [1, 2]);
    });
}

#[test]
fn against_a_close() {
    model(|| {
        let queue = queue(4);
        let scope = queue.scope("owner");
        let sender = scope.sender().bounded(1);
        sender.push(log(0)).unwrap();
        let worker = send(&sender, 1);
        assert_eq!(scope.close().calls, 1);
        assert_eq!(worker.join().unwrap(), Err(PushError::Closed));
    });
}

/// No permit comes back, and only the first in line is woken.
#[test]
fn a_seal_releases_the_whole_line() {
    model(|| {
        let queue = queue(4);
        let sender = queue.sender().bounded(1);
        sender.push(log(0)).unwrap();
        let workers = [1, 2].map(|n| send(&sender, n));
        queue.seal();
        assert_eq!(workers.map(|worker| worker.join().unwrap()), [Err(PushError::Closed); 2]);
    });
}

#[test]
fn against_the_queues_drop() {
    model(|| {
        let (queue, drops) = (queue(4), Drops::default());
        let sender = queue.sender().bounded(1);
        sender.push(drops.call(0)).unwrap();
        let worker = send(&sender, 1);
        drop((sender, queue));
        assert_eq!((worker.join().unwrap(), drops.get()), (Err(PushError::Closed), 1));
    });
}

#[test]
fn a_producer_that_times_out_passes_its_turn_on() {
    model(|| {
        let mut queue = queue(4);
        let sender = queue.sender().bounded(1);
        sender.push(log(0)).unwrap();
        let (hasty, hour) = (sender.clone(), Duration::from_secs(3600));
        let hasty = on_a_thread(move || Ok(hasty.push_timeout(hour, log(1))?));
        let patient = send(&sender, 2);
        assert_eq!(hasty.join().unwrap(), Err(PushError::Full));
        let mut ran = flushed(&mut queue);
        patient.join().unwrap().unwrap();
        ran.extend(flushed(&mut queue));
        assert_eq!(ran, [0, 2]);
    });
}
