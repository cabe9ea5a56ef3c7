//! Panics and errors that get a name, and profiles.

use std::rc::Rc;
use std::sync::Arc;
use std::task::Wake;
use std::time::{Duration, Instant};

use callqueue::{CallQueue, Co, Deferrer, WaitError};

use crate::fake_clock::FakeClock;
use crate::support::*;

fn logging() -> CallQueue<Lines> {
    logging_with(untimed().runaway_limit(100))
}

#[test]
fn one_of_a_thousand_coroutines_panics_by_name_and_the_others_run() {
    let mut queue = logging();
    let horde = queue.scope("horde");
    let act = |n| {
        async move |_| {
            if n == 500 {
                fail("no path")
            }
        }
    };
    let mut tasks = Vec::from_iter((0..1000).map(|n| horde.spawn(("orc", n), act(n)).unwrap()));
    assert_eq!(lines_of(&mut queue), ["coroutine `orc#500` in `horde` panicked: no path"]);
    assert_eq!(output(tasks.remove(500)), Err(WaitError::Panicked));
    assert!(tasks.into_iter().all(|task| output(task).is_ok()));
}

#[test]
fn every_kind_of_call_is_named_even_if_it_closed_its_own_scope_first() {
    type Call = Box<dyn FnOnce(&mut Lines)>;
    let pushes: [fn(&Deferrer<Lines>, Call); 5] = [
        |to, call| to.push(call).unwrap(),
        |to, call| to.push_named("named", call).unwrap(),
        |to, call| to.push_next_frame(call).unwrap(),
        |to, call| to.push_latest(1, call).unwrap(),
        |to, call| drop(to.push_after(SECOND, call).unwrap()),
    ];
    for (kind, push) in pushes.into_iter().enumerate() {
        let mut queue = CallQueue::<Lines>::new();
        queue.on_failure(move |lines, failure| {
            assert_eq!(failure.work.name == "named", kind == 1);
            assert_eq!(failure.work.location.is_some(), cfg!(feature = "track-location"));
            lines.push(failure.work.scope.clone());
            lines.push(failure.into_panic().unwrap().downcast::<&str>().unwrap().to_string());
        });
        let (door, root) = (queue.scope("door"), queue.deferrer());
        let call = |door: callqueue::Scope<Lines>| {
            move |_: &mut Lines| {
                drop(door);
                let _heir = root.scope("another");
                fail("jammed");
            }
        };
        push(&door.deferrer(), Box::new(call(door)));
        queue.push_after(SECOND, |lines| lines.push("next".into())).unwrap();
        queue.advance(SECOND);
        assert_eq!(lines_of(&mut queue), ["door", "jammed", "next"]);
    }
}

#[test]
fn a_call_that_queues_itself_and_then_panics_is_a_runaway() {
    fn again(defer: Deferrer<Lines>) {
        defer.clone().push_named("again", |_| (again(defer), fail("oops")).1).unwrap();
    }
    let (mut queue, mut lines) = (logging(), Lines::new());
    again(queue.deferrer());
    let runaway = queue.flush(&mut lines).unwrap_err();
    assert_eq!((runaway.calls, lines.len(), &*runaway.culprits[0].name), (101, 101, "again"));
}

#[test]
fn a_destructor_that_panics_in_the_flush_is_a_failure_and_the_task_keeps_its_value() {
    let mut queue = logging();
    let guard = on_drop(|| fail("in a destructor"));
    let ready = std::future::poll_fn(move |_| (&guard, std::task::Poll::Ready(7)).1);
    let task = queue.spawn("done", |_| ready).unwrap();
    assert_eq!(lines_of(&mut queue), ["coroutine `done` panicked: in a destructor"]);
    assert_eq!(output(task), Ok(7));
}

