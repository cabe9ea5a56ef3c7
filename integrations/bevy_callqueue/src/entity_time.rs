//! The components that pause and slow work, and how that follows the scene.
//!
//! Only a change does any work here. It is passed down from the changed entity, as far as it makes
//! a difference.

use bevy_ecs::entity_disabling::Disabled;
use bevy_ecs::lifecycle::HookContext;
use bevy_ecs::prelude::*;
use bevy_ecs::world::DeferredWorld;

use crate::owner::Owner;
use crate::pace::Pace;
use crate::queues::CallQueues;
use crate::{errors, observers};

/// Pauses the work of this entity and of its descendants on every clock, until it is removed.
///
/// Its timers keep the time they have left, and its coroutines neither start nor resume. Plain and
/// keyed calls still run, as do next-frame calls that were already queued.
///
/// Bevy's [`Disabled`] pauses in the same way, but only the entity that has it.
///
/// ```
#[doc = include_str!("doctest_app.md")]
/// let room = app.world_mut().spawn(CallsPaused).id();
/// let enemy = app.world_mut().spawn(ChildOf(room)).id();
/// let mut commands = app.world_mut().commands();
/// commands.entity(enemy).calls().push_after(SECOND, entity_command::despawn());
///
/// run_seconds(&mut app, 5);
/// assert!(app.world().get_entity(enemy).is_ok());
///
/// app.world_mut().entity_mut(room).remove::<CallsPaused>();
/// run_seconds(&mut app, 1);
/// assert!(app.world().get_entity(enemy).is_err());
/// ```
#[derive(Component, Clone, Copy, Debug, Default, PartialEq, Eq)]
#[component(on_add = note_change, on_remove = note_change)]
pub struct CallsPaused;

/// Multiplies the rate of time for this entity and its descendants on every clock, from the next
/// frame. Speeds multiply along [`ChildOf`].
///
/// It also applies to waits that have begun. To change it, insert a new one. A speed that is
/// negative, infinite or NaN is reported to the error handler, and counts as 1.
///
/// ```
#[doc = include_str!("doctest_app.md")]
/// let enemy = app.world_mut().spawn(CallSpeed(0.5)).id();
/// let mut commands = app.world_mut().commands();
/// commands.entity(enemy).calls().push_after(SECOND, entity_command::despawn());
///
/// run_seconds(&mut app, 1);
/// assert!(app.world().get_entity(enemy).is_ok());
/// run_seconds(&mut app, 1);
/// assert!(app.world().get_entity(enemy).is_err());
/// ```
#[derive(Component, Clone, Copy, Debug, PartialEq)]
#[component(immutable, on_insert = check_speed, on_remove = note_change)]
pub struct CallSpeed(pub f32);

impl CallSpeed {
    fn is_valid(self) -> bool {
        self.0.is_finite() && self.0 >= 0.0
    }
}

impl Default for CallSpeed {
    fn default() -> Self {
        Self(1.0)
    }
}

/// Starts to follow Bevy's own components, whose hooks are not ours to set, and takes note of the
/// entities that were spawned before the plugin was added.
pub(crate) fn follow_scene(world: &mut World) {
    observers::keep::<Insert<ChildOf>>(world, || {
        Observer::new(|on: On<Insert<ChildOf>>, world: DeferredWorld| note_move(world, on.entity))
    });
    observers::keep::<Remove<ChildOf>>(world, || {
        Observer::new(|on: On<Remove<ChildOf>>, world: DeferredWorld| note_move(world, on.entity))
    });
    observers::keep::<Add<Disabled>>(world, || {
        Observer::new(|on: On<Add<Disabled>>, world: DeferredWorld| update_soon(world, on.entity))
    });
    observers::keep::<Remove<Disabled>>(world, || {
        Observer::new(|on: On<Remove<Disabled>>, world: DeferredWorld| {
            update_soon(world, on.entity)
        })
    });

    type HasPace = (Or<(With<CallsPaused>, With<CallSpeed>)>, Allow<Disabled>);
    let earlier: Vec<_> = world.query_filtered::<Entity, HasPace>().iter(world).collect();
    earlier.into_iter().for_each(|entity| update(world, entity));
}

fn check_speed(mut world: DeferredWorld, context: HookContext) {
    note_change(world.reborrow(), context);
    let speed = *world.get::<CallSpeed>(context.entity).expect("it has just been inserted");
    if !speed.is_valid() {
        let owner = Owner::Entity(context.entity).label(&world);
        let message = format!("{speed:?} on `{owner}` must be finite and not negative");
        errors::report(&world, "CallSpeed".into(), message.into());
    }
}

fn note_change(mut world: DeferredWorld, HookContext { entity, .. }: HookContext) {
    // These components may also be in a world without the plugin, such as a scene's.
    let Some(mut queues) = world.get_non_send_mut::<CallQueues>() else { return };
    // Until the update, this tells `note_move` that there are paces to inherit.
    queues.paces.entry(entity).or_default();
    update_soon(world, entity);
}

fn note_move(world: DeferredWorld, entity: Entity) {
    if world.get_non_send::<CallQueues>().is_some_and(|queues| !queues.paces.is_empty()) {
        update_soon(world, entity);
    }
}

/// A removed component is still there during its hook. Bevy applies this command as soon as the
/// change is complete.
fn update_soon(mut world: DeferredWorld, entity: Entity) {
    world.commands().queue(move |world: &mut World| update(world, entity));
}

fn update(world: &mut World, top: Entity) {
    let (mut next, mut waiting) = (Some(top), Vec::new());
    while let Some(entity) = next {
        if update_one(world, entity)
            && let Some(children) = world.get::<Children>(entity)
        {
            // Bevy does not forbid a cycle of parents, and any cycle below `top` leads through it.
            waiting.extend(children.iter().filter(|&child| child != top));
        }
        next = waiting.pop();
    }
}

/// Says whether what the entity's children inherit has changed.
fn update_one(world: &mut World, entity: Entity) -> bool {
    let speed = world.get::<CallSpeed>(entity).filter(|speed| speed.is_valid());
    let own = Pace {
        paused: world.get::<CallsPaused>(entity).is_some(),
        speed: speed.map_or(1.0, |speed| speed.0.into()),
    };
    let parent = world.get::<ChildOf>(entity).map(ChildOf::parent);
    let is_disabled = world.get::<Disabled>(entity).is_some();

    let Some(mut queues) = world.get_non_send_mut::<CallQueues>() else { return false };
    let inherited = parent.and_then(|parent| queues.paces.get(&parent).copied());
    let pace = own.under(inherited.unwrap_or_default());
    let old = if pace == Pace::default() {
        queues.paces.remove(&entity)
    } else {
        queues.paces.insert(entity, pace)
    };
    if let Some(scopes) = queues.entities.get(&entity) {
        scopes.opened().for_each(|(_, scope)| pace.apply(scope, is_disabled));
    }
    pace != old.unwrap_or_default()
}
