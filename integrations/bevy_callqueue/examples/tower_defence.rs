//! A headless tower defence. After a cutscene, creeps walk down a road, past a frost tower that
//! slows them and a cannon that stuns them.
//!
//! The game is played at three frame rates, with and without skipping the cutscene, and with a pause
//! in the middle. The battle runs on the fixed clock, so it ends the same way each time.

use std::time::Duration;

use bevy_app::prelude::*;
use bevy_callqueue::prelude::*;
use bevy_ecs::prelude::*;
use bevy_state::app::StatesPlugin;
use bevy_state::prelude::*;
use bevy_time::prelude::*;
use bevy_time::{TimePlugin, TimeUpdateStrategy};

const SECOND: Duration = Duration::from_secs(1);
const ROAD_LENGTH: f32 = 20.0;
const TOWER_RANGE: f32 = 4.0;
const CREEPS: u32 = 8;

#[derive(States, Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Stage {
    Intro,
    Battle,
    Over,
}

/// Where on the road the player is looking.
#[derive(Resource, Clone, Copy, Debug, PartialEq)]
struct Camera(f32);

const PLAYERS_VIEW: Camera = Camera(10.0);

#[derive(Message, Clone)]
struct SkipPressed;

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
    effect: Effect,
}

#[derive(Clone, Copy)]
enum Effect {
    Chill,
    Stun,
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

/// Both coroutines end with the intro, whichever of them ends it.
fn begin_intro(mut commands: Commands) {
    commands
        .spawn((Name::new("director"), DespawnOnExit(Stage::Intro)))
        .calls()
        .spawn("cutscene", show_the_road)
        .spawn("skip button", async |co, _| {
            co.with(|world| world.listen::<SkipPressed>()).next().await;
            co.with(|world| world.commands().set_state(Stage::Battle));
        });
}

async fn show_the_road(co: Co, _: Entity) {
    let view = co.with(|world| *world.resource::<Camera>());
    let _restore = co.cleanup(move |world| world.insert_resource(view));
    co.tween(3 * SECOND, |world, share| world.resource_mut::<Camera>().0 = share * ROAD_LENGTH)
        .await;
    co.with(|world| world.commands().set_state(Stage::Battle));
}

fn begin_battle(mut commands: Commands, camera: Res<Camera>) {
    assert_eq!(*camera, PLAYERS_VIEW, "the cutscene has cleaned up, skipped or not");
    let cannon = Tower { position: 12.0, reload: SECOND, damage: 3, effect: Effect::Stun };
    let frost = Tower { position: 8.0, reload: SECOND * 3 / 2, damage: 1, effect: Effect::Chill };
    for (name, tower) in [("cannon", cannon), ("frost tower", frost)] {
        let mut tower = commands.spawn((Name::new(name), tower, DespawnOnExit(Stage::Battle)));
        tower.calls_on(Clock::Fixed).spawn("shoot", shoot);
    }
    commands.calls_on(Clock::Fixed).spawn("wave", send_wave);
    commands.calls_on(Clock::Real).spawn("tea break", take_a_break);
}

async fn send_wave(co: Co) {
    let mut wave = Vec::new();
    for number in 1..=CREEPS {
        let creep = Creep { position: 0.0, health: 3 * number as i32 };
        wave.push(
            co.with(|world| world.spawn(creep).calls_on(Clock::Fixed).spawn("walk", walk).id()),
        );
        co.sleep(2 * SECOND).await;
    }
    for creep in wave {
        co.with(|world| world.despawned(creep)).await;
    }
    co.with(|world| world.commands().set_state(Stage::Over));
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
            co.with(|world| fire(world, tower));
        }
    }
}

/// Fires at the leading creep in range.
fn fire(world: &mut World, tower: Tower) {
    let target = (world.query::<(Entity, &Creep)>().iter(world))
        .filter(|(_, creep)| (creep.position - tower.position).abs() <= TOWER_RANGE)
        .max_by(|(_, a), (_, b)| a.position.total_cmp(&b.position));
    let Some((target, _)) = target else { return };
    world.resource_mut::<Score>().shots += 1;
    // The shot belongs to its target. If that dies first, the shot never lands.
    let land =
        move |mut creep: EntityWorldMut| _ = creep.trigger(|entity| Hit { entity, by: tower });
    world.entity_mut(target).calls_on(Clock::Fixed).push_after(SECOND / 4, land);
}

