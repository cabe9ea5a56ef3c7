//! Actions on signals, their connections and their listeners.

use std::collections::VecDeque;
use std::rc::Rc;
use std::sync::Arc;
use std::task::{Context, Poll};

use callqueue::{Listener, PushError, Signal, Task};

use super::actions::{cancel_these, victim};
use super::bell::Bell;
use super::model::{Role, ScopeId, State, Work, WorkId};
use super::work::Token;
use super::{ROOMY, byte, failures, one_of, pick, poll_once, pushes, with};

const MAX_LISTENERS: usize = 6;

#[derive(Default)]
pub struct Signals {
    /// Each has a number, and one that is dropped makes way for another.
    current: [(usize, Rc<Signal<Value>>); 2],
    dropped: usize,
    emits: usize,
    connections: Vec<(WorkId, Task)>,
    listeners: Vec<Ear>,
    /// Whether the values that are dropped now belong to no call.
    drops_spares: bool,
}

impl Signals {
    /// Both signals start with the number zero, so the place tells them apart.
    fn get(&self, place: usize) -> (usize, Rc<Signal<Value>>) {
        let (generation, signal) = &self.current[place];
        (2 * generation + place, signal.clone())
    }
}

/// A listener, and what it must give.
struct Ear {
    listener: Listener<Value>,
    /// `None` once the signal is gone.
    signal: Option<usize>,
    unread: VecDeque<usize>,
    backlog: usize,
    keeps_latest: bool,
    bell: Option<Arc<Bell>>,
}

impl Ear {
    fn new(number: usize, signal: &Signal<Value>) -> Self {
        let keeps_latest = one_of([false, false, true]);
        // No program reaches the default backlog.
        let (listener, backlog) =
            if keeps_latest { (signal.listen_latest(), 1) } else { (signal.listen(), usize::MAX) };
        let (signal, unread) = (Some(number), VecDeque::new());
        Self { listener, signal, unread, backlog, keeps_latest, bell: None }
    }

    fn refuses(&self) -> bool {
        self.unread.len() >= self.backlog && (!self.keeps_latest || self.backlog == 0)
    }

    fn hear(&mut self, emit: usize) {
        self.unread.push_back(emit);
        self.unread.drain(..self.unread.len().saturating_sub(self.backlog));
    }
}

/// The number of an emit. Its drop is all that shows of a call which reaches no handler.
#[derive(Clone)]
struct Value(usize);

impl Value {
    fn read(self) -> usize {
        std::mem::ManuallyDrop::new(self).0
    }
}

impl Drop for Value {
    fn drop(&mut self) {
        with(|driver| {
            if !driver.signals.drops_spares && driver.model.drop_value(self.0) {
                failures::spend_wall_time();
            }
        });
    }
}

fn dropping_spares<R>(action: impl FnOnce() -> R) -> R {
    with(|driver| driver.signals.drops_spares = true);
    let result = action();
    with(|driver| driver.signals.drops_spares = false);
    result
}

pub fn use_one(scope: ScopeId) {
    let place = usize::from(byte() % 2);
    let (number, signal) = with(|driver| driver.signals.get(place));
    check_has_listeners(number, &signal);
    match byte() % 16 {
        0..6 => emit(number, &signal),
        6..9 => connect(scope, number, signal),
        9 => {
            drop(signal);
            disconnect();
        }
        10 if with(|driver| driver.signals.listeners.len()) < MAX_LISTENERS => {
            let ear = Ear::new(number, &signal);
            with(|driver| driver.signals.listeners.push(ear));
        }
        // The destructor of what a `reconnect` replaces cannot drop the signal that that is using.
        11 if Rc::strong_count(&signal) == 2 => {
            drop(signal);
            replace(place);
        }
        _ => use_listener(),
    }
}

fn check_has_listeners(number: usize, signal: &Signal<Value>) {
    with(|driver| {
        let is_heard = driver.signals.listeners.iter().any(|ear| ear.signal == Some(number));
        let is_connected = !driver.model.connections(number).is_empty();
        if is_heard || is_connected || !driver.model.is_cancelling() {
            assert_eq!(signal.has_listeners(), is_heard || is_connected);
        }
    });
}

fn connect(scope: ScopeId, number: usize, signal: Rc<Signal<Value>>) {
    let (key, local) = (byte() % 4, with(|driver| driver.handles[scope].0.clone()));
    // A signal's connections have different names, so that a report tells their calls apart.
    let replaces = one_of([false, false, true]);
    let is_taken = with(|driver| {
        let model = &driver.model;
        let stays = |it: &Work| it.key == Some(key) && !(replaces && it.scope == scope);
        model.connections(number).iter().any(|&id| stays(&model.works[id]))
            || driver.restarts.contains(&(scope, key))
    });
    if is_taken {
        return;
    }
    let role = Role::Connection { signal: Some(number), is_handling: false };
    with(|driver| driver.restarts.extend(replaces.then_some((scope, key))));
    pushes::offer(Work { role, replaces, ..Work::coroutine(scope, key) }, |id| {
        let token = Token::<13, u8>::new(id);
        let handler = move |(): &mut (), value: Value| {
            let (connection, emit) = (token.checked_id(), value.read());
            Token::<0, u8>::new(with(|driver| driver.model.begin_handling(connection, emit))).run();
        };
        let task = match replaces {
            true => local.reconnect(key, &signal, handler)?,
            false => local.connect(key, &signal, handler)?,
        };
        with(|driver| driver.signals.connections.push((id, task)));
        Ok(())
    });
    with(|driver| replaces.then(|| driver.restarts.pop()));
}

