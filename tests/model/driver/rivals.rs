//! Makes two sleeps that one coroutine races or joins, and checks that each ends in its own turn.

use std::pin::Pin;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use callqueue::Co;

use super::model::{Sleep, WorkId};
use super::{one_of, time, with};

pub struct Rivals {
    /// Those that have not ended.
    sleeps: Vec<(Sleep, callqueue::Sleep)>,
    is_race: bool,
}

impl Rivals {
    pub fn new(id: WorkId, co: &Co) -> Self {
        let sleeps = [time::span(), time::span()].map(|span| {
            let sleep = with(|driver| driver.model.sleep(driver.model.works[id].scope, span));
            (sleep, co.sleep(Duration::from_nanos(span)))
        });
        Self { sleeps: sleeps.into(), is_race: one_of([true, false]) }
    }

    pub fn poll(&mut self, id: WorkId, waker: &Waker) -> Poll<()> {
        self.sleeps.retain_mut(|(sleep, real)| {
            let poll = Pin::new(real).poll(&mut Context::from_waker(waker));
            with(|driver| driver.model.check_sleep(id, sleep, true, poll.is_ready()));
            poll.is_pending()
        });
        if self.sleeps.len() > usize::from(self.is_race) {
            return Poll::Pending;
        }
        with(|driver| driver.model.end_wait(id));
        Poll::Ready(())
    }
}
