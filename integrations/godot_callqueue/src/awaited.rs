//! The tasks that GDScript awaits.
//!
//! They are polled here and not by coroutines, so that a full queue cannot leave a script hanging.

use std::cell::RefCell;
use std::collections::{BTreeMap, VecDeque};
use std::future::poll_fn;
use std::pin::Pin;
use std::rc::Rc;
use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker};

use callqueue::{Task, WaitError};
use godot::prelude::*;

use crate::awaitable::Awaitable;
use crate::log;
use crate::receipt::{Receipt, TaskScript};

pub(crate) struct Awaited {
    /// By the id of their receipt.
    waiting: RefCell<BTreeMap<InstanceId, Waiting>>,
    woken: RefCell<VecDeque<InstanceId>>,
    on_woken: fn(InstanceId),
    script: TaskScript,
}

struct Waiting {
    receipt: Receipt,
    result: Pin<Box<dyn Future<Output = Variant>>>,
    waker: Waker,
}

impl Waiting {
    fn poll(&mut self) -> Poll<Variant> {
        let poll = || self.result.as_mut().poll(&mut Context::from_waker(&self.waker));
        log::catch_panic("passing a task's value to GDScript", poll)
            .unwrap_or(Poll::Ready(Variant::nil()))
    }
}

/// A task ends on the main thread, so that is where this is woken.
struct TaskWaker(InstanceId, fn(InstanceId));

impl Wake for TaskWaker {
    fn wake(self: Arc<Self>) {
        self.1(self.0);
    }
}

impl Awaited {
    pub(crate) fn new(on_woken: fn(InstanceId)) -> Self {
        let (waiting, woken, script) = Default::default();
        Self { waiting, woken, on_woken, script }
    }

    pub(crate) fn add_as_signal<T: Awaitable>(&self, task: Task<T>) -> Signal {
        let receipt = Receipt::plain();
        let signal = receipt.signal();
        self.add(receipt, T::report_error(task));
        signal
    }

    pub(crate) fn add_as_object<T: Awaitable>(&self, task: Task<T>) -> Gd<RefCounted> {
        let task = Rc::new(RefCell::new(T::report_error(task)));
        let (to_cancel, to_ask) = (task.clone(), task.clone());
        let receipt = self.script.receipt();
        receipt.link(move || to_cancel.borrow().cancel(), move || to_ask.borrow().is_finished());
        let object = receipt.object();
        self.add(receipt, poll_fn(move |context| Pin::new(&mut *task.borrow_mut()).poll(context)));
        object
    }

    fn add<T: Awaitable>(
        &self,
        receipt: Receipt,
        task: impl Future<Output = Result<T, WaitError>> + 'static,
    ) {
        let id = receipt.id();
        let result = Box::pin(async { task.await.map(T::into_variant).unwrap_or_default() });
        let waker = Arc::new(TaskWaker(id, self.on_woken)).into();
        self.waiting.borrow_mut().insert(id, Waiting { receipt, result, waker });
        (self.on_woken)(id);
    }

    pub(crate) fn note_woken(&self, id: InstanceId) {
        self.woken.borrow_mut().push_back(id);
    }

    /// Resumes the scripts whose tasks have ended. What those await next waits for another flush.
    pub(crate) fn emit_ended(&self) {
        for id in self.woken.take() {
            let Some(mut waiting) = self.waiting.borrow_mut().remove(&id) else { continue };
            match waiting.poll() {
                Poll::Ready(value) => waiting.receipt.give(value),
                Poll::Pending => _ = self.waiting.borrow_mut().insert(id, waiting),
            }
        }
    }

    /// Resumes every script, once the library has been loaded again.
    pub(crate) fn emit_all_later(&self) {
        for mut waiting in self.waiting.take().into_values() {
            let value =
                if let Poll::Ready(value) = waiting.poll() { value } else { Variant::nil() };
            waiting.receipt.give_later(value);
        }
    }

    /// Resumes no script. At quit, one would find its nodes gone and the queue closed.
    pub(crate) fn abandon_all(&self) {
        for waiting in self.waiting.take().into_values() {
            waiting.receipt.unlink();
            log::catch_panic("dropping a task's value", || drop(waiting));
        }
    }
}
