//! The user's part of a coroutine: a closure at first, and then the future that it made.
//!
//! Both may be large, and a debug build gives each move of them its own room on the stack. So the
//! steps that move them are few, and lie in functions of their own.

use std::any::Any;
use std::pin::Pin;
use std::task::{Context, Poll};

use pin_project_lite::pin_project;

use crate::raw::EmptyBox;

pub(crate) trait Body {
    fn resume(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Box<dyn Any>>;
    /// What it holds from the allocator, with the room for its output. This takes a pin, as a
    /// shared reference would invalidate the borrows inside a suspended future.
    fn heap_bytes(self: Pin<&mut Self>) -> usize;
}

pin_project! {
    /// The closure and its future share their memory, so captures are stored once.
    #[project = StageRef]
    enum Stage<A, S, Fut: Future> {
        New { start: Option<S>, rest: Option<(A, EmptyBox<Fut::Output>)> },
        Started { #[pin] future: Fut, output: Option<EmptyBox<Fut::Output>> },
    }
}

/// The memory for a body. That for its output is taken now too, so that ending needs none.
pub(crate) struct BodyMemory<A, S, Fut: Future>(EmptyBox<Stage<A, S, Fut>>, EmptyBox<Fut::Output>);

impl<A: 'static, S: FnOnce(A) -> Fut + 'static, Fut: Future + 'static> BodyMemory<A, S, Fut> {
    pub(crate) const HEAP_BYTES: usize = size_of::<Stage<A, S, Fut>>() + size_of::<Fut::Output>();

    #[inline]
    pub(crate) fn new() -> Option<Self> {
        Some(Self(EmptyBox::new()?, EmptyBox::new()?))
    }

    #[inline]
    pub(crate) fn fill(self, start: S, argument: A) -> Box<dyn Body> {
        self.0.fill(Stage::New { start: Some(start), rest: Some((argument, self.1)) })
    }
}

const BEGINS_ONCE: &str = "a body that panicked is not resumed";

impl<A, S: FnOnce(A) -> Fut, Fut: Future> Stage<A, S, Fut> {
    #[inline(never)]
    fn start(mut self: Pin<&mut Self>) {
        if let StageRef::New { start, rest } = self.as_mut().project() {
            let (argument, output) = rest.take().expect(BEGINS_ONCE);
            let future = make_future(start, argument);
            self.begin(future, output);
        }
    }

    #[inline]
    fn begin(mut self: Pin<&mut Self>, future: Fut, output: EmptyBox<Fut::Output>) {
        self.set(Self::Started { future, output: Some(output) });
    }
}

#[inline]
fn make_future<A, Fut>(start: &mut Option<impl FnOnce(A) -> Fut>, argument: A) -> Fut {
    start.take().expect(BEGINS_ONCE)(argument)
}

impl<A: 'static, S: FnOnce(A) -> Fut + 'static, Fut: Future + 'static> Body for Stage<A, S, Fut> {
    fn resume(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Box<dyn Any>> {
        loop {
            let StageRef::Started { future, output } = self.as_mut().project() else {
                self.as_mut().start();
                continue;
            };
            return match future.poll(context) {
                Poll::Ready(value) => {
                    Poll::Ready(output.take().expect("a body ends once").fill(value))
                }
                Poll::Pending => Poll::Pending,
            };
        }
    }

    fn heap_bytes(self: Pin<&mut Self>) -> usize {
        BodyMemory::<A, S, Fut>::HEAP_BYTES
    }
}
