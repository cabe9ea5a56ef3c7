//! Hears of the points in Godot's frame, with no node and no class of its own. Class names are
//! global, and two extensions may both link this crate.

use std::cell::{Cell, OnceCell};
use std::rc::{Rc, Weak};

use godot::classes::{Engine, SceneTree};
use godot::prelude::*;

use crate::connect::connect;
use crate::relay::Relay;
use crate::steps::{Step, Steps};

/// A chain that alternates between our calls and Godot's deferred ones is a new flush each time, which
/// the runaway guard cannot see. Past this many in a frame, work waits for the frame's next point.
const DEFERRED_FLUSHES_PER_FRAME: u32 = 1000;

pub(crate) enum Event {
    /// Before every `_physics_process`.
    Physics(Step),
    /// Before every `_process`.
    Process(Step),
    /// After every `_process`, and the deferred calls that follow.
    Late(Step),
    /// The answer to `defer_flush`.
    Deferred,
    /// The answer to `defer_check`.
    Check,
    /// Some node has entered the tree.
    Added(InstanceId),
    /// Some node is leaving the tree.
    Removed(InstanceId),
}

pub(crate) struct Frame {
    state: Rc<State>,
}

struct State {
    relay: Relay,
    physics: Callable,
    process: Callable,
    late: Callable,
    deferred: Callable,
    check: Callable,
    /// The tree and its root, once the main loop exists.
    tree: OnceCell<(Gd<SceneTree>, Gd<Node>)>,
    on_event: fn(Event),
    steps: Steps,
    step: Cell<Step>,
    flush_is_deferred: Cell<bool>,
    deferred_flushes: Cell<u32>,
    late_is_set: Cell<bool>,
}

impl Frame {
    pub(crate) fn new(on_event: fn(Event)) -> Self {
        let state = Rc::new_cyclic(|state: &Weak<State>| {
            let relay = Relay::new();
            let trigger = |name, to_event: fn(&State) -> Event| {
                let state = state.clone();
                relay.trigger(name, move || _ = state.upgrade().map(|it| on_event(to_event(&it))))
            };
            State {
                physics: trigger("physics", |state| {
                    let delta = state.delta(Node::get_physics_process_delta_time);
                    Event::Physics(state.steps.physics(delta))
                }),
                process: trigger("process", |state| {
                    state.deferred_flushes.set(0);
                    state.set_late();
                    state.step.set(state.steps.process(state.delta(Node::get_process_delta_time)));
                    Event::Process(state.step.get())
                }),
                late: trigger("late", |state| {
                    state.late_is_set.set(false);
                    Event::Late(state.step.get())
                }),
                deferred: trigger("deferred", |state| {
                    state.flush_is_deferred.set(false);
                    Event::Deferred
                }),
                check: trigger("check", |_| Event::Check),
                relay,
                tree: OnceCell::new(),
                on_event,
                steps: Steps::new(),
                step: Cell::new(Step { unscaled: Default::default(), scale: 1.0 }),
                flush_is_deferred: Cell::new(false),
                deferred_flushes: Cell::new(0),
                late_is_set: Cell::new(false),
            }
        });
        Self { state }
    }

    /// The scene tree, if Godot has made it by now. The first call that finds it connects to it.
    pub(crate) fn tree(&self) -> Option<&Gd<SceneTree>> {
        if self.state.tree.get().is_none() {
            self.state.find_tree();
        }
        self.state.tree.get().map(|(tree, _)| tree).filter(|tree| tree.is_instance_valid())
    }

    /// False once the game is quitting.
    pub(crate) fn has_live_tree(&self) -> bool {
        self.tree().is_some()
            && self.state.tree.get().is_some_and(|(_, root)| root.is_instance_valid())
    }

    /// Asks for a `Deferred` event among Godot's deferred calls, unless one is on its way.
    pub(crate) fn defer_flush(&self) {
        let state = &self.state;
        if state.deferred_flushes.get() < DEFERRED_FLUSHES_PER_FRAME
            && !state.flush_is_deferred.replace(true)
        {
            state.deferred_flushes.update(|count| count + 1);
            state.deferred.call_deferred(&[]);
        }
    }

    /// Asks for a `Check` event among Godot's deferred calls.
    pub(crate) fn defer_check(&self) {
        self.state.check.call_deferred(&[]);
    }

    pub(crate) fn disconnect(&self) {
        self.state.relay.cut();
    }
}

impl State {
    #[cold]
    fn find_tree(&self) {
        let main_loop = Engine::singleton().get_main_loop();
        let Some(Ok(mut tree)) = main_loop.map(Gd::try_cast::<SceneTree>) else { return };
        // A tree that is quitting has no root.
        let Ok(root) = tree.get("root").try_to() else { return };
        tree.connect("physics_frame", &self.physics);
        tree.connect("process_frame", &self.process);
        let on_event = self.on_event;
        let added: fn(InstanceId) -> Event = Event::Added;
        for (signal, to_event) in [("node_added", added), ("node_removed", Event::Removed)] {
            let on_move = self.relay.direct(signal, move |arguments| {
                if let Some(node) = arguments.first().and_then(|node| node.object_id()) {
                    on_event(to_event(node));
                }
            });
            connect(&tree, signal, &on_move);
        }
        self.tree.get_or_init(|| (tree, root));
        self.set_late();
    }

    /// The tree has no signal after `_process`, but that is where its own timers run.
    fn set_late(&self) {
        let Some((tree, _)) = self.tree.get() else { return };
        if !self.late_is_set.replace(true) {
            // By name, because godot-rust leaves the timer's class out without its default features.
            let mut timer = tree
                .clone()
                .call("create_timer", vslice![0.0, true, false, true])
                .to::<Gd<RefCounted>>();
            timer.connect("timeout", &self.late);
        }
    }

    fn delta(&self, read: fn(&Node) -> f64) -> f64 {
        self.tree.get().map_or(0.0, |(_, root)| read(root))
    }
}
