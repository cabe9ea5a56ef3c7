//! What a coroutine may return, and which of those results are errors.

use std::any::{Any, TypeId};
use std::borrow::Cow;
use std::cell::{Cell, OnceCell, RefCell};
use std::collections::{BTreeMap, BTreeSet, BinaryHeap, HashMap, HashSet, LinkedList, VecDeque};
use std::convert::Infallible;
use std::ffi::{CString, OsString};
use std::fmt::Display;
use std::marker::PhantomData;
use std::num::{NonZero, Saturating, Wrapping};
use std::ops::{self, Bound, ControlFlow};
use std::path::PathBuf;
use std::pin::Pin;
use std::rc::Rc;
use std::sync::{Arc, Mutex, OnceLock, RwLock, atomic, mpsc};
use std::time::{Duration, Instant, SystemTime};
use std::{cmp, fs, io, net, process, task, thread};

use super::{Cancelled, Flushed, Key, Memory, Profile, Report};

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
/// A cancel is no failure. So the error of a coroutine that had been cancelled is none. Neither is an
/// error that is, or was caused by, [`WaitError::Cancelled`](crate::WaitError::Cancelled) or
/// [`PushError::Closed`](crate::PushError::Closed), however many coroutines have passed it on. The queue
/// tells by the error's `{:#}` text, and by the sources of a `Box<dyn Error>`. So an error type of your
/// own must show the error that it wraps.
///
/// Only the outermost `Result` counts. An `Err` inside `Ok`, `Some` or a collection is a value. So a
/// `timeout` around work that can fail needs a `?` before it is returned:
///
/// ```
/// use std::{error::Error, time::Duration};
///
/// async fn load() -> Result<u32, Box<dyn Error>> { Err("no such level".into()) }
///
/// let mut queue = callqueue::CallQueue::<Vec<String>>::new();
/// queue.on_failure(|log, failure| log.push(failure.work.name));
/// queue.spawn("lost", async |co| co.timeout(Duration::from_secs(5), load()).await)?;
/// queue.spawn("reported", async |co| co.timeout(Duration::from_secs(5), load()).await?)?;
///
/// let mut log = Vec::new();
/// queue.flush(&mut log)?;
/// assert_eq!(log, ["reported"]);
/// # Ok::<(), Box<dyn Error>>(())
/// ```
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
///   = note: return another crate's type in `Some(..)`
///   = note: an error must implement `Display`; convert one that is only `Debug` with `.map_err(|error| format!("{error:?}"))`
/// ```
#[diagnostic::on_unimplemented(
    message = "a coroutine cannot return `{Self}`",
    label = "the queue cannot tell whether this result is an error",
    note = "for a type of your own, implement `callqueue::Value`",
    note = "return another crate's type in `Some(..)`",
    note = "an error must implement `Display`; convert one that is only `Debug` with `.map_err(|error| format!(\"{{error:?}}\"))`"
)]
pub trait Outcome: 'static {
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

values!([](), bool, char, f32, f64, Infallible, cmp::Ordering, TypeId, ops::RangeFull);
values!([] u8, u16, u32, u64, u128, usize, i8, i16, i32, i64, i128, isize);
values!([] NonZero<u8>, NonZero<u16>, NonZero<u32>, NonZero<u64>, NonZero<u128>, NonZero<usize>);
values!([] NonZero<i8>, NonZero<i16>, NonZero<i32>, NonZero<i64>, NonZero<i128>, NonZero<isize>);
values!([] atomic::AtomicBool, atomic::AtomicU32, atomic::AtomicI32, atomic::AtomicUsize);
values!([] net::IpAddr, net::Ipv4Addr, net::Ipv6Addr, net::SocketAddr, net::SocketAddrV4, net::SocketAddrV6);
values!([] net::TcpListener, net::TcpStream, net::UdpSocket, fs::File, fs::Metadata, io::ErrorKind);
values!([] process::ExitCode, process::ExitStatus, process::Output, task::Waker, thread::ThreadId);
values!([] String, CString, OsString, PathBuf, Duration, Instant, SystemTime);
values!([] Cancelled, Flushed, Key, Memory, Profile, Report);
values!([T] Option<T>, Vec<T>, VecDeque<T>, LinkedList<T>, BinaryHeap<T>, BTreeSet<T>);
values!([T] ops::Range<T>, ops::RangeInclusive<T>, ops::RangeFrom<T>, ops::RangeTo<T>, ops::RangeToInclusive<T>);
values!([T] Bound<T>, cmp::Reverse<T>, Wrapping<T>, Saturating<T>, task::Poll<T>, Pin<T>);
values!([T] Cell<T>, RefCell<T>, OnceCell<T>, Mutex<T>, RwLock<T>, OnceLock<T>);
values!([T] mpsc::Sender<T>, mpsc::SyncSender<T>, mpsc::Receiver<T>, thread::JoinHandle<T>);
values!([T: ?Sized] &T, &mut T, PhantomData<T>, Box<T>, Rc<T>, Arc<T>, std::rc::Weak<T>, std::sync::Weak<T>);
values!([T: ?Sized + ToOwned] Cow<'_, T>);
values!([T, const N: usize] [T; N]);
values!([K, V] BTreeMap<K, V>, HashSet<K, V>, ControlFlow<K, V>);
values!([K, V, S] HashMap<K, V, S>);