fn take_hit(
    hit: On<Hit>,
    mut creeps: Query<&mut Creep>,
    mut score: ResMut<Score>,
    mut commands: Commands,
) -> Result {
    let mut creep = creeps.get_mut(hit.entity)?;
    creep.health -= hit.by.damage;
    let victim = hit.entity;
    // A second hit makes an effect last longer, and leaves no old timer to end it early.
    match hit.by.effect {
        _ if creep.health <= 0 => {
            score.killed += 1;
            commands.entity(victim).despawn();
        }
        Effect::Chill => {
            let chill = |co, me| afflict(co, me, CallSpeed(0.5), SECOND); // Two for everyone else.
            commands.entity(victim).calls_on(Clock::Fixed).restart("chill", chill);
        }
        // The victim's own timers stand still, so the world has to time this.
        Effect::Stun => {
            let stun = move |co| afflict(co, victim, CallsPaused, SECOND / 4);
            commands.calls_on(Clock::Fixed).restart(("stun", victim.to_bits()), stun);
        }
    }
    Ok(())
}

/// The victim may die at any time, hence the `try_` commands.
async fn afflict<E: Component>(co: Co, victim: Entity, effect: E, length: Duration) {
    co.with(|world| _ = world.commands().entity(victim).try_insert(effect));
    let _cure = co.cleanup(move |world| _ = world.commands().entity(victim).try_remove::<E>());
    co.sleep(length).await;
}

/// On the real clock, because work on the others could not end the pause.
async fn take_a_break(co: Co) {
    co.sleep(5 * SECOND).await;
    co.with(|world| world.resource_mut::<Time<Virtual>>().pause());
    co.sleep(10 * SECOND).await;
    co.with(|world| world.resource_mut::<Time<Virtual>>().unpause());
}

fn play(frames_per_second: u32, skips: bool) -> Score {
    let mut app = App::new();
    // A game with a window would add `DefaultPlugins` for the first two, and call `app.run()`.
    app.add_plugins((TimePlugin, StatesPlugin, CallQueuePlugin::default()))
        .insert_resource(TimeUpdateStrategy::ManualDuration(SECOND / frames_per_second))
        .set_error_handler(bevy_ecs::error::panic)
        .insert_state(Stage::Intro)
        .insert_resource(PLAYERS_VIEW)
        .init_resource::<Score>()
        .add_message::<SkipPressed>()
        .add_systems(OnEnter(Stage::Intro), begin_intro)
        .add_systems(OnEnter(Stage::Battle), begin_battle)
        .add_observer(take_hit);
    let run = |app: &mut App, seconds: u32| {
        (0..seconds * frames_per_second).for_each(|_| app.update());
        *app.world().resource::<State<Stage>>().get()
    };

    assert_eq!(run(&mut app, 1), Stage::Intro);
    assert_ne!(*app.world().resource::<Camera>(), PLAYERS_VIEW);
    if skips {
        app.world_mut().write_message(SkipPressed);
    }
    assert_eq!(run(&mut app, 1), if skips { Stage::Battle } else { Stage::Intro });
    assert_eq!(run(&mut app, 48), Stage::Over);
    let game_time = app.world().resource::<Time<Virtual>>().elapsed();
    assert_eq!(game_time.as_secs_f32().round(), 40.0, "the break takes ten seconds");
    *app.world().resource()
}

fn main() {
    for frames_per_second in [30, 60, 144] {
        for (skips, intro) in [(false, "watched"), (true, "skipped")] {
            let score = play(frames_per_second, skips);
            println!("{frames_per_second:>3} frames a second, intro {intro}: {score:?}");
            assert_eq!(score, Score { shots: 29, killed: 4, escaped: 4 });
        }
    }
}
