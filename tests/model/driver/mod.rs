//! Reads bytes as a program for a queue, and checks every step against a plain model.
//!
//! Calls, coroutines and destructors read their own actions from the same bytes as they run, so
//! programs nest. When the bytes run out they read zeros, which do nothing. The `fuzz` package and
//! the `model` test share this module.

mod actions;
mod after_each;
mod bell;
mod by_hand;
mod children;
mod cleanups;
mod each_frame;
mod endless;
mod failures;
mod focus;
mod holdings;
mod main_loop;
mod model;
mod phases;
mod pushes;
mod rivals;
mod script;
mod senders;
mod signals;
mod sleeping_loop;
mod tasks;
mod time;
mod waits;
mod wake_hook;
mod work;

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::rc::Rc;
use std::sync::Once;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use callqueue::{Batch, CallQueue, Co, Config, Deferrer, Reply, Scope, Sender};
use focus::{Focus, roll};
use model::{Model, Nanos, ROOT, ScopeId, Seen, WorkId};

const MIB: usize = 1 << 20;
/// A limit that no program reaches.
const ROOMY: usize = 64 * MIB;

/// The payload of a panic that a program asked for.
struct Planned(WorkId);

#[derive(Default)]
struct Driver {
    program: std::vec::IntoIter<u8>,
    model: Model,
    focus: Focus,
    depth: usize,
    /// Whether the panic of a clean-up or the hook would have nowhere to go but a later flush's message.
    forbids_panics: bool,
    wake_hook: Option<wake_hook::WakeHook>,
    is_advancing: bool,
    /// How many closes are on the stack.
    closes: usize,
    /// Delays and steps of time are multiples of this.
    time_unit: Nanos,
    has_fake_clock: bool,
    /// The push in progress, until it is known to be accepted or refused.
    offered: Option<WorkId>,
    /// What each accepted push in progress replaces.
    replaced: Vec<Vec<WorkId>>,
    restarts: Vec<(ScopeId, u8)>,
    handles: Vec<(Deferrer, Sender)>,
    owners: Vec<Option<Rc<Scope>>>,
    tasks: Vec<(WorkId, Rc<tasks::Handle>)>,
    ties: Vec<tasks::Tie>,
    holdings: BTreeMap<WorkId, holdings::Holdings>,
    /// How many tasks there are in all holdings.
    kept_tasks: usize,
    /// Guards that have escaped their coroutines.
    guards: Vec<cleanups::Guard>,
    /// Kept so that one coroutine can wait in the time of another, even after that has ended.
    cos: Vec<(WorkId, Co)>,
    replies: Vec<(WorkId, Reply<WorkId>)>,
    batches: Vec<(ScopeId, Batch, Vec<WorkId>)>,
    /// A batch that is never submitted, and only takes up memory.
    ballast: Option<Batch>,
    wakers: Vec<(WorkId, Waker)>,
    signals: signals::Signals,
    bounds: Vec<senders::Bound>,
}

impl Driver {
    fn holds_memory(&self) -> bool {
        !self.model.alive.is_empty() || self.ballast.is_some()
    }

    fn accept_offer(&mut self) {
        if let Some(id) = self.offered.take() {
            let replaced = self.model.accept(id);
            self.replaced.push(replaced);
        }
    }

    /// A push that drops its own closure was refused. One that drops another was accepted.
    fn note_acceptance(&mut self, dropped: WorkId) {
        self.offered.take_if(|offered| *offered == dropped);
        self.accept_offer();
    }
}

thread_local! {
    static DRIVER: RefCell<Driver> = RefCell::default();
}

fn with<R>(action: impl FnOnce(&mut Driver) -> R) -> R {
    DRIVER.with_borrow_mut(|driver| {
        // The moment of a `close_soon` shows only in the scope's handle.
        if driver.model.closing_soon.is_some_and(|scope| driver.handles[scope].0.is_closed()) {
            driver.model.close_now();
        }
        action(driver)
    })
}

fn byte() -> u8 {
    with(|driver| driver.program.next().unwrap_or(0))
}

fn one_of<T: Copy, const N: usize>(choices: [T; N]) -> T {
    choices[usize::from(byte()) % N]
}

