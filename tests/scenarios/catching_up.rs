//! A loop that sleeps, and follows the wall clock with `catch_up`.

use std::time::Duration;

use callqueue::{CallQueue, Co};

use crate::fake_clock::FakeClock;
use crate::support::*;

const FRAME: Duration = Duration::from_micros(16_667);
const HOUR: Duration = Duration::from_secs(3600);

struct Host {
    queue: CallQueue<Log>,
    clock: FakeClock,
    frame: Duration,
}

impl Host {
    /// It has had its first turn.
    fn new() -> Self {
        let clock = FakeClock::default();
        clock.spend(HOUR);
        let mut host = Self { queue: CallQueue::with_config(clock.config()), clock, frame: FRAME };
        host.turn();
        host
    }

    fn turn(&mut self) -> Log {
        self.queue.catch_up(self.frame);
        flushed(&mut self.queue)
    }

    fn turn_after(&mut self, time: Duration) -> Log {
        self.clock.spend(time);
        self.turn()
    }

    /// Sleeps until each deadline, and gives what each turn logged.
    fn run_until_idle(&mut self) -> Vec<Log> {
        let turn = || self.queue.next_deadline().map(|time| self.turn_after(time));
        std::iter::from_fn(turn).take(1000).collect()
    }
}

/// Logs each delta in milliseconds.
async fn spinner(co: Co<Log>) {
    loop {
        co.next_frame().await;
        co.with(log(co.deferrer().delta().as_millis() as u32));
    }
}

#[test]
fn a_fade_draws_one_frame_in_each_period_and_then_the_loop_sleeps() {
    let mut host = Host::new();
    let fade = |log: &mut Log, share: f32| log.push((share * 100.0) as u32);
    host.queue.spawn("toast", move |co| co.tween(500 * MS, fade)).unwrap();
    host.turn();
    let turns = host.run_until_idle();
    assert_eq!((turns.len(), turns.concat().len(), &turns[30][..]), (31, 31, &[100][..]));
}

#[test]
fn wakes_between_frames_begin_none() {
    let mut host = Host::new();
    host.queue.spawn("spinner", spinner).unwrap();
    host.turn();
    host.queue.push_next_frame(log(1)).unwrap();
    assert_eq!((0..100).flat_map(|_| host.turn_after(MS / 10)).count(), 2);
    host.queue.push_next_frame(log(1)).unwrap();
    assert_eq!(host.queue.next_deadline(), Some(FRAME - 99 * MS / 10));
    assert_eq!((host.turn_after(MS), host.queue.delta()), (vec![], MS / 10));
    assert_eq!(host.turn_after(9 * MS), [1, 19]);
}

#[test]
fn a_hidden_window_wakes_once_for_its_autosave() {
    let mut host = Host::new();
    host.frame = Duration::MAX;
    host.queue.spawn("spinner", spinner).unwrap();
    let boxed = |co: Co<Log>| {
        futures::StreamExt::count(futures::stream::FuturesUnordered::from_iter([co.next_frame()]))
    };
    let boxed = host.queue.spawn("boxed", boxed).unwrap();
    host.queue.push_after(2 * SECOND, log(1)).unwrap();
    host.turn();
    assert_eq!(host.queue.next_deadline(), Some(2 * SECOND));
    assert_eq!((host.run_until_idle(), boxed.is_finished()), (vec![vec![1]], false));

    host.frame = FRAME;
    assert_eq!((host.turn(), boxed.is_finished()), (vec![2000], true));
}

#[test]
fn a_timer_that_is_set_after_an_idle_spell_waits_its_whole_delay() {
    let mut host = Host::new();
    host.clock.spend(10 * SECOND);
    let debounce = host.queue.push_after(300 * MS, log(1)).unwrap();
    assert_eq!(host.turn(), []);
    host.clock.spend(100 * MS);
    assert_eq!(debounce.time_left(), Some(200 * MS));
    host.clock.spend(100 * MS);
    assert!(debounce.set_time_left(300 * MS));
    host.clock.spend(100 * MS);
    assert_eq!(host.queue.next_deadline(), Some(200 * MS));
    assert_eq!(
        [host.turn_after(200 * MS - MS / 1000), host.turn_after(MS / 1000)],
        [vec![], vec![1]]
    );
}

