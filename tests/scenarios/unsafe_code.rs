//! Small cases for the unsafe code. They are quick enough for Miri, which sees what a test cannot.

use callqueue::Co;

use crate::support::*;

/// A tick borrows its interval, inside the future. Twenty are enough for a flush to prefetch some.
#[test]
fn futures_that_borrow_from_themselves_are_prefetched() {
    let mut queue = queue();
    for n in 0..20 {
        let repeat = async move |co: Co<Log>| {
            let mut interval = co.interval(MS);
            loop {
                interval.tick().await;
                co.with(log(n));
            }
        };
        queue.spawn(n, repeat).unwrap();
    }
    flushed(&mut queue);
    for _ in 0..3 {
        assert_eq!(frame(&mut queue, MS), Log::from_iter(0..20));
    }
}