fn disconnect() {
    let Some((id, task)) = pick(|driver| &mut driver.signals.connections) else { return };
    cancel_these(&victim(id), || task.cancel().into());
}

fn emit(number: usize, signal: &Signal<Value>) {
    let local = with(|driver| driver.handles[0].0.clone());
    // In the middle of a cancel, a report would not show which calls were refused.
    if local.memory().limit < ROOMY && with(|driver| driver.model.is_cancelling()) {
        return;
    }
    let emit = with(|driver| {
        driver.signals.emits += 1;
        driver.signals.emits
    });
    let result = dropping_spares(|| signal.emit(Value(emit)));
    assert_ne!(result, Err(PushError::Closed));
    let report = (result.is_err() && local.memory().limit < ROOMY).then(|| local.report());
    let mut refused = 0;
    for connection in with(|driver| driver.model.connections(number)) {
        let Work { scope, name, .. } = with(|driver| driver.model.works[connection].clone());
        let is_namesake =
            |work: &Work| work.is_pending() && !work.is_coroutine && work.name == name;
        let is_refused = report.as_ref().is_some_and(|report| {
            let sites = report.sites.iter().filter(|site| Some(&site.name) == name.as_ref());
            let shown: usize = sites.map(|site| site.calls).sum();
            with(|driver| {
                let model = &driver.model;
                let cleanups =
                    model.cleanups.waiting.iter().filter(|&&id| model.works[id].name == name);
                shown == model.select(is_namesake).len() + cleanups.count()
            })
        });
        refused += usize::from(is_refused);
        if !is_refused {
            let role = Role::Emitted { connection, emit };
            let id = pushes::add(Work { name, role, ..Work::call(scope) });
            with(|driver| driver.model.accept(id));
        }
    }
    let is_full = with(|driver| {
        driver.signals.listeners.iter().any(|ear| ear.signal == Some(number) && ear.refuses())
    });
    match result {
        Ok(()) => assert!(refused == 0 && !is_full),
        Err(PushError::Full) => assert!(is_full),
        Err(_) => assert!(refused > 0),
    }
    is_full.then(|| with(|driver| driver.model.saw("a listener that is full")));
    tell_listeners(number, |ear| !ear.refuses(), |ear| ear.hear(emit));
}

fn replace(place: usize) {
    let (number, old) = with(|driver| {
        let signals = &mut driver.signals;
        let old = signals.get(place);
        signals.dropped += 1;
        signals.current[place] = (signals.dropped, Rc::default());
        driver.model.drop_signal(old.0);
        old
    });
    drop(Rc::into_inner(old).expect("no user code runs while a signal is in use"));
    tell_listeners(number, |_| true, |ear| ear.signal = None);
}

fn tell_listeners(number: usize, hears: fn(&Ear) -> bool, tell: impl Fn(&mut Ear)) {
    with(|driver| {
        let ears = driver.signals.listeners.iter_mut();
        for ear in ears.filter(|ear| ear.signal == Some(number) && hears(ear)) {
            assert!(ear.bell.take().is_none_or(|bell| bell.has_rung()), "a listener sleeps on");
            tell(ear);
        }
    });
}

fn use_listener() {
    let Some(mut ear) = pick(|driver| &mut driver.signals.listeners) else { return };
    if byte() % 4 == 3 {
        ear.backlog = one_of([0, 1, 2, 3]);
        ear.listener.set_backlog(ear.backlog);
    }
    let expected = match ear.unread.pop_front() {
        None if ear.signal.is_some() => Poll::Pending,
        next => Poll::Ready(next),
    };
    if let Poll::Ready(Some(_)) = expected {
        with(|driver| driver.model.saw("a listener's value"));
    }
    let read = |value: Option<Value>| value.map(Value::read);
    match byte() % 8 {
        0 => return dropping_spares(|| drop(ear)),
        1 | 2 => match read(ear.listener.try_next()) {
            None => assert!(!matches!(expected, Poll::Ready(Some(_))), "missed {expected:?}"),
            given => assert_eq!(Poll::Ready(given), expected),
        },
        3 | 4 => {
            assert_eq!(poll_once(ear.listener.next()).map(read), expected);
            ear.bell = None;
        }
        _ => {
            let bell = Bell::new(pick(|driver| &mut driver.wakers));
            let given = ear.listener.poll_next(&mut Context::from_waker(&bell.clone().into()));
            assert_eq!(given.map(read), expected);
            ear.bell = expected.is_pending().then_some(bell);
        }
    }
    with(|driver| driver.signals.listeners.push(ear));
}

/// Checks the tasks of connections. No work may be on the stack.
pub fn check_tasks() {
    with(|driver| {
        for (id, task) in &driver.signals.connections {
            assert_eq!(task.is_finished(), driver.model.works[*id].state == State::Dropped);
        }
    });
}

pub fn drop_listeners() {
    dropping_spares(|| drop(with(|driver| std::mem::take(&mut driver.signals.listeners))));
}
