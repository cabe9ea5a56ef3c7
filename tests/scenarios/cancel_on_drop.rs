//! Work that ends with whoever holds its task.

use callqueue::{
    CancelOnDrop, Co, Failure, Interval, InvalidTimeScale, Profile, WaitError, WorkLabel,
};
use static_assertions::{assert_impl_all, assert_not_impl_any};

use crate::support::*;

assert_impl_all!(CancelOnDrop<std::marker::PhantomPinned>: Unpin, Future, std::fmt::Debug);
assert_not_impl_any!(CancelOnDrop: Send, Sync, Clone);
assert_not_impl_any!(Interval: Send, Sync, Clone);
assert_impl_all!(InvalidTimeScale: std::error::Error, Send, Sync, Copy);
assert_impl_all!(Failure: std::error::Error, Send, Sync);
assert_impl_all!(WorkLabel: Send, Sync, Unpin, std::panic::UnwindSafe, std::panic::RefUnwindSafe, Clone, Eq);
assert_impl_all!(Profile: Send, Sync, Clone, Eq);

#[test]
fn restarting_a_parent_fourteen_times_leaves_one_child() {
    let mut queue = queue();
    let parent = async |co: Co<Log>| co.spawn("child", ticker(1)).unwrap().cancel_on_drop().await;
    for _ in 0..14 {
        queue.restart("parent", parent).unwrap();
        flushed(&mut queue);
    }
    assert_eq!((queue.running("child"), frame(&mut queue, SECOND)), (1, vec![1]));
}

#[test]
fn it_gives_the_result_as_a_task_does() {
    let mut queue = queue();
    let done = queue.spawn("done", async |_| 7).unwrap().cancel_on_drop();
    let timer = queue.push_after(SECOND, log(1)).unwrap().cancel_on_drop();
    flushed(&mut queue);
    assert_eq!((done.is_finished(), timer.time_left()), (true, Some(SECOND)));
    assert!(timer.cancel());
    assert_eq!((output(done), output(timer)), (Ok(7), Err(WaitError::Cancelled)));
}

#[test]
fn a_chain_of_a_hundred_thousand_ends_on_a_flat_stack() {
    on_a_small_stack(|| {
        let (queue, drops) = (limited(1 << 28), Counter::default());
        let mut last = None::<CancelOnDrop>;
        for n in 0..100_000 {
            let held = (last.take(), drops.guard());
            let task = match n % 2 {
                0 => queue.spawn(n, keeping(held)),
                _ => queue.push_after(SECOND, holding(held, 0)),
            };
            last = Some(task.unwrap().cancel_on_drop());
        }
        drop(last);
        assert_eq!((drops.get(), queue.memory().in_use), (100_000, 0));
    });
}
