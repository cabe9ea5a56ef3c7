//! Signals: how long connections live, what listeners hear, and what happens when things go wrong.

use std::cell::RefCell;
use std::rc::Rc;
use std::task::{Context, Poll, Waker};

use callqueue::{CallQueue, Deferrer, Listener, OomCause, PushError, Signal, Task, WaitError};

use crate::allocator::{failing_from, measure};
use crate::support::*;

static_assertions::assert_not_impl_any!(Signal<u32>: Clone, Send, Sync);
static_assertions::assert_not_impl_any!(Listener<u32>: Send, Sync);

/// Logs each value, plus `offset`.
fn connect(to: &Deferrer<Log>, signal: &Signal<u32>, offset: u32) -> Task {
    to.connect("handler", signal, move |log, value| log.push(offset + value)).unwrap()
}

/// Logs each value, and owns `held`.
fn handler_holding<T>(held: T) -> impl FnMut(&mut Log, u32) {
    move |log, value| {
        let _held = &held;
        log.push(value);
    }
}

fn log_all(to: &Deferrer<Log>, mut listener: Listener<u32>) -> Task {
    to.spawn("listener", async move |co| {
        while let Some(value) = listener.next().await {
            co.with(log(value));
        }
    })
    .unwrap()
}

#[test]
fn every_handler_runs_although_the_signal_is_dropped_in_the_call_that_emits() {
    #[derive(Clone)]
    struct NoDefault(u32);
    let (mut queue, died) = (queue(), Signal::<NoDefault>::default());
    let tasks =
        [10, 20].map(|n| queue.connect("loot", &died, move |log, it| log.push(n + it.0)).unwrap());
    queue.push(move |_| died.emit(NoDefault(1)).unwrap()).unwrap();
    assert_eq!(flushed(&mut queue), [11, 21]);
    assert_eq!(tasks.map(output), [Ok(()), Ok(())]);
}

#[test]
fn a_connection_finishes_only_after_its_last_call() {
    let (mut queue, signal, drops) = (queue(), Signal::new(), Counter::default());
    let task = queue.connect("handler", &signal, handler_holding(drops.guard())).unwrap();
    (1..=3).for_each(|value| signal.emit(value).unwrap());
    drop(signal);
    let mut log = Log::new();
    while log.len() < 3 {
        assert_eq!((task.is_finished(), drops.get()), (false, 0));
        let mut is_first = true;
        queue.flush_while(&mut log, |_| std::mem::take(&mut is_first)).unwrap();
    }
    flushed(&mut queue);
    assert_eq!((output(task), drops.get(), queue.memory().in_use), (Ok(()), 1, 0));
}

#[test]
fn an_idle_connection_finishes_with_its_signal() {
    let (mut queue, signal) = (queue(), Signal::new());
    let task = connect(&queue, &signal, 0);
    flushed(&mut queue);
    assert!(!task.is_finished() && queue.is_empty() && queue.next_deadline().is_none());
    drop(signal);
    flushed(&mut queue);
    assert_eq!(output(task), Ok(()));
}

#[test]
fn reloading_a_script_leaves_one_handler_and_does_not_grow_the_signal() {
    let (mut queue, signal) = (queue(), Signal::new());
    let mut script = queue.scope("script");
    let mut reload = |times| {
        for _ in 0..times {
            script = queue.scope("script");
            connect(&script, &signal, 0);
        }
    };
    reload(14);
    assert!(measure(|| reload(1400)).held <= 0);
    signal.emit(7).unwrap();
    assert_eq!(flushed(&mut queue), [7]);
    drop(script);
    assert!(!signal.has_listeners());
}

#[test]
fn a_connection_is_a_coroutine_of_its_name_and_its_calls_show_under_that() {
    let (queue, signal) = (queue(), Signal::new());
    let hud = queue.scope("hud");
    let task = connect(&hud, &signal, 0);
    signal.emit(1).unwrap();
    let report = queue.report();
    let (group, site) = (&report.coroutines[0], &report.sites[0]);
    assert_eq!((&*group.scope, &*group.name, &*site.name), ("hud", "handler", "handler"));
    assert_eq!((queue.running("handler"), signal.has_listeners()), (1, true));
    let cancelled = hud.close();
    assert_eq!((cancelled.calls, cancelled.coroutines), (1, vec!["handler".to_string()]));
    assert_eq!((output(task), signal.has_listeners()), (Err(WaitError::Cancelled), false));
    assert_eq!(signal.emit(2), Ok(()));
    assert_eq!(hud.connect("late", &signal, |_, _| ()).err(), Some(PushError::Closed));
    assert!(!signal.has_listeners());
}

