//! What `co.spawn` starts is never left an orphan, and nothing else ends with a coroutine.

use callqueue::{Co, WaitError};
use futures::future::select;

use crate::support::*;

#[test]
fn restarting_a_parent_leaves_only_the_last_ones_children() {
    for children in [1, 2] {
        let mut queue = queue();
        for _ in 0..14 {
            let parent = async move |co: Co<Log>| {
                for task in Vec::from_iter((0..children).map(|_| co.spawn("child", idle).unwrap()))
                {
                    task.await.unwrap();
                }
            };
            queue.restart("parent", parent).unwrap();
            flushed(&mut queue);
        }
        assert_eq!(queue.running("child"), children);
    }
}

async fn slow_step(co: Co<Log>) {
    co.sleep(2 * SECOND).await;
    co.with(log(1));
}

#[test]
fn a_step_that_times_out_or_loses_a_race_is_cancelled() {
    let mut queue = queue();
    let waits = async |co: Co<Log>| {
        let step = co.spawn("step", slow_step).unwrap();
        assert_eq!(co.timeout(SECOND, step).await, Err(WaitError::TimedOut));
        drop(select(co.spawn("step", slow_step).unwrap(), co.next_frame()).await);
        idle(co).await;
    };
    queue.spawn("waits", waits).unwrap();
    assert!((0..6).flat_map(|_| frame(&mut queue, SECOND)).eq([]));
    assert_eq!((queue.running("waits"), queue.running("step")), (1, 0));
}

#[test]
fn a_parent_that_panics_takes_the_children_that_it_holds() {
    let mut queue = queue();
    queue.on_failure(|log, _| log.push(0));
    let parent = async |co: Co<Log>| {
        let _held = co.spawn("held", idle).unwrap();
        let _guard = on_drop(|| drop(co.spawn("from a guard", idle)));
        fail("parent");
    };
    queue.spawn("parent", parent).unwrap();
    assert_eq!(flushed(&mut queue), [0]);
    assert_eq!((queue.running("held"), queue.running("from a guard")), (0, 1));
}

#[test]
fn a_child_that_is_let_go_unpolled_runs_on() {
    let mut queue = queue();
    let attack = async |co: Co<Log>| {
        co.spawn("flash", idle).unwrap();
        idle(co).await;
    };
    queue.spawn("attack", attack).unwrap();
    queue.spawn("holds", async |co| drop((co.spawn("flash", idle), co.yield_now().await))).unwrap();
    queue.spawn("returns", async |co| co.spawn("flash", idle)).unwrap();
    flushed(&mut queue);
    queue.stop("attack");
    assert_eq!(queue.running("flash"), 3);
}

#[test]
fn awaiting_work_that_is_no_child_never_cancels_it() {
    let mut queue = queue();
    let (level, save) = (queue.scope("level"), queue.spawn("save", idle).unwrap());
    let elsewhere = level.deferrer();
    queue.spawn("spinner", async |_| save.await).unwrap();
    queue.spawn("spinner", async |co| co.deferrer().spawn("save", idle).unwrap().await).unwrap();
    queue.spawn("spinner", async move |_| elsewhere.spawn("save", idle).unwrap().await).unwrap();
    queue.spawn("spinner", async |co| co.restart("autosave", idle).unwrap().await).unwrap();
    flushed(&mut queue);
    assert_eq!(queue.stop("spinner"), 4);
    assert_eq!((queue.running("save"), queue.running("autosave")), (3, 1));
}

#[test]
fn what_a_cancelled_coroutine_or_its_destructors_start_is_no_child() {
    let mut queue = queue();
    let parent = async |co: Co<Log>| {
        let _guard = on_drop(|| drop(co.spawn("farewell", idle)));
        co.stop("parent");
        co.spawn("farewell", idle).unwrap().await
    };
    queue.spawn("parent", parent).unwrap();
    flushed(&mut queue);
    assert_eq!((queue.running("parent"), queue.running("farewell")), (0, 2));
}

#[test]
fn a_chain_of_children_ends_on_a_flat_stack() {
    fn descend(co: Co<Log>, depth: u32) -> std::pin::Pin<Box<dyn Future<Output = ()>>> {
        Box::pin(async move {
            match depth {
                0 => idle(co).await,
                _ => co.spawn("child", move |co| descend(co, depth - 1)).unwrap().await.unwrap(),
            }
        })
    }
    on_a_small_stack(|| {
        let mut queue = queue();
        queue.spawn("top", |co| descend(co, 10_000)).unwrap();
        flushed(&mut queue);
        assert_eq!(queue.running("child"), 10_000);
        queue.stop("top");
        assert_eq!(queue.running("child"), 0);
    });
}
