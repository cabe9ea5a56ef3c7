//! Reads bytes as a program for a queue, and checks every step against a plain model.
//!
//! Calls, coroutines and destructors read their own actions from the same bytes as they run, so
//! programs nest. When the bytes run out they read zeros, which do nothing. The `fuzz` package and
//! the `model` test share this module.

mod actions;
mod model;
mod pushes;
mod work;

use std::cell::RefCell;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::rc::Rc;
use std::sync::Once;
use std::task::Waker;
use std::time::Duration;

use callqueue::{Batch, CallQueue, Config, Deferrer, Reply, Scope, Sender, Task};
use model::{Model, ROOT, ScopeId, WorkId};

/// The payload of a panic that a program asked for.
struct Planned;

#[derive(Default)]
struct Driver {
    program: std::vec::IntoIter<u8>,
    model: Model,
    depth: usize,
    /// The push in progress, until it is known to be accepted or refused.
    offered: Option<WorkId>,
    /// What each accepted push in progress replaces.
    replaced: Vec<Vec<WorkId>>,
    restarts: Vec<(ScopeId, u8)>,
    handles: Vec<(Deferrer, Sender)>,
    owners: Vec<Option<Rc<Scope>>>,
    tasks: Vec<(WorkId, Rc<Task>)>,
    replies: Vec<(WorkId, Reply<WorkId>)>,
    batches: Vec<(ScopeId, Batch, Vec<WorkId>)>,
    wakers: Vec<(WorkId, Waker)>,
}

impl Driver {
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
    DRIVER.with_borrow_mut(action)
}

fn byte() -> u8 {
    with(|driver| driver.program.next().unwrap_or(0))
}

/// Takes an item out of one of the driver's lists, more likely a recent one.
fn pick<T>(list: impl FnOnce(&mut Driver) -> &mut Vec<T>) -> Option<T> {
    let age = usize::from(byte() % 16);
    with(|driver| {
        let list = list(driver);
        (!list.is_empty()).then(|| list.remove(list.len() - 1 - age % list.len()))
    })
}

/// `None` after a planned panic.
fn attempt<R>(action: impl FnOnce() -> R) -> Option<R> {
    catch_unwind(AssertUnwindSafe(action))
        .inspect_err(|payload| assert!(payload.is::<Planned>()))
        .ok()
}

/// The queue holds panics back and drops all but the first, so a failed check must not rely on
/// unwinding. Planned panics skip the hook.
fn exit_on_failure() {
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let report = std::panic::take_hook();
        std::panic::set_hook(Box::new(move |info| {
            report(info);
            // Straight to stderr, past the test harness's capture.
            let _ =
                std::io::Write::write_all(&mut std::io::stderr(), format!("{info}\n").as_bytes());
            std::process::abort();
        }));
    });
}

/// Gives the number of calls and resumes that ran. Aborts if the queue breaks a promise.
pub fn run(program: &[u8]) -> usize {
    exit_on_failure();
    DRIVER.set(Driver { program: Vec::from(program).into_iter(), ..Driver::default() });
    let max_bytes = [1 << 24, 4096, 8192, 16_384, 20_000, 65_536, 200_000][usize::from(byte() % 7)];
    let runaway_limit = [1 << 21, 0, 1, 5, 600][usize::from(byte() % 5)];
    let config = Config::new().max_bytes(max_bytes).runaway_limit(runaway_limit);
    let mut queue = CallQueue::with_config(config);
    with(|driver| {
        driver.handles.push((queue.deferrer(), queue.sender()));
        driver.owners.push(None);
        driver.model.scopes.push(model::Scope { parent: ROOT, closed: false });
    });

    // The last bytes are left for destructors, and for handles that outlive the queue.
    while with(|driver| driver.program.len()) > program.len() / 16 {
        step(&mut queue, runaway_limit);
    }
    actions::cancel(ROOT, true, || {
        drop(queue);
        None
    });
    while with(|driver| driver.program.len()) > 0 {
        actions::do_one();
    }

    drop(with(|driver| std::mem::take(&mut driver.batches)));
    let Driver { model, handles, .. } = DRIVER.take();
    assert_eq!(model.alive, []);
    assert_eq!(handles[ROOT].0.memory().reserved, 0);
    model.ran_in_all
}

/// One action of the main loop.
fn step(queue: &mut CallQueue, runaway_limit: usize) {
    match byte() % 64 {
        0..48 => actions::do_one(),
        48..55 => flush(queue, runaway_limit),
        55..60 => {
            let dt = u64::from(byte() % 3);
            queue.advance(Duration::from_secs(dt));
            with(|driver| driver.model.advance(dt));
        }
        60 => actions::cancel(ROOT, false, || Some(queue.clear())),
        61 => _ = queue.reserve(usize::from(byte()) * 256),
        62 => actions::inspect(ROOT),
        _ => {
            queue.shrink_to(0);
            let memory = queue.memory();
            assert!(memory.in_use > 0 || memory.reserved == 0, "kept idle memory: {memory:?}");
        }
    }
    with(|driver| {
        let model = &driver.model;
        // A woken coroutine renews its wait for the next frame only when it runs.
        if !model.has_resumes() {
            assert_eq!(queue.next_deadline(), model.next_deadline().map(Duration::from_secs));
        }
        assert_eq!(queue.memory().in_use == 0, model.alive.is_empty());
    });
}

fn flush(queue: &mut CallQueue, runaway_limit: usize) {
    with(|driver| driver.model.begin_flush());
    let (kind, most) = (byte() % 4, usize::from(byte() % 8) + 1);
    let mut asked = 0;
    let result = attempt(|| match kind {
        0 => Ok(queue.flush_once(&mut ())),
        1 => queue.flush_while(&mut (), |()| {
            asked += 1;
            asked < most
        }),
        _ => queue.flush(&mut ()),
    });
    assert!(!queue.is_flushing());
    with(|driver| {
        let model = &driver.model;
        let ran = model.ran_early + model.ran_late;
        assert!(model.ran_late <= runaway_limit);
        match result {
            None => {}
            Some(Err(runaway)) => {
                assert_eq!((runaway.calls, model.ran_late), (ran, runaway_limit));
                assert!(model.ready() > 0 && !model.has_early_work());
                let calls = runaway.report.sites.iter().map(|site| site.calls);
                let coroutines = runaway.report.coroutines.iter().map(|group| group.count);
                assert_eq!(calls.chain(coroutines).sum::<usize>(), model.ready());
            }
            Some(Ok(flushed)) => {
                assert_eq!((flushed.calls, flushed.remaining), (ran, model.ready() > 0));
                assert!(flushed.rounds <= ran && (flushed.rounds > 0) == (ran > 0));
                match kind {
                    0 => assert!(model.ran_late == 0 && !model.has_early_work()),
                    1 => assert!(asked == ran && (ran == most || !flushed.remaining)),
                    _ => assert!(!flushed.remaining),
                }
            }
        }
    });
}
