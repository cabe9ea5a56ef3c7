//! Makes a coroutine's frame waits, sleeps and ticks, and checks each poll of them.

use std::cell::RefCell;
use std::pin::Pin;
use std::rc::Rc;
use std::sync::{Arc, OnceLock};
use std::task::{Context, Poll, Wake, Waker};
use std::time::Duration;

use callqueue::{Co, Interval};

use super::each_frame::EachFrame;
use super::model::{Model, Nanos, ScopeId, Sleep, WorkId};
use super::phases::PhaseWait;
use super::rivals::Rivals;
use super::{Driver, actions, byte, poll_once, time, with};

/// When a wait is over.
#[derive(Clone, Copy, Debug)]
enum End {
    /// In the frame after this one, in which the scope's time was `began`.
    Frame {
        frame: usize,
        began: Nanos,
    },
    Sleep(Sleep),
    /// That of the interval's next point.
    Tick,
}

/// A tick gives its count.
type AnyWait = Pin<Box<dyn Future<Output = Option<u32>>>>;

fn boxed(future: impl Future<Output = ()> + 'static) -> AnyWait {
    Box::pin(async {
        future.await;
        None
    })
}

struct Wait {
    future: AnyWait,
    end: End,
    was_polled: bool,
    /// The coroutine whose `Co` made it.
    maker: WorkId,
}

struct Grid {
    interval: Rc<RefCell<Interval>>,
    period: Nanos,
    next: Sleep,
    maker: WorkId,
}

/// A coroutine's one wait, and its interval, which outlasts the waits for its ticks.
#[derive(Default)]
pub struct Waiter {
    wait: Option<Wait>,
    each_frame: Option<EachFrame>,
    rivals: Option<Rivals>,
    phase: Option<PhaseWait>,
    grid: Option<Grid>,
}

/// Stands for a combinator that polls with a waker of its own.
struct Relay {
    id: WorkId,
    scope: ScopeId,
    was_open: bool,
    waker: Waker,
    /// That of its sleep, once it has one.
    alarm: OnceLock<usize>,
}

impl Wake for Relay {
    fn wake(self: Arc<Self>) {
        let is_over = with(|Driver { model, is_advancing, closes, .. }| {
            let is_closing = *closes > 0 || (self.was_open && model.scopes[self.scope].closed);
            *is_advancing
                || (!is_closing && self.alarm.get().is_some_and(|&it| model.explain_wake(it)))
        });
        if is_over {
            return self.waker.wake_by_ref();
        }
        // A close keeps no waker that came through its scope, so it wakes the waits that escaped.
        assert!(with(|driver| driver.model.scopes[self.scope].closed), "woken for no reason");
        actions::wake(self.id, &self.waker);
    }
}

impl Grid {
    #[expect(clippy::await_holding_refcell_ref, reason = "there is one tick at a time")]
    fn tick(&mut self) -> Wait {
        let interval = self.interval.clone();
        let future = Box::pin(async move { Some(interval.borrow_mut().tick().await) });
        // The last tick may have been dropped before its end.
        self.next.alarm = None;
        Wait { future, end: End::Tick, was_polled: false, maker: self.maker }
    }

    fn check_poll(&mut self, id: WorkId, poll: Poll<Option<u32>>, model: &mut Model) {
        let Self { next, period, maker, .. } = self;
        // A zero period has no grid, so its tick is like a sleep of no time.
        if *period == 0 && next.alarm.is_none() {
            next.deadline = next.deadline.max(model.scopes[next.scope].now);
        }
        model.check_sleep(id, next, *maker == id, poll.is_ready());
        let Poll::Ready(Some(count)) = poll else { return };
        let passed = model.origin(next.scope).saturating_sub(next.deadline);
        assert_eq!(Nanos::from(count), 1 + passed.checked_div(*period).unwrap_or(0));
        (count > 1).then(|| model.saw("a tick of several points"));
        *next = match *period {
            0 => model.sleep(next.scope, 0),
            period => model.sleep_until(next.scope, next.deadline + Nanos::from(count) * period),
        };
    }
}

impl Waiter {
    fn end(&mut self, id: WorkId) {
        self.rivals = None;
        (self.wait, self.each_frame, self.phase) = (None, None, None);
        with(|driver| driver.model.end_wait(id));
    }

    /// Replaces the wait with one that reaches the context, so `co` must be the coroutine's own.
    pub fn begin_each_frame(&mut self, id: WorkId, co: &Co) {
        self.end(id);
        self.each_frame = Some(EachFrame::new(id, co));
    }

    pub fn begin_rivals(&mut self, id: WorkId, co: &Co) {
        self.end(id);
        self.rivals = Some(Rivals::new(id, co));
    }

