//! The hook that follows each piece of work.

use std::cell::RefCell;
use std::rc::Rc;
use std::time::Duration;

use callqueue::{CallQueue, Co};

use crate::support::*;

fn hooked() -> CallQueue<Log> {
    let mut queue = queue();
    queue.after_each(|log| log.push(0));
    queue
}

#[test]
fn it_follows_every_kind_of_work_in_every_kind_of_flush() {
    for way in 0..5 {
        let (mut queue, mut seen) = (hooked(), Log::new());
        queue.spawn("stun", |co| keeping(co.cleanup(log(1)))(co)).unwrap();
        assert_eq!(flushed(&mut queue), [0]);
        queue.stop("stun");
        queue.push(log(2)).unwrap();
        queue.sender().push(log(3)).unwrap();
        queue.push_once("key", log(4)).unwrap();
        queue.spawn("resumes", async |co| co.with(log(5))).unwrap();
        queue.push_after(Duration::ZERO, log(6)).unwrap();
        queue.advance(MS);
        queue.set_profiling(way == 4);
        match way {
            0 => _ = queue.flush_once(&mut seen),
            1 => _ = queue.flush_for(&mut seen, Duration::MAX).unwrap(),
            2 => _ = queue.flush_phase(&mut seen, "physics", MS).unwrap(),
            3 => _ = (queue.run_cleanups(&mut seen), queue.flush(&mut seen).unwrap()),
            _ => _ = queue.flush(&mut seen).unwrap(),
        }
        assert_eq!(seen, [1, 0, 2, 0, 3, 0, 4, 0, 5, 0, 6, 0]);
    }
}

#[test]
fn it_follows_work_that_panicked_and_its_own_panic_is_that_works() {
    let mut queue = queue();
    queue.after_each(|_| fail("hook"));
    queue.on_failure(|log, failure| {
        assert_eq!(failure.work.name, "attack");
        log.push(failure.message.len() as u32);
    });
    queue.spawn("attack", async |_| fail("own")).unwrap();
    queue.push_named("attack", log(1)).unwrap();
    assert_eq!(flushed(&mut queue), [3, 4, 1, 4]);
}

#[test]
fn it_runs_again_for_clean_ups_that_it_has_run_itself() {
    let mut queue = queue();
    let root = queue.deferrer();
    queue.spawn("stun", |co: Co<Log>| keeping(co.cleanup(log(2)))(co)).unwrap();
    flushed(&mut queue);
    queue.after_each(move |log| {
        log.push(0);
        root.stop("stun");
        root.run_cleanups(log);
    });
    queue.push(log(1)).unwrap();
    assert_eq!(flushed(&mut queue), [1, 0, 2, 0]);
}

#[test]
fn a_plain_function_follows_each_clean_up_that_it_runs_itself() {
    struct Host(Log, Option<callqueue::Deferrer<Host>>);

    let mut queue = CallQueue::<Host>::new();
    for mark in [1, 2] {
        let stun = move |co: Co<Host>| async move {
            let _end = co.cleanup(move |host| host.0.push(mark));
            std::future::pending::<()>().await;
        };
        queue.spawn("stun", stun).unwrap();
    }
    let mut host = Host(Log::new(), Some(queue.deferrer()));
    queue.flush(&mut host).unwrap();
    queue.after_each_fn(|host| {
        host.0.push(0);
        if let Some(root) = host.1.take() {
            root.stop("stun");
            root.run_cleanups(host);
        }
    });
    queue.push(|_| ()).unwrap();
    queue.flush(&mut host).unwrap();
    assert!(matches!(host.0[..], [0, 1, 0, 2, 0] | [0, 2, 0, 1, 0]), "{:?}", host.0);
}

#[test]
fn with_a_handler_its_failure_names_each_timer_and_resume_before_the_next_runs() {
    let mut queue = queue();
    queue.after_each(|_| fail("hook"));
    queue.on_failure(|log, failure| log.push(failure.work.scope.parse().unwrap()));
    let scopes = [10, 20].map(|name| queue.scope(name));
    for scope in &scopes {
        scope.spawn("resumes", async |co| co.with(log(1))).unwrap();
        scope.push_after(Duration::ZERO, log(2)).unwrap();
    }
    queue.advance(MS);
    assert_eq!(flushed(&mut queue), [1, 10, 1, 20, 2, 10, 2, 20]);
}

#[test]
fn a_closure_that_replaces_itself_with_a_function_is_dropped() {
    let shared = Rc::new(RefCell::new(queue()));
    let (defer, held) = (shared.borrow().deferrer(), shared.clone());
    defer.spawn("stun", |co| keeping(co.cleanup(log(1)))(co)).unwrap();
    flushed(&mut shared.borrow_mut());
    defer.stop("stun");
    shared.borrow_mut().after_each(move |_| held.borrow_mut().after_each_fn(|_| ()));
    assert_eq!(defer.run_cleanups(&mut Log::new()), 1);
    assert_eq!(Rc::strong_count(&shared), 1);
}
