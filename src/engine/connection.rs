//! Connects a handler to a signal.
//!
//! An emit pushes a plain call that points to the handler. The connection's coroutine only stands
//! for it, so that it is named, counted and cancelled like any other, and dropping it disconnects.

use std::cell::{Cell, RefCell};
use std::pin::Pin;
use std::rc::{Rc, Weak};
use std::task::{Context, Poll};

use super::state::{Engine, Kind};
use super::task::TaskHandle;
use crate::base::FirstPanic;
use crate::coroutines::{Body, BoxedBody, Coroutine, Note, Notes, Output};
use crate::raw::{EmptyBox, Named, Origin, Owner, Shared};
use crate::scopes::{ScopeState, TaskWork};
use crate::signals::{Audience, Membership, Receiver};
use crate::values::{Key, PushError};

/// Shared by the signal, the coroutine and the queued calls.
struct Connection<C: ?Sized + 'static, F> {
    this: Weak<Self>,
    engine: Rc<Engine<C>>,
    /// `None` for the queue itself.
    scope: Option<Shared<ScopeState>>,
    coroutine: Shared<Coroutine>,
    /// Borrowed while it runs, and `None` once it is disconnected.
    handler: RefCell<Option<Box<F>>>,
    /// Its calls that have yet to return. Only a cancel drops one, and that ends the coroutine too.
    calls: Cell<usize>,
    has_signal: Cell<bool>,
}

impl<C: ?Sized, F> Connection<C, F> {
    #[inline]
    fn run<T>(&self, context: &mut C, value: T)
    where
        F: FnMut(&mut C, T),
    {
        let mut panic = FirstPanic::default();
        if let (true, Some(handler)) = (self.coroutine.is_live(), &mut *self.handler.borrow_mut()) {
            panic.catch(|| handler(context, value));
        }
        self.calls.set(self.calls.get() - 1);
        if !self.coroutine.is_live() {
            panic.catch(|| self.drop_handler());
        } else if self.is_over() {
            panic.catch(|| self.wake());
        }
        panic.resume_always();
    }

    /// Leaves a handler that is running to `run`.
    fn drop_handler(&self) {
        let handler = self.handler.try_borrow_mut().map(|mut handler| handler.take());
        drop(handler);
    }

    fn is_over(&self) -> bool {
        !self.has_signal.get() && self.calls.get() == 0
    }

    /// It has only to finish, which no pause holds up.
    fn wake(&self) {
        self.coroutine.ignore_pauses();
        self.coroutine.wake_handle().waker().wake_by_ref();
    }
}

impl<C: ?Sized, T: 'static, F: FnMut(&mut C, T) + 'static> Receiver<T> for Connection<C, F> {
    fn receive(&self, value: T) -> Result<(), PushError> {
        let (true, Some(this)) = (self.coroutine.is_live(), self.this.upgrade()) else {
            return Ok(());
        };
        // The wake hook may panic once the call is queued, so it is counted first.
        self.calls.set(self.calls.get() + 1);
        let call = move |context: &mut C| this.run(context, value);
        let call = Named { name: self.coroutine.name().clone(), call };
        // The place of the emit might lie in a library that is unloaded before the call runs.
        let origin = self.coroutine.origin.get();
        self.engine.push(self.scope.as_deref(), call, origin, |refusal, _call| {
            self.calls.set(self.calls.get() - 1);
            refusal
        })
    }

    fn end(&self) {
        self.has_signal.set(false);
        if self.is_over() {
            self.wake();
        }
    }
}

/// The body of a connection's coroutine.
struct Connected<C: ?Sized + 'static, T, F> {
    seat: Option<Membership<T>>,
    connection: Rc<Connection<C, F>>,
}

impl<C: ?Sized, T, F> Connected<C, T, F> {
    /// About what a member takes of the audience's tree, whose nodes may be half full.
    const SEAT_BYTES: usize = 56;
    const HEAP_BYTES: usize = size_of::<Self>()
        + size_of::<([usize; 2], Connection<C, F>)>()
        + size_of::<F>()
        + Self::SEAT_BYTES;
}

impl<C: ?Sized, T, F> Body for Connected<C, T, F> {
    fn resume(self: Pin<&mut Self>, _: &mut Context<'_>, notes: &Notes) -> Poll<BoxedBody> {
        notes.add(Note::HasStarted);
        if self.connection.is_over() { Poll::Ready(Box::pin(Output(()))) } else { Poll::Pending }
    }

    fn heap_bytes(self: Pin<&mut Self>) -> usize {
        Self::HEAP_BYTES
    }
}

impl<C: ?Sized, T, F> Drop for Connected<C, T, F> {
    fn drop(&mut self) {
        // It leaves first, as the handler's destructor may look at the signal.
        self.seat = None;
        self.connection.drop_handler();
    }
}

impl<C: ?Sized> Engine<C> {
    pub(crate) fn connect<T: 'static, F: FnMut(&mut C, T) + 'static>(
        self: &Rc<Self>,
        scope: &Shared<ScopeState>,
        (name, origin): (&Key, Origin),
        replaces: bool,
        audience: &Rc<Audience<T>>,
        handler: &mut Option<F>,
    ) -> Result<TaskHandle, PushError> {
        let heap_bytes = name.heap_bytes() + Connected::<C, T, F>::HEAP_BYTES;
        let memory = self.admit(scope, Some(Kind::Coroutine), heap_bytes, EmptyBox::new)?;
        let coroutine = self.add_coroutine(scope, name);
        coroutine.origin.set(origin);
        let connection = Rc::new_cyclic(|this| Connection {
            this: this.clone(),
            engine: self.clone(),
            scope: (scope.owner != Owner::ROOT).then(|| scope.clone()),
            coroutine: coroutine.clone(),
            handler: RefCell::new(Some(
                memory.fill(handler.take().expect("it is handed down once")),
            )),
            calls: Cell::new(0),
            has_signal: Cell::new(true),
        });
        let seat = Some(audience.join(connection.clone()));
        coroutine.set_body(Box::new(Connected { seat, connection }));
        self.announce(&coroutine, scope, replaces);
        Ok(TaskHandle::new(scope, TaskWork::Coroutine(coroutine), None))
    }
}
