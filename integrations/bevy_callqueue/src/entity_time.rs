//! The components that pause and slow one entity's work.

use bevy_ecs::lifecycle::HookContext;
use bevy_ecs::prelude::*;
use bevy_ecs::world::DeferredWorld;
use callqueue::Scope;

use crate::owner::Owner;
use crate::{CallQueues, errors};

/// Pauses this entity's work on every clock, until it is removed.
///
/// Its timers keep the time they have left, and its coroutines neither start nor resume. Plain and
/// keyed calls still run, as do timers that are already due and next-frame calls that were already
/// queued.
///
/// Children are not affected. To pause a tree, use `insert_recursive::<Children>(CallsPaused)`.
///
/// ```
#[doc = include_str!("doctest_app.md")]
/// let enemy = app.world_mut().spawn(CallsPaused).id();
/// let mut commands = app.world_mut().commands();
/// commands.entity(enemy).calls().push_after(SECOND, entity_command::despawn());
///
/// run_seconds(&mut app, 5);
/// assert!(app.world().get_entity(enemy).is_ok());
///
/// app.world_mut().entity_mut(enemy).remove::<CallsPaused>();
/// run_seconds(&mut app, 1);
/// assert!(app.world().get_entity(enemy).is_err());
/// ```
#[derive(Component, Clone, Copy, Debug, Default, PartialEq, Eq)]
#[component(on_add = pause, on_remove = unpause)]
pub struct CallsPaused;

/// Multiplies the rate of this entity's time on every clock, from the next frame.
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
#[component(immutable, on_insert = change_speed, on_remove = reset_speed)]
pub struct CallSpeed(pub f32);

impl CallSpeed {
    fn is_valid(self) -> bool {
        self.0.is_finite() && self.0 >= 0.0
    }

    fn apply(self, scope: &Scope<World>) {
        let scale = if self.is_valid() { self.0.into() } else { 1.0 };
        scope.set_time_scale(scale).expect("the scale is finite and not negative");
    }
}

impl Default for CallSpeed {
    fn default() -> Self {
        Self(1.0)
    }
}

/// What an entity's components say, for a scope that is opened after they were inserted.
pub(crate) struct Settings {
    paused: bool,
    speed: CallSpeed,
}

impl Settings {
    pub(crate) fn of(entity: EntityRef) -> Self {
        let speed = entity.get().copied().unwrap_or_default();
        Self { paused: entity.contains::<CallsPaused>(), speed }
    }

    pub(crate) fn apply(self, scope: &Scope<World>) {
        scope.set_paused(self.paused);
        self.speed.apply(scope);
    }
}

fn pause(world: DeferredWorld, HookContext { entity, .. }: HookContext) {
    for_each_scope(&world, entity, |scope| scope.set_paused(true));
}

fn unpause(world: DeferredWorld, HookContext { entity, .. }: HookContext) {
    for_each_scope(&world, entity, |scope| scope.set_paused(false));
}

fn change_speed(world: DeferredWorld, HookContext { entity, .. }: HookContext) {
    let speed = *world.get::<CallSpeed>(entity).expect("it has just been inserted");
    if !speed.is_valid() {
        let owner = Owner::Entity(entity).label(&world);
        let message = format!("{speed:?} on `{owner}` must be finite and not negative");
        errors::report(&world, "CallSpeed".into(), message.into());
    }
    for_each_scope(&world, entity, |scope| speed.apply(scope));
}

fn reset_speed(world: DeferredWorld, HookContext { entity, .. }: HookContext) {
    for_each_scope(&world, entity, |scope| CallSpeed::default().apply(scope));
}

/// These components may also be in a world without the plugin, such as a scene's.
fn for_each_scope(world: &World, entity: Entity, change: impl Fn(&Scope<World>)) {
    let queues = world.get_non_send::<CallQueues>();
    if let Some(scopes) = queues.and_then(|queues| queues.scopes(Owner::Entity(entity))) {
        scopes.opened().for_each(|(_, scope)| change(scope));
    }
}
