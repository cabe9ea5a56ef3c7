//! Turns Bevy's commands into the queue's calls.

use std::any::type_name;

use bevy_ecs::error::CommandOutput;
use bevy_ecs::prelude::*;

use crate::errors;
use crate::owner::Owner;

/// A command together with its owner.
pub(crate) trait Call: Send + 'static {
    fn name() -> &'static str;
    fn owner(&self) -> Owner;
    fn into_closure(self) -> impl FnOnce(&mut World) + 'static;
}

pub(crate) struct WorldCall<C>(pub(crate) C);

impl<C: Command> Call for WorldCall<C> {
    fn name() -> &'static str {
        type_name::<C>()
    }

    fn owner(&self) -> Owner {
        Owner::World
    }

    fn into_closure(self) -> impl FnOnce(&mut World) + 'static {
        wrap_command(self.0)
    }
}

pub(crate) struct EntityCall<C>(pub(crate) Entity, pub(crate) C);

impl<C: EntityCommand> Call for EntityCall<C> {
    fn name() -> &'static str {
        type_name::<C>()
    }

    fn owner(&self) -> Owner {
        Owner::Entity(self.0)
    }

    fn into_closure(self) -> impl FnOnce(&mut World) + 'static {
        wrap_entity_command(self.0, self.1)
    }
}

// The queue knows a call by its closure's type name. These two are free functions with one type
// parameter, so that `errors::unwrap_name` can find the command's name in that.

fn wrap_command<C: Command>(command: C) -> impl FnOnce(&mut World) {
    move |world| run(world, Owner::World, type_name::<C>(), command)
}

fn wrap_entity_command<C: EntityCommand>(entity: Entity, command: C) -> impl FnOnce(&mut World) {
    move |world| run(world, Owner::Entity(entity), type_name::<C>(), command.with_entity(entity))
}

#[inline]
fn run(world: &mut World, owner: Owner, name: &'static str, command: impl Command) {
    if let Some(error) = command.apply(world).to_err() {
        errors::report_own_error(world, owner, name, error);
    }
}
