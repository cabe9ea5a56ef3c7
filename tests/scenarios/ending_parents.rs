//! A parent whose future owns something after it has returned, as one from `poll_fn` does.

use std::future::{pending, poll_fn};
use std::task::Poll;

use callqueue::Co;

use crate::support::*;

#[test]
fn a_task_that_it_has_neither_polled_nor_held_over_a_wait_ends_nothing() {
    let mut queue = queue();
    let parent = |co: Co<Log>| {
        let mut tasks = Vec::new();
        poll_fn(move |_| {
            tasks.push(co.spawn("child", |_| pending::<()>()).unwrap());
            Poll::Ready(())
        })
    };
    queue.spawn("parent", parent).unwrap();
    flushed(&mut queue);
    assert_eq!((queue.running("parent"), queue.running("child")), (0, 1));
}

#[test]
fn a_child_that_it_lets_go_keeps_its_own_children_whatever_its_destructor_cancels() {
    let mut queue = queue();
    let child = async |co: Co<Log>| {
        co.spawn("grandchild", |_| pending::<()>()).unwrap();
        pending::<()>().await;
    };
    let parent = move |co: Co<Log>| {
        let (child, scope) = (co.spawn("child", child).unwrap(), co.deferrer());
        assert!(co.with(|log| co.start_now(log, &child)));
        let stops_the_top = on_drop(move || assert_eq!(scope.stop("top"), 1));
        poll_fn(move |_| {
            let _owned = &stops_the_top;
            Poll::Ready(())
        })
    };
    let top = async move |co: Co<Log>| co.spawn("parent", parent).unwrap().await.unwrap();
    queue.spawn("top", top).unwrap();
    flushed(&mut queue);
    assert_eq!((queue.stop("child"), queue.running("grandchild")), (1, 0));
}
