//! The Bevy commands behind [`Calls`](crate::Calls) and [`EntityCalls`](crate::EntityCalls).
//!
//! Systems run on any thread, but Bevy applies their commands on the main one, where the queues are.

use std::any::TypeId;
use std::fmt;

use bevy_ecs::entity::EntityNotSpawnedError;
use bevy_ecs::prelude::*;
use callqueue::{Deferrer, Key, Outcome, PushError, Scope};

use crate::Co;
use crate::clock::Clock;
use crate::destination::Destination;
use crate::entity_life::open_scope;
use crate::errors::{Returned, Work, catch_drop_panic};
use crate::output::CoroutineOutput;
use crate::owner::Owner;
use crate::queues::CallQueues;
use crate::work::Call;

/// What becomes of the owner's other coroutines of the same name.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Namesakes {
    Keep,
    Stop,
}

pub(crate) struct Requests<'a> {
    pub(crate) destination: Destination<'a>,
    pub(crate) clock: Clock,
}

impl Requests<'_> {
    #[inline]
    pub(crate) fn add_call<C: Call>(
        &mut self,
        call: C,
        push: impl FnOnce(&Deferrer<World>, C) -> Result<(), PushError> + Send + 'static,
    ) {
        let clock = self.clock;
        self.destination.send(move |world: &mut World| {
            add(world, call.owner(), clock, Work::Call(C::name()), |_, scope| push(scope, call));
        });
    }

    #[inline]
    pub(crate) fn add_coroutine<Fut: Future<Output: CoroutineOutput<M>> + 'static, M>(
        &mut self,
        owner: Owner,
        name: Key,
        namesakes: Namesakes,
        start: impl FnOnce(Co) -> Fut + Send + 'static,
    ) {
        let clock = self.clock;
        self.destination.send(move |world: &mut World| {
            // Room for an error takes an allocation, which most coroutines can do without.
            if TypeId::of::<Fut::Output>() == TypeId::of::<()>() {
                launch(world, owner, clock, &name, namesakes, async move |co| _ = start(co).await);
            } else {
                let start = async move |co| Returned::from_output(start(co).await);
                launch(world, owner, clock, &name, namesakes, start);
            }
        });
    }

    pub(crate) fn stop(&mut self, owner: Owner, name: Key) {
        self.destination.send(move |world: &mut World| {
            cancel(world, owner, None, |scope| _ = scope.stop(&name));
        });
    }

    pub(crate) fn clear(&mut self, owner: Owner) {
        self.destination.send(move |world: &mut World| {
            cancel(world, owner, None, |scope| _ = scope.clear());
        });
    }
}

impl fmt::Debug for Requests<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.clock.fmt(f)
    }
}

/// Adds a coroutine, and runs it to its first wait once those that it replaces have cleaned up.
#[inline]
fn launch<Fut: Future<Output: Outcome> + 'static>(
    world: &mut World,
    owner: Owner,
    clock: Clock,
    name: &Key,
    namesakes: Namesakes,
    start: impl FnOnce(Co) -> Fut + 'static,
) {
    // This stays empty if a namesake's destructor panics, which leaves the start to the flush.
    let mut spawned = None;
    let is_accepted = add(world, owner, clock, Work::Coroutine(name), |queues, scope| {
        let task = match namesakes {
            Namesakes::Keep => scope.spawn(name, start)?,
            Namesakes::Stop => scope.restart(name, start)?,
        };
        spawned = Some((queues.shared.clone(), task));
        Ok(())
    });
    if is_accepted && namesakes == Namesakes::Stop {
        cancel(world, owner, Some(clock), |scope| _ = scope.stop(name));
    }
    if let Some((shared, task)) = spawned {
        shared.start(world, clock, &task);
    }
}

/// Runs `push` on the owner's scope, and says whether the work was accepted.
#[inline]
fn add(
    world: &mut World,
    owner: Owner,
    clock: Clock,
    work: Work,
    push: impl FnOnce(&CallQueues, &Deferrer<World>) -> Result<(), PushError>,
) -> bool {
    let opened;
    let mut queues = CallQueues::of(world);
    let found = queues.scopes(owner).and_then(|scopes| scopes[clock].as_deref());
    let scope = match (found, owner) {
        (Some(scope), _) => scope,
        (None, Owner::World) => unreachable!("the world has a scope on every clock"),
        (None, Owner::Entity(entity)) => match open_scope(world, entity, clock) {
            Ok(scope) => {
                (queues, opened) = (CallQueues::of(world), scope);
                &opened
            }
            // The work would have been dropped just the same, had the despawn come a command later.
            Err(EntityNotSpawnedError::Invalid(_)) => return false,
            Err(not_yet_spawned) => {
                work.report(world, owner, "was refused", not_yet_spawned.into());
                return false;
            }
        },
    };
    if let Some(Err(error)) = catch_drop_panic(world, owner, || push(queues, scope)) {
        work.report(world, owner, "was refused", error.into());
        return false;
    }
    true
}

/// Runs `action` on each of the owner's scopes, except that on the `spared` clock, and then the
/// clean-ups of what has been cancelled.
fn cancel(world: &mut World, owner: Owner, spared: Option<Clock>, action: impl Fn(&Scope<World>)) {
    let Some(scopes) = CallQueues::of(world).scopes(owner) else { return };
    for (_, scope) in scopes.opened().filter(|&(clock, _)| Some(clock) != spared) {
        catch_drop_panic(world, owner, || action(scope));
    }
    CallQueues::run_cleanups(world);
}
