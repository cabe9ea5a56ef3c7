use std::task::Waker;
use std::time::Duration;

use callqueue_loom::Scope;
use loom::thread;

use crate::cancels::parked_in;
use crate::*;

/// A scope with a suspended coroutine that logs each resume, and that one's waker.
fn enemy(queue: &mut CallQueue<Log>) -> (Scope<Log>, Waker) {
    let scope = queue.scope("enemy");
    let (_, waker) = parked_in(&scope, queue, &Drops::default());
    (scope, waker)
}

#[test]
fn wake_against_a_pause() {
    model(|| {
        let mut queue = queue(64);
        let (enemy, waker) = enemy(&mut queue);
        let worker = thread::spawn(|| waker.wake());
        enemy.set_paused(true);
        assert!(queue.is_empty() && flushed(&mut queue).is_empty());
        worker.join().unwrap();
        assert!(queue.is_empty() && !queue.wait(Duration::ZERO));
        enemy.set_paused(false);
        assert_eq!(flushed(&mut queue), [1]);
    });
}

#[test]
fn wake_against_the_end_of_a_pause() {
    model(|| {
        let mut queue = queue(64);
        let (enemy, waker) = enemy(&mut queue);
        enemy.set_paused(true);
        let worker = thread::spawn(|| waker.wake());
        enemy.set_paused(false);
        assert!(queue.wait(Duration::MAX));
        assert_eq!(flushed(&mut queue), [1]);
        worker.join().unwrap();
        assert!(queue.is_empty());
    });
}

#[test]
fn second_wake_against_the_end_of_a_pause() {
    model(|| {
        let mut queue = queue(64);
        let (enemy, waker) = enemy(&mut queue);
        enemy.set_paused(true);
        waker.wake_by_ref();
        assert!(flushed(&mut queue).is_empty());
        let worker = thread::spawn(|| waker.wake());
        enemy.set_paused(false);
        worker.join().unwrap();
        assert_eq!(flushed(&mut queue), [1]);
    });
}

/// The held wake may use up the hook's one firing. The loop must still hear of the push.
#[test]
fn no_push_is_lost_behind_a_held_wake() {
    model(|| {
        let event = Event::default();
        let mut queue = CallQueue::with_config(event.config());
        let ((enemy, waker), sender) = (enemy(&mut queue), queue.sender());
        let worker = thread::spawn(move || {
            waker.wake();
            sender.push(log(2)).unwrap();
        });
        enemy.set_paused(true);
        let mut ran = Log::new();
        while ran.is_empty() {
            event.wait();
            ran = flushed(&mut queue);
        }
        worker.join().unwrap();
        enemy.set_paused(false);
        assert_eq!((ran, flushed(&mut queue)), (vec![2], vec![1]));
    });
}
