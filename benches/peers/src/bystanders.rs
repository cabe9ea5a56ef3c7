//! Whether an operation on one scope or task costs more beside the work of others.

use std::future::pending;
use std::hint::black_box;
use std::time::Duration;

use callqueue::{CallQueue, Co, Scope, Signal};

use crate::harness::{percentile, timed};
use crate::table::{Benchmark, Reading, Row};
use crate::today::roomy_queue;

const CROWD: u64 = 100_000;
/// Enough for a sample to include the rare steps that tidy a crowded table.
const REPEATS: usize = 50_000;
const SAMPLES: usize = 5;
const MINUTE: Duration = Duration::from_secs(60);

#[derive(Clone, Copy, PartialEq)]
enum Crowd {
    Nobody,
    /// They wait for the next frame, and have the name that the measured scope uses.
    Coroutines,
    Timers,
    /// Their calls are ready, so a flush would end them.
    Keys,
    /// Each has a suspended coroutine of that name.
    Scopes,
}

async fn each_frame(co: Co) {
    loop {
        co.next_frame().await;
    }
}

async fn idle(_: Co) {
    pending().await
}

impl Crowd {
    fn gather(self, others: &Scope) -> Vec<Scope> {
        let mut scopes = Vec::new();
        for n in 0..CROWD {
            match self {
                Self::Nobody => {}
                Self::Coroutines => drop(others.spawn("think", each_frame).unwrap()),
                Self::Timers => {
                    drop(others.push_after(MINUTE + Duration::from_millis(n), |_| ()).unwrap());
                }
                Self::Keys => assert!(others.push_once(n, |_| ()).unwrap()),
                Self::Scopes => {
                    scopes.push(others.scope(n));
                    scopes[n as usize].spawn("think", idle).unwrap();
                }
            }
        }
        scopes
    }
}

/// Leaves the scope much as it found it, so that it can be repeated.
type Operation = Box<dyn FnMut(&mut CallQueue, &Scope)>;

fn nanos_each(crowd: Crowd, set_up: fn(&Scope) -> Operation) -> impl FnMut() -> f64 {
    let mut queue = roomy_queue::<()>();
    let (own, others) = (queue.scope("own"), queue.scope("others"));
    let mut operation = set_up(&own);
    queue.flush(&mut ()).unwrap();
    let scopes = crowd.gather(&others);
    if crowd != Crowd::Keys {
        queue.flush(&mut ()).unwrap();
    }
    move || {
        let _keep_open = (&others, &scopes);
        timed(|| (0..REPEATS).for_each(|_| operation(&mut queue, &own))) / REPEATS as f64
    }
}

fn row(work: &str, flushes: bool, set_up: fn(&Scope) -> Operation) -> Row {
    Row::custom(work, move || {
        let (mut alone, mut times) = (nanos_each(Crowd::Nobody, set_up), Vec::new());
        let ratios = [Crowd::Coroutines, Crowd::Timers, Crowd::Keys, Crowd::Scopes].map(|crowd| {
            let mut crowded =
                (!flushes || crowd != Crowd::Keys).then(|| nanos_each(crowd, set_up))?;
            let mut ratios = [(); SAMPLES].map(|()| {
                times.push(alone());
                crowded() / times[times.len() - 1]
            });
            Some(percentile(&mut ratios, 50.0))
        });
        let worst = ratios.into_iter().flatten().reduce(f64::max);
        let show = |ratio: Option<f64>| ratio.map_or(String::new(), |ratio| format!("{ratio:.1}x"));
        let mut cells = vec![show(worst), format!("{:.0}", percentile(&mut times, 50.0))];
        cells.extend(ratios.map(show));
        Reading { cells, over_earlier: None }
    })
}

/// Makes an operation that keeps no state.
macro_rules! repeat {
    (|$queue:pat_param, $own:pat_param| $body:expr) => {
        |_| Box::new(|$queue, $own| _ = black_box($body))
    };
}

fn give_work(scope: &Scope) {
    scope.spawn("think", each_frame).unwrap();
    scope.push_after(MINUTE, |_| ()).unwrap();
}

fn busy(own: &Scope, operation: fn(&mut CallQueue, &Scope)) -> Operation {
    give_work(own);
    Box::new(operation)
}

