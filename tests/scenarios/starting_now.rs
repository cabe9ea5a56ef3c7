//! `start_now` runs a coroutine up to its first wait.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::time::Duration;

use callqueue::{CallQueue, Co, Config, Deferrer, WaitError};

use crate::support::*;

async fn cast(co: Co<Log>) {
    co.with(log(1));
    let _marker = co.cleanup(log(2));
    co.sleep(SECOND).await;
}

#[test]
fn a_cast_that_is_stopped_before_the_flush_is_cleaned_up() {
    let (mut queue, mut ran) = (queue(), Log::new());
    for _ in 0..2 {
        assert!(queue.start_now(&mut ran, &queue.restart("cast", cast).unwrap()));
    }
    assert_eq!((&ran[..], queue.next_deadline()), (&[1, 2, 1][..], Some(SECOND)));
    queue.stop("cast");
    assert_eq!(flushed(&mut queue), [2]);
}

#[test]
fn what_it_cannot_start_is_left_as_it_was() {
    let (mut queue, other, mut ran) = (queue(), queue(), Log::new());
    let (paused, closing) = (queue.scope("paused"), queue.scope("closing"));
    let inside = closing.scope("inside");
    let tasks = [
        queue.spawn("started", async |co| co.yield_now().await).unwrap(),
        queue.spawn("cancelled", cast).unwrap(),
        queue.push_after(Duration::ZERO, log(0)).unwrap(),
        paused.spawn("paused", cast).unwrap(),
        inside.spawn("closing", cast).unwrap(),
        other.spawn("other", cast).unwrap(),
    ];
    assert!(queue.start_now(&mut ran, &tasks[0]) && tasks[1].cancel());
    paused.set_paused(true);
    closing.close_soon();
    assert!(tasks.iter().all(|task| !queue.start_now(&mut ran, task)) && ran.is_empty());
    paused.set_paused(false);
    assert_eq!((flushed(&mut queue), tasks[0].is_finished()), (vec![1], true));
}

#[test]
fn it_works_inside_a_call_and_inside_with_and_is_followed_by_the_hook() {
    let mut queue = queue();
    queue.after_each(|log| log.push(0));
    let defer = queue.deferrer();
    let start = move |log: &mut Log| {
        let is_started = defer.start_now(log, &defer.spawn("cast", cast).unwrap());
        log.push(10 + u32::from(is_started));
    };
    queue.push(start.clone()).unwrap();
    queue.spawn("outer", async |co| (co.with(start), co.with(log(3)))).unwrap();
    assert_eq!(flushed(&mut queue), [1, 0, 11, 0, 1, 0, 11, 3, 0]);
}

#[test]
fn inside_a_clean_up_it_lets_the_others_go_first() {
    let mut queue = queue();
    let guards = async |co: Co<Log>| {
        let start = || {
            let defer = co.deferrer();
            co.cleanup(move |log| {
                let is_started = defer.start_now(log, &defer.spawn("cast", cast).unwrap());
                log.push(10 + u32::from(is_started));
            })
        };
        let _guards = (start(), start());
        idle(co).await;
    };
    queue.spawn("guards", guards).unwrap();
    flushed(&mut queue);
    queue.stop("guards");
    assert_eq!(flushed(&mut queue), [10, 1, 11, 1]);
}

/// Each starts `brood` more, down to `depth`.
fn spread(defer: &Deferrer<Log>, ran: &mut Log, depth: u32, brood: u32) {
    let start = move |co: Co<Log>| {
        co.with(|ran| {
            ran.push(depth);
            (0..if depth > 0 { brood } else { 0 }).for_each(|_| spread(&co, ran, depth - 1, brood));
        });
        async {}
    };
    defer.start_now(ran, &defer.spawn("spreads", start).unwrap());
}

#[test]
fn a_chain_stays_on_a_small_stack_and_is_a_runaway_if_it_has_no_end() {
    on_a_small_stack(|| {
        for (depth, brood, at_once, in_all) in [(5000, 1, 16, 5001), (11, 2, 1001, 4095)] {
            let (mut queue, mut ran) = (queue(), Log::new());
            spread(&queue, &mut ran, depth, brood);
            assert_eq!((ran.len(), ran.len() + flushed(&mut queue).len()), (at_once, in_all));
        }
        let mut queue = guarded(100);
        spread(&queue, &mut Log::new(), u32::MAX, 1);
        assert_eq!(queue.flush(&mut Log::new()).unwrap_err().culprits[0].name, "spreads");
    });
}

#[test]
fn a_panic_goes_on_without_a_handler_and_is_a_failure_with_one() {
    let queue = queue();
    let task = queue.spawn("bad", async |_| fail("start")).unwrap();
    assert_eq!(panic_of(|| queue.start_now(&mut Log::new(), &task)), "start");
    assert_eq!(output(task), Err(WaitError::Panicked));

    let mut queue = logging_with(Config::new());
    let defer = queue.deferrer();
    let start = move |lines: &mut Lines| {
        assert!(defer.start_now(lines, &defer.spawn("bad", async |_| fail("start")).unwrap()));
    };
    queue.push(start).unwrap();
    queue.push(|lines| lines.push("next".into())).unwrap();
    assert_eq!(lines_of(&mut queue), ["coroutine `bad` panicked: start", "next"]);
}

