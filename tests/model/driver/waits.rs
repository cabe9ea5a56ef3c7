//! Makes a coroutine's frame waits, sleeps and ticks, and checks each poll of them.

use std::cell::RefCell;
use std::pin::Pin;
use std::rc::Rc;
use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker};
use std::time::Duration;

use callqueue::{Co, Interval};

use super::each_frame::EachFrame;
use super::model::{Model, Nanos, ScopeId, WorkId};
use super::phases::PhaseWait;
use super::rivals::Rivals;
use super::{actions, byte, poll_once, time, with};

/// When a wait is over, in the time and frames of `scope`.
#[derive(Clone, Copy, Debug)]
struct End {
    scope: ScopeId,
    /// It cannot end in this frame.
    frame: usize,
    deadline: Option<Nanos>,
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
    /// The coroutine whose `Co` made it, if it waits for a frame, and the time at which it began.
    maker: Option<WorkId>,
    began: Nanos,
    /// A zero period has no grid, so its tick is like a sleep of no time.
    is_from_first_poll: bool,
}

struct Grid {
    interval: Rc<RefCell<Interval>>,
    period: Nanos,
    next: End,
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
    waker: Waker,
}

impl Wake for Relay {
    fn wake(self: Arc<Self>) {
        if with(|driver| driver.is_advancing) {
            return self.waker.wake_by_ref();
        }
        // A close keeps no waker that came through its scope, so it wakes the waits that escaped.
        assert!(with(|driver| driver.model.scopes[self.scope].closed), "woken for no reason");
        actions::wake(self.id, &self.waker);
    }
}

impl Grid {
    #[expect(clippy::await_holding_refcell_ref, reason = "there is one tick at a time")]
    fn tick(&self) -> Wait {
        let interval = self.interval.clone();
        let future = Box::pin(async move { Some(interval.borrow_mut().tick().await) });
        Wait {
            future,
            end: self.next,
            was_polled: false,
            maker: None,
            began: 0,
            is_from_first_poll: self.period == 0,
        }
    }

    fn check_tick(&mut self, count: u32, model: &Model) {
        let End { scope, deadline: Some(point), .. } = self.next else { unreachable!() };
        let passed = |time: Nanos| time.saturating_sub(point).checked_div(self.period).unwrap_or(0);
        let count = Nanos::from(count);
        assert_eq!(count, 1 + passed(model.scopes[scope].now));
        self.next.frame = model.scopes[scope].frame;
        self.next.deadline = Some(point + count * self.period);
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

    pub fn begin_rivals(&mut self, id: WorkId, co: &Co, waker: &Waker) {
        self.end(id);
        self.rivals = Some(Rivals::begin(id, co, waker));
    }

    /// The first poll of a resume, which also checks `co.delta()`.
    pub fn resume(&mut self, id: WorkId, co: &Co, waker: &Waker) {
        let scope = with(|driver| driver.model.works[id].scope);
        let frame_wait = self.wait.as_ref().filter(|wait| wait.end.deadline.is_none());
        let frame_wait =
            frame_wait.map(|wait| (wait.maker == Some(id), wait.was_polled, wait.began));
        // An `until` and a `tween` may or may not count as a `next_frame`.
        let is_promised = self.each_frame.is_none();
        self.rivals.take_if(|it| it.poll(id, waker).is_ready());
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
        let end = |deadline| End { scope, frame, deadline };
        let wait = |deadline, future| Wait {
            future,
            end: end(deadline),
            was_polled: false,
            maker: Some(maker),
            began: now,
            is_from_first_poll: false,
        };
        let span = time::span();
        self.wait = Some(match (byte() % 8, &self.grid) {
            (0 | 1, _) => wait(None, boxed(co.next_frame())),
            (2 | 3, _) => {
                let sleep = co.sleep(Duration::from_nanos(span));
                wait(Some(now + span), boxed(sleep))
            }
            (4, _) => {
                let time = (now + span).saturating_sub(time::span());
                let sleep = co.sleep_until(Duration::from_nanos(time));
                wait(Some(time), boxed(sleep))
            }
            (5 | 6, Some(grid)) => grid.tick(),
            _ => {
                let (period, offset) = (Duration::from_nanos(span), time::span());
                let (first, interval) = if byte() % 2 == 0 {
                    (now + span, co.interval(period))
                } else {
                    let first = (now + time::span()).saturating_sub(offset);
                    (first, co.interval_at(Duration::from_nanos(first), period))
                };
                let interval = Rc::new(RefCell::new(interval));
                self.grid.insert(Grid { interval, period: span, next: end(Some(first)) }).tick()
            }
        });
    }

    pub fn poll(&mut self, id: WorkId, waker: &Waker) {
        self.each_frame.take_if(|it| it.poll(id, waker).is_ready());
        self.phase.take_if(|it| it.poll(id, waker).is_ready());
        let Some(wait) = &mut self.wait else { return };
        if wait.is_from_first_poll && !wait.was_polled {
            let now = with(|driver| driver.model.scopes[wait.end.scope].now);
            wait.end.deadline = wait.end.deadline.max(Some(now));
        }
        let (scope, mut waker) = (wait.end.scope, waker.clone());
        // Only a relay can tell the model of the wake from closing another scope.
        if byte() % 4 == 3 || with(|driver| driver.model.works[id].scope != scope) {
            waker = Arc::new(Relay { id, scope, waker }).into();
        }
        let poll = wait.future.as_mut().poll(&mut Context::from_waker(&waker));
        let was_polled = std::mem::replace(&mut wait.was_polled, true);
        let end = wait.end;
        with(|driver| {
            let model = &mut driver.model;
            if model.works[id].doomed {
                return;
            }
            let is_woken = was_polled && !model.is_waiting(id);
            let is_later_frame = model.scopes[end.scope].frame > end.frame;
            let now = model.scopes[end.scope].now;
            let is_over = is_woken || (is_later_frame && end.deadline <= Some(now));
            let goes_on = poll.is_pending() && was_polled && !is_woken;
            assert!(goes_on || is_over == poll.is_ready(), "{poll:?} for {end:?} at {now:?}");
            match poll {
                Poll::Pending if was_polled => {}
                Poll::Pending => model.begin_wait(id, end.scope, end.deadline),
                Poll::Ready(_) => model.end_wait(id),
            }
            if let (Poll::Ready(Some(count)), Some(grid)) = (poll, &mut self.grid) {
                grid.check_tick(count, model);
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
