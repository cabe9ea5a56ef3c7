use std::time::Duration;

use bevy_ecs::prelude::*;
use callqueue::Key;

use crate::destination::Destination;
use crate::owner::Owner;
use crate::requests::{Namesakes, Requests};
use crate::work::{Call, EntityCall};
use crate::{Clock, Co, CoroutineOutput};

/// Adds [`calls`](Self::calls) to [`EntityCommands`] and [`EntityWorldMut`].
///
/// On `EntityCommands`, each method takes effect when Bevy applies it. On an `EntityWorldMut` it
/// takes effect at once, after the commands that the world has queued.
///
/// ```
#[doc = include_str!("doctest_app.md")]
/// let despawn = entity_command::despawn();
/// let spark = app.world_mut().spawn_empty().calls().push_after(SECOND, despawn).id();
///
/// run_seconds(&mut app, 1);
/// assert!(app.world().get_entity(spark).is_err());
/// ```
pub trait EntityCallsExt {
    /// Queues work that ends with this entity, on [`Clock::Virtual`].
    fn calls(&mut self) -> EntityCalls<'_> {
        self.calls_on(Clock::Virtual)
    }

    /// Like [`calls`](Self::calls), on another clock.
    fn calls_on(&mut self, clock: Clock) -> EntityCalls<'_>;
}

impl EntityCallsExt for EntityCommands<'_> {
    fn calls_on(&mut self, clock: Clock) -> EntityCalls<'_> {
        let (entity, destination) = (self.id(), Destination::Commands(self.commands()));
        EntityCalls { entity, requests: Requests { destination, clock } }
    }
}

impl EntityCallsExt for EntityWorldMut<'_> {
    fn calls_on(&mut self, clock: Clock) -> EntityCalls<'_> {
        let (entity, destination) = (self.id(), Destination::World(self));
        EntityCalls { entity, requests: Requests { destination, clock } }
    }
}

/// Queues work that belongs to an entity. [`commands.entity(e).calls()`](EntityCallsExt::calls)
/// makes one.
///
/// It works as [`Calls`](crate::Calls) does, except that a call is an [`EntityCommand`], and a
/// coroutine is also given the entity.
///
/// Despawning the entity drops its work at once, and work for an entity that is already gone is
/// dropped without an error. A coroutine that despawns its own entity goes on until it next
/// suspends. Bevy's `clear` and `retain` leave the work alone, and a clone of the entity gets none
/// of it.
///
/// ```
#[doc = include_str!("doctest_app.md")]
/// let mut commands = app.world_mut().commands();
/// let bomb = commands
///     .spawn(Health(1))
///     .calls()
///     .push_after(SECOND, entity_command::despawn())
///     .spawn("tick", async |co, _bomb| loop {
///         co.sleep(SECOND * 4 / 10).await;
///         co.with(|world| world.resource_mut::<Score>().0 += 1);
///     })
///     .id();
///
/// run_seconds(&mut app, 5);
/// assert!(app.world().get_entity(bomb).is_err());
/// assert_eq!(app.world().resource::<Score>().0, 2);
/// ```
#[derive(Debug)]
pub struct EntityCalls<'a> {
    entity: Entity,
    requests: Requests<'a>,
}

