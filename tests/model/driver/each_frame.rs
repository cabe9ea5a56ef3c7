//! Makes a coroutine's `until` and `tween`, and checks each poll of them.

use std::cell::Cell;
use std::pin::Pin;
use std::rc::Rc;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use callqueue::Co;

use super::model::{Nanos, WorkId};
use super::{byte, time, with};

enum Goal {
    /// It holds at the test that brings this to zero.
    Until {
        tests_left: u8,
    },
    Tween {
        start: Nanos,
        length: Nanos,
        made_in: usize,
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
            let scope = with(|driver| driver.model.scopes[driver.model.works[id].scope].clone());
            let tween = co.tween(Duration::from_nanos(length), move |(), share| note(share));
            (Box::pin(tween), Goal::Tween { start: scope.now, length, made_in: scope.frame })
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
            assert_eq!(share.is_some(), self.last_frame.replace(frame) != Some(frame));
            let Some(share) = share else { return assert!(poll.is_pending()) };
            match &mut self.goal {
                Goal::Until { tests_left } => {
                    *tests_left -= 1;
                    assert_eq!(poll.is_ready(), *tests_left == 0);
                    model.saw("an until's test");
                }
                &mut Goal::Tween { start, length, made_in } => {
                    let ends = length == 0 || (frame > made_in && start + length <= now);
                    assert_eq!(poll.is_ready(), ends, "at {now:?}");
                    let passed = (now - start) as f32 / length as f32;
                    let is_right = match poll {
                        Poll::Ready(()) => share == 1.0,
                        Poll::Pending => share < 1.0 && (share - passed).abs() < 1e-6,
                    };
                    assert!(is_right, "{poll:?} with {share}, when {passed} has passed");
                    model.saw("a tween's step");
                }
            }
            model.end_wait(id);
            if poll.is_pending() {
                model.begin_wait(id, scope, None);
            }
        });
        poll
    }
}
