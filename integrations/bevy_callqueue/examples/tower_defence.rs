//! A headless tower defence. Creeps walk down a road, past a cannon and a frost tower.
//!
//! The battle is fought at three frame rates, with a pause in the middle. It runs on the fixed clock,
//! so it ends the same way each time.

use std::time::Duration;

use bevy_app::prelude::*;
use bevy_callqueue::prelude::*;
use bevy_ecs::prelude::*;
use bevy_time::prelude::*;
use bevy_time::{TimePlugin, TimeUpdateStrategy};

const SECOND: Duration = Duration::from_secs(1);
const ROAD_LENGTH: f32 = 20.0;
const TOWER_RANGE: f32 = 4.0;
const CREEPS: u32 = 8;

#[derive(Component)]
struct Creep {
    position: f32,
    health: i32,
}

#[derive(Component, Clone, Copy)]
struct Tower {
    position: f32,
    reload: Duration,
    damage: i32,
    chills: bool,
}

#[derive(EntityEvent)]
struct Hit {
    entity: Entity,
    by: Tower,
}

#[derive(Resource, Clone, Copy, Debug, Default, PartialEq)]
struct Score {
    shots: u32,
    killed: u32,
    escaped: u32,
}

fn set_up(mut commands: Commands) {
    let cannon = Tower { position: 12.0, reload: SECOND, damage: 4, chills: false };
    let frost = Tower { position: 8.0, reload: SECOND * 3 / 2, damage: 1, chills: true };
    for (name, tower) in [("cannon", cannon), ("frost tower", frost)] {
        commands.spawn((Name::new(name), tower)).calls_on(Clock::Fixed).spawn("shoot", shoot);
    }
    commands.calls_on(Clock::Fixed).spawn("wave", send_wave);
    commands.calls_on(Clock::Real).spawn("tea break", take_a_break);
}

async fn send_wave(co: Co) {
    for number in 1..=CREEPS {
        let creep = Creep { position: 0.0, health: 3 * number as i32 };
        co.with(|world| {
            world.commands().spawn(creep).calls_on(Clock::Fixed).spawn("walk", walk);
        });
        co.sleep(2 * SECOND).await;
    }
}

/// A creep that is killed takes this coroutine with it, so the entity is always there.
async fn walk(co: Co, me: Entity) -> Result {
    let mut position = 0.0;
    while position < ROAD_LENGTH {
        co.next_frame().await;
        // The delta is in the creep's own time, so a chilled one walks more slowly.
        position += 3.0 * co.delta().as_secs_f32();
        co.with(|world| world.get_mut::<Creep>(me).map(|mut creep| creep.position = position))
            .ok_or("only creeps walk")?;
    }
    co.with(|world| {
        world.resource_mut::<Score>().escaped += 1;
        world.despawn(me);
    });
    Ok(())
}

async fn shoot(co: Co, me: Entity) -> Result {
    let tower = co.with(|world| world.get::<Tower>(me).copied()).ok_or("only towers shoot")?;
    let mut reload = co.interval(tower.reload);
    loop {
        for _ in 0..reload.tick().await {
            co.with(|world| world.run_system_cached_with(fire, tower))?;
        }
    }
}

/// Fires at the leading creep in range.
fn fire(
    In(tower): In<Tower>,
    creeps: Query<(Entity, &Creep)>,
    mut score: ResMut<Score>,
    mut commands: Commands,
) {
    let target = creeps
        .iter()
        .filter(|(_, creep)| (creep.position - tower.position).abs() <= TOWER_RANGE)
        .max_by(|(_, a), (_, b)| a.position.total_cmp(&b.position));
    let Some((target, _)) = target else { return };
    score.shots += 1;
    // The shot belongs to its target. If that dies first, the shot never lands.
    let land =
        move |mut creep: EntityWorldMut| _ = creep.trigger(|entity| Hit { entity, by: tower });
    commands.entity(target).calls_on(Clock::Fixed).push_after(SECOND / 4, land);
}

fn take_hit(
    hit: On<Hit>,
    mut creeps: Query<&mut Creep>,
    mut score: ResMut<Score>,
    mut commands: Commands,
) -> Result {
    let mut creep = creeps.get_mut(hit.entity)?;
    creep.health -= hit.by.damage;
    if creep.health <= 0 {
        score.killed += 1;
        commands.entity(hit.entity).despawn();
    } else if hit.by.chills {
        // A second hit makes the chill last longer, and leaves no old timer to end it early.
        commands.entity(hit.entity).calls_on(Clock::Fixed).restart("chill", chill);
    }
    Ok(())
}

async fn chill(co: Co, me: Entity) {
    co.with(|world| _ = world.entity_mut(me).insert(CallSpeed(0.5)));
    co.sleep(SECOND).await; // That is two seconds for everyone else.
    co.with(|world| _ = world.entity_mut(me).remove::<CallSpeed>());
}

/// On the real clock, because work on the others could not end the pause.
async fn take_a_break(co: Co) {
    co.sleep(5 * SECOND).await;
    co.with(|world| world.resource_mut::<Time<Virtual>>().pause());
    co.sleep(10 * SECOND).await;
    co.with(|world| world.resource_mut::<Time<Virtual>>().unpause());
}

fn play(frames_per_second: u32) -> Score {
    let mut app = App::new();
    // A game with a window would add `DefaultPlugins` for `TimePlugin`, and call `app.run()`.
    app.add_plugins((TimePlugin, CallQueuePlugin::default()))
        .insert_resource(TimeUpdateStrategy::ManualDuration(SECOND / frames_per_second))
        .set_error_handler(bevy_ecs::error::panic)
        .init_resource::<Score>()
        .add_systems(Startup, set_up)
        .add_observer(take_hit);
    for _ in 0..45 * frames_per_second {
        app.update();
    }
    let game_time = app.world().resource::<Time<Virtual>>().elapsed();
    assert_eq!(game_time.as_secs_f32().round(), 35.0, "the break takes ten seconds");
    *app.world().resource()
}

fn main() {
    for frames_per_second in [30, 60, 144] {
        let score = play(frames_per_second);
        println!("{frames_per_second:>3} frames a second: {score:?}");
        assert_eq!(score, Score { shots: 29, killed: 4, escaped: 4 });
    }
}