#[test]
fn a_cancel_drops_the_handler_at_once_and_its_calls_keep_their_values_until_the_flush() {
    let (mut queue, signal, drops) = (queue(), Signal::<Rc<()>>::new(), Counter::default());
    let (guard, value) = (drops.guard(), Rc::new(()));
    let task =
        queue.connect("handler", &signal, move |log, _| log.push(size_of_val(&guard) as u32));
    signal.emit(value.clone()).unwrap();
    assert!(task.unwrap().cancel());
    assert_eq!((drops.get(), signal.has_listeners(), Rc::strong_count(&value)), (1, false, 2));
    assert_eq!((flushed(&mut queue), Rc::strong_count(&value)), (vec![], 1));
}

#[test]
fn a_handler_that_disconnects_itself_is_dropped_once_it_has_returned_or_panicked() {
    for panics in [false, true] {
        let (mut queue, signal, drops) = (queue(), Signal::new(), Counter::default());
        queue.on_failure(|log, _| log.push(99));
        let (defer, guard, seen) = (queue.deferrer(), drops.guard(), drops.clone());
        let handler = move |log: &mut Log, value| {
            let _guard = &guard;
            assert_eq!((defer.stop("once"), seen.get()), (1, 0));
            log.push(value);
            if panics {
                fail("handler");
            }
        };
        queue.connect("once", &signal, handler).unwrap();
        signal.emit(1).unwrap();
        let seen = drops.clone();
        queue.push(move |_| assert_eq!(seen.get(), 1)).unwrap();
        signal.emit(2).unwrap();
        assert_eq!(flushed(&mut queue), if panics { &[1, 99][..] } else { &[1] });
    }
}

#[test]
fn a_handler_that_closes_its_scope_is_still_running() {
    let (mut queue, signal) = (queue(), Signal::new());
    let scope = Rc::new(queue.scope("script"));
    let same = scope.clone();
    let close = move |log: &mut Log, ()| log.push(same.close().still_running.into());
    scope.connect("unload", &signal, close).unwrap();
    signal.emit(()).unwrap();
    assert_eq!(flushed(&mut queue), [1]);
    assert_eq!((Rc::strong_count(&scope), scope.close().still_running), (1, false));
}

#[test]
fn handlers_run_while_paused_and_listeners_keep_what_they_hear() {
    let (mut queue, signal) = (queue(), Signal::new());
    let scope = queue.scope("paused");
    scope.set_paused(true);
    connect(&scope, &signal, 10);
    log_all(&scope, signal.listen());
    signal.emit(1).unwrap();
    signal.emit(2).unwrap();
    assert_eq!(flushed(&mut queue), [11, 12]);
    scope.set_paused(false);
    assert_eq!(flushed(&mut queue), [1, 2]);
}

#[test]
fn one_signal_serves_two_queues_and_outlives_them() {
    let (mut first, second, signal) = (queue(), CallQueue::<()>::new(), Signal::new());
    let drops = Counter::default();
    let guard = drops.guard();
    second.connect("other", &signal, move |(), _| _ = &guard).unwrap();
    connect(&first, &signal, 0);
    signal.emit(1).unwrap();
    assert_eq!(second.report().sites[0].calls, 1);
    drop(second);
    signal.emit(2).unwrap();
    assert_eq!((flushed(&mut first), drops.get()), (vec![1, 2], 1));
    drop(first);
    assert_eq!((signal.has_listeners(), signal.emit(3)), (false, Ok(())));
}

#[test]
fn nothing_leaks_when_a_handler_holds_its_own_signal() {
    let life = || {
        let (queue, signal) = (queue(), Rc::new(Signal::new()));
        queue.connect("handler", &signal, handler_holding(signal.clone())).unwrap();
        signal.emit(1).unwrap();
    };
    life();
    assert_eq!(measure(life).held, 0);
}

#[test]
fn a_listener_hears_emits_from_before_its_first_poll_and_bursts_between_flushes() {
    let (mut queue, signal) = (queue(), Signal::new());
    signal.emit(0).unwrap();
    let task = log_all(&queue, signal.listen());
    signal.emit(1).unwrap();
    assert_eq!(flushed(&mut queue), [1]);
    (2..5).for_each(|value| signal.emit(value).unwrap());
    assert_eq!(flushed(&mut queue), [2, 3, 4]);
    assert!(!task.is_finished());
    drop(signal);
    flushed(&mut queue);
    assert!(task.is_finished());
}

#[test]
fn dropping_a_next_loses_no_value_and_keeps_no_waker() {
    let (signal, wakes) = (Signal::new(), Counter::default());
    let mut listener = signal.listen();
    assert!(poll(&mut listener.next(), &wakes.waker()).is_pending());
    assert_eq!(wakes.handles(), 0);

    let mut next = listener.next();
    assert!(poll(&mut next, &wakes.waker()).is_pending());
    signal.emit(1).unwrap();
    signal.emit(2).unwrap();
    drop((next, signal));
    assert_eq!((wakes.get(), listener.try_next()), (1, Some(1)));
    assert_eq!([(); 3].map(|()| output(listener.next())), [Some(2), None, None]);
}