#[test]
fn a_pause_a_scale_and_a_move_count_from_the_moment_of_their_call() {
    let mut host = Host::new();
    let (scope, slow) = (host.queue.scope("document"), host.queue.scope("slow"));
    let timer = scope.push_after(10 * SECOND, log(1)).unwrap();
    slow.set_time_scale(0.25).unwrap();
    host.clock.spend(SECOND);
    scope.set_paused(true);
    host.clock.spend(HOUR);
    scope.set_paused(false);
    host.clock.spend(SECOND);
    scope.set_time_scale(2.0).unwrap();
    host.clock.spend(SECOND);
    scope.set_parent(&slow).unwrap();
    host.clock.spend(2 * SECOND);
    assert_eq!((scope.now(), timer.time_left()), (5 * SECOND, Some(5 * SECOND)));
    assert_eq!(host.turn(), []);
}

#[test]
fn reading_the_time_ends_no_wait_and_a_flush_sees_one_time() {
    let mut host = Host::new();
    host.queue.push_after(SECOND, log(1)).unwrap();
    host.clock.spend(2 * SECOND);
    assert_eq!(host.queue.now(), 2 * SECOND);
    let (clock, defer) = (host.clock.clone(), host.queue.deferrer());
    let slow_call = move |log: &mut Log| {
        clock.spend(SECOND);
        log.push(defer.now().as_secs() as u32);
    };
    host.queue.push(slow_call).unwrap();
    assert_eq!([flushed(&mut host.queue), host.turn()], [[2], [1]]);
}

#[test]
fn sleeps_and_ticks_need_no_frame_and_end_at_the_next_catch_up_at_the_earliest() {
    let mut host = Host::new();
    host.frame = Duration::MAX;
    let wait = async |co: Co<Log>| {
        co.sleep(Duration::ZERO).await;
        co.with(log(0));
        let ticks = co.interval(SECOND).tick().await;
        co.with(log(ticks));
    };
    host.queue.spawn("wait", wait).unwrap();
    assert_eq!([host.turn(), host.turn(), host.turn_after(3 * SECOND)], [vec![], vec![0], vec![3]]);
}

#[test]
fn waits_that_a_callback_makes_through_a_kept_co_begin_then() {
    let mut host = Host::new();
    let co = host.queue.spawn("lend", async |co| Some(co)).unwrap();
    host.turn();
    let co = output(co).unwrap().unwrap();
    host.clock.spend(HOUR);
    let sleep = co.sleep(SECOND);
    host.clock.spend(HOUR);
    let mut ticks = co.interval(SECOND);
    assert!(format!("{sleep:?}").contains("3601s"));
    host.turn_after(SECOND);
    assert_eq!(output(Box::pin(ticks.tick())), 1);
}

#[test]
fn a_delta_counts_from_when_a_frame_was_first_wanted() {
    let mut host = Host::new();
    let big = bulky::<1000>(1);
    for is_big in [false, true, false] {
        host.turn_after(HOUR);
        host.clock.spend(HOUR);
        let pushed = if is_big {
            host.queue.push_next_frame(big)
        } else {
            host.queue.push_next_frame(log(1))
        };
        assert_eq!(
            (pushed, host.turn_after(3 * MS), host.queue.delta()),
            (Ok(()), vec![1], 3 * MS)
        );
    }
    host.turn_after(HOUR);
    assert_eq!(host.queue.delta(), 3 * MS);
    host.queue.spawn("spinner", spinner).unwrap();
    assert_eq!([host.turn_after(HOUR), host.turn_after(5 * MS)], [vec![], vec![5]]);
}