#[test]
fn panics_that_are_not_the_works_own_still_unwind() {
    struct Panics;

    impl Wake for Panics {
        fn wake(self: Arc<Self>) {
            fail("waker");
        }
    }
    let (mut queue, waker) = (logging(), Arc::new(Panics).into());
    let mut task = queue.spawn("awaited", async |_| ()).unwrap();
    let mut reply = queue.sender().call(|_| ()).unwrap();
    assert!(poll(&mut task, &waker).is_pending() && poll(&mut reply, &waker).is_pending());
    assert_eq!([(); 2].map(|()| panic_of(|| lines_of(&mut queue))), ["waker"; 2]);
    assert_eq!((output(task), output(reply)), (Ok(()), Ok(())));

    queue.push(|_| ()).unwrap();
    assert_eq!(
        panic_of(|| queue.flush_while(&mut Lines::new(), |_| (fail("predicate"), true).1)),
        "predicate"
    );

    let guard = on_drop(|| fail("cancel"));
    queue.push(move |_| drop(guard)).unwrap();
    assert_eq!(panic_of(|| queue.clear()), "cancel");

    queue.on_failure(|_, _| fail("handler"));
    queue.push(|_| fail("call")).unwrap();
    queue.push(|lines| lines.push("kept".into())).unwrap();
    assert_eq!(
        (panic_of(|| lines_of(&mut queue)), lines_of(&mut queue)),
        ("handler".into(), vec!["kept".into()])
    );
}

#[test]
fn the_handler_is_dropped_with_the_queue_although_it_holds_a_handle() {
    let (mut queue, witness) = (queue(), Rc::new(()));
    let held = (queue.deferrer(), witness.clone());
    queue.on_failure(move |_, _| _ = &held);
    drop(queue);
    assert_eq!(Rc::strong_count(&witness), 1);
}

async fn load<C>(_: Co<C>) -> Result<(), &'static str> {
    Err("no such level")
}

#[test]
fn a_reported_error_arrives_once_and_stays_for_the_task() {
    let mut queue = logging();
    let kept = queue.spawn("kept", load).unwrap().report_error().report_error();
    queue.spawn("dropped", load).unwrap().report_error();
    let _unreported = queue.spawn("unreported", load).unwrap();
    queue.spawn("cancelled", load).unwrap().report_error().cancel();
    queue.spawn("fine", async |_| Ok::<_, String>(())).unwrap().report_error();
    let expected =
        ["kept", "dropped"].map(|name| format!("coroutine `{name}` failed: no such level"));
    assert_eq!(lines_of(&mut queue), expected);
    assert_eq!((output(kept.report_error()), queue.is_empty()), (Ok(Err("no such level")), true));
}

#[test]
fn an_error_reported_late_is_ready_work_that_survives_a_close() {
    let mut queue = logging();
    let level = queue.scope("level");
    let task = level.spawn("load", load).unwrap();
    assert_eq!(lines_of(&mut queue), [""; 0]);
    drop((task.report_error(), level));
    assert!(!queue.is_empty() && queue.wait(Duration::ZERO));
    assert_eq!(lines_of(&mut queue), ["coroutine `load` in `level` failed: no such level"]);
}

#[test]
fn without_a_handler_a_reported_error_panics_with_the_same_line() {
    let mut queue = queue();
    queue.spawn("load", load).unwrap().report_error();
    queue.push(log(1)).unwrap();
    assert_eq!(
        unplaced(panic_of(|| flushed(&mut queue))),
        "coroutine `load` failed: no such level"
    );
    assert_eq!(flushed(&mut queue), [1]);
}

