//! Each loop that runs user code has an end: the runaway guard, or a budget.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Mutex;
use std::time::Duration;

use callqueue::{CallQueue, Co, Config, Deferrer, Scope, Signal};
use futures::FutureExt;
use send_wrapper::SendWrapper;

use crate::fake_clock::FakeClock;
use crate::support::*;

#[track_caller]
fn assert_named<F: Future<Output = ()> + 'static>(start: impl FnOnce(Co<Log>) -> F + 'static) {
    let mut queue = guarded(100);
    queue.spawn("spins", start).unwrap();
    let named = (0..3).find_map(|_| (queue.advance(MS), queue.flush(&mut Log::new()).err()).1);
    assert_eq!(named.expect("it has no end").culprits[0].name, "spins");
}

#[test]
fn a_loop_over_a_listener_that_is_always_ready_is_named() {
    assert_named(async |_| {
        let mut hits = Signal::<()>::new().listen();
        loop {
            hits.next().await;
        }
    });
    assert_named(async |_| {
        let echo = Signal::new();
        let mut echoes = echo.listen();
        loop {
            echo.emit(()).unwrap();
            echoes.next().await;
        }
    });
    assert_named(async |_| {
        loop {
            let once = Signal::new();
            let mut heard = once.listen_latest();
            once.emit(()).unwrap();
            heard.next().await;
        }
    });
}

#[test]
fn a_loop_over_any_other_wait_that_is_always_ready_is_named() {
    async fn again(mut future: impl Future + Unpin) {
        loop {
            (&mut future).await;
        }
    }
    assert_named(async |co| {
        loop {
            co.until(|_| true).await
        }
    });
    assert_named(async |co| {
        loop {
            co.tween(Duration::ZERO, |_, _| ()).await
        }
    });
    assert_named(async |co| {
        loop {
            co.timeout(SECOND, co.until(|_| true)).await.unwrap()
        }
    });
    assert_named(|co| again(co.spawn("quick", async |_| 1).unwrap()));
    assert_named(|co| again(co.sender().call(|_| 1).unwrap()));
    assert_named(|co| again(co.sleep(MS)));
    assert_named(|co| again(co.next_frame()));
    assert_named(|co| again(co.yield_now()));
    assert_named(async |co| {
        loop {
            let stillborn = co.spawn("stillborn", idle).unwrap();
            stillborn.cancel();
            stillborn.await.unwrap_err();
        }
    });
}

#[test]
fn a_wait_yields_after_128_and_the_values_that_were_held_do_not_count() {
    for (held, conditions, resumes) in [(10_000, 128, 1), (0, 129, 2), (0, 257, 3)] {
        let (mut queue, hit, relayed) = (queue(), Signal::new(), Signal::new());
        let (mut hits, _other) = (hit.listen(), relayed.listen());
        (0..held).for_each(|n| hit.emit(n).unwrap());
        let read = async move |co: Co<Log>| {
            for _ in 0..conditions {
                co.until(|log| (log.push(0), true).1).await;
            }
            for _ in 0..held {
                relayed.emit(hits.next().await).unwrap();
            }
        };
        queue.spawn("read", read).unwrap();
        let mut tests = Log::new();
        assert_eq!((queue.flush(&mut tests).unwrap().calls, tests.len()), (resumes, conditions));
    }
}

#[test]
fn a_timeout_does_not_expire_in_the_poll_that_yields() {
    let mut queue = queue();
    let last_moment = async |co: Co<Log>| {
        let busy = async {
            co.sleep(MS).await;
            for _ in 0..1000 {
                co.until(|_| true).await;
            }
        };
        co.timeout(MS, busy).await.is_ok()
    };
    let task = queue.spawn("last moment", last_moment).unwrap();
    flushed(&mut queue);
    frame(&mut queue, MS);
    assert_eq!(output(task), Ok(true));
}

#[test]
fn nothing_yields_outside_a_coroutine() {
    let mut hits = Signal::<()>::new().listen();
    assert!((0..1000).all(|_| output(hits.next()).is_none()));
}

struct World {
    co: Option<Co<World>>,
    runs: u32,
    /// How many more each clean-up causes.
    brood: u32,
    clock: FakeClock,
    cost: Duration,
}

fn breed(world: &mut World) {
    world.runs += 1;
    world.clock.spend(world.cost);
    (0..world.brood).for_each(|_| drop(world.co.as_ref().unwrap().cleanup(breed)));
}

fn run_cleanups(world: &mut World) {
    world.co.clone().unwrap().run_cleanups(world);
}

/// A queue with the first of an endless chain of clean-ups, under no hook or one that runs them.
fn breeding(
    hook: u8,
    brood: u32,
    cost: Duration,
    config: fn(Config) -> Config,
) -> (CallQueue<World>, World) {
    let clock = FakeClock::default();
    let mut queue = CallQueue::with_config(config(clock.config()));
    let mut world = World { co: None, runs: 0, brood, clock, cost };
    queue
        .spawn("breeds", async |co: Co<World>| co.clone().with(|world| world.co = Some(co)))
        .unwrap();
    queue.flush(&mut world).unwrap();
    match hook {
        0 => {}
        1 => queue.after_each(run_cleanups),
        _ => queue.after_each_fn(run_cleanups),
    }
    queue.push(breed).unwrap();
    (queue, world)
}

