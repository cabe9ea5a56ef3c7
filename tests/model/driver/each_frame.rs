//! Makes a coroutine's `until` and `tween`, and checks each poll of them.

use std::cell::Cell;
use std::pin::Pin;
use std::rc::Rc;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use callqueue::Co;

use super::model::{Nanos, Sleep, WorkId};
use super::{Driver, byte, time, with};

enum Goal {
    /// It holds at the test that brings this to zero.
    Until {
        tests_left: u8,
    },
    Tween {
        start: Nanos,
        length: Nanos,
        end: Sleep,
    },
}

pub struct EachFrame {
    future: Pin<Box<dyn Future<Output = ()>>>,
    goal: Goal,
    /// What its closure was given in this poll. That of an `until` gives zero.
    share: Rc<Cell<Option<f32>>>,
    last_frame: Option<usize>,
}

impl EachFrame {
    pub fn new(id: WorkId, co: &Co) -> Self {
        let share = Rc::new(Cell::new(None));
        let given = share.clone();
        let note = move |share| assert_eq!(given.replace(Some(share)), None, "it ran twice");
        let (future, goal): (Pin<Box<dyn Future<Output = ()>>>, _) = if byte() % 2 == 0 {
            let mut tests_left = byte() % 4 + 1;
            let goal = Goal::Until { tests_left };
            let test = move |(): &mut ()| {
                note(0.0);
                tests_left -= 1;
                tests_left == 0
            };
            (Box::pin(co.until(test)), goal)
        } else {
            let length = time::span();
            let goal = with(|Driver { model, .. }| {
                let scope = model.works[id].scope;
                Goal::Tween { start: model.origin(scope), length, end: model.sleep(scope, length) }
            });
            let tween = co.tween(Duration::from_nanos(length), move |(), share| note(share));
            (Box::pin(tween), goal)
        };
        Self { future, goal, share, last_frame: None }
    }

    pub fn poll(&mut self, id: WorkId, waker: &Waker) -> Poll<()> {
        let poll = self.future.as_mut().poll(&mut Context::from_waker(waker));
        let share = self.share.take();
        with(|driver| {
            let model = &mut driver.model;
            if model.works[id].doomed {
                return;
            }
            let scope = model.works[id].scope;
            let (now, frame) = (model.scopes[scope].now, model.scopes[scope].frame);
            let is_new_frame = self.last_frame.replace(frame) != Some(frame);
            match &mut self.goal {
                Goal::Until { tests_left } => {
                    *tests_left -= 1;
                    assert_eq!((share, poll.is_ready()), (Some(0.0), *tests_left == 0));
                    model.saw("an until's test");
                }
                Goal::Tween { length: 0, .. } => assert!(poll.is_ready() && share == Some(1.0)),
                Goal::Tween { start, length, end } => {
                    model.check_sleep(id, end, true, poll.is_ready());
                    let passed = (now - *start) as f32 / *length as f32;
                    let is_right = match poll {
                        Poll::Ready(()) => share == Some(1.0),
                        _ if !is_new_frame || now >= end.deadline => share.is_none(),
                        _ => share.is_some_and(|it| it < 1.0 && (it - passed).abs() < 1e-6),
                    };
                    assert!(is_right, "{poll:?} with {share:?}, when {passed} has passed");
                    model.saw("a tween's step");
                }
            }
            match poll {
                Poll::Ready(()) => model.end_wait(id),
                Poll::Pending => model.await_frame(id, scope),
            }
        });
        poll
    }
}