impl EntityCalls<'_> {
    /// The entity that owns the work.
    pub fn id(&self) -> Entity {
        self.entity
    }

    /// Runs `command` in the next flush. See [`Calls::push`](crate::Calls::push).
    pub fn push(&mut self, command: impl EntityCommand) -> &mut Self {
        let call = EntityCall(self.entity, command);
        self.requests.add_call(call, |scope, call| scope.push(call.into_closure()));
        self
    }

    /// Runs `command` in the next frame. See [`Calls::push_next_frame`](crate::Calls::push_next_frame).
    pub fn push_next_frame(&mut self, command: impl EntityCommand) -> &mut Self {
        let call = EntityCall(self.entity, command);
        self.requests.add_call(call, |scope, call| scope.push_next_frame(call.into_closure()));
        self
    }

    /// Runs `command` once `delay` of this entity's time has passed. See
    /// [`Calls::push_after`](crate::Calls::push_after).
    pub fn push_after(&mut self, delay: Duration, command: impl EntityCommand) -> &mut Self {
        self.requests.add_call(EntityCall(self.entity, command), move |scope, call| {
            scope.push_after(delay, call.into_closure()).map(drop)
        });
        self
    }

    /// Like [`push`](Self::push), unless a call with this key already waits for this entity. See
    /// [`Calls::push_once`](crate::Calls::push_once).
    pub fn push_once(&mut self, key: impl Into<Key>, command: impl EntityCommand) -> &mut Self {
        let key = key.into();
        self.requests.add_call(EntityCall(self.entity, command), |scope, call| {
            scope.push_once(key, call.into_closure()).map(drop)
        });
        self
    }

    /// Like [`push`](Self::push), and drops this entity's call that waited under this key. See
    /// [`Calls::push_latest`](crate::Calls::push_latest).
    pub fn push_latest(&mut self, key: impl Into<Key>, command: impl EntityCommand) -> &mut Self {
        let key = key.into();
        let call = EntityCall(self.entity, command);
        self.requests.add_call(call, |scope, call| scope.push_latest(key, call.into_closure()));
        self
    }

    /// Starts a coroutine, and runs it to its first wait. See [`Calls::spawn`](crate::Calls::spawn).
    pub fn spawn<Fut: Future<Output: CoroutineOutput<M>> + 'static, M>(
        &mut self,
        name: impl Into<Key>,
        start: impl FnOnce(Co, Entity) -> Fut + Send + 'static,
    ) -> &mut Self {
        self.add_coroutine(name.into(), Namesakes::Keep, start)
    }

    /// Like [`spawn`](Self::spawn), and stops this entity's other coroutines of that name, on every
    /// clock. Their clean-ups run before it starts. If it is refused, they stay.
    ///
    /// ```
    #[doc = include_str!("doctest_app.md")]
    /// async fn regenerate(co: Co, me: Entity) -> Result {
    ///     loop {
    ///         co.sleep(SECOND).await;
    ///         co.with(|world| world.get_mut::<Health>(me).map(|mut health| health.0 += 1))
    ///             .ok_or("it has no health")?;
    ///     }
    /// }
    ///
    /// let troll = app.world_mut().spawn(Health(0)).id();
    /// for _quickload in 0..14 {
    ///     app.world_mut().commands().entity(troll).calls().restart("regenerate", regenerate);
    /// }
    ///
    /// run_seconds(&mut app, 3);
    /// assert_eq!(app.world().get::<Health>(troll).unwrap().0, 3);
    /// ```
    pub fn restart<Fut: Future<Output: CoroutineOutput<M>> + 'static, M>(
        &mut self,
        name: impl Into<Key>,
        start: impl FnOnce(Co, Entity) -> Fut + Send + 'static,
    ) -> &mut Self {
        self.add_coroutine(name.into(), Namesakes::Stop, start)
    }

    /// Cancels this entity's coroutines of that name, on every clock.
    pub fn stop(&mut self, name: impl Into<Key>) -> &mut Self {
        self.requests.stop(Owner::Entity(self.entity), name.into());
        self
    }

    /// Cancels this entity's calls, timers and coroutines, on every clock. It can be given new work
    /// afterwards.
    #[doc(alias = "StopAllCoroutines")]
    pub fn clear(&mut self) -> &mut Self {
        self.requests.clear(Owner::Entity(self.entity));
        self
    }

    fn add_coroutine<Fut: Future<Output: CoroutineOutput<M>> + 'static, M>(
        &mut self,
        name: Key,
        namesakes: Namesakes,
        start: impl FnOnce(Co, Entity) -> Fut + Send + 'static,
    ) -> &mut Self {
        let entity = self.entity;
        let start = move |co| start(co, entity);
        self.requests.add_coroutine(Owner::Entity(entity), name, namesakes, start);
        self
    }
}