#[test]
fn the_profiles_first_row_names_the_coroutine_that_piles_up() {
    let (clock, ms) = (FakeClock::default(), Duration::from_millis(1));
    let mut queue = CallQueue::with_config(clock.config());
    let scopes = Vec::from_iter((0..14).map(|n| queue.scope(n)));
    for (scope, clock) in scopes.iter().map(|scope| (scope, clock.clone())) {
        let update = async move |co: Co<Log>| loop {
            clock.spend(ms);
            co.next_frame().await;
        };
        scope.spawn("update", update).unwrap();
    }
    flushed(&mut queue);
    assert_eq!(clock.reads(), 0);
    queue.set_profiling(true);
    queue.push_named("render", move |_| clock.spend(5 * ms)).unwrap();
    frame(&mut queue, SECOND);
    drop(scopes);

    let profile = queue.take_profile();
    let rows = Vec::from_iter(
        profile.rows.iter().map(|row| (&*row.name, row.runs, row.total, row.longest)),
    );
    assert_eq!(rows, [("update", 14, 14 * ms, ms), ("render", 1, 5 * ms, 5 * ms)]);
    assert_eq!(
        unplaced(&profile).lines().nth(1),
        Some("   14.0ms     1.0ms        14  `update`, longest in `0`")
    );
    assert_eq!(queue.take_profile().rows, []);
}

#[test]
fn a_profile_by_the_systems_clock_gives_each_kind_of_work_its_time() {
    const SPENT: Duration = Duration::from_micros(200);
    fn spend() {
        let began = Instant::now();
        while began.elapsed() < SPENT {}
    }
    let mut queue = queue();
    let scope = queue.scope("level");
    queue.set_profiling(true);
    queue.push_named("plain", |_| spend()).unwrap();
    scope.push_named("scoped", |_| spend()).unwrap();
    scope.push_once("keyed", |_| spend()).unwrap();
    scope.push_after(SECOND, |_| spend()).unwrap();
    scope.spawn("coroutine", async |_| spend()).unwrap();
    let began = Instant::now();
    frame(&mut queue, SECOND);

    let (elapsed, rows) = (began.elapsed(), queue.take_profile().rows);
    assert_eq!(rows.iter().map(|row| row.runs).sum::<usize>(), 5);
    assert!(rows.iter().all(|row| row.longest >= SPENT && row.total >= SPENT * row.runs as u32));
    assert!(rows.iter().map(|row| row.total).sum::<Duration>() <= elapsed);
}

#[test]
fn names_beyond_a_thousand_share_a_row() {
    let mut queue = CallQueue::with_config(FakeClock::default().config());
    queue.set_profiling(true);
    (0..1500).for_each(|n| queue.push_named(n, log(n)).unwrap());
    assert_eq!(flushed(&mut queue), Log::from_iter(0..1500));
    let rows = queue.take_profile().rows;
    assert_eq!((rows.len(), &*rows[0].name, rows[0].runs), (1001, "(others)", 500));
}

#[test]
fn a_long_name_is_freed_whether_its_call_runs_panics_or_is_dropped() {
    let usage = crate::allocator::measure(|| {
        let (mut queue, name) = (logging(), "a name that is too long to be stored in line");
        queue.push_named(name, |_| ()).unwrap();
        queue.sender().push_named(name, |_| fail("oops")).unwrap();
        assert!(lines_of(&mut queue)[0].contains(name));
        queue.push_named(name, |_| ()).unwrap();
        assert_eq!(queue.report().sites[0].name, name);
    });
    assert_eq!(usage.held, 0);
}

#[test]
fn a_profile_counts_work_whose_panic_unwinds_from_the_flush() {
    let mut queue = CallQueue::<()>::new();
    queue.set_profiling(true);
    queue.push_named("faulty", |()| fail("faulty")).unwrap();
    assert_eq!(panic_of(|| queue.flush(&mut ())), "faulty");
    let rows = queue.take_profile().rows;
    assert_eq!(Vec::from_iter(rows.iter().map(|row| (&*row.name, row.runs))), [("faulty", 1)]);
}

#[test]
fn the_handler_gets_the_panic_of_dropping_an_answer_that_nobody_wants() {
    let mut queue = queue();
    queue.on_failure(|log, failure| log.push(failure.is_panic().into()));
    drop(queue.sender().call(|_| on_drop(|| fail("unwanted"))).unwrap());
    queue.push(log(2)).unwrap();
    assert_eq!(flushed(&mut queue), [1, 2]);
}
