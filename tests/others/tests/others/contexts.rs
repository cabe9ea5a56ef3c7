//! Errors under anyhow's `context`.

use anyhow::Context;
use callqueue::{CallQueue, Co};

fn logging() -> CallQueue<Vec<String>> {
    let mut queue = CallQueue::<Vec<String>>::new();
    queue.on_failure(|messages, failure| messages.push(failure.message));
    queue
}

async fn escort(co: Co<Vec<String>>) -> anyhow::Result<()> {
    let walk = co.spawn("walk", |_| std::future::pending::<()>())?;
    walk.await.context("walking to the gate").context("escorting the king")
}

#[test]
fn a_cancel_under_a_context_is_no_failure() {
    let (mut queue, mut messages) = (logging(), Vec::new());
    queue.spawn("plain", escort).unwrap();
    queue
        .spawn("boxed", async |co| escort(co).await.map_err(Box::<dyn std::error::Error>::from))
        .unwrap();
    queue.flush(&mut messages).unwrap();
    assert_eq!(queue.stop("walk"), 2);
    assert_eq!((queue.flush(&mut messages).unwrap().calls, messages), (2, vec![]));
}

#[test]
fn a_failure_has_its_causes() {
    let (mut queue, mut messages) = (logging(), Vec::new());
    queue.spawn("load", async |_| "x".parse::<u32>().context("reading the level")).unwrap();
    queue.flush(&mut messages).unwrap();
    assert_eq!(messages, ["reading the level: invalid digit found in string"]);
}
