use std::cell::RefCell;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use bevy_ecs::error::{ErrorContext, match_severity};
use bevy_time::{TimePlugin, TimeUpdateStrategy};

pub use std::time::Duration;

pub use bevy_app::prelude::*;
pub use bevy_callqueue::prelude::*;
pub use bevy_callqueue::{CallQueues, FlushCalls};
pub use bevy_ecs::prelude::*;
pub use bevy_ecs::system::entity_command;
pub use bevy_time::prelude::*;

pub const CLOCKS: [Clock; 3] = [Clock::Virtual, Clock::Real, Clock::Fixed];
pub const FRAME: Duration = Duration::from_millis(100);

/// An app whose frames each take `FRAME`, with four fixed steps.
pub struct Game {
    pub app: App,
}

#[derive(Resource, Default)]
struct Log {
    frame: u32,
    entries: Vec<(u32, &'static str)>,
}

/// What the error handler was given.
#[derive(Debug)]
pub struct Reported {
    pub severity: Severity,
    pub text: String,
    pub is_io_error: bool,
}

thread_local! {
    /// An error handler is a plain function. It runs on the thread of the test that owns the app.
    static ERRORS: RefCell<Vec<Reported>> = const { RefCell::new(Vec::new()) };
}

/// Takes note, and then acts as Bevy's default handler does.
fn record_error(error: BevyError, context: ErrorContext) {
    record(&error);
    match_severity(error, context);
}

pub fn record_error_and_go_on(error: BevyError, _: ErrorContext) {
    record(&error);
}

pub fn record_error_and_panic(error: BevyError, _: ErrorContext) {
    record(&error);
    panic!("the handler stops the game");
}

fn record(error: &BevyError) {
    let (severity, is_io_error) = (error.severity(), error.is::<std::io::Error>());
    ERRORS.with_borrow_mut(|errors| {
        errors.push(Reported { severity, text: error.to_string(), is_io_error });
    });
}

impl Game {
    pub fn new() -> Self {
        Self::with(CallQueuePlugin::default())
    }

    /// The wall clock moves only when work spends time on the stopwatch.
    pub fn with_stopwatch() -> (Self, Stopwatch) {
        let watch = Stopwatch::default();
        let reader = watch.clone();
        let clock = move || Duration::from_millis(reader.millis());
        (Self::open(CallQueuePlugin::default().configure(|config| config.wall_clock(clock))), watch)
    }

    /// A stall of the machine cannot cut a chain short here, or make it a runaway.
    pub fn with(plugin: CallQueuePlugin) -> Self {
        Self::open(plugin.configure(|config| config.runaway_time(Duration::MAX)))
    }

    /// Runs frame 0, in which Bevy's clocks start and no time passes.
    fn open(plugin: CallQueuePlugin) -> Self {
        let mut app = App::new();
        app.set_error_handler(record_error)
            .add_plugins((TimePlugin, plugin))
            .insert_resource(TimeUpdateStrategy::ManualDuration(FRAME))
            .insert_resource(Time::<Fixed>::from_duration(FRAME / 4))
            .init_resource::<Log>()
            .update();
        Self { app }
    }

    pub fn world(&mut self) -> &mut World {
        self.app.world_mut()
    }

    /// Applies the commands, and flushes, as if a system had queued them in the last frame's `Update`.
    pub fn start<T>(&mut self, queue: impl FnOnce(&mut Commands) -> T) -> T {
        let result = queue(&mut self.world().commands());
        self.world().flush();
        self.world().run_schedule(FlushCalls);
        result
    }

    pub fn run(&mut self, frames: u32) {
        for _ in 0..frames {
            self.world().resource_mut::<Log>().frame += 1;
            self.app.update();
        }
    }

    /// What was noted, and in which frame.
    pub fn log(&self) -> &[(u32, &'static str)] {
        &self.app.world().resource::<Log>().entries
    }

    pub fn texts(&self) -> Vec<&'static str> {
        self.log().iter().map(|entry| entry.1).collect()
    }

    pub fn frames_of(&self, text: &str) -> Vec<u32> {
        self.log().iter().filter(|entry| entry.1 == text).map(|entry| entry.0).collect()
    }

    pub fn errors(&self) -> Vec<Reported> {
        ERRORS.take()
    }

    #[track_caller]
    pub fn only_error(&self) -> Reported {
        let [error] = self.errors().try_into().expect("exactly one error");
        error
    }

    pub fn queues(&self) -> &CallQueues {
        self.app.world().non_send()
    }
}

/// Every test also checks that nothing was reported beyond what it looked at.
impl Drop for Game {
    fn drop(&mut self) {
        let errors = self.errors();
        assert!(errors.is_empty() || std::thread::panicking(), "unexpected errors: {errors:#?}");
    }
}

pub fn write(world: &mut World, text: &'static str) {
    let mut log = world.resource_mut::<Log>();
    let frame = log.frame;
    log.entries.push((frame, text));
}

pub fn note(text: &'static str) -> impl Command {
    move |world: &mut World| write(world, text)
}

pub fn entity_note(text: &'static str) -> impl EntityCommand {
    move |entity: EntityWorldMut| write(entity.into_world_mut(), text)
}

pub async fn note_each_frame(co: Co, text: &'static str) {
    loop {
        co.next_frame().await;
        co.with(|world| write(world, text));
    }
}

pub async fn note_after(co: Co, delay: Duration, text: &'static str) {
    co.sleep(delay).await;
    co.with(|world| write(world, text));
}

/// Reads all that the listener holds.
pub fn heard<T>(listener: &mut Listener<T>) -> Vec<T> {
    std::iter::from_fn(|| listener.try_next()).collect()
}

#[derive(Clone, Default)]
pub struct Stopwatch(Arc<AtomicU64>);

impl Stopwatch {
    pub fn spend(&self, millis: u64) {
        self.0.fetch_add(millis, Ordering::Relaxed);
    }

    pub fn millis(&self) -> u64 {
        self.0.load(Ordering::Relaxed)
    }
}

/// Sets its flag when it is dropped.
pub struct Guard(Arc<AtomicBool>);

impl Guard {
    /// The guard, and a function that says whether it has been dropped.
    pub fn new() -> (Self, impl Fn() -> bool) {
        let flag = Arc::new(AtomicBool::new(false));
        (Self(flag.clone()), move || flag.load(Ordering::Relaxed))
    }
}

impl Drop for Guard {
    fn drop(&mut self) {
        self.0.store(true, Ordering::Relaxed);
    }
}

/// A coroutine that keeps `value` until it is cancelled.
pub async fn hold<T>(value: T) {
    std::future::pending::<()>().await;
    drop(value);
}

#[track_caller]
pub fn assert_mentions(error: &Reported, parts: &[&str]) {
    assert_eq!(error.severity, Severity::Error);
    assert!(parts.iter().all(|part| error.text.contains(part)), "{parts:?} in {error:?}");
    assert!(!error.text.contains("bevy_callqueue::"), "a wrapper shows in {error:?}");
}