#[test]
fn a_delta_leaves_out_a_pause_between_two_frames() {
    let mut host = Host::new();
    let scope = host.queue.scope("spinner");
    scope.spawn("spinner", spinner).unwrap();
    host.queue.spawn("spinner", spinner).unwrap();
    host.turn();
    host.turn();
    for is_paused in [true, false, true, false] {
        host.clock.spend(4 * MS);
        scope.set_paused(is_paused);
    }
    assert_eq!(host.turn_after(4 * MS), [20, 12]);
}

#[test]
fn advance_still_adds_its_time_and_a_frame() {
    let mut host = Host::new();
    host.queue.push_after(2 * SECOND, log(1)).unwrap();
    host.clock.spend(SECOND);
    assert_eq!((frame(&mut host.queue, SECOND), host.queue.delta()), (vec![1], SECOND));
}

#[test]
fn a_queue_that_only_advances_reads_no_clock() {
    let clock = FakeClock::default();
    let mut queue = CallQueue::with_config(clock.config());
    let timer = queue.push_after(SECOND, log(1)).unwrap();
    queue.push_next_frame(log(2)).unwrap();
    queue.spawn("sleep", |co| co.sleep(SECOND)).unwrap();
    queue.set_time_scale(2.0).unwrap();
    assert!(timer.set_time_left(queue.now() + queue.next_deadline().unwrap()));
    assert_eq!((frame(&mut queue, SECOND), clock.reads()), (vec![2, 1], 0));
}

#[test]
fn a_clock_that_goes_back_has_no_time_counted_twice() {
    let readings = std::sync::Mutex::new([5, 7, 3, 8].into_iter());
    let read = move || SECOND * readings.lock().unwrap().next().unwrap_or(8);
    let mut queue = CallQueue::<Log>::with_config(callqueue::Config::new().wall_clock(read));
    (0..4).for_each(|_| queue.catch_up(FRAME));
    assert_eq!(queue.now(), 3 * SECOND);
}

#[test]
fn a_stale_handle_neither_reads_nor_keeps_the_clock() {
    let (drops, clock) = (Counter::default(), FakeClock::default());
    let (guard, read) = (drops.guard(), clock.clone());
    let config = callqueue::Config::new().wall_clock(move || (&guard, read.now()).1);
    let mut queue = CallQueue::<Log>::with_config(config);
    queue.catch_up(FRAME);
    let stale = queue.deferrer();
    drop(queue);
    clock.spend(SECOND);
    assert_eq!((drops.get(), stale.now()), (1, Duration::ZERO));
}

#[test]
fn only_a_callback_outside_the_turn_wakes_the_loop() {
    let (clock, wakes) = (FakeClock::default(), Counter::default());
    let hook = wakes.clone();
    let mut queue = CallQueue::<Log>::with_config(clock.config().on_wake(move || hook.add()));
    queue.catch_up(FRAME);
    let timer = queue.push_after(HOUR, log(1)).unwrap();
    flushed(&mut queue);
    assert_eq!((queue.next_deadline(), wakes.get()), (Some(HOUR), 0));
    assert!(timer.set_time_left(SECOND));
    assert_eq!((queue.next_deadline(), wakes.get()), (Some(SECOND), 1));
}

#[test]
fn a_clock_that_panics_loses_no_work_and_no_time() {
    let (clock, reads) = (FakeClock::default(), Counter::default());
    let read = clock.clone();
    let flaky = move || {
        reads.add();
        if (3..=5).contains(&reads.get()) {
            fail("no time");
        }
        read.now()
    };
    let mut queue = CallQueue::<Log>::with_config(callqueue::Config::new().wall_clock(flaky));
    queue.catch_up(FRAME);
    queue.push_after(SECOND, log(1)).unwrap();
    clock.spend(SECOND);
    assert_eq!(panic_of(|| queue.catch_up(FRAME)), "no time");
    assert_eq!(panic_of(|| queue.push_after(Duration::ZERO, log(2))), "no time");
    assert_eq!(panic_of(|| queue.set_paused(true)), "no time");
    queue.catch_up(FRAME);
    assert_eq!((flushed(&mut queue), queue.is_paused()), (vec![1], false));
}
