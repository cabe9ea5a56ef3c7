//! Both threads fire the hook. These loops flush only when it has fired.

use std::time::Duration;

use loom::thread;

use crate::cancels::parked_in;
use crate::*;

fn waking_queue(event: &Event) -> CallQueue<Log> {
    CallQueue::with_config(event.config())
}

fn run_until(entry: u8, queue: &mut CallQueue<Log>, event: &Event, ran: &mut Log) {
    while !ran.contains(&entry) {
        event.wait();
        queue.flush(ran).unwrap();
    }
}

#[test]
fn local_pushes_against_a_senders_push() {
    model(|| {
        let (event, mut ran) = (Event::default(), Log::new());
        let mut queue = waking_queue(&event);
        let sender = queue.sender();
        let worker = thread::spawn(move || sender.push(log(3)).unwrap());
        for entry in [1, 2] {
            queue.push(log(entry)).unwrap();
            run_until(entry, &mut queue, &event, &mut ran);
        }
        run_until(3, &mut queue, &event, &mut ran);
        worker.join().unwrap();
        assert_eq!(ran.len(), 3);
    });
}

/// The flush that the timer causes finds nothing to run, and must arm the hook all the same.
#[test]
fn a_local_timer_against_a_senders_push() {
    model(|| {
        let event = Event::default();
        let mut queue = waking_queue(&event);
        let sender = queue.sender();
        let worker = thread::spawn(move || sender.push(log(2)).unwrap());
        queue.push_after(Duration::from_secs(1), log(1)).unwrap();
        run_until(2, &mut queue, &event, &mut Log::new());
        worker.join().unwrap();
    });
}

#[test]
fn a_local_push_and_a_senders_push_fire_the_hook_once() {
    model(|| {
        let fired = Arc::new(AtomicUsize::new(0));
        let count = fired.clone();
        let config = Config::new().on_wake(move || _ = count.fetch_add(1, Relaxed));
        let queue = CallQueue::with_config(config);
        let sender = queue.sender();
        let worker = thread::spawn(move || sender.push(log(2)).unwrap());
        queue.push(log(1)).unwrap();
        worker.join().unwrap();
        assert_eq!(fired.load(Relaxed), 1);
    });
}

/// The loop may have flushed for the wake while that was held. Then only the end of the pause is
/// left to tell it.
#[test]
fn the_end_of_a_pause_against_a_wake() {
    model(|| {
        let event = Event::default();
        let mut queue = waking_queue(&event);
        let enemy = queue.scope("enemy");
        let (_, waker) = parked_in(&enemy, &mut queue, &Drops::default());
        enemy.set_paused(true);
        let worker = thread::spawn(|| waker.wake());
        event.clear();
        assert!(flushed(&mut queue).is_empty());
        enemy.set_paused(false);
        run_until(1, &mut queue, &event, &mut Log::new());
        worker.join().unwrap();
    });
}

/// A push comes either before the hook is armed again, or fires it.
#[test]
fn arming_again_against_a_senders_push() {
    model(|| {
        let (event, mut ran) = (Event::default(), Log::new());
        let mut queue = waking_queue(&event);
        queue.push(log(1)).unwrap();
        event.wait();
        let sender = queue.sender();
        let worker = thread::spawn(move || sender.push(log(2)).unwrap());
        queue.rearm_wake();
        if queue.report().sites.iter().map(|site| site.calls).sum::<usize>() == 1 {
            event.wait();
        }
        queue.flush(&mut ran).unwrap();
        worker.join().unwrap();
        assert_eq!(ran, [1, 2]);
    });
}
