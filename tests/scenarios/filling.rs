//! However a default queue is filled, the heap stays within its limit, and comes back.

use callqueue::{Co, Deferrer, PushError, Signal};

use crate::allocator::measure;
use crate::support::*;

const LIMIT: usize = 32 * MIB;
/// The bookkeeping that the promises allow, and the queue itself.
const OVERHEAD: usize = LIMIT / 100 + PAGE;

/// A key of about `bytes` bytes. Each that is made from it has its own copy.
fn long(bytes: usize, n: u32) -> (&'static str, u32) {
    static TEXT: [u8; 1000] = [b'x'; 1000];
    (std::str::from_utf8(&TEXT[..bytes]).unwrap(), n)
}

fn check(push: impl FnMut(&Deferrer<Log>, u32) -> Result<(), PushError>) {
    check_with_waits(0, push);
}

/// `push` is called until it is refused. Its work then runs as far as it will, and the rest is
/// cancelled. Each coroutine may hold a wait of `wait_bytes`, which the limit does not count.
fn check_with_waits(
    wait_bytes: usize,
    mut push: impl FnMut(&Deferrer<Log>, u32) -> Result<(), PushError>,
) {
    let mut waits = 0;
    let mut ran = Log::with_capacity(2 * MIB);
    let mut queue = queue();
    let scope = queue.scope("owner");
    drop(scope.sender());
    let life = measure(|| {
        let filled = measure(|| {
            _ = out_of_memory(
                (0..).try_for_each(|n| push(&scope, n).inspect(|()| waits += wait_bytes)),
            )
        });
        // Over half of the limit is put to use, and `memory` hides none of it.
        assert!(queue.memory().in_use > LIMIT / 2, "{:?}", queue.memory());
        assert!(filled.held as usize <= queue.memory().reserved + OVERHEAD, "{filled:?}");
        for _ in 0..2 {
            queue.advance(SECOND);
            queue.flush(&mut ran).unwrap();
        }
    });
    assert!(life.peak <= LIMIT + OVERHEAD + waits, "{life:?}");
    let held = life.held + measure(|| drop(scope)).held;
    assert_eq!(queue.memory().in_use, 0);
    assert!(held.abs_diff(queue.memory().reserved as isize) <= OVERHEAD + waits, "{held}");
    let held = held + measure(|| queue.shrink_to(0)).held;
    assert!(held < PAGE as isize, "{held}");
}

#[test]
fn with_plain_calls() {
    check(|to, n| to.push(bulky::<100>(n)));
    check(|to, n| to.push(bulky::<5000>(n)));
}

#[test]
fn with_named_calls() {
    for bytes in [22, 36, 1000] {
        check(|to, n| to.push_named(long(bytes, n), bulky::<50>(n)));
    }
}

#[test]
fn with_sent_calls() {
    check(|to, n| to.sender().push(bulky::<200>(n)));
    check(|to, n| to.sender().push_with_deferrer(move |log, _| bulky::<200>(n)(log)));
    for bytes in [36, 1000] {
        check(|to, n| to.sender().push_named(long(bytes, n), bulky::<50>(n)));
    }
}

#[test]
fn with_batches_and_a_bounded_sender() {
    check(|to, n| {
        let mut batch = to.sender().batch();
        (0..10).try_for_each(|_| batch.push(bulky::<200>(n))).and_then(|()| batch.submit())
    });
    let mut bounded = None;
    check(|to, n| {
        let result = bounded.get_or_insert_with(|| to.sender().bounded(MIB)).push(bulky::<200>(n));
        result.inspect_err(|_| bounded = None)
    });
}

#[test]
fn with_next_frame_calls_and_timers() {
    check(|to, n| to.push_next_frame(bulky::<100>(n)));
    check(|to, n| to.push_next_frame(bulky::<1000>(n)));
    check(|to, n| to.push_after(SECOND, log(n)).map(drop));
    check(|to, n| to.push_after(n * SECOND, bulky::<200>(n)).map(drop));
}

#[test]
fn with_keyed_calls() {
    check(|to, n| to.push_once(n, log(n)).map(drop));
    check(|to, n| to.push_once(long(36, n), log(n)).map(drop));
    check(|to, n| to.push_latest(long(1000, n / 2), bulky::<200>(n)));
}

#[test]
fn with_coroutines() {
    check(|to, n| to.spawn(n, idle).map(drop));
    check(|to, n| to.restart(long(1000, n / 2), idle).map(drop));
    let looping = async |co: Co<Log>| {
        loop {
            co.next_frame().await;
        }
    };
    check(|to, n| to.spawn(long(36, n), looping).map(drop));
}

#[test]
fn with_coroutines_that_wait_in_other_ways() {
    check_with_waits(64, |to, n| to.spawn(n, |co| co.phase("never")).map(drop));
    check(|to, n| to.spawn(n, |co| co.until(|_| false)).map(drop));
    // A child is refused too, once its parent and the others have taken the room.
    let parent = async |co: Co<Log>| {
        if let Ok(child) = co.spawn("child", idle) {
            _ = child.await;
        }
    };
    check_with_waits(24, |to, n| to.spawn(n, parent).map(drop));
}

#[test]
fn with_connections_and_emits() {
    let mut signal = Some(Signal::<u32>::new());
    check(|to, n| {
        let connected = to.connect(long(36, n), signal.as_ref().unwrap(), Log::push);
        connected.map(drop).inspect_err(|_| signal = None)
    });
    let mut signal = Some(Signal::<[u8; 100]>::new());
    check(|to, n| {
        if n == 0 {
            to.connect(long(1000, n), signal.as_ref().unwrap(), |_, _| ())?;
        }
        signal.as_ref().unwrap().emit([0; 100]).inspect_err(|_| signal = None)
    });
}

#[test]
fn a_long_name_is_refunded_after_a_cancel_and_a_panic() {
    let mut queue = queue();
    let push_both = |to: &Deferrer<Log>| {
        to.push_named(long(500, 1), |_| fail("local")).unwrap();
        to.sender().push_named(long(500, 2), |_| fail("sent")).unwrap();
        assert!(to.memory().in_use > PAGE + 1000);
    };
    push_both(&queue.scope("dropped"));
    assert_eq!(queue.memory().in_use, 0);
    push_both(&queue);
    queue.on_failure(|log, failure| log.push(failure.to_string().matches('x').count() as u32));
    assert!(flushed(&mut queue).iter().map(|&length| length >= 500).eq([true; 2]));
    assert_eq!(queue.memory().in_use, 0);
}

#[test]
fn a_worker_gets_a_long_name_in_although_the_main_thread_has_taken_its_share() {
    let queue = limited(256 * PAGE);
    while queue.memory().in_use < 228 * PAGE {
        queue.push_after(SECOND, bulky::<PAGE>(0)).unwrap();
    }
    queue.sender().push_named(long(1000, 1), log(1)).unwrap();
    out_of_memory(queue.sender().push_named(long(1000, 2), log(2)));
}
