//! Behaviour that a mutant could change while every other test passed.

use std::cell::RefCell;
use std::rc::Rc;
use std::thread;
use std::time::Duration;

use callqueue::{CallQueue, Config, Deferrer, Scope};

use crate::allocator::{failing_once, measure};
use crate::fake_clock::FakeClock;
use crate::support::*;

const MILLI: Duration = Duration::from_millis(1);
const MIB: usize = 1 << 20;
const LONG_NAME: &str = "a name that is too long to lie inside its key";

#[test]
fn timers_are_exact_beyond_the_range_of_64_bit_nanoseconds() {
    const MILLENNIUM: Duration = Duration::from_secs(1000 * 365 * 86_400);
    const NANO: Duration = Duration::from_nanos(1);
    for slowdown in [1, 2] {
        let mut queue = queue();
        let scope = queue.scope("slow");
        scope.set_time_scale(1.0 / f64::from(slowdown)).unwrap();
        let timer = scope.push_after(MILLENNIUM, log(1)).unwrap();
        assert_eq!(timer.time_left(), Some(MILLENNIUM));
        assert_eq!(queue.next_deadline(), Some(MILLENNIUM * slowdown));
        assert_eq!(frame(&mut queue, MILLENNIUM * slowdown - NANO), []);
        assert_eq!(frame(&mut queue, NANO), [1]);
    }
}

#[test]
fn a_sleep_that_has_ended_holds_no_waker_and_an_interval_knows_its_period() {
    let (mut queue, wakes) = (queue(), Counter::default());
    let waits = queue.spawn("make", async |co| (co.sleep(SECOND), co.interval(SECOND))).unwrap();
    flushed(&mut queue);
    let (mut sleep, interval) = output(waits).unwrap();
    assert!(format!("{interval:?}").contains("1s"), "{interval:?}");
    assert!(poll(&mut sleep, &wakes.waker()).is_pending());
    queue.advance(SECOND);
    assert!(poll(&mut sleep, &wakes.waker()).is_ready());
    assert_eq!((wakes.get(), wakes.handles()), (1, 0));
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
    let config = clock.config().runaway_time(40 * MILLI).runaway_limit(1000);
    let mut queue = CallQueue::with_config(config);
    ring(queue.deferrer(), clock.clone(), MILLI, (0, u64::MAX));
    queue.flush(&mut Log::new()).unwrap_err();
    assert!((40 * MILLI..=80 * MILLI).contains(&clock.now()), "{:?}", clock.now());
}