#[test]
fn poll_next_keeps_its_waker() {
    let (signal, wakes) = (Signal::new(), Counter::default());
    let mut listener = signal.listen();
    assert!(listener.poll_next(&mut Context::from_waker(&wakes.waker())).is_pending());
    signal.emit(1).unwrap();
    assert_eq!(wakes.get(), 1);
    assert_eq!(listener.poll_next(&mut Context::from_waker(Waker::noop())), Poll::Ready(Some(1)));
}

#[test]
fn a_full_queue_refuses_its_own_calls_only() {
    let (mut full, mut roomy, signal) = (limited(16 * PAGE), queue(), Signal::new());
    let task = connect(&full, &signal, 1_000_000);
    connect(&roomy, &signal, 0);
    log_all(&full, signal.listen());
    let calls = fill(&full) as usize;
    assert_eq!(out_of_memory(signal.emit(999_999)).cause, OomCause::Limit);
    drop(signal);
    assert_eq!(flushed(&mut roomy), [999_999]);
    let log = flushed(&mut full);
    assert_eq!((log.len(), log[0], output(task)), (calls + 1, 999_999, Ok(())));
}

#[test]
fn connections_and_their_handlers_count_toward_the_limit() {
    fn fill_with<const N: usize>() {
        let (queue, signal) = (limited(1 << 20), Signal::new());
        let connect = || queue.connect("handler", &signal, handler_holding([0_u8; N]));
        let usage = measure(|| while connect().is_ok() {});
        assert!(((1 << 19)..(1 << 20) * 101 / 100).contains(&usage.peak), "{usage:?}");
        queue.stop("handler");
        assert_eq!(queue.memory().in_use, 0);
    }
    fill_with::<0>();
    fill_with::<5000>();
}

#[test]
fn a_failing_allocator_refuses_a_connection_or_a_call_and_changes_nothing() {
    let (mut queue, signal, drops) = (queue(), Signal::new(), Counter::default());
    let bulky = handler_holding((drops.guard(), [0_u8; 2 * PAGE]));
    let refusal = out_of_memory(failing_from(PAGE, || queue.connect("bulky", &signal, bulky)));
    assert_eq!((refusal.cause, drops.get()), (OomCause::Allocator, 1));
    assert_eq!((signal.has_listeners(), queue.memory().in_use), (false, 0));

    let task = connect(&queue, &signal, 0);
    assert_eq!(out_of_memory(failing_from(1, || signal.emit(1))).cause, OomCause::Allocator);
    signal.emit(2).unwrap();
    drop(signal);
    assert_eq!((flushed(&mut queue), output(task)), (vec![2], Ok(())));
}

#[test]
fn listeners_need_no_large_allocation_and_keep_their_order() {
    let signal = Signal::new();
    let (mut listener, mut many) = (signal.listen(), Vec::with_capacity(2000));
    failing_from(PAGE + 1, || {
        (0..3000).for_each(|value| signal.emit(value).unwrap());
        assert_eq!(listener.try_next(), Some(0));
    });
    signal.emit(3000).unwrap();
    assert!(std::iter::from_fn(|| listener.try_next()).eq(1..=3000));
    failing_from(PAGE + 1, || many.extend((0..2000).map(|_| signal.listen())));
}

#[test]
fn a_warm_emit_allocates_nothing() {
    let (mut queue, signal, mut log) = (queue(), Signal::new(), Log::with_capacity(1000));
    let long_name = "a name that is too long to lie inside a key";
    for _ in 0..10 {
        queue.connect(long_name, &signal, |log, value| log.push(value)).unwrap();
        log_all(&queue, signal.listen());
    }
    let mut round = || {
        (0..3).for_each(|value| signal.emit(value).unwrap());
        queue.flush(&mut log).unwrap();
    };
    (0..3).for_each(|_| round());
    assert_eq!(measure(round).allocations, 0);
    assert_eq!(log.len(), 4 * 60);
}

#[test]
fn the_last_receiver_gets_the_value_itself() {
    let (signal, text) = (Signal::new(), String::from("moved"));
    let (mut listener, address) = (signal.listen(), text.as_ptr());
    signal.emit(text).unwrap();
    assert_eq!(listener.try_next().map(|text| text.as_ptr()), Some(address));
}

