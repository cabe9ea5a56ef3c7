//! Who is blamed for a runaway, and how long one may take.

use std::future::poll_fn;
use std::task::Poll;
use std::thread;
use std::time::Duration;

use callqueue::{CallQueue, Co, Config, Deferrer, Runaway};

use crate::allocator::measure;
use crate::fake_clock::FakeClock;
use crate::support::*;

const LIMIT: Duration = Duration::from_millis(100);

fn runaway(queue: &mut CallQueue<Log>) -> Runaway {
    queue.flush(&mut Log::new()).unwrap_err()
}

fn blamed(runaway: &Runaway) -> Vec<(&str, &str)> {
    let mut names = Vec::from_iter(runaway.culprits.iter().map(|it| (&*it.name, &*it.scope)));
    names.sort_unstable();
    names
}

fn defer_on_the_side(defer: &Deferrer<Log>, calls: u32) {
    (0..calls).for_each(|_| defer.push_named("harmless", |_| ()).unwrap());
}

/// Each of its `steps` calls takes `cost`.
fn costly_chain(defer: Deferrer<Log>, clock: FakeClock, cost: Duration, steps: u64) {
    if steps > 0 {
        let to = defer.clone();
        let step = move |_: &mut Log| {
            clock.spend(cost);
            costly_chain(defer, clock, cost, steps - 1);
        };
        to.push_named("chain", step).unwrap();
    }
}

#[test]
fn a_chain_of_any_steady_cost_ends_within_twice_the_time_with_its_name() {
    for micros in [1, 10, 300, 7000, 60_000, 500_000] {
        let (clock, cost) = (FakeClock::default(), Duration::from_micros(micros));
        let mut queue = CallQueue::with_config(clock.config().runaway_time(LIMIT));
        costly_chain(queue.deferrer(), clock.clone(), cost, u64::MAX);
        assert_eq!(blamed(&runaway(&mut queue)), [("chain", "")]);
        assert!((LIMIT..=2 * LIMIT + 16 * cost).contains(&clock.now()), "{:?}", clock.now());
    }
}

#[test]
fn the_time_limit_spares_the_work_that_waited_and_a_chain_that_ends_in_time() {
    let clock = FakeClock::default();
    let mut queue = CallQueue::with_config(clock.config().runaway_time(LIMIT));
    (0..50).for_each(|_| costly_chain(queue.deferrer(), clock.clone(), LIMIT, 1));
    costly_chain(queue.deferrer(), clock.clone(), LIMIT / 1000, 990);
    assert_eq!(queue.flush(&mut Log::new()).unwrap().calls, 1040);
}

#[test]
fn by_default_an_endless_chain_is_named_within_four_seconds() {
    for cost in [Duration::from_micros(10), MS, 100 * MS] {
        let clock = FakeClock::default();
        let mut queue = CallQueue::with_config(clock.config());
        costly_chain(queue.deferrer(), clock.clone(), cost, u64::MAX);
        assert_eq!(blamed(&runaway(&mut queue)), [("chain", "")]);
        assert!((2 * SECOND..4 * SECOND).contains(&clock.now()), "{:?}", clock.now());
    }
}

/// Empty calls, and then `next`.
fn empty_chain(defer: Deferrer<Log>, steps: u32, next: impl FnOnce(Deferrer<Log>) + 'static) {
    match steps {
        0 => next(defer),
        _ => defer.clone().push(move |_| empty_chain(defer, steps - 1, next)).unwrap(),
    }
}

#[test]
fn a_chain_that_turns_slow_is_at_most_64_calls_late() {
    for empty in 600..664 {
        let (clock, cost) = (FakeClock::default(), 10 * MS);
        let mut queue = CallQueue::with_config(clock.config().runaway_time(LIMIT));
        let spent = clock.clone();
        empty_chain(queue.deferrer(), empty, move |it| costly_chain(it, spent, cost, u64::MAX));
        assert_eq!(blamed(&runaway(&mut queue)), [("chain", "")]);
        assert!(clock.now() <= LIMIT + 64 * cost, "{:?}", clock.now());
    }
}

