//! Coroutines that await a child, or a wait with a time limit.

use super::roomy_queue;
use super::subject::Co;
use crate::awaits::{LIMIT, WAITERS, child, parent};
use crate::harness::{FRAME, SINK};

pub fn children() -> impl FnMut() {
    let mut queue = roomy_queue::<()>();
    move || {
        let start = async |co: Co| {
            let co = &co;
            parent(|n| async move { co.spawn("child", move |_| child(n)).unwrap().await.unwrap() })
                .await;
        };
        queue.spawn("parent", start).unwrap();
        queue.flush(&mut ()).unwrap();
    }
}

pub fn timeouts() -> impl FnMut() {
    let mut queue = roomy_queue::<()>();
    for n in 0..WAITERS {
        let wait = async |co: Co| {
            loop {
                co.timeout(LIMIT, co.sleep(FRAME)).await.unwrap();
                SINK.add(1);
            }
        };
        queue.spawn(n, wait).unwrap();
    }
    queue.flush(&mut ()).unwrap();
    move || {
        queue.advance(FRAME);
        queue.flush(&mut ()).unwrap();
    }
}
