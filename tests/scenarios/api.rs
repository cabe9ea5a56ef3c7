//! What users' code may rely on at compile time, and the texts it may show.

use std::cell::Cell;
use std::error::Error;
use std::fmt::{Debug, Display};
use std::hash::Hash;
use std::marker::PhantomPinned;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::rc::Rc;

use callqueue::*;
use static_assertions::{assert_impl_all, assert_not_impl_any};

use crate::support::{SECOND, fill, flushed, idle, limited, log, queue, unplaced};

/// Has no auto trait, so that a handle's own are not the context's.
type Awkward = (Rc<Cell<()>>, PhantomPinned);

struct Scores;

impl Family for Scores {
    type Of<'a> = (&'a mut u32, &'a str);
}

macro_rules! assert_all {
    ($($ty:ty),+: $has:tt, not $lacks:tt) => {$(
        assert_all!(@has $ty: $has);
        assert_all!(@lacks $ty: $lacks);
    )+};
    (@has $ty:ty: [$($has:path),+]) => { assert_impl_all!($ty: $($has),+); };
    (@lacks $ty:ty: []) => {};
    (@lacks $ty:ty: [$($lacks:path),+]) => { assert_not_impl_any!($ty: $($lacks),+); };
}

assert_all!(CallQueue, Scope, Task<u8>, NextFrame, Sleep: [Unpin, Debug], not [Send, Sync, Clone, UnwindSafe, RefUnwindSafe]);
assert_all!(Deferrer, Co: [Unpin, Debug, Clone], not [Send, Sync, UnwindSafe, RefUnwindSafe]);
assert_all!(CallQueue<Awkward>, Scope<Awkward>, Co<Awkward>, Task<Awkward>: [Unpin, Debug], not []);
assert_all!(Sender<Awkward>, Sender<dyn Debug>, Config: [Send, Sync, Unpin, Clone, Debug], not [UnwindSafe, RefUnwindSafe]);
assert_all!(Batch<Awkward>: [Send, Unpin, Debug], not [Sync, Clone, UnwindSafe, RefUnwindSafe]);
assert_all!(Reply<(Cell<()>, PhantomPinned)>: [Send, Sync, Unpin, Debug], not [Clone, UnwindSafe, RefUnwindSafe]);
assert_all!(Reply<Rc<()>>, Refused<Rc<()>>: [Debug], not [Send, Sync]);
assert_all!(Refused<fn()>: [Send, Sync, Unpin, UnwindSafe, RefUnwindSafe, Error], not []);
assert_all!(Lent<Scores>: [Unpin, Debug], not [Send, Sync, Sized]);
assert_all!(YieldNow: [Send, Sync, Unpin, UnwindSafe, RefUnwindSafe, Debug], not []);
assert_all!(
    PushError, OutOfMemory, OomCause, WaitError, Flushed, Memory, Runaway, Report, Site, CoroutineGroup, Cancelled, Key:
    [Send, Sync, Unpin, UnwindSafe, RefUnwindSafe, Clone, Debug, Eq], not []
);
assert_all!(PushError, OutOfMemory, WaitError: [Copy, Error], not []);
assert_all!(Runaway, Refused<Awkward>: [Error], not []);
assert_all!(Key: [Hash, Display], not []);

#[test]
fn the_context_may_be_unsized() {
    let mut queue = CallQueue::<dyn std::fmt::Write>::default();
    queue.push(|out| out.write_str("call ").unwrap()).unwrap();
    queue.spawn("name", async |co| co.with(|out| out.write_str("coroutine"))).unwrap();
    let mut text = String::new();
    queue.flush(&mut text).unwrap();
    assert_eq!(text, "call coroutine");
}

#[test]
fn calls_and_coroutines_reach_a_context_that_is_borrowed_anew_each_frame() {
    let mut queue = CallQueue::<Lent<Scores>>::new();
    let add = |lent: &mut Lent<Scores>| lent.with(|(score, word)| **score += word.len() as u32);
    queue.sender().push(add).unwrap();
    let each_frame = async move |co: Co<Lent<Scores>>| loop {
        co.with(add);
        co.next_frame().await;
    };
    queue.spawn("each frame", each_frame).unwrap();
    let scores = ["one", "three"].map(|word| {
        let (mut score, word) = (0, word.to_string());
        queue.advance(SECOND);
        Lent::lend(&mut (&mut score, word.as_str()), |lent| queue.flush(lent)).unwrap();
        score
    });
    assert_eq!(scores, [6, 5]);
}

#[test]
fn a_report_covers_both_lanes_in_the_middle_of_a_flush() {
    let mut queue = queue();
    let (defer, scope) = (queue.deferrer(), queue.scope("owner"));
    let reports = move |_: &mut Vec<u32>| {
        defer.sender().push(log(0)).unwrap();
        defer.sender().call(log(0)).unwrap();
        let table = unplaced(defer.report());
        let rows: Vec<Vec<_>> = table.lines().map(|row| row.split_whitespace().collect()).collect();
        assert_eq!(rows[0], ["count", "bytes", "work"]);
        assert_eq!(rows[rows.len() - 1], ["1", "coroutine", "`patrol`"]);
        let logs = rows.iter().filter(|row| row[2].starts_with("`scenarios::support::log::"));
        assert_eq!(logs.map(|row| row[0].parse::<u32>().unwrap()).sum::<u32>(), 4);
    };
    queue.push(reports).unwrap();
    scope.push(log(0)).unwrap();
    scope.push_after(SECOND, log(0)).unwrap();
    queue.spawn("patrol", idle).unwrap();
    assert_eq!(flushed(&mut queue).len(), 3);
}

#[test]
fn errors_explain_themselves() {
    let queue = limited(4096);
    fill(&queue);
    let refused = queue.push_or_return(log(0)).unwrap_err();
    assert_eq!(refused.to_string(), refused.error().to_string());
    assert!(format!("{refused:?}").starts_with("Refused { error: OutOfMemory("));
    assert_eq!(PushError::Closed.to_string(), "the call queue or scope is closed");
    assert_eq!(WaitError::TimedOut.to_string(), "the wait timed out");
}
