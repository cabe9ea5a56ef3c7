//! An `Err` that nobody takes is a failure, and a cancel is none.

use std::error::Error;
use std::fmt;

use callqueue::{CallQueue, Co, Config, Task, Value, WaitError};

use crate::support::*;

type Fallible = Result<(), Box<dyn Error>>;

fn logging() -> CallQueue<Lines> {
    logging_with(Config::new())
}

fn load(queue: &CallQueue<Lines>) -> Task<Result<(), &'static str>> {
    queue.spawn("load", async |_| Err("no file")).unwrap()
}

const FAILED: &str = "coroutine `load` failed: no file";

#[test]
fn an_error_is_reported_once_however_its_task_is_let_go() {
    let mut queue = logging();
    load(&queue);
    assert_eq!(lines_of(&mut queue), [FAILED]);

    let kept = load(&queue);
    assert!(lines_of(&mut queue).is_empty());
    drop(kept);
    assert!(!queue.is_empty());
    assert_eq!(lines_of(&mut queue), [FAILED]);

    let reported = load(&queue).report_error().cancel_on_drop();
    assert_eq!(lines_of(&mut queue), [FAILED]);
    drop(reported);
    assert!(lines_of(&mut queue).is_empty());
}

#[test]
fn an_error_that_is_taken_or_discarded_is_no_failure() {
    let mut queue = logging();
    let task = load(&queue);
    queue.spawn("discards", async |_| Err::<(), _>("offline").ok()).unwrap();
    assert!(lines_of(&mut queue).is_empty());
    assert_eq!(output(task), Ok(Err("no file")));
    assert!(lines_of(&mut queue).is_empty());
}

#[test]
fn without_a_handler_the_flush_panics_with_the_error() {
    let mut queue = CallQueue::new();
    load(&queue);
    let message = panic_of(|| queue.flush(&mut Lines::new()));
    assert!(message.starts_with(&FAILED[..16]) && message.ends_with("no file"), "{message}");
}

#[test]
fn each_error_in_a_tuple_is_reported() {
    struct Loot;
    impl Value for Loot {}

    let mut queue = logging();
    queue.spawn("join", async |_| (Err::<(), _>("a"), Loot, (1, Err::<u8, _>("b")))).unwrap();
    let ends = Vec::from_iter(lines_of(&mut queue).iter().map(|it| it.chars().last().unwrap()));
    assert_eq!(ends, ['a', 'b']);
}

#[test]
fn a_cancel_that_is_passed_on_is_no_failure() {
    let mut queue = logging();
    let child = async |co: Co<Lines>| co.next_frame().await;
    queue.spawn("bare", async move |co| co.spawn("child", child).unwrap().await).unwrap();
    queue
        .spawn("boxed", async move |co| -> Fallible { Ok(co.spawn("child", child)?.await?) })
        .unwrap();
    let other = CallQueue::<()>::new();
    let reply = other.sender().call(|_| ()).unwrap();
    queue.spawn("asks", async |_| reply.await.map_err(|it| format!("asking: {it}"))).unwrap();
    assert!(lines_of(&mut queue).is_empty());

    drop(other);
    assert_eq!(queue.stop("child"), 2);
    assert!(lines_of(&mut queue).is_empty());
    assert!(queue.report().coroutines.is_empty());
}

#[test]
fn another_error_after_a_cancel_is_a_failure_and_a_cancel_returned_later_is_none() {
    let mut queue = logging();
    let stopped = |co: &Co<Lines>| {
        let task = co.push_after(SECOND, |_| ()).unwrap();
        task.cancel();
        task
    };
    queue.spawn("other", async move |co| stopped(&co).await.map_err(|_| "disk full")).unwrap();
    let later = async move |co: Co<Lines>| {
        let result = stopped(&co).await;
        co.yield_now().await;
        result
    };
    queue.spawn("later", later).unwrap();
    queue.spawn("made up", async |_| Err::<(), _>(WaitError::Cancelled)).unwrap();
    assert_eq!(lines_of(&mut queue), ["coroutine `other` failed: disk full"]);
}

#[test]
fn the_error_of_a_coroutine_that_had_been_cancelled_is_none() {
    let mut queue = logging();
    let quits = async |co: Co<Lines>| {
        co.stop("quits");
        Err::<(), _>("too late")
    };
    queue.spawn("quits", quits).unwrap();
    let kept = queue.spawn("quits", quits).unwrap();
    assert!(lines_of(&mut queue).is_empty());
    drop(kept);
    assert!(lines_of(&mut queue).is_empty());
}

#[test]
fn an_error_whose_text_panics_is_still_dropped_once() {
    struct Unprintable<T>(T);

    impl<T> fmt::Display for Unprintable<T> {
        fn fmt(&self, _: &mut fmt::Formatter<'_>) -> fmt::Result {
            fail("no text");
            Ok(())
        }
    }
    let (mut queue, drops) = (logging(), Counter::default());
    let error = Unprintable(drops.guard());
    let task = queue.spawn("load", async |_| Err::<(), _>(error)).unwrap();
    lines_of(&mut queue);
    assert_eq!(panic_of(|| drop(task)), "no text");
    assert_eq!(drops.get(), 1);
}

#[test]
fn a_failure_keeps_what_the_host_takes_from_its_error_however_it_was_left() {
    let mut queue = CallQueue::<Vec<Option<usize>>>::new();
    queue.inspect_errors(|error| Some(Box::new(error.downcast_ref::<&str>()?.len())));
    queue.on_failure(|lengths, mut failure| {
        lengths.push(failure.take_detail().map(|length| *length.downcast().unwrap()));
    });
    queue.spawn("let go", async |_| Err::<(), _>("a")).unwrap();
    queue.spawn("another type", async |_| Err::<(), _>(7)).unwrap();
    let dropped_unread = queue.spawn("dropped unread", async |_| Err::<(), _>("abc")).unwrap();
    let kept = queue.spawn("kept", async |_| Err::<(), _>("ab")).unwrap();
    kept.report_error();

    let mut lengths = Vec::new();
    queue.flush(&mut lengths).unwrap();
    drop(dropped_unread);
    queue.flush(&mut lengths).unwrap();
    assert_eq!(lengths, [Some(1), None, Some(2), Some(3)]);
}
