//! Reports and profiles, and the `track-location` and `tracing` features.

use std::time::Duration;

use callqueue::{CallQueue, Config, Deferrer, Failure, Key, Report, Signal};

use crate::fake_clock::FakeClock;
use crate::support::*;

#[test]
fn sites_have_the_location_of_their_push_only_with_the_feature() {
    let queue = queue();
    let (sender, mut batch) = (queue.sender(), queue.sender().batch());
    let first = line!() + 1;
    queue.push(log(0)).unwrap();
    queue.push_or_return(log(0)).unwrap();
    queue.push_next_frame(log(0)).unwrap();
    queue.push_after(SECOND, log(0)).unwrap();
    queue.push_once(1, log(0)).unwrap();
    queue.push_latest(2, log(0)).unwrap();
    sender.push(log(0)).unwrap();
    sender.push_or_return(log(0)).unwrap();
    sender.push_timeout(SECOND, log(0)).unwrap();
    sender.call(log(0)).unwrap();
    batch.push(log(0)).unwrap();
    batch.push_or_return(log(0)).unwrap();
    let lines = first..line!();
    batch.submit().unwrap();

    let mut locations: Vec<_> =
        queue.report().sites.into_iter().map(|site| site.location).collect();
    locations.sort();
    if cfg!(feature = "track-location") {
        assert_eq!(
            locations,
            Vec::from_iter(lines.map(|line| Some(format!("{}:{line}", file!()))))
        );
    } else {
        assert_eq!(locations, [None]);
    }
}

#[test]
#[cfg(feature = "track-location")]
fn a_runaway_gives_the_line_of_the_push() {
    let mut queue = callqueue::CallQueue::with_config(callqueue::Config::new().runaway_limit(0));
    let (defer, line) = (queue.deferrer(), line!() + 1);
    queue.push(move |_| defer.push(log(0)).unwrap()).unwrap();
    let message = queue.flush(&mut Log::new()).unwrap_err().culprits[0].to_string();
    assert!(message.ends_with(&format!(" at {}:{line}", file!())), "{message}");
}

#[cfg(feature = "tracing")]
mod traced {
    use std::cell::RefCell;
    use std::fmt::{Debug, Write};

    use callqueue::{CallQueue, Config, Deferrer};
    use tracing::span::{Attributes, Id, Record};
    use tracing::{Event, Metadata, Subscriber, field::Field};

    use crate::support::*;

    type Reaction = Box<dyn Fn()>;

    thread_local! {
        static SEEN: RefCell<Vec<String>> = RefCell::default();
        static REACTION: RefCell<Option<Reaction>> = RefCell::default();
    }

    /// Global, because tracing caches across threads whether anyone listens.
    struct Recorder;

    fn note(line: String) {
        REACTION.with_borrow(|reaction| {
            if let Some(react) = reaction {
                SEEN.with_borrow_mut(|seen| seen.push(line));
                react();
            }
        });
    }

    impl Subscriber for Recorder {
        fn enabled(&self, _: &Metadata<'_>) -> bool {
            REACTION.try_with(|reaction| reaction.borrow().is_some()) == Ok(true)
        }

        fn register_callsite(&self, _: &Metadata<'_>) -> tracing::subscriber::Interest {
            tracing::subscriber::Interest::sometimes()
        }

        fn new_span(&self, span: &Attributes<'_>) -> Id {
            let mut line = String::from(span.metadata().name());
            span.record(&mut |_: &Field, value: &dyn Debug| write!(line, ";{value:?}").unwrap());
            note(line);
            Id::from_u64(1)
        }

        fn event(&self, event: &Event<'_>) {
            let mut line = String::new();
            event.record(&mut |_: &Field, value: &dyn Debug| write!(line, "{value:?};").unwrap());
            note(line);
        }

        fn record(&self, _: &Id, _: &Record<'_>) {}
        fn record_follows_from(&self, _: &Id, _: &Id) {}
        fn enter(&self, _: &Id) {}
        fn exit(&self, _: &Id) {}
    }

    fn record(react: impl Fn() + 'static, work: impl FnOnce()) -> Vec<String> {
        static INSTALL: std::sync::Once = std::sync::Once::new();
        INSTALL.call_once(|| tracing::subscriber::set_global_default(Recorder).unwrap());
        REACTION.set(Some(Box::new(react)));
        work();
        REACTION.set(None);
        SEEN.take()
    }

