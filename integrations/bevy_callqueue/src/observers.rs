//! Keeps the plugin's observers alive. They are entities, so a scene change that despawns all that
//! is not marked to stay would take them too.

use std::any::TypeId;

use bevy_ecs::lifecycle::HookContext;
use bevy_ecs::prelude::*;
use bevy_ecs::world::DeferredWorld;

use crate::queues::CallQueues;

/// Marks an observer that is replaced if it is despawned while [`CallQueues`] has it under its key.
#[derive(Component, Clone, Copy)]
#[component(clone_behavior = Ignore, on_remove = come_back)]
struct Kept {
    key: TypeId,
    make: fn() -> Observer,
}

/// Has every query pass these observers by, so that `despawn_all` leaves them alone. Coming back is
/// too late there: it applies other commands first, and Bevy would run the despawned observer.
pub(crate) fn hide_from_queries(world: &mut World) {
    world.register_disabling_component::<Kept>();
}

/// Keeps an observer in the world until it is dismissed by the type id of `Key`.
pub(crate) fn keep<Key: 'static>(world: &mut World, make: fn() -> Observer) {
    spawn(world, Kept { key: TypeId::of::<Key>(), make });
}

/// The observer goes when the world's commands are next applied.
pub(crate) fn dismiss(world: &mut World, key: TypeId) {
    if let Some(observer) = world.non_send_mut::<CallQueues>().observers.remove(&key) {
        world.commands().entity(observer).try_despawn();
    }
}

fn spawn(world: &mut World, kept: Kept) {
    let observer = world.spawn(((kept.make)(), kept)).id();
    world.non_send_mut::<CallQueues>().observers.insert(kept.key, observer);
}

fn come_back(mut world: DeferredWorld, HookContext { entity, .. }: HookContext) {
    let kept = *world.get::<Kept>(entity).expect("a component is still there during its hook");
    let queues = world.get_non_send::<CallQueues>();
    if queues.is_some_and(|queues| queues.observers.get(&kept.key) == Some(&entity)) {
        world.commands().queue(move |world: &mut World| spawn(world, kept));
    }
}