#[test]
fn a_coroutine_may_await_the_one_that_started_it_but_not_itself() {
    let (mut queue, own) = (queue(), Rc::new(Cell::new(None::<callqueue::Task<u32>>)));
    let shared = own.clone();
    let outer = async move |co: Co<Log>| {
        let inner = async move |co: Co<Log>| {
            let value = shared.take().unwrap().await.unwrap();
            co.with(log(value));
        };
        let inner = co.deferrer().spawn("inner", inner).unwrap();
        assert!(co.with(|log| co.start_now(log, &inner)));
        7
    };
    own.set(queue.spawn("outer", outer).ok());
    assert_eq!(flushed(&mut queue), [7]);

    let (own, seen) = (Rc::new(RefCell::new(None::<callqueue::Task>)), Rc::new(Cell::new(None)));
    let (shared, result) = (own.clone(), seen.clone());
    let inner = async move |_| result.set(Some(shared.take().unwrap().await));
    own.replace(queue.spawn("inner", inner).ok());
    flushed(&mut queue);
    assert_eq!(seen.get(), Some(Err(WaitError::WouldDeadlock)));
}

#[test]
fn the_started_coroutine_may_close_its_starters_scope() {
    let mut queue = queue();
    let scope = Rc::new(queue.scope("scope"));
    let own = scope.clone();
    let outer = async move |co: Co<Log>| {
        let inner =
            co.spawn("inner", async move |co| (assert!(own.close().still_running), idle(co).await));
        co.with(|log| co.start_now(log, &inner.unwrap()));
        co.with(log(1));
        idle(co).await;
    };
    scope.spawn("outer", outer).unwrap();
    assert_eq!((flushed(&mut queue), scope.close().still_running), (vec![1], false));
}

#[test]
fn a_coroutine_that_is_started_outside_a_flush_may_flush_its_own_queue() {
    let queue = Rc::new(RefCell::new(CallQueue::<Log>::new()));
    let (own, defer, mut ran) = (queue.clone(), queue.borrow().deferrer(), Log::new());
    let flushes = async move |co: Co<Log>| {
        let mut again = co.yield_now();
        assert!(futures::poll!(&mut again).is_pending());
        co.spawn("other", cast).unwrap();
        co.with(|log| own.borrow_mut().flush(log).unwrap());
        let mut is_woken = false;
        std::future::poll_fn(|_| match std::mem::replace(&mut is_woken, true) {
            true => std::task::Poll::Ready(()),
            false => std::task::Poll::Pending,
        })
        .await;
        co.with(log(3));
    };
    assert!(defer.start_now(&mut ran, &defer.spawn("flushes", flushes).unwrap()));
    assert_eq!((ran, flushed(&mut queue.borrow_mut())), (vec![1], vec![3]));
}

#[test]
fn a_start_shows_in_the_profile_and_counts_from_its_deadline() {
    let mut queue = queue();
    queue.set_profiling(true);
    let defer = queue.deferrer();
    let start =
        move |log: &mut Log| assert!(defer.start_now(log, &defer.spawn("cast", cast).unwrap()));
    queue.push_after(10 * MS, start).unwrap();
    assert_eq!((frame(&mut queue, 50 * MS), queue.next_deadline()), (vec![1], Some(960 * MS)));
    let rows = queue.take_profile().rows;
    assert_eq!(rows.iter().find(|row| row.name == "cast").unwrap().runs, 1);
}

#[test]
fn a_parent_that_a_flush_inside_a_start_resumes_still_ends_the_child_that_it_drops() {
    let queue = Rc::new(RefCell::new(queue()));
    let (defer, inner) = (queue.borrow().deferrer(), queue.clone());
    let flushes = defer.spawn("flushes", async move |_| _ = flushed(&mut inner.borrow_mut()));
    let parent = async |co: Co<Log>| {
        assert!(futures::poll!(co.spawn("child", idle).unwrap()).is_pending());
        idle(co).await;
    };
    defer.spawn("parent", parent).unwrap();
    assert!(defer.start_now(&mut Log::new(), &flushes.unwrap()));
    assert_eq!((defer.running("parent"), defer.running("child")), (1, 0));
}

#[test]
fn a_chain_of_starts_that_branches_hides_few_of_them_from_the_guard() {
    fn branch(defer: &Deferrer<Log>, ran: &mut Log) {
        ran.push(0);
        for _ in 0..2 {
            let task = defer.spawn("branch", async |co| co.with(|ran| branch(&co, ran)));
            defer.start_now(ran, &task.unwrap());
        }
    }
    let (mut queue, mut ran) = (guarded(100), Log::new());
    branch(&queue, &mut ran);
    let before = ran.len();
    let runaway = queue.flush(&mut ran).unwrap_err();
    assert_eq!(runaway.culprits[0].name, "branch");
    assert!(ran.len() - before <= 3 * runaway.calls, "{} in {}", ran.len(), runaway.calls);
}
