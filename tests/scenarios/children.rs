//! What `co.spawn` starts ends with its parent, and nothing else ends with a coroutine.

use std::cell::Cell;
use std::future::{pending, poll_fn};
use std::pin::Pin;
use std::rc::Rc;
use std::task::Poll;

use callqueue::{Co, WaitError};
use futures::future::select;

use crate::allocator::measure;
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
fn a_restarted_parent_leaves_none_of_the_children_that_it_let_go() {
    let mut queue = queue();
    for _ in 0..14 {
        let patrol = async |co: Co<Log>| {
            co.spawn("whistle", async |co| (drop(co.spawn("echo", idle)), idle(co).await)).unwrap();
            idle(co).await;
        };
        queue.restart("patrol", patrol).unwrap();
        flushed(&mut queue);
    }
    assert_eq!((queue.running("whistle"), queue.running("echo")), (1, 1));
}

#[test]
fn a_task_that_is_let_go_at_once_or_returned_ends_nothing() {
    let mut queue = queue();
    let starts_ten = async |co: Co<Log>| {
        for _ in 0..2 {
            co.yield_now().await;
            let _held_only_in_this_resume = [(); 5].map(|()| co.spawn("flash", idle).unwrap());
        }
    };
    let returns = async |co: Co<Log>| (co.spawn("flash", idle), co.yield_now().await);
    queue.spawn("starts ten", starts_ten).unwrap();
    queue.spawn("returns", returns).unwrap();
    flushed(&mut queue);
    assert_eq!(queue.running("flash"), 11);
}

#[test]
fn a_task_that_was_held_across_a_wait_ends_its_child_polled_or_not() {
    let mut queue = queue();
    let fights = async |co: Co<Log>| {
        let shoots = async {
            let _guns = co.spawn("guns", idle).unwrap();
            pending::<()>().await;
        };
        drop(select(Box::pin(shoots), co.next_frame()).await);
        let (first, second) = (co.spawn("step", idle).unwrap(), co.spawn("step", idle).unwrap());
        co.timeout(MS, async { (first.await, second.await) }).await.unwrap_err();
        co.with(|log| log.extend([co.running("guns") as u32, co.running("step") as u32]));

        let _local = co.spawn("local", idle).unwrap();
        co.yield_now().await;
        co.spawn("goes on", idle).unwrap();
    };
    queue.spawn("fights", fights).unwrap();
    flushed(&mut queue);
    assert_eq!([frame(&mut queue, MS), frame(&mut queue, MS)].concat(), [0, 0]);
    assert_eq!((queue.running("local"), queue.running("goes on")), (0, 1));
}

#[test]
fn a_task_that_somebody_else_drops_leaves_the_child_to_its_parent() {
    let (mut queue, kept) = (queue(), Rc::new(Cell::new(None)));
    let place = kept.clone();
    let parent = async move |co: Co<Log>| (place.set(co.spawn("child", idle).ok()), idle(co).await);
    queue.spawn("parent", parent).unwrap();
    flushed(&mut queue);
    drop(kept.take().unwrap());
    assert_eq!([queue.running("child"), queue.stop("parent"), queue.running("child")], [1, 1, 0]);
}

#[test]
fn a_parent_that_fails_in_any_way_takes_all_its_children() {
    for ending in 0..4 {
        let mut queue = queue();
        queue.on_failure(|_, _| ());
        let boss = async move |co: Co<Log>| {
            co.spawn("minion", ticker(1)).unwrap();
            co.next_frame().await;
            match ending {
                0 => return Err("no arena".to_string()),
                1 => return Err(WaitError::Cancelled.to_string()),
                2 => fail("boss"),
                _ => assert_eq!((co.stop("boss"), co.running("minion")), (1, 0)),
            }
            Ok(())
        };
        queue.spawn("boss", boss).unwrap();
        assert_eq!([flushed(&mut queue), frame(&mut queue, MS)], [vec![1], vec![]]);
        assert_eq!(queue.memory().in_use, 0);
    }
}

#[test]
fn a_child_that_is_detached_goes_on_and_still_wakes_whoever_polled_it() {
    let mut queue = queue();
    let parent = async |co: Co<Log>| {
        let mut polled = co.spawn("free", idle).unwrap();
        assert!(futures::poll!(&mut polled).is_pending());
        drop(polled.detach());
        drop(co.spawn("free", idle).unwrap().cancel_on_drop().detach());

        let mut quick = co.spawn("quick", async |_| ()).unwrap();
        assert!(futures::poll!(&mut quick).is_pending());
        let quick = quick.detach();
        poll_fn(|_| if quick.is_finished() { Poll::Ready(()) } else { Poll::Pending }).await;
        co.with(log(1));
        idle(co).await;
    };
    queue.spawn("parent", parent).unwrap();
    assert_eq!(flushed(&mut queue), [1]);
    assert_eq!((queue.stop("parent"), queue.running("free")), (1, 2));
}

#[test]
fn childrens_clean_ups_come_before_their_parents_however_it_is_cancelled() {
    fn family(co: Co<Log>, number: u32) -> Pin<Box<dyn Future<Output = ()>>> {
        Box::pin(async move {
            for child in [1, 2].map(|n| 10 * number + n).into_iter().filter(|&it| it < 1000) {
                co.spawn("child", move |co| family(co, child)).unwrap();
            }
            let _undo = co.cleanup(log(number));
            idle(co).await;
        })
    }
    for way in 0..4 {
        let mut queue = queue();
        let scope = queue.scope("scope");
        let top = scope.spawn("top", |co| family(co, 1)).unwrap();
        flushed(&mut queue);
        match way {
            0 => assert!(top.cancel()),
            1 => assert_eq!(scope.stop("top"), 1),
            2 => assert_eq!(scope.clear().coroutines.len(), 7),
            _ => drop(scope),
        }
        assert_eq!(flushed(&mut queue), [122, 121, 12, 112, 111, 11, 1]);
    }
}

#[test]
fn a_child_that_cancels_its_parent_ends_with_it() {
    let mut queue = queue();
    let traitor = async |co: Co<Log>| {
        co.spawn("grandchild", idle).unwrap();
        assert_eq!((co.stop("parent"), co.running("grandchild"), co.running("traitor")), (1, 0, 0));
        co.yield_now().await;
        co.with(log(1));
    };
    queue
        .spawn("parent", async move |co| (drop(co.spawn("traitor", traitor)), idle(co).await))
        .unwrap();
    assert_eq!((flushed(&mut queue), queue.memory().in_use), (vec![], 0));
}

#[test]
fn a_parent_keeps_nothing_of_the_children_that_have_ended() {
    let mut queue = limited(16 * PAGE);
    let spawner = async |co: Co<Log>| loop {
        (0..10).for_each(|_| drop(co.spawn("spark", async |_| ()).unwrap()));
        co.next_frame().await;
    };
    queue.spawn("spawner", spawner).unwrap();
    (0..3).for_each(|_| drop(frame(&mut queue, MS)));
    assert_eq!(measure(|| (0..2000).for_each(|_| drop(frame(&mut queue, MS)))).held, 0);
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
    fn descend(co: Co<Log>, depth: u32) -> Pin<Box<dyn Future<Output = ()>>> {
        Box::pin(async move {
            match depth {
                0 => idle(co).await,
                _ if depth % 3 == 0 => {
                    (drop(co.spawn("child", move |co| descend(co, depth - 1))), idle(co).await).1
                }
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