/// Takes an item out of one of the driver's lists, more likely a recent one.
fn pick<T>(list: impl FnOnce(&mut Driver) -> &mut Vec<T>) -> Option<T> {
    let age = usize::from(byte() % 16);
    with(|driver| {
        let list = list(driver);
        (!list.is_empty()).then(|| list.remove(list.len() - 1 - age % list.len()))
    })
}

fn poll_once<F: Future>(future: F) -> Poll<F::Output> {
    std::pin::pin!(future).poll(&mut Context::from_waker(Waker::noop()))
}

/// `None` after a planned panic.
fn attempt<R>(action: impl FnOnce() -> R) -> Option<R> {
    catch_unwind(AssertUnwindSafe(action))
        .inspect_err(|payload| assert!(payload.is::<Planned>()))
        .ok()
}

/// The queue holds panics back and drops all but the first, so a failed check must not rely on
/// unwinding. Planned panics skip the hook, and it ignores the queue's panic for a reported error.
fn exit_on_failure() {
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let report = std::panic::take_hook();
        std::panic::set_hook(Box::new(move |info| {
            if failures::unhandled_error(info.payload()).is_some() {
                return;
            }
            report(info);
            // Straight to stderr, past the test harness's capture.
            let _ =
                std::io::Write::write_all(&mut std::io::stderr(), format!("{info}\n").as_bytes());
            std::process::abort();
        }));
    });
}

/// Gives how often each kind of event was checked. Aborts if the queue breaks a promise.
pub fn run(program: &[u8]) -> Seen {
    exit_on_failure();
    DRIVER.set(Driver { program: Vec::from(program).into_iter(), ..Driver::default() });
    match byte() % 16 {
        14 => return endless::run(),
        15 => return sleeping_loop::run(),
        _ => {}
    }
    let focus = one_of([Focus::Everything, Focus::Time, Focus::Families]);
    // Next-frame calls lie in pages only under the limits of 1 MiB and more.
    let max_bytes = one_of([ROOMY, 4096, 8192, 16_384, 20_000, 65_536, 200_000, MIB, MIB, 2 * MIB]);
    let runaway_limit = one_of([1 << 21, 0, 1, 5, 600]);
    // From a millisecond to a minute, so that deadlines fall on several levels of a timer wheel.
    let time_unit = one_of([1 << 20, 1 << 24, 1 << 24, 1 << 29, 1 << 36]);
    let config =
        Config::new().max_bytes(max_bytes).runaway_limit(runaway_limit).runaway_time(Duration::MAX);
    // A profile by the system's clock takes a way of its own.
    let has_fake_clock = one_of([true, true, false]);
    let config = if has_fake_clock { config.wall_clock(failures::wall_clock) } else { config };
    let has_wake_hook = one_of([false, true]);
    let config = if has_wake_hook { config.on_wake(wake_hook::fire) } else { config };
    let mut queue = CallQueue::with_config(config);
    with(|driver| {
        driver.focus = focus;
        driver.wake_hook = has_wake_hook.then(wake_hook::WakeHook::new);
        driver.handles.push((queue.deferrer(), queue.sender()));
        driver.owners.push(None);
        driver.has_fake_clock = has_fake_clock;
        driver.time_unit = time_unit;
    });
    if one_of([false, true]) {
        failures::set_handler(&mut queue);
    }
    if one_of([false, false, true]) {
        after_each::set(&mut queue);
    }
    failures::set_profiling(&mut queue);
    // A tree from the start, so that short programs have scopes to pause too.
    (1..=one_of([0, 2, 5])).for_each(|count| actions::add_scope(usize::from(byte()) % count));

    // The last bytes are left for destructors, and for handles that outlive the queue.
    while with(|driver| driver.program.len()) > program.len() / 16 {
        main_loop::step(&mut queue, runaway_limit);
    }
    failures::check_profile(&mut queue);
    waits::check_that_all_end(|| {
        actions::cancel(ROOT, true, || {
            drop(queue);
            None
        });
    });
    while with(|driver| driver.program.len()) > 0 {
        actions::do_one();
    }

    drop(with(|driver| (std::mem::take(&mut driver.batches), driver.ballast.take())));
    signals::drop_listeners();
    drop(with(|driver| std::mem::take(&mut driver.guards)));
    let Driver { model, handles, .. } = DRIVER.take();
    assert_eq!((model.alive, model.cleanups.waiting), (vec![], vec![]));
    assert_eq!(handles[ROOT].0.memory().reserved, 0);
    model.seen
}
