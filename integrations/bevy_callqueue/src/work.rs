//! Wraps the user's commands and futures for the queue.
//!
//! Each wrapper reports the error that the work returns, and applies what the work queued through
//! `world.commands()`, so that the next call sees it.

use std::any::type_name;
use std::future::poll_fn;
use std::pin::pin;

use bevy_ecs::error::CommandOutput;
use bevy_ecs::prelude::*;
use callqueue::Key;

use crate::Co;
use crate::errors::Work;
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
// parameter, so that `unwrap_name` can find the command's name in that.

fn wrap_command<C: Command>(command: C) -> impl FnOnce(&mut World) {
    move |world| run(world, Owner::World, type_name::<C>(), command)
}

fn wrap_entity_command<C: EntityCommand>(entity: Entity, command: C) -> impl FnOnce(&mut World) {
    move |world| run(world, Owner::Entity(entity), type_name::<C>(), command.with_entity(entity))
}

/// Turns `bevy_callqueue::work::wrap_command<game::Save>::{{closure}}` into `game::Save`, and leaves
/// other names as they are.
pub(crate) fn unwrap_name(name: &mut String) {
    if name.starts_with(concat!(module_path!(), "::wrap_"))
        && let (Some(open), Some(close)) = (name.find('<'), name.rfind('>'))
        && let Some(command) = name.get(open + 1..close)
    {
        *name = command.into();
    }
}

#[inline]
fn run(world: &mut World, owner: Owner, name: &'static str, command: impl Command) {
    if let Some(error) = command.apply(world).to_err() {
        Work::Call(name).report(world, owner, "failed", error);
    }
    world.flush();
}

pub(crate) async fn run_coroutine<Fut>(
    co: Co,
    owner: Owner,
    name: Key,
    start: impl FnOnce(Co) -> Fut,
) where
    Fut: Future<Output: CommandOutput>,
{
    let mut future = pin!(start(co.clone()));
    let output = poll_fn(|context| {
        let poll = future.as_mut().poll(context);
        co.with(World::flush);
        poll
    });
    if let Some(error) = output.await.to_err() {
        co.with(|world| Work::Coroutine(&name).report(world, owner, "failed", error));
    }
}
