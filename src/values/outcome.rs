//! What a coroutine may return, and which of those results are errors.

use std::any::Any;
use std::borrow::Cow;
use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, BTreeSet, BinaryHeap, HashMap, HashSet, LinkedList, VecDeque};
use std::convert::Infallible;
use std::ffi::{CString, OsString};
use std::fmt::Display;
use std::num::NonZero;
use std::ops::{Range, RangeInclusive};
use std::path::PathBuf;
use std::pin::Pin;
use std::rc::Rc;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use super::{Cancelled, Flushed, Key, Memory, Profile, Report, WaitError};

/// Is shown an error, as text and as itself.
pub(crate) type VisitError<'a> = &'a mut dyn FnMut(&dyn Display, &dyn Any);

/// What a coroutine may return: any [`Value`], a `Result` whose error is `Display`, a tuple of
/// outcomes, or nothing at all because it loops for ever.
///
/// An `Err` that nobody takes is a [`Failure`](crate::Failure): when the coroutine ends with no
/// [`Task`](crate::Task) left, or when its task is dropped unread. To discard an error, return
/// `.ok()`.
///
/// ```
/// let mut queue = callqueue::CallQueue::<Vec<String>>::new();
/// queue.on_failure(|log, failure| log.extend([failure.work.name, failure.message]));
/// queue.spawn("load", async |_| Err::<(), _>("no such level"))?;
/// queue.spawn("prefetch", async |_| Err::<(), _>("offline").ok())?;
///
/// let mut log = Vec::new();
/// queue.flush(&mut log)?;
/// assert_eq!(log, ["load", "no such level"]);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// A cancel is no failure. So the error of a coroutine that had been cancelled is none, and neither
/// is a [`WaitError::Cancelled`] that `?` passes on from a task or a reply, bare or boxed.
///
/// Any other result does not compile, since the queue could not tell whether it is an error:
///
/// ```compile_fail,E0277
/// struct Loot;
/// callqueue::CallQueue::<()>::new().spawn("roll", async |_| Loot);
/// ```
///
/// ```text
/// error[E0277]: a coroutine cannot return `Loot`
///   = note: for a type of your own, implement `callqueue::Value`
///   = note: return another crate's type in `Some(..)` or `Ok(..)`; an error must implement `Display`
/// ```
#[diagnostic::on_unimplemented(
    message = "a coroutine cannot return `{Self}`",
    label = "the queue cannot tell whether this result is an error",
    note = "for a type of your own, implement `callqueue::Value`",
    note = "return another crate's type in `Some(..)` or `Ok(..)`; an error must implement `Display`"
)]
pub trait Outcome: 'static {
    #[doc(hidden)]
    const CAN_FAIL: bool = false;

    #[doc(hidden)]
    fn each_error(&self, _visit: VisitError<'_>) {}
}

/// A result of a coroutine that is never an error. Implement this for your own types, and not
/// [`Outcome`].
///
/// ```
/// struct Loot { gold: u32 }
/// impl callqueue::Value for Loot {}
///
/// let (mut queue, mut gold) = (callqueue::CallQueue::<u32>::new(), 0);
/// let roll = queue.spawn("roll", async |_| Loot { gold: 50 })?;
/// queue.spawn("collect", async |co| roll.await.map(|loot| co.with(|gold| *gold += loot.gold)))?;
/// queue.flush(&mut gold)?;
/// assert_eq!(gold, 50);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub trait Value {}

#[diagnostic::do_not_recommend]
impl<T: Value + 'static> Outcome for T {}

/// Stable Rust can name `!` only as what a function returns.
#[expect(unnameable_types, reason = "it only names a type")]
pub trait Function {
    type Output;
}

impl<T> Function for fn() -> T {
    type Output = T;
}

impl Outcome for <fn() -> ! as Function>::Output {}

impl<T: 'static, E: Display + 'static> Outcome for Result<T, E> {
    const CAN_FAIL: bool = true;

    fn each_error(&self, visit: VisitError<'_>) {
        if let Err(error) = self {
            visit(error, error);
        }
    }
}

macro_rules! tuples {
    () => {};
    ($first:ident $($rest:ident)*) => {
        #[diagnostic::do_not_recommend]
        impl<$first: Outcome, $($rest: Outcome),*> Outcome for ($first, $($rest),*) {
            const CAN_FAIL: bool = $first::CAN_FAIL $(|| $rest::CAN_FAIL)*;

            #[expect(non_snake_case, reason = "each value is named after its type")]
            fn each_error(&self, visit: VisitError<'_>) {
                let ($first, $($rest),*) = self;
                $first.each_error(visit);
                $($rest.each_error(visit);)*
            }
        }
        tuples!($($rest)*);
    };
}

tuples!(A B C D E F G H I J K L);

/// Implements `Value` for types that share the generic parameters in the brackets.
macro_rules! values {
    ($parameters:tt $($name:ty),+) => { $(values!(@one $parameters $name);)+ };
    (@one [$($parameters:tt)*] $name:ty) => { impl<$($parameters)*> crate::Value for $name {} };
}
pub(crate) use values;

values!([](), bool, char, f32, f64, Infallible, std::cmp::Ordering);
values!([] u8, u16, u32, u64, u128, usize, i8, i16, i32, i64, i128, isize);
values!([] NonZero<u8>, NonZero<u16>, NonZero<u32>, NonZero<u64>, NonZero<usize>);
values!([] String, CString, OsString, PathBuf, Duration, Instant, SystemTime);
values!([] Cancelled, Flushed, Key, Memory, Profile, Report);
values!([T] Option<T>, Vec<T>, VecDeque<T>, LinkedList<T>, BinaryHeap<T>, BTreeSet<T>);
values!([T] Range<T>, RangeInclusive<T>, Pin<T>, Cell<T>, RefCell<T>);
values!([T: ?Sized] &T, Box<T>, Rc<T>, Arc<T>, std::rc::Weak<T>, std::sync::Weak<T>);
values!([T: ?Sized + ToOwned] Cow<'_, T>);
values!([T, const N: usize] [T; N]);
values!([K, V] BTreeMap<K, V>, HashSet<K, V>);
values!([K, V, S] HashMap<K, V, S>);

thread_local! {
    /// A reply cannot reach the coroutine that awaits it, so the two meet here.
    static CANCELS_GIVEN: Cell<u32> = const { Cell::new(0) };
}

/// Goes up whenever a task or a reply gives `Cancelled` on this thread.
#[inline(always)]
pub(crate) fn cancels_given() -> u32 {
    CANCELS_GIVEN.get()
}

/// Passes on the error that a task or a reply gives.
pub(crate) fn give(error: WaitError) -> WaitError {
    CANCELS_GIVEN.set(cancels_given().wrapping_add((error == WaitError::Cancelled).into()));
    error
}