#[test]
fn a_finite_chain_that_stands_at_a_breakpoint_ends_normally() {
    for before in [1, 9, 10, 100, 1000] {
        let clock = FakeClock::default();
        let mut queue = CallQueue::with_config(clock.config());
        empty_chain(queue.deferrer(), before, move |defer| {
            clock.spend(60 * SECOND);
            costly_chain(defer, clock, MS, 500);
        });
        assert_eq!(queue.flush(&mut Log::new()).unwrap().calls, before as usize + 500);
    }
}

#[test]
fn the_guard_reads_the_clock_only_for_a_long_chain_with_a_time_limit() {
    for (limit, steps, reads) in
        [(Duration::MAX, 6400, 0..1), (LIMIT, 8, 0..1), (LIMIT, 6400, 100..400)]
    {
        let clock = FakeClock::default();
        let mut queue = CallQueue::with_config(clock.config().runaway_time(limit));
        (0..1000).for_each(|_| queue.push(|_| ()).unwrap());
        costly_chain(queue.deferrer(), clock.clone(), Duration::from_nanos(5), steps);
        flushed(&mut queue);
        assert!(reads.contains(&clock.reads()), "{}", clock.reads());
    }
}

#[test]
fn flush_for_goes_by_its_own_budget_and_not_by_the_time_limit() {
    let clock = FakeClock::default();
    let mut queue = CallQueue::with_config(clock.config());
    costly_chain(queue.deferrer(), clock, 10 * MS, u64::MAX);
    assert_eq!(queue.flush_for(&mut Log::new(), 10 * SECOND).unwrap().calls, 1000);
}

#[test]
fn a_chain_that_flush_for_spreads_over_frames_is_no_runaway() {
    let clock = FakeClock::default();
    let mut queue = CallQueue::with_config(clock.config().runaway_time(LIMIT));
    costly_chain(queue.deferrer(), clock, LIMIT / 100, u64::MAX);
    for _ in 0..100 {
        let flushed = queue.flush_for(&mut Log::new(), LIMIT / 10).unwrap();
        assert_eq!((flushed.calls, flushed.remaining), (10, true));
    }
}

#[test]
fn the_chain_is_blamed_and_not_what_it_defers_on_the_side() {
    fn chain(defer: Deferrer<Log>, harmless: u32) {
        defer_on_the_side(&defer, harmless);
        defer.clone().push_latest("again", move |_| chain(defer, harmless)).unwrap();
    }
    for harmless in 1..=10 {
        let mut queue = guarded(2000);
        chain(queue.deferrer(), harmless);
        let runaway = runaway(&mut queue);
        let [culprit] = &runaway.culprits[..] else { panic!("{runaway}") };
        assert!(
            culprit.name.contains("chain::")
                && runaway.to_string().starts_with(&culprit.to_string())
        );
        assert_eq!(
            (runaway.calls, culprit.location.is_some()),
            (2001 + harmless as usize, cfg!(feature = "track-location"))
        );
    }
}

#[test]
fn a_coroutine_that_keeps_waking_itself_is_blamed_and_told_so() {
    for harmless in 0..=10 {
        let mut queue = guarded(2000);
        let boss = queue.scope("boss");
        let spins = move |co: Co<Log>| {
            poll_fn(move |context| {
                context.waker().wake_by_ref();
                defer_on_the_side(&co, harmless);
                Poll::<()>::Pending
            })
        };
        boss.spawn("spins", spins).unwrap();
        let message = unplaced(runaway(&mut queue));
        assert!(
            message.starts_with("coroutine `spins` in `boss` keeps waking itself"),
            "{message}"
        );
    }
}

