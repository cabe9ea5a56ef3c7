//! The memory that timers and sleeps leave behind.

use callqueue::{CallQueue, Co};
use futures::StreamExt;
use futures::stream::FuturesUnordered;

use crate::allocator::measure;
use crate::support::*;

const LIMIT: usize = 4 * MIB;

/// `work` leaves the queue empty.
#[track_caller]
fn assert_keeps_a_quarter_at_most(work: impl FnOnce(&mut CallQueue<Log>)) {
    let mut queue = limited(LIMIT);
    let usage = measure(|| work(&mut queue));
    assert!(usage.peak > LIMIT / 2 && usage.held < (LIMIT / 4 + 16 * PAGE) as isize, "{usage:?}");
}

#[test]
fn sleeps_that_have_ended_count_as_idle_memory() {
    for is_cancelled in [false, true] {
        assert_keeps_a_quarter_at_most(|queue| {
            while queue.spawn("sleep", |co| co.sleep(SECOND)).is_ok() {}
            flushed(queue);
            if is_cancelled {
                queue.clear();
            } else {
                frame(queue, SECOND);
            }
        });
    }
}

#[test]
fn so_do_the_many_sleeps_of_one_coroutine() {
    let sleeps = |co: Co<Log>| FuturesUnordered::from_iter((0..20_000).map(|_| co.sleep(SECOND)));
    assert_keeps_a_quarter_at_most(|queue| {
        let task = queue.spawn("many", move |co| sleeps(co).count()).unwrap();
        flushed(queue);
        assert!(task.cancel());
    });
}

#[test]
fn shrinking_a_full_queue_stays_within_its_limit() {
    let fills: [fn(&CallQueue<Log>, u32) -> bool; 3] = [
        |queue, n| queue.push_after(SECOND, log(n)).is_ok(),
        |queue, n| queue.push_once(n, log(n)).is_ok(),
        |queue, n| queue.spawn(n, idle).is_ok(),
    ];
    for (limit, fill) in [LIMIT, LIMIT * 8 / 7].into_iter().flat_map(|it| fills.map(|f| (it, f))) {
        let mut queue = limited(limit);
        let usage = measure(|| {
            assert!((0..).take_while(|&n| fill(&queue, n)).count() > 1000);
            queue.shrink_to(0);
        });
        assert!(usage.peak <= limit + limit / 100, "{usage:?}");
    }
}
