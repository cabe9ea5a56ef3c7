//! A coroutine as the queue holds it, and one poll of it.

use std::cell::RefMut;
use std::panic::{self, AssertUnwindSafe};
use std::pin::Pin;
use std::task::{Context, Poll, Waker, ready};

use pin_project_lite::pin_project;

use super::Engine;
use super::jobs::{Jobs, Work};
use crate::panics::FirstPanic;
use crate::tables::Id;
use crate::task::Promise;

pub(super) struct Coroutine {
    pub(super) body: Pin<Box<dyn Body>>,
    pub(super) waker: Waker,
}

pub(super) trait Body {
    fn resume(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<()>;
    /// Makes its `Task` give `Panicked`.
    fn blame(&self);
}

pin_project! {
    /// The closure and its future share their memory, so captures are stored once.
    #[project = StageRef]
    #[project_replace = StageOwned]
    enum Stage<S, Fut> {
        New { start: S },
        Started { #[pin] future: Fut },
        Empty,
    }
}

pin_project! {
    pub(super) struct Staged<S, Fut: Future> {
        #[pin]
        stage: Stage<S, Fut>,
        // Dropped last, so a waiter finds the coroutine's state gone.
        promise: Promise<Fut::Output>,
    }
}

impl<S, Fut: Future> Staged<S, Fut> {
    pub(super) fn new(start: S, promise: Promise<Fut::Output>) -> Self {
        Self { stage: Stage::New { start }, promise }
    }
}

impl<S: FnOnce() -> Fut, Fut: Future> Body for Staged<S, Fut> {
    fn resume(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<()> {
        let mut this = self.project();
        loop {
            if let StageRef::Started { future } = this.stage.as_mut().project() {
                this.promise.fulfil(ready!(future.poll(context)));
                return Poll::Ready(());
            }
            let StageOwned::New { start } = this.stage.as_mut().project_replace(Stage::Empty)
            else {
                unreachable!("a coroutine that panicked is not resumed");
            };
            this.stage.set(Stage::Started { future: start() });
        }
    }

    fn blame(&self) {
        self.promise.blame();
    }
}

impl<C: ?Sized> Engine<C> {
    /// Polls a coroutine that was taken from its job, and puts it back or drops it.
    #[inline]
    pub(super) fn resume(&self, id: Id, mut coroutine: Coroutine, context: &mut C) {
        let Coroutine { body, waker } = &mut coroutine;
        self.clock.begin_poll(id, waker);
        let polled = panic::catch_unwind(AssertUnwindSafe(|| {
            self.context.lend(context, || body.as_mut().resume(&mut Context::from_waker(waker)))
        }));
        self.clock.end_poll();

        let mut jobs = self.jobs.borrow_mut();
        let job = &mut jobs.all[id.index];
        let goes_on = matches!(polled, Ok(Poll::Pending)) && !job.is_doomed();
        if let Work::Coroutine(slot, _) = &mut job.work {
            *slot = Some(coroutine);
        }
        if !goes_on {
            self.finish(jobs, id, polled);
        }
    }

    #[inline(never)]
    fn finish(&self, jobs: RefMut<'_, Jobs<C>>, id: Id, polled: std::thread::Result<Poll<()>>) {
        if let (Err(_), Work::Coroutine(Some(coroutine), _)) = (&polled, &jobs.all[id.index].work) {
            coroutine.body.blame();
        }
        drop(jobs);
        let mut panic = FirstPanic::default();
        panic.catch(|| polled.map_err(panic::resume_unwind));
        self.drop_job(id.index, &mut panic);
        panic.resume();
    }
}
