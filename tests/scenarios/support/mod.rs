//! What the scenarios share.

pub mod allocator;
pub mod fake_clock;
pub mod page_allocator;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::task::{Context, Poll, Wake, Waker};
use std::time::Duration;

use callqueue::{CallQueue, Co, Config, Deferrer, OutOfMemory, PushError};

pub const PAGE: usize = 4096;
pub const MIB: usize = 1 << 20;
pub const MS: Duration = Duration::from_millis(1);
pub const SECOND: Duration = Duration::from_secs(1);

pub type Log = Vec<u32>;
pub type Lines = Vec<String>;

/// The defaults, except that a slow machine cannot turn a long chain into a runaway.
pub fn untimed() -> Config {
    Config::new().runaway_time(Duration::MAX)
}

pub fn queue() -> CallQueue<Log> {
    CallQueue::with_config(untimed())
}

pub fn limited(bytes: usize) -> CallQueue<Log> {
    CallQueue::with_config(untimed().max_bytes(bytes))
}

/// A queue that allows a flush `limit` follow-up calls.
pub fn guarded(limit: usize) -> CallQueue<Log> {
    CallQueue::with_config(untimed().runaway_limit(limit))
}

/// A queue, and how often its `on_wake` hook has fired.
pub fn watched(config: Config) -> (CallQueue<Log>, Counter) {
    let wakes = Counter::default();
    let counter = wakes.clone();
    (CallQueue::with_config(config.on_wake(move || counter.add())), wakes)
}

pub fn log(entry: u32) -> impl FnOnce(&mut Log) + Send + Copy {
    move |log| log.push(entry)
}

/// Logs `entry`, and carries `N` more bytes.
pub fn bulky<const N: usize>(entry: u32) -> impl FnOnce(&mut Log) + Send + Copy {
    let bulk = [0_u8; N];
    move |log| log.push(entry + u32::from(bulk[N - 1]))
}

/// A context whose calls each defer the next.
pub struct Chain(pub Deferrer<Chain>);

impl Chain {
    pub fn start(&self, steps: u32) {
        if steps > 0 {
            self.0.push(move |chain| chain.start(steps - 1)).unwrap();
        }
    }
}

/// Flushes, and gives what was logged.
pub fn flushed(queue: &mut CallQueue<Log>) -> Log {
    let mut log = Log::new();
    assert!(!queue.flush(&mut log).unwrap().remaining);
    log
}

pub fn frame(queue: &mut CallQueue<Log>, dt: Duration) -> Log {
    queue.advance(dt);
    flushed(queue)
}

/// Pushes calls that log 0, 1, 2.. until one is refused, and counts them.
pub fn fill(to: &Deferrer<Log>) -> u32 {
    (0..).find(|&n| to.push(log(n)).is_err()).unwrap()
}

pub fn out_of_memory<T>(result: Result<T, PushError>) -> OutOfMemory {
    match result.err() {
        Some(PushError::OutOfMemory(error)) => error,
        other => panic!("expected to run out of memory, got {other:?}"),
    }
}

pub async fn idle(_: Co<Log>) {
    std::future::pending().await
}

/// A coroutine that logs `entry` whenever it is resumed, once a frame.
pub fn ticker(entry: u32) -> impl FnOnce(Co<Log>) -> Pin<Box<dyn Future<Output = ()>>> {
    move |co| {
        Box::pin(async move {
            loop {
                co.with(log(entry));
                co.next_frame().await;
            }
        })
    }
}

/// Counts drops, wakes or anything else, from any thread.
#[derive(Clone, Default)]
pub struct Counter(Arc<Count>);

#[derive(Default)]
struct Count(AtomicUsize);

impl Wake for Count {
    fn wake(self: Arc<Self>) {
        self.0.fetch_add(1, SeqCst);
    }
}

impl Counter {
    pub fn get(&self) -> usize {
        self.0.0.load(SeqCst)
    }

    pub fn add(&self) {
        self.0.0.fetch_add(1, SeqCst);
    }

    pub fn waker(&self) -> Waker {
        self.0.clone().into()
    }

    /// How many wakers and other handles to it exist.
    pub fn handles(&self) -> usize {
        Arc::strong_count(&self.0) - 1
    }

    /// Adds one when dropped.
    pub fn guard(&self) -> OnDrop<impl FnOnce() + Send + use<>> {
        let counter = self.clone();
        on_drop(move || counter.add())
    }

    /// Logs `entry` if it runs, and adds one when dropped.
    pub fn call(&self, entry: u32) -> impl FnOnce(&mut Log) + Send + use<> {
        holding(self.guard(), entry)
    }
}

pub struct OnDrop<F: FnOnce()>(Option<F>);

pub fn on_drop<F: FnOnce()>(action: F) -> OnDrop<F> {
    OnDrop(Some(action))
}

impl<F: FnOnce()> callqueue::Value for OnDrop<F> {}

impl<F: FnOnce()> Drop for OnDrop<F> {
    fn drop(&mut self) {
        self.0.take().unwrap()();
    }
}

/// A call that owns `value`, and logs `entry`.
pub fn holding<T>(value: T, entry: u32) -> impl FnOnce(&mut Log) {
    move |log| {
        let _value = value;
        log.push(entry);
    }
}

/// A coroutine that owns `value`, and never ends.
pub fn keeping<T: 'static>(value: T) -> impl FnOnce(Co<Log>) -> Pin<Box<dyn Future<Output = ()>>> {
    move |co| {
        Box::pin(async move {
            let _value = value;
            idle(co).await;
        })
    }
}

pub fn poll<F: Future + Unpin>(future: &mut F, waker: &Waker) -> Poll<F::Output> {
    Pin::new(future).poll(&mut Context::from_waker(waker))
}

/// The output of a future that must be ready.
pub fn output<F: Future + Unpin>(mut future: F) -> F::Output {
    let Poll::Ready(output) = poll(&mut future, Waker::noop()) else { panic!("it is not ready") };
    output
}

/// The text without the places that `track-location` adds, so that a test holds with it and without.
pub fn unplaced(text: impl ToString) -> String {
    let text = text.to_string();
    let mut parts = text.split(" at tests");
    let first = parts.next().unwrap_or_default();
    let after_places = parts.map(|part| {
        part.split_once(".rs:").unwrap().1.trim_start_matches(|it: char| it.is_ascii_digit())
    });
    [first].into_iter().chain(after_places).collect()
}

/// A queue that writes each failure to its context.
pub fn logging_with(config: Config) -> CallQueue<Lines> {
    let mut queue = CallQueue::<Lines>::with_config(config);
    queue.on_failure(|lines, failure| lines.push(unplaced(failure)));
    queue
}

pub fn lines_of(queue: &mut CallQueue<Lines>) -> Lines {
    let mut lines = Lines::new();
    queue.flush(&mut lines).unwrap();
    lines
}

/// Panics without the hook, whose backtraces are slow and allocate.
pub fn fail(message: &'static str) {
    std::panic::resume_unwind(Box::new(message));
}

pub fn panic_of<R>(work: impl FnOnce() -> R) -> String {
    let payload = catch_unwind(AssertUnwindSafe(work)).err().expect("it should have panicked");
    let text = payload.downcast_ref::<&str>().map(|text| text.to_string());
    text.or(payload.downcast_ref::<String>().cloned()).unwrap()
}

/// Runs `work` on a stack too small for recursion of any depth.
pub fn on_a_small_stack(work: impl FnOnce() + Send + 'static) {
    std::thread::Builder::new().stack_size(256 << 10).spawn(work).unwrap().join().unwrap();
}
