use callqueue::Deferrer;

use crate::allocator::measure;
use crate::support::*;

fn relayout_for_ever(defer: Deferrer<Log>) {
    defer.clone().push(move |_| relayout_for_ever(defer)).unwrap();
}

#[test]
fn an_endless_chain_is_named_in_flat_memory_and_nothing_is_dropped() {
    for chains in [1, 1000] {
        let mut queue = guarded(100_000);
        (0..chains).for_each(|_| relayout_for_ever(queue.deferrer()));
        for _ in 0..2 {
            let usage = measure(|| {
                let runaway = queue.flush(&mut Log::new()).unwrap_err();
                assert_eq!(runaway.calls, chains + 100_000);
                assert_eq!(runaway.report.sites[0].calls, chains);
                let message = runaway.to_string();
                assert!(
                    message.contains("relayout_for_ever") && message.contains("push_next_frame")
                );
            });
            assert!(usage.peak < 5 * PAGE, "{usage:?}");
        }
        assert_eq!(queue.clear().calls, chains);
    }
}

#[test]
fn the_default_limit_stops_an_endless_chain() {
    let mut queue = queue();
    relayout_for_ever(queue.deferrer());
    assert_eq!(queue.flush(&mut Log::new()).unwrap_err().calls, 1 + (1 << 21));
}

#[test]
fn the_limit_is_exact_and_spares_the_work_that_waited() {
    fn chain(defer: Deferrer<Log>, left: usize) {
        if left > 0 {
            defer.clone().push(move |_| chain(defer, left - 1)).unwrap();
        }
    }
    for limit in [0, 1, 100, 1000] {
        let mut queue = guarded(limit);
        (0..5000).for_each(|n| queue.push(log(n)).unwrap());
        chain(queue.deferrer(), 1 + limit);
        assert_eq!(queue.flush(&mut Log::new()).unwrap().calls, 5001 + limit);
        chain(queue.deferrer(), 2 + limit);
        assert!(queue.flush_while(&mut Log::new(), |_| true).is_err());
        assert_eq!(queue.flush(&mut Log::new()).unwrap().calls, 1);
    }
}

#[test]
fn sleeping_work_does_not_take_the_blame() {
    let mut queue = guarded(1000);
    for n in 0..10_000 {
        queue.push_after(SECOND, log(n)).unwrap();
        queue.spawn("sleeper", idle).unwrap();
    }
    relayout_for_ever(queue.deferrer());
    let runaway = queue.flush(&mut Log::new()).unwrap_err();
    assert!(runaway.to_string().contains("relayout_for_ever"));
    assert_eq!((runaway.report.sites.len(), runaway.report.coroutines.len()), (1, 0));
}

#[test]
fn a_runaway_ranks_by_count_and_a_report_by_bytes() {
    fn big(defer: Deferrer<Log>, bulk: [u8; 1000]) {
        defer.clone().push(move |_| big(defer, std::hint::black_box(bulk))).unwrap();
    }
    let mut queue = guarded(10);
    big(queue.deferrer(), [0; 1000]);
    (0..2).for_each(|_| relayout_for_ever(queue.deferrer()));
    let runaway = queue.flush(&mut Log::new()).unwrap_err();
    assert!(runaway.report.sites[0].name.contains("relayout_for_ever"));
    assert!(queue.report().sites[0].name.contains("big"));
}

#[test]
fn coroutines_that_only_yield_are_named() {
    let mut queue = guarded(1000);
    let scope = queue.scope("boss");
    relayout_for_ever(queue.deferrer());
    for _ in 0..2 {
        let spin = async |co: callqueue::Co<Log>| loop {
            co.yield_now().await;
        };
        scope.spawn("spin", spin).unwrap();
    }
    let message = unplaced(queue.flush(&mut Log::new()).unwrap_err());
    assert!(message.contains("and coroutine `spin` in `boss` keep queueing"), "{message}");
}
