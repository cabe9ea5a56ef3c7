//! `seal`.

use std::thread;
use std::time::Duration;

use callqueue::PushError::Closed;

use crate::support::*;

#[test]
fn it_refuses_every_way_to_send_and_keeps_what_was_accepted() {
    let (mut queue, drops) = (queue(), Counter::default());
    let scope = queue.scope("document");
    let (sender, mut batch) = (scope.sender(), scope.sender().batch());
    sender.push(log(1)).unwrap();
    batch.push(drops.call(0)).unwrap();
    scope.seal();

    assert!(sender.is_closed() && !scope.is_closed());
    assert_eq!(sender.push(log(0)), Err(Closed));
    assert_eq!(sender.call(log(0)).err(), Some(Closed));
    assert_eq!(sender.push_with_deferrer(|_, _| ()), Err(Closed));
    assert_eq!(batch.push(log(0)), Err(Closed));
    assert_eq!((batch.submit(), drops.get()), (Err(Closed), 1));

    scope.push(log(2)).unwrap();
    scope.spawn("save", async |co| co.with(log(3))).unwrap();
    queue.sender().push(log(4)).unwrap();
    assert_eq!(flushed(&mut queue), [1, 2, 3, 4]);
    scope.clear();
    assert!(scope.sender().is_closed());
}

#[test]
fn it_reaches_descendants_of_now_and_later() {
    let queue = queue();
    let (top, outside) = (queue.scope("top"), queue.scope("outside"));
    let (child, moved_in) = (top.scope("child"), outside.scope("moved in"));
    let (grandchild, carried) = (child.scope("grandchild"), moved_in.scope("carried"));
    let (early, carried_sender) = (grandchild.sender(), carried.sender());
    top.seal();
    assert!(early.is_closed() && child.sender().is_closed() && !carried_sender.is_closed());
    assert!(grandchild.scope("later").sender().is_closed());

    moved_in.set_parent(&child).unwrap();
    child.set_parent(&outside).unwrap();
    assert!(carried_sender.is_closed() && child.scope("later").sender().is_closed());
    assert!(!outside.sender().is_closed());
    queue.seal();
    assert!(outside.sender().is_closed() && queue.scope("later").sender().is_closed());
}

#[test]
fn an_accepted_call_still_gets_its_deferrer_and_wakes_still_arrive() {
    let mut queue = queue();
    let (wake, woken) = futures_channel::oneshot::channel();
    queue.spawn("waits", async |co| co.with(log(woken.await.unwrap()))).unwrap();
    flushed(&mut queue);
    queue.sender().push_with_deferrer(|_, defer| defer.push(log(1)).unwrap()).unwrap();
    queue.seal();
    assert_eq!(flushed(&mut queue), [1]);
    thread::spawn(|| wake.send(2)).join().unwrap().unwrap();
    assert_eq!(flushed(&mut queue), [2]);
}

#[test]
fn a_document_that_is_closed_under_a_stream_of_edits_loses_none() {
    for _ in 0..200 {
        let (mut queue, mut saved) = (limited(2 * PAGE), Log::new());
        let document = queue.scope("document");
        let edits = document.sender();
        let worker = thread::spawn(move || {
            (0..).take_while(|&n| edits.push_timeout(Duration::MAX, log(n)).is_ok()).collect()
        });
        queue.wait(Duration::MAX);
        document.seal();
        queue.flush(&mut saved).unwrap();
        assert_eq!(document.close().calls, 0);
        let accepted: Log = worker.join().unwrap();
        assert_eq!(saved, accepted);
    }
}