    #[test]
    fn flushes_runaways_and_cancelled_coroutines_are_traced() {
        fn endless(defer: Deferrer<Log>) {
            defer.clone().push(move |_| endless(defer)).unwrap();
        }
        let mut queue = CallQueue::with_config(Config::new().runaway_limit(1));
        let seen = record(
            || (),
            || {
                flushed(&mut queue);
                let scope = queue.scope("enemy");
                for name in ["a", "b", "c"] {
                    scope.spawn(name, idle).unwrap();
                }
                scope.stop("a");
                scope.restart("b", idle).unwrap();
                drop(scope);
                endless(queue.deferrer());
                queue.flush(&mut Log::new()).unwrap_err();
            },
        );
        let cancelled =
            ["a", "b", "c", "b"].map(|name| format!("coroutine cancelled;enemy;{name};"));
        assert_eq!((&*seen[0], &seen[1..5], &*seen[5]), ("flush", &cancelled[..], "flush"));
        assert!(seen.len() == 7 && seen[6].starts_with("runaway") && seen[6].contains("endless"));
    }

    #[test]
    fn names_stay_on_one_line_in_spans_and_events() {
        let mut queue = guarded(100);
        queue.set_profiling(true);
        let scope = queue.scope("two\nlines");
        let spin = async |co: callqueue::Co<Log>| loop {
            co.yield_now().await;
        };
        scope.spawn("red\x1b[31m\n", spin).unwrap();
        let seen = record(
            || (),
            || {
                queue.flush(&mut Log::new()).unwrap_err();
                drop(scope);
            },
        );
        for kind in ["work", "runaway", "coroutine cancelled"] {
            assert!(seen.iter().any(|it| it.starts_with(kind) && it.contains("[31m\\n")), "{kind}");
        }
        assert!(!seen.concat().contains(char::is_control), "{seen:?}");
    }

