//! Makes two sleeps that one coroutine races or joins, and checks that the earlier deadline wins.

use std::pin::Pin;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use callqueue::{Co, Sleep};

use super::model::{Nanos, WorkId};
use super::{one_of, time, with};

pub struct Rivals {
    /// Those that have not ended, with their deadlines.
    sleeps: Vec<(Nanos, Sleep)>,
    is_race: bool,
}

impl Rivals {
    /// Both have had their first poll.
    pub fn begin(id: WorkId, co: &Co, waker: &Waker) -> Self {
        let sleeps = [time::span(), time::span()].map(|span| {
            let mut sleep = co.sleep(Duration::from_nanos(span));
            assert!(Pin::new(&mut sleep).poll(&mut Context::from_waker(waker)).is_pending());
            with(|driver| {
                let scope = driver.model.works[id].scope;
                let deadline = driver.model.scopes[scope].now + span;
                driver.model.begin_wait(id, scope, Some(deadline));
                (deadline, sleep)
            })
        });
        Self { sleeps: sleeps.into(), is_race: one_of([true, false]) }
    }

    /// Call it once in a resume.
    pub fn poll(&mut self, id: WorkId, waker: &Waker) -> Poll<()> {
        let mut ended = Vec::new();
        self.sleeps.retain_mut(|(deadline, sleep)| {
            let poll = Pin::new(sleep).poll(&mut Context::from_waker(waker));
            ended.extend(poll.is_ready().then_some(*deadline));
            poll.is_pending()
        });
        let is_over = self.sleeps.is_empty() || (self.is_race && !ended.is_empty());
        with(|driver| {
            if !driver.model.works[id].doomed {
                driver.model.end_sleeps(id, &ended);
            }
            is_over.then(|| driver.model.end_wait(id));
        });
        if is_over { Poll::Ready(()) } else { Poll::Pending }
    }
}
