//! Whom work belongs to, and how an entity gets and loses its scopes.

use bevy_ecs::entity::EntityNotSpawnedError;
use bevy_ecs::lifecycle::HookContext;
use bevy_ecs::prelude::*;
use bevy_ecs::world::DeferredWorld;
use callqueue::Scope;

use crate::clock::PerClock;
use crate::{CallQueues, Clock, entity_time, errors};

#[derive(Clone, Copy, Debug)]
pub(crate) enum Owner {
    World,
    Entity(Entity),
}

impl Owner {
    /// How errors and reports name it: `world`, `12v0`, or with a [`Name`], `goblin 12v0`.
    pub(crate) fn label(self, world: &World) -> String {
        match self {
            Self::World => "world".into(),
            Self::Entity(entity) => match world.get::<Name>(entity) {
                Some(name) => format!("{name} {entity}"),
                None => entity.to_string(),
            },
        }
    }
}

/// An owner's scopes. An entity gets one for a clock when it first has work on that clock.
pub(crate) type Scopes = PerClock<Option<Scope<World>>>;

impl Scopes {
    pub(crate) fn opened(&self) -> impl Iterator<Item = (Clock, &Scope<World>)> {
        self.iter().filter_map(|(clock, scope)| Some((clock, scope.as_ref()?)))
    }
}

/// Marks an entity that has scopes, so that its despawn closes them. A scope is not `Send`, so they
/// are kept in [`CallQueues`] and not in this component.
///
/// Sparse storage saves moving the entity's other components to a new table.
#[derive(Component)]
#[component(storage = "SparseSet", on_remove = close_scopes, clone_behavior = Ignore)]
struct OwnsCalls;

/// Gives `entity` a scope on `clock`, unless it has been despawned. That is no error, because its
/// work would have been dropped just the same had the despawn come one command later.
pub(crate) fn open_scope(world: &mut World, entity: Entity, clock: Clock) -> Result {
    let owner = match world.get_entity(entity) {
        Ok(owner) => owner,
        Err(EntityNotSpawnedError::Invalid(_)) => return Ok(()),
        Err(not_yet_spawned) => return Err(BevyError::error(not_yet_spawned)),
    };
    let is_marked = owner.contains::<OwnsCalls>();
    let time = entity_time::Settings::of(owner);
    let label = Owner::Entity(entity).label(world);
    time.apply(world.non_send_mut::<CallQueues>().open_scope(entity, clock, label.into()));
    if !is_marked {
        world.entity_mut(entity).insert(OwnsCalls);
    }
    Ok(())
}

fn close_scopes(mut world: DeferredWorld, HookContext { entity, .. }: HookContext) {
    let Some(mut queues) = world.get_non_send_mut::<CallQueues>() else { return };
    let Some(scopes) = queues.remove_scopes(entity) else { return };
    for (_, scope) in scopes.opened() {
        errors::catch_drop_panic(&world, Owner::Entity(entity), || scope.close());
    }
}
