//! The Bevy commands behind [`Calls`](crate::Calls) and [`EntityCalls`](crate::EntityCalls).
//!
//! Systems run on any thread, but Bevy applies their commands on the main one, where the queues are.

use std::fmt;

use bevy_ecs::error::CommandOutput;
use bevy_ecs::prelude::*;
use callqueue::{Key, PushError, Scope};

use crate::errors::{Work, catch_drop_panic};
use crate::owner::{Owner, open_scope};
use crate::work::{Call, run_coroutine};
use crate::{CallQueues, Clock, Co};

/// What becomes of the owner's other coroutines of the same name.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Namesakes {
    Keep,
    Stop,
}

pub(crate) struct Requests<'a> {
    pub(crate) commands: Commands<'a, 'a>,
    pub(crate) clock: Clock,
}

impl Requests<'_> {
    pub(crate) fn add_call<C: Call>(
        &mut self,
        call: C,
        push: impl FnOnce(&Scope<World>, C) -> Result<(), PushError> + Send + 'static,
    ) {
        let clock = self.clock;
        self.commands.queue(move |world: &mut World| {
            add(world, call.owner(), clock, Work::Call(C::name()), |scope| push(scope, call));
        });
    }

    pub(crate) fn add_coroutine<Fut: Future<Output: CommandOutput> + 'static>(
        &mut self,
        owner: Owner,
        name: Key,
        namesakes: Namesakes,
        start: impl FnOnce(Co) -> Fut + Send + 'static,
    ) {
        let clock = self.clock;
        self.commands.queue(move |world: &mut World| {
            let own_name = name.clone();
            let start = move |co| run_coroutine(co, owner, own_name, start);
            let accepted =
                add(world, owner, clock, Work::Coroutine(&name), |scope| match namesakes {
                    Namesakes::Keep => scope.spawn(&name, start).map(drop),
                    Namesakes::Stop => scope.restart(&name, start).map(drop),
                });
            if accepted && namesakes == Namesakes::Stop {
                cancel(world, owner, Some(clock), |scope| _ = scope.stop(&name));
            }
        });
    }

    pub(crate) fn stop(&mut self, owner: Owner, name: Key) {
        self.commands.queue(move |world: &mut World| {
            cancel(world, owner, None, |scope| _ = scope.stop(&name));
        });
    }

    pub(crate) fn clear(&mut self, owner: Owner) {
        self.commands.queue(move |world: &mut World| {
            cancel(world, owner, None, |scope| _ = scope.clear());
        });
    }
}

impl fmt::Debug for Requests<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.clock.fmt(f)
    }
}

#[inline]
fn queues(world: &World) -> &CallQueues {
    world.get_non_send().expect("`calls()` needs `app.add_plugins(CallQueuePlugin::default())`")
}

#[inline]
fn find_scope(world: &World, owner: Owner, clock: Clock) -> Option<&Scope<World>> {
    queues(world).scopes(owner)?[clock].as_ref()
}

/// Runs `push` on the owner's scope, and says whether the work was accepted.
fn add(
    world: &mut World,
    owner: Owner,
    clock: Clock,
    work: Work,
    push: impl FnOnce(&Scope<World>) -> Result<(), PushError>,
) -> bool {
    let mut scope = find_scope(world, owner, clock);
    if let (None, Owner::Entity(entity)) = (scope, owner) {
        if let Err(error) = open_scope(world, entity, clock) {
            work.report(world, owner, "was refused", error);
            return false;
        }
        scope = find_scope(world, owner, clock);
    }
    // An entity that still has no scope has been despawned.
    let Some(scope) = scope else { return false };
    if let Some(Err(error)) = catch_drop_panic(world, owner, || push(scope)) {
        work.report(world, owner, "was refused", error.into());
        return false;
    }
    true
}

/// Runs `action` on each of the owner's scopes, except that on the `spared` clock.
fn cancel(world: &World, owner: Owner, spared: Option<Clock>, action: impl Fn(&Scope<World>)) {
    let Some(scopes) = queues(world).scopes(owner) else { return };
    for (_, scope) in scopes.opened().filter(|&(clock, _)| Some(clock) != spared) {
        catch_drop_panic(world, owner, || action(scope));
    }
}
