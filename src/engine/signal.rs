//! A signal's receivers, and the kind of receiver that needs no queue: a listener's buffer.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, LinkedList, VecDeque};
use std::rc::Rc;
use std::task::{Poll, Waker};

use crate::base::FirstPanic;
use crate::values::PushError;

/// A connection or a listener. Both methods may run user code.
pub(super) trait Receiver<T> {
    fn receive(&self, value: T) -> Result<(), PushError>;
    /// The signal has been dropped.
    fn end(&self);
}

/// By the order of joining. A tree needs no large block, and any member can leave it cheaply.
type Receivers<T> = BTreeMap<u64, Rc<dyn Receiver<T>>>;

/// What a signal shares with its receivers.
pub(crate) struct Audience<T> {
    /// An emit holds a clone, so user code that joins or leaves meanwhile changes a copy.
    receivers: RefCell<Rc<Receivers<T>>>,
    joined: Cell<u64>,
}

/// A receiver's place in an audience. It leaves when this is dropped.
pub(super) struct Membership<T> {
    audience: Rc<Audience<T>>,
    number: u64,
}

impl<T> Audience<T> {
    pub(crate) fn new() -> Rc<Self> {
        Rc::new(Self { receivers: RefCell::default(), joined: Cell::new(0) })
    }

    pub(crate) fn len(&self) -> usize {
        self.receivers.borrow().len()
    }

    pub(super) fn join(self: &Rc<Self>, receiver: Rc<dyn Receiver<T>>) -> Membership<T> {
        let number = self.joined.replace(self.joined.get() + 1);
        Rc::make_mut(&mut self.receivers.borrow_mut()).insert(number, receiver);
        Membership { audience: self.clone(), number }
    }

    /// Neither a refusal nor a panic keeps the value from the other receivers.
    #[inline]
    pub(crate) fn emit(&self, value: T) -> Result<(), PushError>
    where
        T: Clone,
    {
        let all = self.receivers.borrow().clone();
        let (mut value, mut left) = (Some(value), all.len());
        let (mut result, mut panic) = (Ok(()), FirstPanic::default());
        for receiver in all.values() {
            left -= 1;
            panic.catch(|| {
                let value = if left == 0 { value.take() } else { value.clone() };
                if let Some(Err(refusal)) = value.map(|value| receiver.receive(value)) {
                    result = result.and(Err(refusal));
                }
            });
        }
        panic.resume();
        result
    }

    pub(crate) fn end(&self) {
        let mut panic = FirstPanic::default();
        self.receivers.take().values().for_each(|receiver| _ = panic.catch(|| receiver.end()));
        panic.resume();
    }
}

impl<T> Drop for Membership<T> {
    fn drop(&mut self) {
        let receiver = Rc::make_mut(&mut self.audience.receivers.borrow_mut()).remove(&self.number);
        drop(receiver);
    }
}

/// What a listener has heard, and has yet to give.
struct Heard<T> {
    values: RefCell<VecDeque<T>>,
    /// Those that came after the allocator had refused to grow `values`.
    spilled: RefCell<LinkedList<T>>,
    waiter: Cell<Option<Waker>>,
    has_ended: Cell<bool>,
}

impl<T> Heard<T> {
    #[inline]
    fn wake(&self) {
        if let Some(waiter) = self.waiter.take() {
            waiter.wake();
        }
    }
}

impl<T> Receiver<T> for Heard<T> {
    fn receive(&self, value: T) -> Result<(), PushError> {
        {
            let (mut values, mut spilled) = (self.values.borrow_mut(), self.spilled.borrow_mut());
            if spilled.is_empty() && values.try_reserve(1).is_ok() {
                values.push_back(value);
            } else {
                spilled.push_back(value);
            }
        }
        self.wake();
        Ok(())
    }

    fn end(&self) {
        self.has_ended.set(true);
        self.wake();
    }
}

/// What a `Listener` holds.
pub(crate) struct Listening<T> {
    /// First, so that it has left when its values' destructors run.
    _seat: Membership<T>,
    heard: Rc<Heard<T>>,
}

impl<T: 'static> Listening<T> {
    pub(crate) fn new(audience: &Rc<Audience<T>>) -> Self {
        let heard = Rc::new(Heard {
            values: RefCell::default(),
            spilled: RefCell::default(),
            waiter: Cell::new(None),
            has_ended: Cell::new(false),
        });
        Self { _seat: audience.join(heard.clone()), heard }
    }
}

impl<T> Listening<T> {
    pub(crate) fn len(&self) -> usize {
        self.heard.values.borrow().len() + self.heard.spilled.borrow().len()
    }

    pub(crate) fn has_ended(&self) -> bool {
        self.heard.has_ended.get()
    }

    #[inline]
    pub(crate) fn pop(&self) -> Option<T> {
        let value = self.heard.values.borrow_mut().pop_front();
        value.or_else(|| self.heard.spilled.borrow_mut().pop_front())
    }

    #[inline]
    pub(crate) fn poll(&self, waker: &Waker) -> Poll<Option<T>> {
        let is_waiting = || self.len() == 0 && !self.has_ended();
        if is_waiting() {
            self.heard.waiter.set(Some(waker.clone()));
        }
        // Look again: cloning or dropping a waker is user code, which might have emitted.
        if is_waiting() { Poll::Pending } else { Poll::Ready(self.pop()) }
    }

    #[inline]
    pub(crate) fn forget_waiter(&self) {
        self.heard.waiter.set(None);
    }
}
