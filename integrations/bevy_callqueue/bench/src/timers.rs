//! Timers beside Bevy's delayed commands. A system shares one `commands.delayed()` among all its
//! timers, so that those with the same delay share one queue.

use std::time::Duration;

use bevy_app::{App, Update};
use bevy_callqueue::prelude::*;
use bevy_ecs::prelude::*;
use bevy_ecs::system::entity_command;
use bevy_time::DelayedCommandsExt;
use fastrand::Rng;

use crate::harness::{Frames, Race, bare, count, ours, random_delay};

pub fn races() -> Vec<Race> {
    let race = |work, apps| Race { work, peer_name: "delayed commands", most_extra_work: 0, apps };
    vec![
        Race { work: "An idle frame", peer_name: "no plugin", most_extra_work: 0, apps: idle },
        race("Timers of 16 ms to 2 s, 1,000 waiting", || timers(16, random_delay)),
        race("The same, 10,000 waiting", || timers(160, random_delay)),
        race("The same, 100,000 waiting", || timers(1600, random_delay)),
        race("Timers that all take 1 s, 10,000 waiting", || {
            timers(160, |_| Duration::from_secs(1))
        }),
        race("10,000 entities, each despawned by a timer", || bullets(160)),
    ]
}

/// What the plugin adds to a frame in which it has nothing to do.
fn idle() -> [Frames; 2] {
    let one_system = |app: &mut App| _ = app.add_systems(Update, count::<World>);
    [bare(one_system), ours(one_system)]
}

fn timers(per_frame: u32, delay: fn(&mut Rng) -> Duration) -> [Frames; 2] {
    let mut random = Rng::with_seed(1);
    let with_delayed = move |mut commands: Commands| {
        let mut delayed = commands.delayed();
        for _ in 0..per_frame {
            delayed.duration(delay(&mut random)).queue(count::<World>);
        }
    };
    let mut random = Rng::with_seed(1);
    let with_calls = move |mut commands: Commands| {
        for _ in 0..per_frame {
            commands.calls().push_after(delay(&mut random), count::<World>);
        }
    };
    [
        bare(|app| _ = app.add_systems(Update, with_delayed)),
        ours(|app| _ = app.add_systems(Update, with_calls)),
    ]
}

#[derive(Component)]
#[component(on_despawn = count_bullet)]
struct Bullet;

fn count_bullet(mut world: bevy_ecs::world::DeferredWorld, _: bevy_ecs::lifecycle::HookContext) {
    count(&mut world);
}

fn bullets(per_frame: u32) -> [Frames; 2] {
    let mut random = Rng::with_seed(1);
    let with_delayed = move |mut commands: Commands| {
        let bullets: Vec<_> = (0..per_frame).map(|_| commands.spawn(Bullet).id()).collect();
        let mut delayed = commands.delayed();
        for bullet in bullets {
            delayed.duration(random_delay(&mut random)).entity(bullet).try_despawn();
        }
    };
    let mut random = Rng::with_seed(1);
    let with_calls = move |mut commands: Commands| {
        for _ in 0..per_frame {
            let delay = random_delay(&mut random);
            commands.spawn(Bullet).calls().push_after(delay, entity_command::despawn());
        }
    };
    [
        bare(|app| _ = app.add_systems(Update, with_delayed)),
        ours(|app| _ = app.add_systems(Update, with_calls)),
    ]
}
