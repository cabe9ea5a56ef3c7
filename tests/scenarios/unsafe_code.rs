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

/// Each loan of the context is made from a borrow of the one around it, or from another value.
#[test]
fn loans_of_the_context_nest() {
    async fn nest(co: Co<Log>, depth: u32) {
        co.with(log(depth));
        if depth < 3 {
            let inner = |depth| co.spawn("inner", move |co| Box::pin(nest(co, depth))).unwrap();
            let mut other = Log::new();
            assert!(co.start_now(&mut other, &inner(3)) && other == [3, 3]);
            assert!(co.with(|log| co.start_now(log, &inner(depth + 1))));
        }
        co.with(log(depth));
    }
    let mut queue = queue();
    queue.spawn("outer", |co| nest(co, 1)).unwrap();
    assert_eq!(flushed(&mut queue), [1, 2, 3, 3, 2, 1]);
}