    #[test]
    fn a_subscriber_that_pushes_to_a_full_queue_or_cancels_does_not_recurse() {
        let mut queue = limited(4 * PAGE);
        let defer = queue.deferrer();
        queue.spawn("name", idle).unwrap();
        fill(&queue);
        let react = move || {
            out_of_memory(defer.push(bulky::<100>(0)));
            defer.restart("name", idle).unwrap();
        };
        let seen = record(react, || _ = queue.flush_once(&mut Log::new()));
        assert!((1..=2).contains(&seen.len()), "{seen:?}");
    }
}

/// Pushes a call that takes `micros` by `clock`.
fn push_slow(to: &Deferrer<Log>, name: impl Into<Key>, clock: &FakeClock, micros: u64) {
    let clock = clock.clone();
    to.push_named(name, move |_| clock.spend(Duration::from_micros(micros))).unwrap();
}

#[test]
fn slow_and_frequent_names_keep_their_rows_among_thousands_and_no_time_is_lost() {
    let clock = FakeClock::default();
    let mut queue = CallQueue::with_config(clock.config());
    queue.set_profiling(true);
    for n in 0..7000 {
        push_slow(&queue, n, &clock, if n == 1500 || n == 6999 { 50_000 } else { 2 });
        if n > 3000 {
            push_slow(&queue, "frequent", &clock, 1);
        }
    }
    flushed(&mut queue);
    let rows = queue.take_profile().rows;
    let top = Vec::from_iter(rows[..4].iter().map(|row| (&*row.name, row.runs)));
    assert_eq!(top, [("1500", 1), ("6999", 1), ("(others)", 6001), ("frequent", 3999)]);
    assert_eq!((rows.len(), rows.iter().map(|row| row.total).sum()), (1001, clock.now()));
}

#[test]
fn a_profile_row_names_the_scope_of_its_longest_run() {
    let clock = FakeClock::default();
    let mut queue = CallQueue::with_config(clock.config());
    queue.set_profiling(true);
    let orcs = [1, 2, 3].map(|n| queue.scope(("orc", n)));
    orcs.iter().zip([5, 90, 7]).for_each(|(orc, micros)| push_slow(orc, "think", &clock, micros));
    push_slow(&queue, "tidy", &clock, 1);
    orcs[0].spawn("instant", async |_| ()).unwrap();
    flushed(&mut queue);
    drop(orcs);
    let profile = queue.take_profile();
    let rows = Vec::from_iter(profile.rows.iter().map(|row| (&*row.name, &*row.scope)));
    assert_eq!(rows, [("think", "orc#2"), ("tidy", ""), ("instant", "orc#1")]);
    assert!(profile.to_string().lines().nth(1).unwrap().ends_with(", longest in `orc#2`"));
}

#[test]
fn a_report_shows_the_paused_scope_that_has_filled_the_queue() {
    let mut queue = limited(64 * PAGE);
    let (level, menu) = (queue.scope("level"), queue.scope("menu"));
    let cave = level.scope("cave");
    cave.spawn("drip", idle).unwrap();
    level.push_next_frame(log(0)).unwrap();
    menu.spawn("blink", idle).unwrap();
    level.set_paused(true);
    let mut timers = 0;
    while cave.push_after(SECOND, log(1)).is_ok() {
        timers += 1;
        frame(&mut queue, SECOND);
    }
    let report = queue.report();
    let paused =
        Vec::from_iter(report.paused.iter().map(|it| (&*it.name, it.calls, it.coroutines)));
    assert_eq!(paused, [("cave", timers, 1)]);
    assert!(report.to_string().ends_with("of these wait in `cave`, which is paused"), "{report}");
    level.set_paused(false);
    assert_eq!(queue.report().paused, []);
}

#[test]
fn a_runaways_report_is_cut_short_by_its_time_limit_or_its_rows_and_says_so() {
    fn fan_out(defer: Deferrer<Log>, name: u32, step: u32) {
        for child in [2 * name, 2 * name + step] {
            let again = defer.clone();
            defer.push_named(child, move |_| fan_out(again, child, step)).unwrap();
        }
    }
    // The fake clock stands still, so the count ends each flush.
    let report_of = |time, name| {
        let config = FakeClock::default().config().runaway_limit(5000).runaway_time(time);
        let mut queue = CallQueue::with_config(config);
        fan_out(queue.deferrer(), name, name);
        let spin = async |co: callqueue::Co<Log>| loop {
            co.yield_now().await;
        };
        queue.spawn("spin", spin).unwrap();
        let report = queue.flush(&mut Log::new()).unwrap_err().report;
        assert_eq!(report.coroutines[0].name, "spin");
        assert_eq!(report.is_cut_short, report.to_string().contains("cut short"));
        let calls = |report: &Report| report.sites.iter().map(|site| site.calls).sum::<usize>();
        let whole = queue.report();
        assert!(!whole.is_cut_short && calls(&whole) > 4000);
        (report.is_cut_short, calls(&report), calls(&whole))
    };
    assert!(matches!(report_of(5 * MS, 0), (true, 625, _)));
    assert!(matches!(report_of(Duration::MAX, 1), (true, 1000, _)));
    assert!(matches!(report_of(2 * SECOND, 0), (false, counted, all) if counted == all));
}

#[test]
fn the_advice_for_a_coroutine_that_spins_names_yield_now_before_tokio() {
    let mut queue = guarded(1000);
    let spin = async |co: callqueue::Co<Log>| loop {
        co.yield_now().await;
    };
    queue.spawn("spin", spin).unwrap();
    let text = queue.flush(&mut Log::new()).unwrap_err().to_string();
    let places = ["`yield_now`", "`co.next_frame()`", "tokio"].map(|it| text.find(it).unwrap());
    assert!(places.is_sorted(), "{text}");
}

#[test]
fn a_coroutine_has_the_line_of_its_spawn_only_with_the_feature() {
    let place = |line: u32| cfg!(feature = "track-location").then(|| format!("{}:{line}", file!()));
    let spin = async |co: callqueue::Co<Vec<Failure>>| loop {
        co.yield_now().await;
    };
    let (mut queue, signal) =
        (CallQueue::with_config(Config::new().runaway_limit(500)), Signal::new());
    let first = line!() + 1;
    queue.spawn("a", async |_| fail("boom")).unwrap();
    queue.restart("b", async |_| Err::<(), _>("lost")).unwrap();
    queue.connect("c", &signal, |_, ()| fail("boom")).unwrap();
    queue.spawn("d", async move |co| drop(co.spawn("e", spin))).unwrap();
    let places = Vec::from_iter((first..first + 4).map(place));
    assert!(queue.report().coroutines.into_iter().map(|it| it.location).eq(places.clone()));

    signal.emit(()).unwrap();
    queue.on_failure(Vec::push);
    queue.set_profiling(true);
    let mut failures = Vec::new();
    let culprit = queue.flush(&mut failures).unwrap_err().culprits.remove(0);
    assert_eq!((&*culprit.name, &culprit.location), ("e", &places[3]));
    assert!(failures.into_iter().map(|it| it.work.location).eq(places[..3].to_vec()));
    let mut rows = queue.take_profile().rows;
    rows.sort_by_key(|row| row.name.clone());
    assert!(rows.into_iter().take(4).map(|row| row.location).eq(places));
}