fn queueing() -> Vec<Row> {
    vec![
        row("`push` and `clear`", false, repeat!(|_, own| (own.push(|_| ()), own.clear()))),
        row(
            "`push_next_frame` and `clear`",
            false,
            repeat!(|_, own| (own.push_next_frame(|_| ()), own.clear())),
        ),
        row(
            "`push_once` and `clear`",
            false,
            repeat!(|_, own| (own.push_once(7, |_| ()), own.clear())),
        ),
        row("`push_latest` of a waiting key", false, repeat!(|_, own| own.push_latest(7, |_| ()))),
        row("A `Sender`'s `push`, and `clear`", false, |own| {
            let sender = own.sender();
            Box::new(move |_, own| _ = black_box((sender.push(|_| ()), own.clear())))
        }),
        row(
            "`push_after` and `cancel`",
            false,
            repeat!(|_, own| assert!(own.push_after(MINUTE / 2, |_| ()).unwrap().cancel())),
        ),
        row("`time_left` and `set_time_left`", false, |own| {
            let timer = own.push_after(MINUTE, |_| ()).unwrap();
            Box::new(move |_, _| assert!(timer.set_time_left(timer.time_left().unwrap())))
        }),
        row("`connect`, `emit` and `clear`", false, |_| {
            let signal = Signal::new();
            Box::new(move |_, own| {
                own.connect("think", &signal, |_, ()| ()).unwrap();
                _ = black_box((signal.emit(()), own.clear()));
            })
        }),
    ]
}

fn coroutines() -> Vec<Row> {
    vec![
        row(
            "`spawn` and `cancel`",
            false,
            repeat!(|_, own| assert!(own.spawn("think", idle).unwrap().cancel())),
        ),
        row(
            "`spawn` and `stop`",
            false,
            repeat!(|_, own| (own.spawn("think", idle), own.stop("think"))),
        ),
        row("`restart`", false, repeat!(|_, own| own.restart("think", idle).unwrap())),
        row("`running`, of two names in turn", false, |own| {
            busy(own, |_, own| assert_eq!((own.running("think"), own.running("walk")), (1, 0)))
        }),
        row(
            "`restart`, and a flush up to `next_frame`",
            true,
            repeat!(|queue, own| (own.restart("think", each_frame), queue.flush(&mut ()))),
        ),
        row(
            "`restart`, and a flush up to `sleep`",
            true,
            repeat!(|queue, own| {
                (own.restart("think", |co| co.sleep(MINUTE / 2)), queue.flush(&mut ()))
            }),
        ),
    ]
}

fn scopes() -> Vec<Row> {
    vec![
        row(
            "`scope`, `spawn` and the drop",
            false,
            repeat!(|_, own| drop(own.scope("child").spawn("think", idle))),
        ),
        row(
            "`scope`, `sender`, `seal` and `close`",
            false,
            repeat!(|_, own| {
                let child = own.scope("child");
                (child.sender(), child.seal(), child.close())
            }),
        ),
        row("`set_paused`, on and off", false, |own| {
            busy(own, |_, own| [true, false].into_iter().for_each(|it| own.set_paused(it)))
        }),
        row("`set_time_scale`, up and down", false, |own| {
            busy(own, |_, own| {
                [2.0, 1.0].into_iter().for_each(|it| own.set_time_scale(it).unwrap())
            })
        }),
        row("`set_inherits_time`, out of a pause and back", false, |own| {
            let child = own.scope("child");
            give_work(&child);
            own.set_paused(true);
            Box::new(move |_, _| {
                [false, true].into_iter().for_each(|it| child.set_inherits_time(it))
            })
        }),
        row("`set_parent`, into a pause and out", false, |own| {
            let (child, paused) = (own.scope("child"), own.scope("paused"));
            give_work(&child);
            paused.set_paused(true);
            Box::new(move |_, own| {
                [&paused, own].into_iter().for_each(|to| child.set_parent(to).unwrap())
            })
        }),
        row(
            "`now`, `delta`, `is_paused` and `is_closed`",
            false,
            repeat!(|_, own| (own.now(), own.delta(), own.is_paused(), own.is_closed())),
        ),
    ]
}

pub fn benchmark() -> Benchmark {
    Benchmark {
        name: "bystanders",
        columns: &["Work", "Worst", "Alone, ns", "Coroutines", "Timers", "Keys", "Scopes"],
        rows: [queueing(), coroutines(), scopes()].into_iter().flatten().collect(),
    }
}
