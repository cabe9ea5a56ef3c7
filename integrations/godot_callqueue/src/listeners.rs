//! Passes the emits of Godot's signals on to callqueue's listeners.
//!
//! Godot takes a callable only once for a signal, whatever is bound to it. So the listeners of a signal
//! share a connection, which is made anew whenever one joins.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use callqueue::Listener;
use foldhash::HashMap;
use godot::global::Error;
use godot::prelude::*;

use crate::log;
use crate::raw::Objects;
use crate::relay::Relay;

/// What a listener makes of a signal.
pub(crate) trait Hearing: 'static {
    type Value: Clone;

    /// `None` skips this emit.
    fn convert(&self, arguments: &[&Variant]) -> Option<Self::Value>;

    /// Each frame asks this. `false` ends the listener, as if the signal's object had been freed.
    fn may_still_come(&self) -> bool {
        true
    }
}

pub(crate) struct Listeners {
    relay: Relay,
    forwarder: Callable,
    objects: Objects,
    /// Listeners are numbered in the order of joining. A source has the number of its first.
    joined: Cell<i64>,
    sources: RefCell<HashMap<i64, Source>>,
    numbers: RefCell<HashMap<(InstanceId, StringName), i64>>,
}

/// A signal of Godot's that we are connected to.
struct Source {
    object: InstanceId,
    signal: Signal,
    /// An emit holds a clone, since waking a listener or dropping a value may run users' code.
    outlets: Rc<Vec<(i64, Rc<dyn Outlet>)>>,
}

/// Our end of a listener. Dropping it tells the listener that nothing more will come.
trait Outlet {
    fn hear(&self, arguments: &[&Variant]);
    fn is_wanted(&self) -> bool;
}

struct OutletOf<H: Hearing> {
    hearing: H,
    heard: callqueue::Signal<H::Value>,
    /// For the log, until it has told of an overflow.
    source: Cell<Option<Signal>>,
}

impl<H: Hearing> Outlet for OutletOf<H> {
    fn hear(&self, arguments: &[&Variant]) {
        if self.heard.has_listeners()
            && let Some(value) = self.hearing.convert(arguments)
            && self.heard.emit(value).is_err()
            && let Some(source) = self.source.take()
        {
            log::overflow(&source);
        }
    }

    fn is_wanted(&self) -> bool {
        self.heard.has_listeners() && self.hearing.may_still_come()
    }
}

impl Listeners {
    /// `on_emit` must pass its arguments to `hear`.
    pub(crate) fn new(on_emit: fn(&[&Variant])) -> Self {
        let relay = Relay::new();
        let forwarder = relay.forwarder("heard", on_emit);
        let (joined, sources, numbers) = Default::default();
        Self { relay, forwarder, objects: Objects::new(), joined, sources, numbers }
    }

    /// The listener has ended already if the signal's object is gone, or has no such signal.
    pub(crate) fn add<H: Hearing>(&self, signal: &Signal, hearing: H) -> Listener<H::Value> {
        let heard = callqueue::Signal::new();
        let listener = heard.listen();
        let Some(object) = signal.object_id().filter(|&id| self.objects.exists(id)) else {
            return listener;
        };
        let (name, number) = ((object, signal.name()), self.joined.replace(self.joined.get() + 1));
        let first = self.numbers.borrow().get(&name).copied().unwrap_or(number);

        // An emit that is under way has a copy of the old connection, and so ends before this listener.
        if first != number {
            self.disconnect(signal);
        }
        if signal.connect(&self.forwarder.bind(vslice![first, number])) != Error::OK {
            return listener;
        }
        self.numbers.borrow_mut().insert(name, first);
        let mut sources = self.sources.borrow_mut();
        let new_source = || Source { object, signal: signal.clone(), outlets: Rc::default() };
        let outlet = OutletOf { hearing, heard, source: Cell::new(Some(signal.clone())) };
        let outlets = &mut sources.entry(first).or_insert_with(new_source).outlets;
        Rc::make_mut(outlets).push((number, Rc::new(outlet)));
        listener
    }

    pub(crate) fn hear(&self, arguments: &[&Variant]) {
        let [arguments @ .., first, last] = arguments else { return };
        let (first, last) = (first.to::<i64>(), last.to::<i64>());
        let Some(outlets) = self.sources.borrow().get(&first).map(|it| it.outlets.clone()) else {
            return;
        };
        for (_, outlet) in outlets.iter().take_while(|(number, _)| *number <= last) {
            log::catch_panic("passing a signal's arguments to a listener", || {
                outlet.hear(arguments)
            });
        }
    }

    /// Ends the listeners whose signal cannot come, and disconnects those that have been dropped.
    pub(crate) fn sweep(&self) {
        let mut ended = Vec::new();
        self.sources.borrow_mut().retain(|_, source| {
            let exists = self.objects.exists(source.object);
            let is_over = |(_, outlet): &(_, Rc<dyn Outlet>)| !(exists && outlet.is_wanted());
            if source.outlets.iter().any(is_over) {
                ended.extend(Rc::make_mut(&mut source.outlets).extract_if(.., |it| is_over(it)));
            }
            if source.outlets.is_empty() {
                self.numbers.borrow_mut().remove(&(source.object, source.signal.name()));
                self.leave(source);
            }
            !source.outlets.is_empty()
        });
        log::catch_panic("ending a listener", || drop(ended));
    }

    /// Ends all listeners, and leaves nothing of them in Godot.
    pub(crate) fn end_all(&self) {
        let sources = self.sources.take();
        sources.values().for_each(|source| self.leave(source));
        self.relay.cut();
        log::catch_panic("ending a listener", || drop(sources));
    }

    fn leave(&self, source: &Source) {
        if self.objects.exists(source.object) {
            self.disconnect(&source.signal);
        }
    }

    fn disconnect(&self, signal: &Signal) {
        // A script may have cut all the signal's connections.
        if signal.is_connected(&self.forwarder) {
            signal.disconnect(&self.forwarder);
        }
    }
}
