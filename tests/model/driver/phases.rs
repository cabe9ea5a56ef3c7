//! Makes a coroutine's wait for a phase, and checks each poll of it.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker};
use std::time::Duration;

use callqueue::{Co, NextPhase};

use super::model::{PHASES, WorkId};
use super::{byte, with};

pub struct PhaseWait {
    future: NextPhase,
    name: usize,
    /// How many flushes of it had begun at the first poll.
    since: Option<usize>,
}

/// Stands for a combinator that polls with a waker of its own.
struct Relay(Waker);

impl Wake for Relay {
    fn wake(self: Arc<Self>) {
        self.0.wake_by_ref();
    }
}

impl PhaseWait {
    pub fn new(co: &Co) -> Self {
        let name = usize::from(byte()) % PHASES;
        Self { future: co.phase(name), name, since: None }
    }

    pub fn poll(&mut self, id: WorkId, waker: &Waker) -> Poll<()> {
        let is_direct = byte() % 4 < 3;
        let waker = if is_direct { waker.clone() } else { Arc::new(Relay(waker.clone())).into() };
        let poll = Pin::new(&mut self.future).poll(&mut Context::from_waker(&waker));
        with(|driver| {
            let (model, name) = (&mut driver.model, self.name);
            let since = *self.since.get_or_insert(model.phases.begun[name]);
            if model.works[id].doomed {
                return;
            }
            let expected = model.phase_step(id, name, since).map(Duration::from_nanos);
            // A coroutine that has paused itself goes on until it suspends, which may be here.
            let is_paused = model.scopes.is_paused(model.works[id].scope);
            match poll {
                Poll::Ready(step) => assert_eq!(Some(step), expected),
                Poll::Pending => assert!(expected.is_none() || is_paused, "it missed its phase"),
            }
            if poll.is_ready() {
                model.end_wait(id);
                model.saw("a phase");
            } else {
                model.await_phase(id, name, since);
            }
        });
        poll.map(drop)
    }
}
