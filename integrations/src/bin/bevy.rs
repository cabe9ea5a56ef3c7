//! Bevy's `World` as the context. Despawning an entity cancels its calls and coroutines.

use std::time::Duration;

use bevy_app::{App, Last, Update};
use bevy_ecs::entity::EntityHashMap;
use bevy_ecs::lifecycle::HookContext;
use bevy_ecs::prelude::*;
use bevy_ecs::world::DeferredWorld;
use callqueue::{CallQueue, Co, Deferrer, Scope};

/// A game would pass `Time::delta`.
const FRAME: Duration = Duration::from_millis(250);

/// Scopes are not `Send`, so they live here and not in components.
struct Defer {
    root: Deferrer<World>,
    scopes: EntityHashMap<Scope<World>>,
}

/// Gives an entity a scope for as long as it lives.
#[derive(Component)]
#[component(on_add = open_scope, on_remove = close_scope)]
struct OwnsWork;

fn open_scope(mut world: DeferredWorld, HookContext { entity, .. }: HookContext) {
    let mut defer = world.non_send_mut::<Defer>();
    let scope = defer.root.scope(("entity", entity.to_bits()));
    defer.scopes.insert(entity, scope);
}

fn close_scope(mut world: DeferredWorld, HookContext { entity, .. }: HookContext) {
    if let Some(scope) = world.non_send_mut::<Defer>().scopes.remove(&entity) {
        println!("{entity} is despawned: {}", scope.close());
    }
}

fn plugin(app: &mut App) {
    let queue = CallQueue::<World>::new();
    app.insert_non_send(Defer { root: queue.deferrer(), scopes: EntityHashMap::default() });
    app.insert_non_send(queue).add_systems(Last, flush);
}

/// The queue leaves the world for the flush, as both are borrowed mutably.
fn flush(world: &mut World) {
    let mut queue = world.remove_non_send::<CallQueue<World>>().expect("the plugin added it");
    queue.advance(FRAME);
    if let Err(runaway) = queue.flush(world) {
        eprintln!("{runaway}");
    }
    world.insert_non_send(queue);
}

#[derive(Component)]
struct Health(i32);

#[derive(Resource, Default)]
struct Stats {
    bites: u32,
    explosions: u32,
}

async fn poison(co: Co<World>, victim: Entity) {
    loop {
        co.sleep(FRAME).await;
        co.with(|world| {
            world.get_mut::<Health>(victim).expect("this ends with its entity").0 -= 10;
            world.resource_mut::<Stats>().bites += 1;
        });
    }
}

fn afflict(defer: NonSend<Defer>, newcomers: Query<Entity, Added<Health>>) -> Result {
    for entity in &newcomers {
        let scope = &defer.scopes[&entity];
        scope.restart("poison", move |co| poison(co, entity))?;
        scope.push_after(FRAME * 6, move |world| {
            world.resource_mut::<Stats>().explosions += 1;
            world.despawn(entity);
        })?;
    }
    Ok(())
}

fn bury(mut commands: Commands, living: Query<(Entity, &Health)>) {
    for (entity, _) in living.iter().filter(|(_, health)| health.0 <= 0) {
        commands.entity(entity).despawn();
    }
}

fn main() {
    let mut app = App::new();
    app.add_plugins(plugin).init_resource::<Stats>().add_systems(Update, (afflict, bury));
    // The poison kills the first before it explodes. The second explodes, in a call of its own.
    app.world_mut().spawn((OwnsWork, Health(20)));
    app.world_mut().spawn((OwnsWork, Health(1000)));
    for _ in 0..20 {
        app.update();
    }

    let Stats { bites, explosions } = *app.world().resource::<Stats>();
    println!("{bites} bites and {explosions} explosion");
    assert_eq!((bites, explosions), (2 + 4, 1));
    assert_eq!(app.world().non_send::<Defer>().root.memory().in_use, 0);
}
