//! Hears of the points in Godot's frame, with no node and no class of its own. Class names are
//! global, and two extensions may both link this crate.

use std::cell::{Cell, OnceCell};
use std::time::Duration;

use godot::classes::{Engine, SceneTree};
use godot::prelude::*;

use crate::connect::connect;
use crate::relay::Relay;
use crate::steps::{Step, Steps};

#[derive(Clone, Copy)]
pub(crate) enum Point {
    /// Before every `_physics_process`.
    Physics,
    /// Before every `_process`.
    Process,
    /// After every `_process`, and the deferred calls that follow.
    Late,
}

/// What happens to some node of the tree.
#[derive(Clone, Copy)]
pub(crate) enum Move {
    Entered,
    IsLeaving,
}

pub(crate) struct Frame {
    relay: Relay,
    on_point: fn(Point),
    on_move: fn(InstanceId, Move),
    late: Callable,
    /// The tree and its root, once the main loop exists.
    tree: OnceCell<(Gd<SceneTree>, Gd<Node>)>,
    steps: Steps,
    /// The step of this frame, for as long as its late point is still to come.
    late_step: Cell<Option<Step>>,
}

impl Frame {
    /// `on_point` must call `reach`.
    pub(crate) fn new(on_point: fn(Point), on_move: fn(InstanceId, Move)) -> Self {
        let relay = Relay::new();
        let late = relay.trigger("late", move || on_point(Point::Late));
        let (tree, late_step) = Default::default();
        Self { relay, on_point, on_move, late, tree, steps: Steps::new(), late_step }
    }

    /// The scene tree, if Godot has made it by now. The first call that finds it connects to it.
    pub(crate) fn tree(&self) -> Option<&Gd<SceneTree>> {
        if self.tree.get().is_none() {
            self.find_tree();
        }
        self.tree.get().map(|(tree, _)| tree).filter(|tree| tree.is_instance_valid())
    }

    /// False once the game is quitting.
    pub(crate) fn has_live_tree(&self) -> bool {
        self.tree().is_some() && self.tree.get().is_some_and(|(_, root)| root.is_instance_valid())
    }

    /// Gives the time that belongs to this point.
    pub(crate) fn reach(&self, point: Point) -> Step {
        let (_, root) = self.tree.get().expect("points come from the tree");
        match point {
            Point::Physics => self.steps.physics(root.get_physics_process_delta_time()),
            Point::Process => {
                let step = self.steps.process(root.get_process_delta_time());
                self.set_late(step);
                step
            }
            Point::Late => self.late_step.take().expect("`set_late` has one timer at a time"),
        }
    }

    pub(crate) fn disconnect(&self) {
        self.relay.cut();
    }

    #[cold]
    fn find_tree(&self) {
        let main_loop = Engine::singleton().get_main_loop();
        let Some(Ok(tree)) = main_loop.map(Gd::try_cast::<SceneTree>) else { return };
        // A tree that is quitting has no root.
        let Ok(root) = tree.get("root").try_to::<Gd<Node>>() else { return };
        let (on_point, on_move) = (self.on_point, self.on_move);
        for (signal, point) in
            [("physics_frame", Point::Physics), ("process_frame", Point::Process)]
        {
            connect(&tree, signal, &self.relay.trigger(signal, move || on_point(point)));
        }
        for (signal, kind) in [("node_added", Move::Entered), ("node_removed", Move::IsLeaving)] {
            let handler = self.relay.direct(signal, move |arguments| {
                if let Some(node) = arguments.first().and_then(|node| node.object_id()) {
                    on_move(node, kind);
                }
            });
            connect(&tree, signal, &handler);
        }
        // This frame may be past its process point. If not, that replaces the step.
        let unscaled = Duration::try_from_secs_f64(root.get_process_delta_time());
        self.tree.get_or_init(|| (tree, root));
        self.set_late(Step { unscaled: unscaled.unwrap_or_default(), scale: 1.0 });
    }

    /// The tree has no signal after `_process`, but that is where its own timers run.
    fn set_late(&self, step: Step) {
        let (Some((tree, _)), None) = (self.tree.get(), self.late_step.replace(Some(step))) else {
            return;
        };
        let (runs_in_a_pause, runs_in_physics, ignores_time_scale) = (true, false, true);
        let settings = vslice![0.0, runs_in_a_pause, runs_in_physics, ignores_time_scale];
        // By name, because godot-rust leaves the timer's class out without its default features.
        let mut timer = tree.clone().call("create_timer", settings).to::<Gd<RefCounted>>();
        timer.connect("timeout", &self.late);
    }
}
