//! The Rust half of a small game. godot/main.gd has its keys and its cutscene.

use std::time::Duration;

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
    /// This runs each time that the hero changes rooms. `restart` leaves one regeneration.
    fn enter_tree(&mut self) {
        let mut this = self.to_gd();
        let regeneration = self.base().calls().restart("regenerate", async move |co| {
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
        let mut body = self.base().clone();
        let walk = self.base().calls().restart("walk", async move |co| {
            let start = body.get_position();
            let length = Duration::from_secs_f32(start.distance_to(goal) / WALKING_SPEED);
            co.tween(length, |(), share| body.set_position(start.lerp(goal, share))).await;
            Some(body.get_position())
        });
        godot_callqueue::awaitable(walk.expect("the queue has room"))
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
