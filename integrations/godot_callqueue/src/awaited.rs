//! The tasks that GDScript awaits.
//!
//! They are polled here and not by coroutines, so that a full queue cannot leave a script hanging.

use std::cell::RefCell;
use std::collections::{BTreeMap, VecDeque};
use std::fmt::Display;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker};

use callqueue::Task;
use godot::prelude::*;

use crate::log;

const SIGNAL: &str = "completed";

/// A result that [`awaitable`](crate::awaitable) can pass to GDScript: `()`, a primitive, a `String`,
/// or an `Option` or `Result` of any `ToGodot`. Return one of Godot's own types in `Some` or `Ok`.
pub trait Awaitable: Sized + 'static {
    /// What the script's `await` gives.
    fn into_variant(self) -> Variant;

    /// Has the task's error logged, under the name of its coroutine.
    #[doc(hidden)]
    fn report_error(task: Task<Self>) -> Task<Self> {
        task
    }
}

macro_rules! awaitable_as_it_is {
    ($($kind:ty),*) => {$(
        impl Awaitable for $kind {
            fn into_variant(self) -> Variant {
                self.to_variant()
            }
        }
    )*};
}
awaitable_as_it_is!((), bool, i8, i16, i32, i64, u8, u16, u32, f32, f64, String, &'static str);

macro_rules! awaitable_if_it_fits {
    ($($kind:ty),*) => {$(
        /// A value that does not fit GDScript's `int` is logged, and gives `null`.
        impl Awaitable for $kind {
            fn into_variant(self) -> Variant {
                let Ok(value) = i64::try_from(self) else {
                    godot_error!("an awaited task gave {self}, which does not fit GDScript's `int`");
                    return Variant::nil();
                };
                value.to_variant()
            }
        }
    )*};
}
awaitable_if_it_fits!(u64, usize, isize, i128, u128);

impl Awaitable for char {
    fn into_variant(self) -> Variant {
        self.to_string().to_variant()
    }
}

impl<T: ToGodot + 'static> Awaitable for Option<T> {
    fn into_variant(self) -> Variant {
        self.map(|value| value.to_variant()).unwrap_or_default()
    }
}

impl<T: ToGodot + 'static, E: Display + 'static> Awaitable for Result<T, E> {
    fn into_variant(self) -> Variant {
        self.ok().into_variant()
    }

    fn report_error(task: Task<Self>) -> Task<Self> {
        task.report_error()
    }
}

pub(crate) struct Awaited {
    /// By the id of their signal's object.
    waiting: RefCell<BTreeMap<InstanceId, Waiting>>,
    woken: RefCell<VecDeque<InstanceId>>,
    on_woken: fn(InstanceId),
}

struct Waiting {
    object: Gd<RefCounted>,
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
        Self { waiting: RefCell::default(), woken: RefCell::default(), on_woken }
    }

    pub(crate) fn add<T: Awaitable>(&self, task: Task<T>) -> Signal {
        let (object, signal) = new_signal();
        let id = object.instance_id();
        let task = T::report_error(task);
        let result = Box::pin(async { task.await.map(T::into_variant).unwrap_or_default() });
        let waker = Arc::new(TaskWaker(id, self.on_woken)).into();
        self.waiting.borrow_mut().insert(id, Waiting { object, result, waker });
        (self.on_woken)(id);
        signal
    }

    pub(crate) fn note_woken(&self, id: InstanceId) {
        self.woken.borrow_mut().push_back(id);
    }

    /// Resumes the scripts whose tasks have ended. What those await next waits for another flush.
    pub(crate) fn emit_ended(&self) {
        for id in self.woken.take() {
            let Some(mut waiting) = self.waiting.borrow_mut().remove(&id) else { continue };
            match waiting.poll() {
                Poll::Ready(value) => _ = waiting.object.emit_signal(SIGNAL, &[value]),
                Poll::Pending => _ = self.waiting.borrow_mut().insert(id, waiting),
            }
        }
    }

    /// Resumes every script. On a reload that is put off until the new library is there.
    pub(crate) fn emit_all(&self, is_reload: bool) {
        for mut waiting in self.waiting.take().into_values() {
            let value =
                if let Poll::Ready(value) = waiting.poll() { value } else { Variant::nil() };
            if is_reload {
                emit_deferred(&waiting.object, value);
            } else {
                waiting.object.emit_signal(SIGNAL, &[value]);
            }
        }
    }
}

/// A signal that gives `null` among Godot's next deferred calls.
pub(crate) fn null_signal() -> Signal {
    let (object, signal) = new_signal();
    emit_deferred(&object, Variant::nil());
    signal
}

fn new_signal() -> (Gd<RefCounted>, Signal) {
    let mut object = RefCounted::new_gd();
    object.add_user_signal(SIGNAL);
    let signal = Signal::from_object_signal(&object, SIGNAL);
    (object, signal)
}

/// This needs none of our code later. The last argument only keeps the object alive.
fn emit_deferred(object: &Gd<RefCounted>, value: Variant) {
    object.callable("emit_signal").unbind(1).call_deferred(vslice![SIGNAL, value, *object]);
}