#[test]
fn functions_that_defer_each_other_are_all_blamed_under_their_own_names_and_scopes() {
    /// All of these calls have one closure type, as those of a script binding do.
    fn call(ring: Vec<(&'static str, Deferrer<Log>)>, place: usize) {
        let (name, scope) = ring[place % ring.len()].clone();
        let leaf = scope.clone();
        scope.push_named("bystander", move |_| defer_on_the_side(&leaf, 2)).unwrap();
        scope.push_named(name, move |_| call(ring, place + 1)).unwrap();
    }
    let mut queue = guarded(2000);
    let (ui, net) = (queue.scope("ui.lua"), queue.scope("net.lua"));
    call(vec![("ping", ui.deferrer()), ("pong", net.deferrer())], 0);
    let runaway = runaway(&mut queue);
    assert_eq!(blamed(&runaway), [("ping", "ui.lua"), ("pong", "net.lua")]);
    assert!(runaway.to_string().contains("keep queueing themselves or each other"));
}

#[test]
fn another_thread_that_outpaces_the_flush_gets_advice_of_its_own() {
    fn send(sender: callqueue::Sender<Log>) {
        let worker = move || sender.clone().push_named("result", |_| send(sender)).unwrap();
        std::thread::spawn(worker).join().unwrap();
    }
    let mut queue = CallQueue::with_config(Config::new().runaway_limit(20));
    let loader = queue.scope("loader");
    send(loader.sender());
    let runaway = runaway(&mut queue);
    assert_eq!(blamed(&runaway), [("result", "loader")]);
    assert!(runaway.to_string().contains("comes from another thread"), "{runaway}");
}

#[test]
fn without_a_cycle_the_busiest_work_stands_in() {
    fn step(defer: Deferrer<Log>, n: u64) {
        defer.clone().push_named(("step", n), move |_| step(defer, n + 1)).unwrap();
    }
    let mut queue = guarded(2000);
    step(queue.deferrer(), 0);
    let runaway = runaway(&mut queue);
    assert_eq!(blamed(&runaway), [("step#2001", "")]);
    assert!(runaway.to_string().starts_with("the flush ran 2001 calls"));
}

#[test]
fn a_flush_that_ends_while_it_is_watched_allocates_nothing_and_counts_the_same() {
    let mut queue = CallQueue::with_config(Config::new().runaway_limit(100));
    let mut chain = Chain(queue.deferrer());
    queue.reserve(PAGE).unwrap();
    chain.start(101);
    let mut flushed = None;
    assert_eq!(measure(|| flushed = queue.flush(&mut chain).ok()).allocations, 0);
    assert_eq!(flushed.map(|it| (it.calls, it.rounds, it.remaining)), Some((101, 101, false)));
}

#[test]
fn closures_of_one_function_share_a_site_unless_they_are_named_or_located() {
    let queue = queue();
    queue.push(|log| log.push(1)).unwrap();
    queue.push(|log| log.clear()).unwrap();
    assert_eq!(queue.report().sites.len(), if cfg!(feature = "track-location") { 2 } else { 1 });
}

/// An endless chain whose calls take `cost`, and whose names repeat after `names` calls.
fn ring(defer: Deferrer<Log>, clock: FakeClock, cost: Duration, (step, names): (u64, u64)) {
    let to = defer.clone();
    let call = move |_: &mut Log| {
        clock.spend(cost);
        ring(defer, clock, cost, (step + 1, names));
    };
    to.push_named(("step", step % names), call).unwrap();
}

#[test]
fn the_time_limit_ends_a_chain_whose_names_never_repeat() {
    let clock = FakeClock::default();
    let config = clock.config().runaway_time(40 * MS).runaway_limit(1000);
    let mut queue = CallQueue::with_config(config);
    ring(queue.deferrer(), clock.clone(), MS, (0, u64::MAX));
    queue.flush(&mut Log::new()).unwrap_err();
    assert!((40 * MS..=80 * MS).contains(&clock.now()), "{:?}", clock.now());
}

#[test]
fn a_long_or_slow_cycle_gets_the_time_to_show_all_its_members() {
    for (cost, names) in [(MS, 14), (SECOND, 2)] {
        let clock = FakeClock::default();
        let mut queue = CallQueue::with_config(clock.config().runaway_time(40 * MS));
        ring(queue.deferrer(), clock, cost, (0, names));
        assert_eq!(queue.flush(&mut Log::new()).unwrap_err().culprits.len() as u64, names);
    }
}

#[test]
fn a_chain_is_blamed_although_another_thread_pushes_beside_it() {
    fn chain(defer: Deferrer<Log>, sender: callqueue::Sender<Log>) {
        let to = defer.clone();
        let call = move |_: &mut Log| {
            chain(defer, sender.clone());
            thread::spawn(move || sender.push(|_| ()).unwrap()).join().unwrap();
        };
        to.push_named("chain", call).unwrap();
    }
    let mut queue = CallQueue::with_config(Config::new().runaway_limit(100));
    chain(queue.deferrer(), queue.sender());
    let message = queue.flush(&mut Log::new()).unwrap_err().to_string();
    assert!(message.starts_with("`chain`") && message.contains("keeps queueing"), "{message}");
}
