//! Programs for a host that sleeps, and calls `catch_up` on a fake wall clock, and now and then `advance`.
//!
//! Their time passes between any two steps, so they have a small model of their own. Timers and sleeps
//! lie in scopes that are paused and scaled, and the work that wants frames lies in the queue itself.

use std::time::Duration;

use callqueue::{CallQueue, Co, Config, Scope, Task};

use super::model::{Nanos, Seen};
use super::{byte, failures, one_of, with};

const UNIT: Nanos = 1 << 22;

/// What ran, the `now` that it saw, and its `delta` or else its `overshoot`.
type Log = Vec<(usize, Duration, Duration)>;

struct Clock {
    scope: Scope<Log>,
    now: Nanos,
    /// In quarters.
    scale: Nanos,
    is_paused: bool,
}

impl Clock {
    fn rate(&self) -> Nanos {
        if self.is_paused { 0 } else { self.scale }
    }
}

struct Timer {
    id: usize,
    clock: usize,
    deadline: Nanos,
    /// A sleep has none.
    task: Option<Task>,
    /// The length of the sleep that follows this one.
    next_sleep: Option<Nanos>,
    /// Its deadline had passed at a change of pace.
    is_late: bool,
}

#[derive(Default)]
struct Host {
    clocks: Vec<Clock>,
    /// The queue's time.
    now: Nanos,
    /// The shortest frame that the last `catch_up` allowed. `None` allows no frame.
    pace: Option<Nanos>,
    last_frame: Option<Nanos>,
    wanted_since: Option<Nanos>,
    delta: Nanos,
    ids: usize,
    timers: Vec<Timer>,
    awaiting_frame: Vec<usize>,
    seen: Seen,
}

fn span() -> Nanos {
    one_of([0, 1, 1, 2, 3, 5, 8, 900]) * UNIT
}

fn duration(time: Nanos) -> Duration {
    Duration::from_nanos(time)
}

impl Host {
    fn saw(&mut self, event: &'static str) {
        *self.seen.entry(event).or_default() += 1;
    }

    fn next_id(&mut self) -> usize {
        self.ids += 1;
        self.ids
    }

    /// The queue is not told.
    fn sleep(&mut self) {
        let time = span();
        failures::pass_wall_time(duration(time));
        self.pass(time);
    }

    fn pass(&mut self, time: Nanos) {
        self.now += time;
        self.clocks.iter_mut().for_each(|clock| clock.now += time * clock.rate() / 4);
    }

    fn set_timer(&mut self, clock: usize) {
        let (id, delay) = (self.next_id(), span());
        let Clock { scope, now, .. } = &self.clocks[clock];
        let handle = scope.deferrer();
        let call = move |log: &mut Log| log.push((id, handle.now(), handle.overshoot()));
        let task = Some(scope.push_after(duration(delay), call).unwrap());
        let (deadline, next_sleep) = (now + delay, None);
        self.timers.push(Timer { id, clock, deadline, task, next_sleep, is_late: false });
    }

    fn start_sleep(&mut self, queue: &mut CallQueue<Log>, clock: usize) {
        let (id, delay) = (self.next_id(), span());
        let Clock { scope, now, .. } = &self.clocks[clock];
        let next_sleep = Some(span()).filter(|&length| length > 0);
        let sleeper = async move |co: Co<Log>| {
            for length in [delay].into_iter().chain(next_sleep) {
                co.sleep(duration(length)).await;
                co.with(|log| log.push((id, co.now(), co.overshoot())));
            }
        };
        scope.spawn("sleeper", sleeper).unwrap();
        let deadline = now + delay;
        self.timers.push(Timer { id, clock, deadline, task: None, next_sleep, is_late: false });
        self.start_now(queue);
    }

    /// Reading the time outside a flush moves it, and the flush sees that, but no wait ends.
    fn start_now(&self, queue: &mut CallQueue<Log>) {
        assert_eq!(queue.now(), duration(self.now));
        assert_eq!(queue.next_deadline(), Some(Duration::ZERO));
        let mut log = Log::new();
        assert_eq!((queue.flush(&mut log).unwrap().calls, log), (1, Log::new()));
    }

    fn want_frame(&mut self, queue: &mut CallQueue<Log>) {
        let (id, root) = (self.next_id(), queue.deferrer());
        let call = move |log: &mut Log| log.push((id, root.now(), root.delta()));
        if byte() % 2 == 0 {
            queue.push_next_frame(call).unwrap();
        } else {
            let waiter = async move |co: Co<Log>| {
                co.next_frame().await;
                co.with(call);
            };
            queue.spawn("waiter", waiter).unwrap();
            self.start_now(queue);
        }
        self.awaiting_frame.push(id);
        self.wanted_since.get_or_insert(self.now);
    }

    fn use_timer(&mut self) {
        let place = usize::from(byte()) % self.timers.len().max(1);
        let Some(Timer { clock, deadline, task: Some(task), is_late, .. }) =
            self.timers.get_mut(place)
        else {
            return;
        };
        let now = self.clocks[*clock].now;
        match byte() % 4 {
            0 => assert!(self.timers.remove(place).task.unwrap().cancel()),
            1 => {
                (*deadline, *is_late) = (now + span(), false);
                assert!(task.set_time_left(duration(*deadline - now)));
                self.timers[place..].rotate_left(1);
            }
            _ => assert_eq!(task.time_left(), Some(duration(deadline.saturating_sub(now)))),
        }
    }

