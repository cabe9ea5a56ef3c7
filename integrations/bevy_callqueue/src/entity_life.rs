//! How an entity gets its scopes, and loses them and its listeners at its despawn.

use bevy_ecs::entity::EntityNotSpawnedError;
use bevy_ecs::entity_disabling::Disabled;
use bevy_ecs::lifecycle::HookContext;
use bevy_ecs::prelude::*;
use bevy_ecs::world::DeferredWorld;
use callqueue::Deferrer;

use crate::clock::Clock;
use crate::errors::catch_drop_panic;
use crate::owner::Owner;
use crate::pace::Pace;
use crate::queues::CallQueues;

/// Marks an entity that has scopes or listeners, so that its despawn ends them. Those are not
/// `Send`, so they are kept in [`CallQueues`] and not in this component.
///
/// Sparse storage saves moving the entity's other components to a new table.
#[derive(Component)]
#[component(storage = "SparseSet", clone_behavior = Ignore)]
#[component(on_despawn = end_at_despawn, on_remove = mark_again)]
struct OwnsCalls;

/// Gives `entity` a scope on `clock`, where it has none yet.
pub(crate) fn open_scope(
    world: &mut World,
    entity: Entity,
    clock: Clock,
) -> Result<Deferrer<World>, EntityNotSpawnedError> {
    let is_disabled = world.get_entity(entity)?.contains::<Disabled>();
    let label = Owner::Entity(entity).label(world);
    let mut queues = world.non_send_mut::<CallQueues>();
    let scope = queues.shared.queues[clock].root.scope(label);
    let pace = queues.paces.get(&entity).copied().unwrap_or_default();
    if is_disabled || pace != Pace::default() {
        pace.apply(&scope, is_disabled);
    }
    let deferrer = scope.deferrer();
    queues.entities.entry(entity).or_default()[clock] = Some(scope);
    mark(world, entity);
    Ok(deferrer)
}

/// Has the listeners of `entity` ended at its despawn, or now if that is past.
pub(crate) fn watch_for_despawn(world: &mut World, entity: Entity) {
    world.non_send_mut::<CallQueues>().entities.entry(entity).or_default();
    mark(world, entity);
}

fn mark(world: &mut World, entity: Entity) {
    match world.get_entity_mut(entity) {
        Ok(marked) if marked.contains::<OwnsCalls>() => {}
        Ok(mut unmarked) => _ = unmarked.insert(OwnsCalls),
        Err(_) => {
            end(world.into(), entity);
            world.flush();
        }
    }
}

/// Bevy's `clear` and `retain` take the mark from an entity that lives on.
fn mark_again(mut world: DeferredWorld, HookContext { entity, .. }: HookContext) {
    if world.get_non_send::<CallQueues>().is_some_and(|it| it.entities.contains_key(&entity)) {
        world.commands().queue(move |world: &mut World| mark(world, entity));
    }
}

fn end_at_despawn(world: DeferredWorld, HookContext { entity, .. }: HookContext) {
    end(world, entity);
}

fn end(mut world: DeferredWorld, entity: Entity) {
    let Some(mut queues) = world.get_non_send_mut::<CallQueues>() else { return };
    let Some(scopes) = queues.entities.remove(&entity) else { return };
    queues.shared.feeds.forget(entity);
    let mut may_have_cleanups = false;
    for (_, scope) in scopes.opened() {
        let cancelled = catch_drop_panic(&world, Owner::Entity(entity), || scope.close());
        may_have_cleanups |= cancelled.is_none_or(|it| it.cleanups + it.coroutines.len() > 0);
    }
    if may_have_cleanups {
        world.commands().queue(CallQueues::run_cleanups);
    }
}
