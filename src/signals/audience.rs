//! A signal's receivers, and giving a value to each.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;

use crate::base::FirstPanic;
use crate::values::PushError;

/// A connection or a listener. Both methods may run user code.
pub(crate) trait Receiver<T> {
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
pub(crate) struct Membership<T> {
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

    pub(crate) fn join(self: &Rc<Self>, receiver: Rc<dyn Receiver<T>>) -> Membership<T> {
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