#[test]
fn a_long_or_slow_cycle_gets_the_time_to_show_all_its_members() {
    for (cost, names) in [(MILLI, 14), (SECOND, 2)] {
        let clock = FakeClock::default();
        let mut queue = CallQueue::with_config(clock.config().runaway_time(40 * MILLI));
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

#[test]
fn next_frame_calls_take_pages_only_while_memory_is_plentiful() {
    let cost = |queue: &CallQueue<Log>, calls| {
        let before = queue.memory().in_use;
        (0..calls).for_each(|n| queue.push_next_frame(log(n)).unwrap());
        queue.memory().in_use - before
    };
    assert!(cost(&limited(MIB), 1000) < 40 * 1000);
    assert!(cost(&limited(MIB / 2), 1) < PAGE / 4);

    let half_full = limited(MIB);
    while half_full.memory().in_use < MIB / 2 {
        half_full.push(bulky::<1000>(0)).unwrap();
    }
    assert!(cost(&half_full, 1) < PAGE / 4);
}

#[test]
fn idle_pages_make_way_when_the_allocator_refuses_a_timer() {
    let mut queue = queue();
    queue.reserve(MIB).unwrap();
    assert!(failing_once(PAGE, 0, || drop(queue.push_after(SECOND, bulky::<PAGE>(1)).unwrap())));
    assert!(queue.memory().reserved < MIB / 2);
    assert_eq!(frame(&mut queue, SECOND), [1]);
}

#[test]
fn a_report_counts_long_keys_and_large_closures_as_the_limit_does() {
    let mut queue = queue();
    queue.push_once(LONG_NAME, bulky::<1000>(1)).unwrap();
    queue.push_after(SECOND, bulky::<500>(2)).unwrap();
    let reported: usize = queue.report().sites.iter().map(|site| site.bytes).sum();
    assert_eq!(reported, queue.memory().in_use);

    queue.spawn(LONG_NAME, async |_| ()).unwrap();
    frame(&mut queue, SECOND);
    assert_eq!(queue.memory().in_use, 0);
}

#[test]
fn the_peak_adds_pages_and_other_work() {
    let mut queue = queue();
    queue.push(log(1)).unwrap();
    queue.push_once("key", log(2)).unwrap();
    let most = queue.memory().in_use;
    flushed(&mut queue);
    assert_eq!(queue.memory().peak, most);
}

#[test]
fn idle_memory_falls_to_a_quarter_of_the_limit_however_the_work_ends() {
    const LIMIT: usize = 4 * MIB;
    let is_trimmed = |queue: &CallQueue<Log>| {
        let memory = queue.memory();
        memory.reserved - memory.in_use <= LIMIT / 4
    };
    let timers = |queue: &CallQueue<Log>| {
        Vec::from_iter((0..).map_while(|n| queue.push_after(SECOND, log(n)).ok()))
    };

    let mut queue = limited(LIMIT);
    drop(timers(&queue));
    frame(&mut queue, SECOND);
    assert!(is_trimmed(&queue), "after a flush");

    assert!(timers(&queue).into_iter().all(|timer| timer.cancel()));
    assert!(is_trimmed(&queue), "after cancels");

    // One stays, so that the tables are not simply empty.
    queue.spawn("survivor", idle).unwrap();
    while queue.spawn("crowd", idle).is_ok() {}
    assert!(queue.stop("crowd") > 10_000);
    assert!(is_trimmed(&queue), "after a stop");
}

#[test]
fn shrinking_to_a_size_above_zero_frees_idle_blocks_too() {
    let mut queue = queue();
    (0..5000).for_each(|n| drop(queue.push_after(SECOND, log(n)).unwrap()));
    frame(&mut queue, SECOND);
    assert!(queue.memory().reserved > 100 * PAGE);
    queue.shrink_to(10 * PAGE);
    assert!(queue.memory().reserved <= 10 * PAGE);
}

#[test]
fn reserved_bytes_are_what_coroutines_hold_of_the_heap() {
    let queue = queue();
    let held = measure(|| (0..20_000).for_each(|_| drop(queue.spawn("idle", idle).unwrap()))).held;
    let reserved = queue.memory().reserved;
    assert!(held.unsigned_abs().abs_diff(reserved) < reserved / 200, "{held} and {reserved}");
}

#[test]
fn reserving_in_a_queue_that_has_been_used_spares_later_allocations() {
    let mut queue = queue();
    for _ in 0..20 {
        (0..2000).for_each(|n| queue.push(log(n)).unwrap());
        flushed(&mut queue);
    }
    queue.reserve(MIB).unwrap();
    assert_eq!(measure(|| (0..40_000).for_each(|n| queue.push(log(n)).unwrap())).allocations, 0);
}

#[test]
fn keys_whose_hashes_collide_stay_apart() {
    // Hashes have 31 bits, so this many keys are all but certain to hold a pair.
    let queue = limited(usize::MAX);
    let mut random = fastrand::Rng::with_seed(1);
    assert!((0..200_000).all(|_| queue.push_once(random.u64(..), |_| ()).unwrap()));
}

#[test]
fn the_end_of_a_pause_wakes_the_loop_but_its_start_does_not() {
    let wakes = Counter::default();
    let hook = wakes.clone();
    let config = Config::new().wake_on_local_work(true).on_wake(move || hook.add());
    let queue = CallQueue::<Log>::with_config(config);
    let scope = queue.scope("world");
    for (is_paused, expected) in [(false, 0), (true, 0), (false, 1)] {
        scope.set_paused(is_paused);
        assert_eq!(wakes.get(), expected);
    }
}

/// Runs `innermost` inside many more nested cancels than a dropped scope is eager in.
fn inside_nested_closes(queue: &CallQueue<Log>, innermost: impl FnOnce() + 'static) {
    let mut action: Box<dyn FnOnce()> = Box::new(innermost);
    for depth in 0..40_u32 {
        let scope = queue.scope(depth);
        scope.push(holding(on_drop(action), 0)).unwrap();
        action = Box::new(move || drop(scope.close()));
    }
    action();
}

#[test]
fn close_is_eager_at_any_depth_and_takes_over_a_postponed_timer() {
    let (queue, drops) = (queue(), Counter::default());
    let (scope, seen) = (queue.scope("victim"), drops.clone());
    let timer = scope.push_after(SECOND, drops.call(1)).unwrap().cancel_on_drop();
    inside_nested_closes(&queue, move || {
        drop(timer);
        scope.close();
        assert_eq!(seen.get(), 1);
    });
    assert_eq!((drops.get(), queue.memory().in_use), (1, 0));
}

#[test]
fn a_scope_that_its_own_call_drops_is_freed_by_that_flush() {
    let mut queue = queue();
    let scope: Scope<Log> = queue.scope("x".repeat(MIB));
    scope.deferrer().push(move |_| drop(scope)).unwrap();
    assert!(measure(|| drop(flushed(&mut queue))).held < -(MIB as isize) / 2);
}

#[test]
fn a_frame_that_starts_inside_a_clear_keeps_new_calls_and_drops_the_cancelled() {
    let (queue, drops) = (Rc::new(RefCell::new(queue())), Counter::default());
    let scope = queue.borrow().scope("scope");
    let (inner, defer) = (queue.clone(), scope.deferrer());
    let guard = on_drop(move || {
        defer.push(log(3)).unwrap();
        inner.borrow_mut().advance(SECOND);
    });
    scope.push(holding(guard, 1)).unwrap();
    scope.push_next_frame(drops.call(2)).unwrap();
    assert_eq!((scope.clear().calls, drops.get()), (2, 1));
    assert_eq!(flushed(&mut queue.borrow_mut()), [3]);
}

#[test]
fn a_stop_in_a_destructor_counts_the_outer_ones_victims_and_finds_new_ones() {
    for spawns in [0, 1] {
        let queue = queue();
        let scope = Rc::new(queue.scope("scope"));
        let inner = scope.clone();
        let guard = on_drop(move || {
            (0..spawns).for_each(|_| drop(inner.spawn("walk", idle).unwrap()));
            assert_eq!(inner.stop("walk"), 2 + spawns);
        });
        scope.spawn("walk", keeping(guard)).unwrap();
        (0..2).for_each(|_| drop(scope.spawn("walk", idle).unwrap()));
        assert_eq!(scope.stop("walk"), 3);
        assert_eq!(queue.memory().in_use, 0);
    }
}

#[test]
fn an_output_whose_task_a_panic_kept_back_is_dropped_as_part_of_its_coroutine() {
    let mut queue = queue();
    queue.on_failure(|log, _| log.push(1));
    queue.spawn("walk", keeping(on_drop(|| fail("old")))).unwrap();
    assert_eq!(panic_of(|| queue.restart("walk", async |_| on_drop(|| fail("output")))), "old");
    assert_eq!(flushed(&mut queue), [1]);
}

#[test]
fn dropping_a_finished_task_drops_its_output_although_its_co_lives_on() {
    let (mut queue, drops, kept) = (queue(), Counter::default(), Rc::new(RefCell::new(None)));
    let (guard, keep) = (drops.guard(), kept.clone());
    let task = queue.spawn("work", async move |co| {
        keep.replace(Some(co));
        guard
    });
    flushed(&mut queue);
    assert_eq!(drops.get(), 0);
    drop(task);
    assert_eq!(drops.get(), 1);
}

#[test]
fn a_report_lists_each_coroutine_that_a_frame_has_made_ready_once() {
    let mut queue = queue();
    let scopes = Vec::from_iter((0..3_u32).map(|n| queue.scope(n)));
    (0..3).for_each(|n| drop(scopes[n as usize].spawn("tick", ticker(n)).unwrap()));
    flushed(&mut queue);
    queue.advance(SECOND);
    scopes[1].set_paused(true);
    scopes[1].set_paused(false);
    assert_eq!(queue.report().coroutines.iter().map(|it| it.count).collect::<Vec<_>>(), [1; 3]);
    assert_eq!(flushed(&mut queue), [0, 2, 1]);
}

#[test]
fn coroutines_that_await_a_frame_keep_their_order_across_scopes_through_a_pause() {
    let mut queue = queue();
    let world = queue.scope("world");
    let teams = [world.scope("red"), world.scope("blue")];
    (0..6).for_each(|n| drop(teams[n as usize % 2].spawn(n, ticker(n)).unwrap()));
    flushed(&mut queue);
    world.set_paused(true);
    world.set_paused(false);
    assert_eq!(frame(&mut queue, SECOND), [0, 1, 2, 3, 4, 5]);
}