    /// The wall time until a frame may begin, if one is wanted and allowed.
    fn time_to_frame(&self) -> Option<Nanos> {
        let pace = self.wanted_since.and(self.pace)?;
        Some(self.last_frame.map_or(0, |last| (last + pace).saturating_sub(self.now)))
    }

    fn time_to(&self, timer: &Timer) -> Option<Nanos> {
        let clock = Some(&self.clocks[timer.clock]).filter(|clock| !clock.is_paused)?;
        match timer.deadline.saturating_sub(clock.now) {
            0 => Some(0),
            left => (4 * left).checked_div(clock.scale),
        }
    }

    fn check_next_deadline(&self, queue: &CallQueue<Log>) {
        let timers = self.timers.iter().filter_map(|timer| self.time_to(timer));
        assert_eq!(queue.next_deadline(), timers.chain(self.time_to_frame()).min().map(duration));
    }

    fn turn(&mut self, queue: &mut CallQueue<Log>) {
        self.pace = one_of([Some(4 * UNIT), Some(4 * UNIT), Some(0), Some(UNIT), None]);
        queue.catch_up(self.pace.map_or(Duration::MAX, duration));
        self.flush(queue, false);
    }

    /// Adds time of its own to the wall's, and begins a frame whatever the pace is.
    fn advance(&mut self, queue: &mut CallQueue<Log>) {
        let dt = span();
        queue.advance(duration(dt));
        self.wanted_since.get_or_insert(self.now);
        self.pass(dt);
        self.flush(queue, true);
    }

    fn flush(&mut self, queue: &mut CallQueue<Log>, has_advanced: bool) {
        let mut log = Log::new();
        queue.flush(&mut log).unwrap();

        let mut awaited = Vec::new();
        if has_advanced || self.time_to_frame() == Some(0) {
            self.delta = self.now - self.wanted_since.take().unwrap();
            (self.last_frame, awaited) = (Some(self.now), std::mem::take(&mut self.awaiting_frame));
            self.saw("a paced frame");
        } else if self.wanted_since.is_some() {
            self.saw("a frame that is held back");
        }
        assert_eq!(queue.delta(), duration(self.delta));
        assert!(log.len() >= awaited.len(), "{log:?} lacks some of {awaited:?}");
        let fired = log.split_off(awaited.len());
        log.sort();
        let in_frame = awaited.iter().map(|&id| (id, duration(self.now), duration(self.delta)));
        assert_eq!(log, Vec::from_iter(in_frame));

        for (id, now, overshoot) in fired {
            let place = self.timers.iter().position(|timer| timer.id == id).expect("it ran twice");
            let clock = self.timers[place].clock;
            let rivals = self.timers.iter().filter(|timer| timer.clock == clock);
            let first = rivals.min_by_key(|timer| timer.deadline).unwrap();
            assert_eq!((id, now), (first.id, duration(self.clocks[clock].now)));
            assert_eq!(self.time_to(first), Some(0), "a wait ended early");
            let (timer, clock) = (self.timers.remove(place), &self.clocks[clock]);
            let past = clock.now - timer.deadline;
            let is_recent = 4 * past <= 1_000_000_000 * clock.scale;
            let carried = if has_advanced && is_recent && !timer.is_late { past } else { 0 };
            assert_eq!(overshoot, duration(carried));
            if let Some(length) = timer.next_sleep {
                let deadline = clock.now - carried + length;
                self.timers.push(Timer { deadline, next_sleep: None, is_late: false, ..timer });
            }
            self.saw(if carried > 0 {
                "time that is carried beside catch_up"
            } else {
                "a wait that catch_up ended"
            });
        }
        assert!(self.timers.iter().all(|timer| self.time_to(timer) != Some(0)), "a wait is late");
    }

    fn step(&mut self, queue: &mut CallQueue<Log>) {
        let place = usize::from(byte()) % self.clocks.len();
        let clock = &mut self.clocks[place];
        let pace = (clock.is_paused, clock.rate());
        match byte() % 18 {
            16.. => self.advance(queue),
            0..4 => self.sleep(),
            4..7 => self.turn(queue),
            7 | 8 => self.set_timer(place),
            9 if !clock.is_paused => self.start_sleep(queue, place),
            10 => self.want_frame(queue),
            11 => self.use_timer(),
            12 => {
                clock.is_paused = one_of([false, true, false]);
                clock.scope.set_paused(clock.is_paused);
            }
            13 => {
                clock.scale = one_of([4, 0, 1, 2, 8, 16]);
                clock.scope.set_time_scale(clock.scale as f64 / 4.0).unwrap();
            }
            14 => assert_eq!(clock.scope.now(), duration(clock.now)),
            _ => self.check_next_deadline(queue),
        }
        let clock = &self.clocks[place];
        if pace != (clock.is_paused, clock.rate()) {
            let timers = self.timers.iter_mut().filter(|timer| timer.clock == place);
            timers.for_each(|timer| timer.is_late = timer.deadline < clock.now);
        }
    }
}

/// Runs the rest of the driver's program.
pub fn run() -> Seen {
    let mut queue = CallQueue::with_config(Config::new().wall_clock(failures::wall_clock));
    let clock = |name: u32| Clock { scope: queue.scope(name), now: 0, scale: 4, is_paused: false };
    let mut host = Host { clocks: (0..3).map(clock).collect(), ..Host::default() };
    // Time counts from the first `catch_up`.
    failures::pass_wall_time(duration(span()));
    host.turn(&mut queue);
    while with(|driver| driver.program.len()) > 0 {
        host.step(&mut queue);
    }
    host.seen
}
