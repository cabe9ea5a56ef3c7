//! The user's part of a coroutine: a closure at first, and then the future that it made.
//!
//! Both may be large, and a debug build gives each move of them its own room on the stack. So the
//! steps that move them are few, and lie in functions of their own.

use std::any::Any;
use std::pin::Pin;
use std::task::{Context, Poll};

use pin_project_lite::pin_project;

use super::notes::{Note, Notes};
use crate::base::streak::Resume;
use crate::raw::EmptyBox;
use crate::values::{Outcome, VisitError};

/// What a coroutine's block holds: its closure, then its future, and at last its output.
pub(crate) trait Body {
    /// Gives the output as another body. It is not called on that.
    fn resume(self: Pin<&mut Self>, context: &mut Context<'_>, notes: &Notes) -> Poll<BoxedBody>;
    /// What it holds from the allocator, with the room for its output. This takes a pin, as a
    /// shared reference would invalidate the borrows inside a suspended future.
    fn heap_bytes(self: Pin<&mut Self>) -> usize;
    /// `None` unless it is an output. That is an [`Output<T>`].
    fn into_output(self: Pin<Box<Self>>) -> Option<Box<dyn Any>> {
        None
    }
    /// Visits nothing unless it is an output.
    fn each_error(&self, _visit: VisitError<'_>) {}
}

pub(crate) type BoxedBody = Pin<Box<dyn Body>>;

pub(crate) struct Output<T>(pub(crate) T);

impl<T> Unpin for Output<T> {}

impl<T: Outcome> Body for Output<T> {
    fn resume(self: Pin<&mut Self>, _: &mut Context<'_>, _: &Notes) -> Poll<BoxedBody> {
        unreachable!("a coroutine that has ended is not resumed")
    }

    fn heap_bytes(self: Pin<&mut Self>) -> usize {
        size_of::<T>()
    }

    fn into_output(self: Pin<Box<Self>>) -> Option<Box<dyn Any>> {
        Some(Pin::<Box<Self>>::into_inner(self))
    }

    fn each_error(&self, visit: VisitError<'_>) {
        self.0.each_error(visit);
    }
}

/// The room for an output, which is taken at the start, so that ending needs no memory.
pub(crate) trait OutputRoom<T>: Sized + 'static {
    fn new() -> Option<Self>;
    fn fill(&mut self, output: T) -> Box<Output<T>>;
}

pub(crate) type BoxRoom<T> = Option<EmptyBox<Output<T>>>;

impl<T: 'static> OutputRoom<T> for BoxRoom<T> {
    fn new() -> Option<Self> {
        EmptyBox::new().map(Some)
    }

    fn fill(&mut self, output: T) -> Box<Output<T>> {
        self.take().expect("a body ends once").fill(Output(output))
    }
}

/// For an output of no size, which spares most coroutines a word.
impl<T> OutputRoom<T> for () {
    fn new() -> Option<Self> {
        Some(())
    }

    fn fill(&mut self, output: T) -> Box<Output<T>> {
        Box::new(Output(output))
    }
}

pin_project! {
    /// The closure and its future share their memory, so captures are stored once.
    #[project = StageRef]
    enum Stage<A, S, Fut, R> {
        New { start: Option<S>, rest: Option<(A, R)> },
        Started { #[pin] future: Fut, room: R },
    }
}

/// The memory for a body.
pub(crate) struct BodyMemory<A, S, Fut, R>(EmptyBox<Stage<A, S, Fut, R>>, R);

impl<
    A: 'static,
    S: FnOnce(A) -> Fut + 'static,
    Fut: Future<Output: Outcome> + 'static,
    R: OutputRoom<Fut::Output>,
> BodyMemory<A, S, Fut, R>
{
    pub(crate) const HEAP_BYTES: usize =
        size_of::<Stage<A, S, Fut, R>>() + size_of::<Fut::Output>();

    #[inline]
    pub(crate) fn new() -> Option<Self> {
        Some(Self(EmptyBox::new()?, R::new()?))
    }

    #[inline(always)]
    pub(crate) fn fill(self, start: &mut Option<S>, argument: A) -> Box<dyn Body> {
        self.0.fill(Stage::New { start: start.take(), rest: Some((argument, self.1)) })
    }
}

const BEGINS_ONCE: &str = "a body that panicked is not resumed";

impl<A, S: FnOnce(A) -> Fut, Fut, R> Stage<A, S, Fut, R> {
    #[inline(never)]
    fn start(mut self: Pin<&mut Self>) {
        if let StageRef::New { start, rest } = self.as_mut().project() {
            let (argument, room) = rest.take().expect(BEGINS_ONCE);
            let future = make_future(start, argument);
            self.begin(future, room);
        }
    }

    #[inline]
    fn begin(mut self: Pin<&mut Self>, future: Fut, room: R) {
        self.set(Self::Started { future, room });
    }
}

#[inline]
fn make_future<A, Fut>(start: &mut Option<impl FnOnce(A) -> Fut>, argument: A) -> Fut {
    start.take().expect(BEGINS_ONCE)(argument)
}

impl<
    A: 'static,
    S: FnOnce(A) -> Fut + 'static,
    Fut: Future<Output: Outcome> + 'static,
    R: OutputRoom<Fut::Output>,
> Body for Stage<A, S, Fut, R>
{
    fn resume(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        notes: &Notes,
    ) -> Poll<BoxedBody> {
        let _resume = Resume::begin();
        loop {
            let StageRef::Started { future, room } = self.as_mut().project() else {
                notes.add(Note::HasStarted);
                self.as_mut().start();
                continue;
            };
            return match future.poll(context) {
                Poll::Ready(value) => Poll::Ready(Box::into_pin(room.fill(value))),
                Poll::Pending => Poll::Pending,
            };
        }
    }

    fn heap_bytes(self: Pin<&mut Self>) -> usize {
        BodyMemory::<A, S, Fut, R>::HEAP_BYTES
    }
}
