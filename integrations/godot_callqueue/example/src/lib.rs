//! The Rust half of a small game. godot/main.gd has its keys and its cutscenes.

use std::time::Duration;

use godot::classes::Engine;
use godot::prelude::*;
use godot_callqueue::prelude::*;

struct Game;

#[gdextension]
unsafe impl ExtensionLibrary for Game {
    fn on_stage_deinit(stage: InitStage) {
        godot_callqueue::shut_down(stage);
    }
}

const FULL_HEALTH: i32 = 100;
const WALKING_SPEED: f32 = 200.0;

#[derive(GodotClass)]
#[class(init, base = Node2D)]
struct Hero {
    #[var]
    health: i32,
    #[var]
    is_stunned: bool,
    base: Base<Node2D>,
}

#[godot_api]
impl INode2D for Hero {
    /// This runs once. The regeneration goes along when the hero changes rooms.
    fn ready(&mut self) {
        let mut this = self.to_gd();
        let regeneration = self.base().calls().spawn("regenerate", async move |co| {
            loop {
                co.sleep(Duration::from_millis(500)).await;
                let mut hero = this.bind_mut();
                hero.health = FULL_HEALTH.min(hero.health + 1);
            }
        });
        regeneration.expect("the queue has room");
    }
}

#[godot_api]
impl Hero {
    /// A second stun replaces the first, whose clean-up runs before the new one starts.
    #[func]
    fn stun(&self) {
        let mut this = self.to_gd();
        let stun = self.base().calls().restart("stun", async move |co| {
            this.bind_mut().set_stunned(true);
            let _recover = co.cleanup(move |()| {
                // A clean-up also runs after its node has been freed.
                if this.is_instance_valid() {
                    this.bind_mut().set_stunned(false);
                }
            });
            co.sleep(Duration::from_secs(2)).await;
        });
        stun.expect("the queue has room");
    }

    #[func]
    fn cure(&self) {
        self.base().calls().stop("stun");
    }

    /// Freezes the game for a moment. Only unscaled time can end that.
    #[func]
    fn hit_stop(&self) {
        let hit_stop = godot_callqueue::unscaled_global().restart("hit stop", async |co| {
            Engine::singleton().set_time_scale(0.0);
            let _go_on = co.cleanup(|()| Engine::singleton().set_time_scale(1.0));
            co.sleep(Duration::from_millis(100)).await;
        });
        hit_stop.expect("the queue has room");
    }

    fn set_stunned(&mut self, is_stunned: bool) {
        self.is_stunned = is_stunned;
        self.base_mut().set_modulate(if is_stunned { Color::YELLOW } else { Color::WHITE });
    }
}

#[derive(GodotClass)]
#[class(init, base = Node2D)]
struct Walker {
    base: Base<Node2D>,
}

#[godot_api]
impl Walker {
    /// Awaiting this gives the place that was reached, or `null` if the walk was cut short.
    #[func]
    fn walk_to(&self, goal: Vector2) -> Signal {
        godot_callqueue::awaitable(self.walk(goal))
    }

    /// The same walk, for a script that does other things before it awaits `wait()`.
    #[func]
    fn set_out_for(&self, goal: Vector2) -> Gd<RefCounted> {
        godot_callqueue::script_task(self.walk(goal))
    }

    fn walk(&self, goal: Vector2) -> Task<Option<Vector2>> {
        let mut body = self.base().clone();
        let walk = self.base().calls().restart("walk", async move |co| {
            let start = body.get_position();
            let length = Duration::from_secs_f32(start.distance_to(goal) / WALKING_SPEED);
            co.tween(length, |(), share| body.set_position(start.lerp(goal, share))).await;
            Some(body.get_position())
        });
        walk.expect("the queue has room")
    }
}

#[derive(GodotClass)]
#[class(init, base = Node2D)]
struct Lever {
    base: Base<Node2D>,
}

#[godot_api]
impl Lever {
    #[signal]
    fn pulled();
}

/// Each pull of its lever swings it open or shut, also a pull during a swing or a pause.
#[derive(GodotClass)]
#[class(init, base = Node2D)]
struct Door {
    #[export]
    lever: OnEditor<Gd<Lever>>,
    #[var]
    is_open: bool,
    base: Base<Node2D>,
}

#[godot_api]
impl INode2D for Door {
    fn ready(&mut self) {
        let (mut door, mut pulls) = (self.to_gd(), self.lever.signals().pulled().listen());
        let swing = self.base().calls().spawn("swing", async move |co| {
            while pulls.next().await.is_some() {
                let opens = !door.bind().is_open;
                let (from, to) = if opens { (0.0, 90.0) } else { (90.0, 0.0) };
                let turn =
                    |_: &mut (), share| door.set_rotation_degrees(from + (to - from) * share);
                co.tween(Duration::from_millis(500), turn).await;
                door.bind_mut().is_open = opens;
            }
        });
        swing.expect("the queue has room");
    }
}

/// Its process mode is "When Paused", so its work runs just when the game's does not.
#[derive(GodotClass)]
#[class(init, base = Node2D)]
struct PauseMenu {
    base: Base<Node2D>,
}

#[godot_api]
impl INode2D for PauseMenu {
    fn ready(&mut self) {
        let mut menu = self.base().clone();
        let pulse = self.base().calls().spawn("pulse", async move |co| {
            loop {
                co.next_frame().await;
                let size = 1.0 + 0.1 * (4.0 * co.now().as_secs_f32()).sin();
                menu.set_scale(Vector2::splat(size));
            }
        });
        pulse.expect("the queue has room");
    }
}