#[test]
fn clean_ups_that_multiply_or_run_under_a_hook_are_named() {
    for (hook, brood) in (0..3).flat_map(|hook| [(hook, 1), (hook, 2)]) {
        let (mut queue, mut world) =
            breeding(hook, brood, Duration::ZERO, |it| it.runaway_limit(500));
        assert_eq!(queue.flush(&mut world).unwrap_err().culprits[0].name, "breeds");
        assert!(world.runs < 3000, "{}", world.runs);

        let (mut queue, mut world) = breeding(hook, brood, Duration::from_micros(1), |it| it);
        assert!(queue.flush_for(&mut world, 5 * MS).unwrap().remaining);
        assert!(queue.flush_once(&mut world).remaining && queue.run_cleanups(&mut world) > 1000);
        assert!(world.clock.now() < 20 * MS);
    }
}

#[test]
fn a_slow_chain_of_clean_ups_ends_in_the_promised_time() {
    for hook in 0..3 {
        let (mut queue, mut world) = breeding(hook, 1, 10 * MS, |it| it);
        assert_eq!(queue.flush(&mut world).unwrap_err().culprits[0].name, "breeds");
        assert!((2 * SECOND..4 * SECOND).contains(&world.clock.now()), "{:?}", world.clock.now());
    }
}

#[test]
fn a_hook_that_makes_its_own_work_is_named() {
    let hooks: [fn(&mut World); 2] = [
        |world| (drop(world.co.as_ref().unwrap().cleanup(|_| ())), run_cleanups(world)).1,
        |world| {
            let co = world.co.clone().unwrap();
            co.start_now(world, &co.deferrer().spawn("breeds", async |_| ()).unwrap());
        },
    ];
    for (hook, is_closure) in hooks.into_iter().flat_map(|it| [(it, true), (it, false)]) {
        let (mut queue, mut world) = breeding(0, 0, Duration::ZERO, |it| it.runaway_limit(50));
        if is_closure {
            queue.after_each(hook)
        } else {
            queue.after_each_fn(hook)
        }
        assert_eq!(queue.flush(&mut world).unwrap_err().culprits[0].name, "breeds");
    }
}

#[test]
fn a_level_of_clean_ups_that_each_run_the_rest_stays_on_a_flat_stack() {
    on_a_small_stack(|| {
        for (hook, is_by_flush) in (0..3).flat_map(|hook| [(hook, true), (hook, false)]) {
            let (mut queue, mut world) = breeding(hook, 0, Duration::ZERO, |it| it);
            let level = queue.scope("level");
            let guarded = async move |co: Co<World>| {
                let second = co.cleanup(breed);
                let _first =
                    co.cleanup(move |world| (drop(second), breed(world), run_cleanups(world)).1);
                std::future::pending::<()>().await;
            };
            (0..3000).for_each(|n| drop(level.spawn(n, guarded).unwrap()));
            queue.flush(&mut world).unwrap();
            assert_eq!(level.close().cleanups, 3000);
            if is_by_flush {
                assert!(!queue.flush_once(&mut world).remaining);
            } else {
                assert_eq!(queue.run_cleanups(&mut world), 6000);
            }
            assert_eq!(world.runs, 6001);
        }
    });
}

/// A handler that loads a failed script again, whose destructor panics.
fn reloading(config: Config, clock: FakeClock) -> CallQueue<Log> {
    fn load(queue: &Deferrer<Log>) -> Scope<Log> {
        let script = queue.scope("script");
        script.push_after(SECOND, holding(on_drop(|| fail("destructor")), 0)).unwrap();
        script.close_soon();
        script
    }
    let mut queue = CallQueue::with_config(config);
    let (root, mut script) = (queue.deferrer(), Some(load(&queue)));
    queue.on_failure(move |_, _| {
        clock.spend(MS);
        script.replace(load(&root));
    });
    queue.push(log(1)).unwrap();
    queue
}

#[test]
fn failures_and_closes_that_cause_each_other_are_a_runaway() {
    let clock = FakeClock::default();
    for config in [clock.config(), untimed().runaway_limit(10)] {
        let (mut queue, mut ran) = (reloading(config, clock.clone()), Log::new());
        let runaway = queue.flush(&mut ran).unwrap_err();
        assert_eq!(unplaced(&runaway.culprits[0]), "`close_soon` in `script`");
        assert!(queue.flush_once(&mut ran).remaining && ran.is_empty());
        _ = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| drop(queue)));
    }
    let (mut queue, began) = (reloading(clock.config(), clock.clone()), clock.now());
    assert!(queue.flush_for(&mut Log::new(), 10 * MS).unwrap().remaining);
    assert!(clock.now() - began < 20 * MS);
    _ = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| drop(queue)));
}

