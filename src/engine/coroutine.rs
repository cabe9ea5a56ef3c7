//! A coroutine as the queue holds it, and one poll of it.

use std::any::Any;
use std::cell::{Cell, RefCell};
use std::panic::{self, AssertUnwindSafe};
use std::pin::Pin;
use std::ptr;
use std::rc::Rc;
use std::task::{Context, Poll, Waker, ready};

use pin_project_lite::pin_project;

use super::job::Status;
use super::{Clock, Engine};
use crate::panics::FirstPanic;
use crate::raw::{Owner, prefetch};
use crate::task::Promise;

/// All that resuming a coroutine needs, so that it never has to look its job up.
///
/// It may outlive the job, in a `Co` or a wait, but its body does not.
pub(crate) struct Coroutine {
    pub(super) status: Cell<Status>,
    /// How many `NextFrame`s it awaits directly, and the frame they were made in. Counting is all
    /// they do. The coroutine joins the frame waiters when it suspends.
    frame_waits: Cell<u32>,
    frame_waits_since: Cell<u64>,
    /// Its place among the frame waiters, if it is one.
    pub(super) frame_slot: Cell<usize>,
    /// Borrowed exactly while it is polled. Nothing else borrows it without checking for that.
    pub(super) body: RefCell<Option<Pin<Box<dyn Body>>>>,
    /// For prefetching. A reference to the body would invalidate the borrows inside its future.
    body_address: Cell<*const u8>,
    waker: Waker,
    pub(crate) clock: Rc<Clock>,
    pub(crate) scope: Owner,
    pub(super) job: u32,
}

impl Coroutine {
    pub(super) fn new(scope: Owner, job: u32, waker: Waker, clock: Rc<Clock>) -> Rc<Self> {
        let (status, body) = (Cell::new(Status::Suspended), RefCell::new(None));
        Rc::new(Self {
            status,
            frame_waits: Cell::new(0),
            frame_waits_since: Cell::new(0),
            frame_slot: Cell::new(0),
            scope,
            job,
            body,
            body_address: Cell::new(ptr::null()),
            waker,
            clock,
        })
    }

    #[inline]
    pub(super) fn prefetch(&self) {
        prefetch(self, 2);
    }

    #[inline]
    pub(super) fn prefetch_body(&self) {
        prefetch(self.body_address.get(), 3);
    }

    pub(super) fn set_body(&self, body: Box<dyn Body>) {
        self.body_address.set(ptr::from_ref(&*body).cast());
        self.body.replace(Some(Box::into_pin(body)));
    }

    #[inline]
    pub(crate) fn is_being_polled(&self) -> bool {
        self.body.try_borrow_mut().is_err()
    }

    /// Counts a `NextFrame` that was made in this frame, which is `frame`.
    #[inline]
    pub(crate) fn add_frame_wait(&self, frame: u64) {
        self.frame_waits.set(self.frame_waits_in(frame) + 1);
        self.frame_waits_since.set(frame);
    }

    pub(crate) fn remove_frame_wait(&self, frame: u64) {
        if self.frame_waits_in(frame) > 0 {
            self.frame_waits.set(self.frame_waits.get() - 1);
        }
    }

    #[inline]
    fn frame_waits_in(&self, frame: u64) -> u32 {
        if self.frame_waits_since.get() == frame { self.frame_waits.get() } else { 0 }
    }

    /// Whether `waker` is the one it is being polled with, rather than a combinator's.
    #[inline]
    pub(crate) fn is_polled_with(&self, waker: &Waker) -> bool {
        self.is_being_polled() && self.waker.data() == waker.data()
    }
}

pub(super) trait Body {
    fn resume(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<()>;
    /// Makes its `Task` give `Panicked`.
    fn blame(self: Pin<&mut Self>);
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

impl<S: FnOnce() -> Fut, Fut> Stage<S, Fut> {
    #[cold]
    fn start(mut self: Pin<&mut Self>) {
        if let StageOwned::New { start } = self.as_mut().project_replace(Self::Empty) {
            self.set(Self::Started { future: start() });
        }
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
        if !matches!(this.stage.as_mut().project(), StageRef::Started { .. }) {
            this.stage.as_mut().start();
        }
        if let StageRef::Started { future } = this.stage.project() {
            this.promise.fulfil(ready!(future.poll(context)));
        }
        Poll::Ready(())
    }

    fn blame(self: Pin<&mut Self>) {
        self.project().promise.blame();
    }
}

impl<C: ?Sized> Engine<C> {
    /// Polls a coroutine that has left the line, and drops it if it is over.
    /// True if it must now join the frame waiters.
    #[inline]
    pub(super) fn resume(&self, coroutine: &Coroutine, frame: u64) -> bool {
        coroutine.status.set(Status::Suspended);
        self.lane.running.set(coroutine.scope);
        let polled = panic::catch_unwind(AssertUnwindSafe(|| {
            let mut body = coroutine.body.borrow_mut();
            let body = body.as_mut().expect("a ready coroutine has its body");
            body.as_mut().resume(&mut Context::from_waker(&coroutine.waker))
        }));
        match polled {
            Ok(Poll::Pending) if coroutine.status.get() == Status::Suspended => {
                if coroutine.frame_waits_in(frame) > 0 {
                    coroutine.status.set(Status::NextFrame);
                    return true;
                }
            }
            // It was woken meanwhile.
            Ok(Poll::Pending) if coroutine.status.get() == Status::Ready => {}
            Ok(_) => self.finish(coroutine, None),
            Err(payload) => self.finish(coroutine, Some(payload)),
        }
        false
    }

    #[cold]
    fn finish(&self, coroutine: &Coroutine, payload: Option<Box<dyn Any + Send>>) {
        if let (Some(_), Some(body)) = (&payload, &mut *coroutine.body.borrow_mut()) {
            body.as_mut().blame();
        }
        let mut panic = FirstPanic::default();
        self.drop_job(coroutine.job, &mut panic);
        match payload {
            Some(payload) => panic.resume_instead(payload),
            None => panic.resume(),
        }
    }
}
