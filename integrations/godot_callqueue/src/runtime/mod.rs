//! The library's one queue: its start, its end, and the ways from Godot to it.

mod flushing;

use std::cell::{Cell, RefCell};
use std::mem::{self, ManuallyDrop};
use std::rc::Rc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use callqueue::{CallQueue, Config, Deferrer, Scope};
use godot::builtin::Variant;
use godot::classes::{Node, Os};
use godot::global::godot_warn;
use godot::init::{is_class_available, is_main_thread};
use godot::obj::{Gd, Inherits, InstanceId, Singleton};

use crate::awaited::Awaited;
use crate::flusher::Flusher;
use crate::frame::{Frame, Move, Point};
use crate::listeners::Listeners;
use crate::log;
use crate::marker::Marker;
use crate::owners::Owners;
use crate::scopes::Scopes;

enum State {
    Unused(Option<Config>),
    Running(Rc<Runtime>),
    Stopped,
}

thread_local! {
    // A destructor would run when Godot is gone, and would keep the library from being unloaded.
    static STATE: ManuallyDrop<RefCell<State>> =
        const { ManuallyDrop::new(RefCell::new(State::Unused(None))) };
}

/// Another thread fired the wake hook, and may not call Godot. Until the hook is armed again,
/// work from the main thread does not fire it either.
static WAKE_WAS_MISSED: AtomicBool = AtomicBool::new(false);

/// Another thread has freed a node that has work, and could not say which.
static NODE_WAS_FREED_ELSEWHERE: AtomicBool = AtomicBool::new(false);

pub(crate) struct Runtime {
    pub(crate) flusher: Flusher,
    pub(crate) awaited: Awaited,
    pub(crate) listeners: Listeners,
    pub(crate) global: Scopes,
    frame: Frame,
    marker: Marker,
    owners: Owners,
    /// The parent of all other scopes. The queue's time is unscaled, and this has Godot's time scale.
    all: Scope,
    has_asked_nodes_this_frame: Cell<bool>,
}

impl Runtime {
    /// The runtime, which starts at its first use. `None` while Godot cannot run one.
    #[inline]
    pub(crate) fn start() -> Option<Rc<Self>> {
        Self::running()
            .inspect(|runtime| runtime.make_up_for_missed_wake())
            .or_else(Self::start_anew)
    }

    #[inline]
    fn running() -> Option<Rc<Self>> {
        STATE.with(|state| match &*state.borrow() {
            State::Running(runtime) => Some(runtime.clone()),
            _ => None,
        })
    }

    #[cold]
    fn start_anew() -> Option<Rc<Self>> {
        if !is_class_available::<Node>() {
            return None;
        }
        assert_main_thread();
        let config = take_config()?.on_wake(on_wake);
        let queue = CallQueue::with_config(config);
        let all = queue.scope("godot");
        let runtime = Rc::new(Self {
            flusher: Flusher::new(queue),
            awaited: Awaited::new(on_task_ended),
            listeners: Listeners::new(on_emit),
            frame: Frame::new(on_point, on_move),
            marker: Marker::new(on_marker),
            owners: Owners::new(all.deferrer(), on_node_freed),
            global: Scopes::new(all.scope("global")),
            all,
            has_asked_nodes_this_frame: Cell::new(false),
        });
        set_state(State::Running(runtime.clone()));
        if runtime.frame.tree().is_none() {
            // Godot runs deferred calls only once its main loop exists.
            runtime.request_flush();
        }
        Some(runtime)
    }

    /// The short way for a node that has a scope already.
    #[inline]
    pub(crate) fn known_calls(node: InstanceId) -> Option<Deferrer> {
        STATE.with(|state| match &*state.borrow() {
            State::Running(runtime) if !WAKE_WAS_MISSED.load(Relaxed) => {
                runtime.owners.calls_of(node)
            }
            _ => None,
        })
    }

    /// `None` if the node has been freed.
    #[inline]
    pub(crate) fn scopes_of<T: Inherits<Node>>(&self, node: &Gd<T>) -> Option<Rc<Scopes>> {
        self.owners.scopes_of(node.instance_id_unchecked())
    }

    fn stop(&self) {
        let is_reload = self.frame.has_live_tree() && !quits_with_a_live_tree();
        self.frame.disconnect();
        self.marker.disconnect();
        log::catch_panic("cancelling all work", || {
            let cancelled = self.all.close();
            if is_reload && (cancelled.calls > 0 || !cancelled.coroutines.is_empty()) {
                godot_warn!("godot_callqueue: the library is being unloaded, which {cancelled}");
            }
        });
        if is_reload {
            self.flusher.run_cleanups();
            self.awaited.emit_all_later();
        } else {
            self.awaited.abandon_all();
        }
        self.listeners.end_all();
        self.owners.disconnect();
    }
}

/// On these platforms Godot shuts extensions down before it ends the tree, and never reloads one.
fn quits_with_a_live_tree() -> bool {
    ["web", "ios", "visionos"].into_iter().any(|platform| Os::singleton().has_feature(platform))
}

/// Gives `false` if the queue has been made already.
pub(crate) fn configure(change: impl FnOnce(Config) -> Config) -> bool {
    assert_main_thread();
    let Some(config) = take_config().map(change) else { return false };
    // `change` may have used the queue.
    take_config().is_some_and(|_| {
        set_state(State::Unused(Some(config)));
        true
    })
}

/// Ends all work, and leaves nothing of this library in Godot. Nothing starts until `reset`.
pub(crate) fn stop() {
    if let State::Running(runtime) = set_state(State::Stopped) {
        runtime.stop();
    }
}

pub(crate) fn reset() {
    set_state(State::Unused(None));
}

fn set_state(new: State) -> State {
    STATE.with(|state| mem::replace(&mut *state.borrow_mut(), new))
}

/// `None` once the queue has been made.
fn take_config() -> Option<Config> {
    STATE.with(|state| match &mut *state.borrow_mut() {
        State::Unused(config) => Some(config.take().unwrap_or_default()),
        _ => None,
    })
}

fn assert_main_thread() {
    assert!(
        is_main_thread(),
        "godot_callqueue works only on Godot's main thread; give other threads `calls().sender()`"
    );
}

fn on_point(point: Point) {
    if let Some(runtime) = Runtime::running() {
        runtime.reach(point);
    }
}

fn on_marker() {
    if let Some(runtime) = Runtime::running() {
        runtime.meet_marker();
    }
}

fn on_move(node: InstanceId, kind: Move) {
    if let Some(runtime) = Runtime::running() {
        runtime.follow_move(node, kind);
    }
}

fn on_emit(arguments: &[&Variant]) {
    let Some(runtime) = Runtime::running() else {
        return assert!(
            is_main_thread(),
            "a listener has missed an emit from another thread; use `emit.call_deferred()` there"
        );
    };
    runtime.make_up_for_missed_wake();
    runtime.listeners.hear(arguments);
}

fn on_wake() {
    match Runtime::running() {
        Some(runtime) => runtime.request_flush(),
        None => WAKE_WAS_MISSED.store(true, Relaxed),
    }
}

fn on_node_freed(node: InstanceId) {
    match Runtime::running() {
        Some(runtime) => runtime.owners.note_freed(node),
        None => NODE_WAS_FREED_ELSEWHERE.store(true, Relaxed),
    }
}

fn on_task_ended(task: InstanceId) {
    if let Some(runtime) = Runtime::running() {
        runtime.awaited.note_woken(task);
        runtime.request_flush();
    }
}