    /// The first poll of a resume, which also checks `co.delta()`.
    pub fn resume(&mut self, id: WorkId, co: &Co, waker: &Waker) {
        let scope = with(|driver| driver.model.works[id].scope);
        let frame_wait = self.wait.as_ref().and_then(|wait| match wait.end {
            End::Frame { began, .. } => Some((wait.maker == id, wait.was_polled, began)),
            _ => None,
        });
        // An `until` and a `tween` may or may not count as a `next_frame`.
        let is_promised = self.each_frame.is_none();
        self.poll(id, waker);
        with(|driver| {
            let model = &mut driver.model;
            let (now, delta) = (model.scopes[scope].now, model.scopes[scope].delta);
            let expected = match frame_wait.filter(|_| self.wait.is_none()) {
                Some((true, true, began)) => now - began,
                // Nor is it promised for the wait of another `Co`, or one that ends at its first poll.
                Some(_) => return,
                None => delta,
            };
            if is_promised && !model.works[id].doomed {
                assert_eq!(co.delta(), Duration::from_nanos(expected), "{frame_wait:?} at {now}");
                (expected != delta).then(|| model.saw("a delta of several frames"));
            }
        });
    }

    pub fn begin_phase(&mut self, id: WorkId, co: &Co) {
        self.end(id);
        self.phase = Some(PhaseWait::new(co));
    }

    /// Replaces the wait with one in the time of `co`, or with the interval's next tick.
    pub fn begin(&mut self, id: WorkId, maker: WorkId, co: &Co) {
        self.end(id);
        let scope = with(|driver| driver.model.works[maker].scope);
        let (now, frame) =
            with(|driver| (driver.model.scopes[scope].now, driver.model.scopes[scope].frame));
        let wait = |end, future| Wait { future, end, was_polled: false, maker };
        let span = time::span();
        // Before the turn, between that and now, or after both.
        let time = (with(|driver| driver.model.origin(scope)) + time::span())
            .saturating_sub(time::span() / 2);
        let [after_span, at_time] =
            with(|Driver { model, .. }| [model.sleep(scope, span), model.sleep_until(scope, time)]);
        let (length, time) = (Duration::from_nanos(span), Duration::from_nanos(time));
        self.wait = Some(match (byte() % 8, &mut self.grid) {
            (0 | 1, _) => wait(End::Frame { frame, began: now }, boxed(co.next_frame())),
            (2 | 3, _) => wait(End::Sleep(after_span), boxed(co.sleep(length))),
            (4, _) => wait(End::Sleep(at_time), boxed(co.sleep_until(time))),
            (5 | 6, Some(grid)) => grid.tick(),
            _ => {
                let (next, interval) = match byte() % 2 {
                    0 => (after_span, co.interval(length)),
                    _ => (at_time, co.interval_at(time, length)),
                };
                let interval = Rc::new(RefCell::new(interval));
                self.grid.insert(Grid { interval, period: span, next, maker }).tick()
            }
        });
    }

    pub fn poll(&mut self, id: WorkId, waker: &Waker) {
        self.rivals.take_if(|it| it.poll(id, waker).is_ready());
        self.each_frame.take_if(|it| it.poll(id, waker).is_ready());
        self.phase.take_if(|it| it.poll(id, waker).is_ready());
        let Some(wait) = &mut self.wait else { return };
        let [scope, own_scope] =
            [wait.maker, id].map(|it| with(|driver| driver.model.works[it].scope));
        let was_open = with(|driver| !driver.model.scopes[scope].closed);
        let relay =
            Arc::new(Relay { id, scope, was_open, waker: waker.clone(), alarm: OnceLock::new() });
        // Only a relay can tell the model of the wake from closing another scope.
        let is_relayed = byte() % 4 == 3 || own_scope != scope;
        let waker = if is_relayed { relay.clone().into() } else { waker.clone() };
        let poll = wait.future.as_mut().poll(&mut Context::from_waker(&waker));
        let was_polled = std::mem::replace(&mut wait.was_polled, true);
        with(|Driver { model, .. }| match &mut wait.end {
            _ if model.works[id].doomed => {}
            End::Sleep(sleep) => {
                model.check_sleep(id, sleep, wait.maker == id, poll.is_ready());
                sleep.alarm.map(|it| relay.alarm.set(it));
            }
            End::Tick => {
                let grid = self.grid.as_mut().expect("it made the tick");
                grid.check_poll(id, poll, model);
                grid.next.alarm.map(|it| relay.alarm.set(it));
            }
            End::Frame { frame, .. } => {
                assert_eq!(poll.is_ready(), model.scopes[scope].frame > *frame);
                if poll.is_pending() && !was_polled {
                    model.await_frame(id, scope);
                }
            }
        });
        if poll.is_ready() {
            self.wait = None;
        }
    }
}

/// Checks that dropping the queue ends sleeps that are kept outside it, paused or not.
pub fn check_that_all_end(drop_queue: impl FnOnce()) {
    let cos = with(|driver| driver.cos.clone());
    let mut sleeps: Vec<_> = cos.iter().map(|(_, co)| co.sleep(Duration::MAX)).collect();
    // Half of them have their first poll only afterwards.
    assert!(sleeps.iter_mut().step_by(2).all(|sleep| poll_once(sleep).is_pending()));
    drop_queue();
    assert!(sleeps.into_iter().all(|sleep| poll_once(sleep).is_ready()));
}