#[test]
fn a_handler_that_panics_is_named_and_stays_connected() {
    let (mut queue, signal) = (CallQueue::<Vec<String>>::new(), Signal::new());
    let hud = queue.scope("hud");
    let task = hud.connect("flaky", &signal, |_, ()| fail("boom")).unwrap();
    signal.emit(()).unwrap();
    assert_eq!(panic_of(|| queue.flush(&mut Vec::new())), "boom");

    queue.on_failure(|log, it| log.push(format!("{} {}", it.work.name, it.work.scope)));
    signal.emit(()).unwrap();
    drop(signal);
    let mut log = Vec::new();
    queue.flush(&mut log).unwrap();
    assert_eq!((log, output(task)), (vec!["flaky hud".to_string()], Ok(())));
}

/// A value whose `clone` runs a hook, once.
struct Hooked(Rc<RefCell<Option<Hook>>>);
type Hook = Box<dyn FnOnce()>;

impl Hooked {
    fn new(hook: impl FnOnce() + 'static) -> Self {
        Self(Rc::new(RefCell::new(Some(Box::new(hook)))))
    }
}

impl Clone for Hooked {
    fn clone(&self) -> Self {
        self.0.take().into_iter().for_each(|hook| hook());
        Self(self.0.clone())
    }
}

#[test]
fn a_clone_that_panics_keeps_the_value_from_nobody_else() {
    let (mut queue, signal) = (queue(), Signal::new());
    let tasks = [1, 2, 3].map(|n| queue.connect(n, &signal, move |log, _| log.push(n)).unwrap());
    assert_eq!(panic_of(|| signal.emit(Hooked::new(|| fail("clone")))), "clone");
    drop(signal);
    assert_eq!(flushed(&mut queue), [2, 3]);
    assert!(tasks.iter().all(Task::is_finished));
}

#[test]
fn an_emit_skips_what_is_connected_or_cancelled_in_the_middle_of_it() {
    let (mut queue, signal) = (queue(), Rc::new(Signal::new()));
    (1..4).for_each(|n| _ = queue.connect(n, &signal, move |log, _| log.push(n)).unwrap());
    let (defer, same) = (queue.deferrer(), signal.clone());
    let meddle = move || {
        defer.stop(2);
        defer.connect(4, &same, |log, _| log.push(4)).unwrap();
    };
    signal.emit(Hooked::new(meddle)).unwrap();
    assert_eq!(flushed(&mut queue), [1, 3]);
    signal.emit(Hooked::new(|| ())).unwrap();
    assert_eq!(flushed(&mut queue), [1, 3, 4]);
}

#[test]
fn a_handlers_destructor_may_emit_and_connect_during_a_clear() {
    let (mut queue, signal) = (queue(), Rc::new(Signal::new()));
    let scope = queue.scope("script");
    let (defer, same) = (scope.deferrer(), signal.clone());
    let guard = on_drop(move || {
        connect(&defer, &same, 30);
        same.emit(1).unwrap();
    });
    scope.connect("first", &signal, handler_holding(guard)).unwrap();
    connect(&scope, &signal, 10);
    connect(&queue, &signal, 20);
    scope.clear();
    assert_eq!(queue.report().sites.iter().map(|site| site.calls).sum::<usize>(), 2);
    assert_eq!(flushed(&mut queue), [21, 31]);
}

#[test]
fn a_handler_whose_destructor_panics_is_disconnected_all_the_same() {
    let (queue, signal) = (queue(), Signal::new());
    queue.connect("handler", &signal, handler_holding(on_drop(|| fail("drop")))).unwrap();
    connect(&queue, &signal, 0);
    assert_eq!(panic_of(|| queue.stop("handler")), "drop");
    assert_eq!((signal.has_listeners(), queue.memory().in_use), (false, 0));
}

#[test]
fn a_waker_that_panics_keeps_no_other_listener_waiting() {
    struct Bomb;
    impl std::task::Wake for Bomb {
        fn wake(self: std::sync::Arc<Self>) {
            fail("waker");
        }
    }
    let (signal, wakes) = (Signal::<u32>::new(), Counter::default());
    let mut listeners = [signal.listen(), signal.listen()];
    let mut wait = || {
        let wakers = [std::sync::Arc::new(Bomb).into(), wakes.waker()];
        for (listener, waker) in listeners.iter_mut().zip(&wakers) {
            while listener.poll_next(&mut Context::from_waker(waker)).is_ready() {}
        }
    };
    wait();
    assert_eq!((panic_of(|| signal.emit(1)), wakes.get()), ("waker".into(), 1));
    wait();
    assert_eq!((panic_of(|| drop(signal)), wakes.get()), ("waker".into(), 2));
}

#[test]
fn a_handler_that_emits_its_own_signal_is_a_named_runaway() {
    let mut queue = CallQueue::<Signal>::with_config(callqueue::Config::new().runaway_limit(1000));
    let mut signal = Signal::new();
    queue.connect("echo", &signal, |signal, ()| signal.emit(()).unwrap()).unwrap();
    signal.emit(()).unwrap();
    assert_eq!(queue.flush(&mut signal).unwrap_err().culprits[0].name, "echo");
}