#[test]
fn a_long_chain_of_closes_that_has_an_end_is_no_runaway() {
    let (mut queue, scopes) = (guarded(0), Rc::new(RefCell::new(Vec::<Scope<Log>>::new())));
    for n in 0..5000_usize {
        let (scope, all) = (queue.scope(n), scopes.clone());
        let close_next =
            on_drop(move || all.borrow().get(n + 1).into_iter().for_each(Scope::close_soon));
        scope.push(holding(close_next, 0)).unwrap();
        scopes.borrow_mut().push(scope);
    }
    scopes.borrow()[0].close_soon();
    assert_eq!(flushed(&mut queue), []);
}

#[test]
fn no_call_of_a_scope_runs_once_the_clock_has_asked_for_its_close() {
    fn again(defer: Deferrer<Log>) {
        defer.clone().push(|log| (log.push(0), again(defer)).1).unwrap();
    }
    for (reading, is_profiling) in (0..6).flat_map(|reading| [(reading, false), (reading, true)]) {
        let doomed: Rc<RefCell<Option<Scope<Log>>>> = Rc::default();
        let (shared, late, readings) =
            (Mutex::new(SendWrapper::new(doomed.clone())), Counter::default(), Counter::default());
        let asked = late.clone();
        let clock = move || {
            if readings.get() == reading {
                shared.lock().unwrap().borrow().as_ref().unwrap().close_soon();
                asked.add();
            }
            readings.add();
            Duration::ZERO
        };
        let mut queue = CallQueue::with_config(Config::new().wall_clock(clock));
        queue.set_profiling(is_profiling);
        let scope = queue.scope("scope");
        again(scope.deferrer());
        for n in 0..100 {
            let (defer, late) = (scope.deferrer(), late.clone());
            let check = move |_: &mut Log| assert_eq!(late.get(), 0, "call {n}");
            scope.push(move |_| defer.push(check).unwrap()).unwrap();
        }
        doomed.replace(Some(scope));
        flushed(&mut queue);
        assert_eq!(late.get(), 1);
    }
}

#[test]
fn a_timeout_ends_an_always_ready_loop_that_is_spread_over_frames() {
    let mut queue = queue();
    let spins = async |co: Co<Log>| {
        let spin = async {
            loop {
                co.until(|_| true).await;
            }
        };
        co.timeout(3 * MS, spin).await.is_err()
    };
    let task = queue.spawn("spins", spins).unwrap();
    for _ in 0..6 {
        queue.flush_once(&mut Log::new());
        queue.advance(MS);
    }
    assert_eq!(output(task), Ok(true));
}

#[test]
fn a_timeout_is_not_lost_when_a_wait_yields_to_another_waker() {
    let mut queue = queue();
    let waits = async |co: Co<Log>| {
        let busy = async {
            co.sleep(MS).await;
            while co.until(|_| true).now_or_never().is_some() {}
            std::future::pending::<()>().await;
        };
        co.timeout(MS, busy).await.is_err()
    };
    let task = queue.spawn("waits", waits).unwrap();
    flushed(&mut queue);
    frame(&mut queue, MS);
    assert_eq!(output(task), Ok(true));
}

#[test]
fn whoever_blocks_on_always_ready_waits_inside_a_resume_gets_through_them() {
    let mut queue = queue();
    let blocks = async |co: Co<Log>| {
        let passed = (0..10_000).filter_map(|_| co.until(|_| true).now_or_never());
        passed.take(300).count()
    };
    let task = queue.spawn("blocks", blocks).unwrap();
    flushed(&mut queue);
    assert_eq!(output(task), Ok(300));
}

#[test]
fn a_hook_that_flushes_new_work_each_time_has_an_end() {
    let (queue, runs) = (Rc::new(RefCell::new(guarded(100))), Counter::default());
    let (defer, weak, count) = (queue.borrow().deferrer(), Rc::downgrade(&queue), runs.clone());
    queue.borrow_mut().after_each(move |context| {
        count.add();
        assert!(count.get() < 100_000, "nothing ends it");
        let queue = weak.upgrade().unwrap();
        queue.borrow().push(|_| ()).unwrap();
        queue.borrow_mut().flush(context).unwrap();
    });
    assert!(defer.start_now(&mut Log::new(), &defer.spawn("first", idle).unwrap()));
    assert!(runs.get() > 1);
}

#[test]
fn dropping_the_queue_ends_although_each_clean_up_that_it_drops_makes_another() {
    // The queue leaks the last link, so this owns nothing.
    struct Again;
    thread_local!(static CHAIN: RefCell<Option<(Co<Log>, Counter)>> = const { RefCell::new(None) });
    impl Drop for Again {
        fn drop(&mut self) {
            let (co, drops) = CHAIN.with_borrow(Clone::clone).unwrap();
            drops.add();
            assert!(drops.get() < 100_000, "nothing ends it");
            let next = Again;
            drop(co.cleanup(move |_| drop(next)));
        }
    }
    let (mut queue, drops) = (guarded(100), Counter::default());
    let count = drops.clone();
    let first = async move |co: Co<Log>| {
        CHAIN.set(Some((co.clone(), count)));
        keeping(Again)(co).await;
    };
    queue.spawn("first", first).unwrap();
    flushed(&mut queue);
    drop(queue);
    assert!(CHAIN.take().is_some() && drops.get() > 1000);
}
