use std::panic::Location;

use bevy_ecs::message::MessageRegistry;
use bevy_ecs::prelude::*;
use callqueue::{Deferrer, Key, Listener};

use crate::clock::Clock;
use crate::entity_life::{open_scope, watch_for_despawn};
use crate::feeds;
use crate::queues::CallQueues;

/// What a call, `co.with` or an exclusive system can ask of the plugin.
///
/// A listener keeps what it hears until that is read, also while its coroutine is paused. It has
/// room for 4 MiB of values, or 1,024 if that is more, which `Listener::set_backlog` changes. A
/// full listener misses new values. The error handler is told the line that made it, and hears of
/// that line again only after its listeners have been read.
///
/// # Panics
/// These methods panic in an app without [`CallQueuePlugin`](crate::CallQueuePlugin).
pub trait WorldExt {
    /// Hears the messages of this type that are written from now on. It takes none away from other
    /// listeners or readers.
    ///
    /// It reads them before each flush, as a `MessageReader` there would. So a message that work
    /// writes is heard in the next flush, and one that a system drains or clears before then is not
    /// heard at all. Drain in `PostUpdate` what `Update` has written.
    ///
    /// ```
    #[doc = include_str!("doctest_app.md")]
    /// #[derive(Message, Clone)]
    /// struct Coin(u32);
    ///
    /// app.add_message::<Coin>();
    /// app.world_mut().calls().spawn("collect", async |co| {
    ///     let mut coins = co.with(|world| world.listen::<Coin>());
    ///     while let Some(Coin(value)) = coins.next().await {
    ///         co.with(|world| world.resource_mut::<Score>().0 += value);
    ///     }
    /// });
    ///
    /// app.world_mut().write_message_batch([Coin(1), Coin(5)]);
    /// app.update();
    /// assert_eq!(app.world().resource::<Score>().0, 6);
    /// ```
    #[doc(alias("MessageReader", "next_event"))]
    #[track_caller]
    fn listen<M: Message + Clone>(&mut self) -> Listener<M>;

    /// Hears every event of this type that is triggered from now on, as a global observer does. So
    /// an entity event is heard whatever its target, and once for each entity that it propagates to.
    ///
    /// ```
    #[doc = include_str!("doctest_app.md")]
    /// #[derive(Event, Clone)]
    /// struct BossDied { bounty: u32 }
    ///
    /// app.world_mut().calls().spawn("quest", async |co| {
    ///     let death = co.with(|world| world.listen_for::<BossDied>()).next().await?;
    ///     co.with(|world| world.resource_mut::<Score>().0 += death.bounty);
    ///     Some(())
    /// });
    ///
    /// app.world_mut().trigger(BossDied { bounty: 50 });
    /// app.update();
    /// assert_eq!(app.world().resource::<Score>().0, 50);
    /// ```
    #[doc(alias = "add_observer")]
    #[track_caller]
    fn listen_for<E: Event + Clone>(&mut self) -> Listener<E>;

    /// Hears every event of this type that is triggered on `entity` or propagates to it, from now
    /// on. Once the entity has been despawned and those events have been read, it gives `None`.
    ///
    /// ```
    #[doc = include_str!("doctest_app.md")]
    /// #[derive(EntityEvent, Clone)]
    /// struct Knock(Entity);
    ///
    /// let door = app.world_mut().spawn_empty().id();
    /// app.world_mut().calls().spawn("count knocks", async move |co| {
    ///     let (mut knocks, mut count) = (co.with(|world| world.listen_to::<Knock>(door)), 0);
    ///     while knocks.next().await.is_some() {
    ///         count += 1;
    ///     }
    ///     co.with(|world| world.resource_mut::<Score>().0 = count);
    /// });
    ///
    /// app.world_mut().entity_mut(door).trigger(Knock).trigger(Knock);
    /// app.world_mut().despawn(door);
    /// app.update();
    /// assert_eq!(app.world().resource::<Score>().0, 2);
    /// ```
    #[doc(alias = "observe")]
    #[track_caller]
    fn listen_to<E: EntityEvent + Clone>(&mut self, entity: Entity) -> Listener<E>;

    /// Waits until `entity` has been despawned. If there is no such entity, the wait is over at once.
    ///
    /// ```
    #[doc = include_str!("doctest_app.md")]
    /// let boss = app.world_mut().spawn(Health(100)).id();
    /// app.world_mut().calls().spawn("reward", async move |co| {
    ///     co.with(|world| world.despawned(boss)).await;
    ///     co.with(|world| world.resource_mut::<Score>().0 += 50);
    /// });
    /// run_seconds(&mut app, 1);
    /// assert_eq!(app.world().resource::<Score>().0, 0);
    ///
    /// app.world_mut().despawn(boss);
    /// app.update();
    /// assert_eq!(app.world().resource::<Score>().0, 50);
    /// ```
    fn despawned(&mut self, entity: Entity) -> impl Future<Output = ()> + Unpin + use<Self>;

    /// The deferrer behind `commands.entity(entity).calls_on(clock)`, or `None` after its despawn.
    /// Unlike a command, it gives back a `Task`, a `Sender` or a connection, and a coroutine that it
    /// spawns starts in the next flush.
    ///
    /// ```
    #[doc = include_str!("doctest_app.md")]
    /// let actor = app.world_mut().spawn(CallSpeed(0.5)).id();
    /// app.world_mut().commands().calls().spawn("scene", async move |co| -> Result {
    ///     let actor = co.with(|world| world.calls_of(actor, Clock::Virtual)).ok_or("no actor")?;
    ///     actor.spawn("bow", |co| co.sleep(SECOND))?.await?;
    ///     co.with(|world| world.resource_mut::<Score>().0 += 1);
    ///     Ok(())
    /// });
    ///
    /// run_seconds(&mut app, 1);
    /// assert_eq!(app.world().resource::<Score>().0, 0);
    /// run_seconds(&mut app, 1);
    /// assert_eq!(app.world().resource::<Score>().0, 1);
    /// ```
    fn calls_of(&mut self, entity: Entity, clock: Clock) -> Option<Deferrer<World>>;

    /// Resumes the coroutines on `clock` that await `co.phase(name)`, and flushes that clock. They
    /// are given its last delta. Call it from a system, at the point in the frame that it names.
    ///
    /// ```
    #[doc = include_str!("doctest_app.md")]
    /// app.add_systems(bevy_app::PostUpdate, |world: &mut World| {
    ///     world.flush_phase(Clock::Virtual, "after animation");
    /// });
    /// app.world_mut().commands().calls().spawn("aim", async |co| loop {
    ///     assert_eq!(co.phase("after animation").await, SECOND / 10);
    ///     co.with(|world| world.resource_mut::<Score>().0 += 1);
    /// });
    ///
    /// run_seconds(&mut app, 1);
    /// assert_eq!(app.world().resource::<Score>().0, 10);
    /// ```
    ///
    /// # Panics
    /// Inside a flush of that same clock.
    fn flush_phase(&mut self, clock: Clock, name: impl Into<Key>);
}

impl WorldExt for World {
    fn listen<M: Message + Clone>(&mut self) -> Listener<M> {
        // The plugin that adds this message may be built after the listener is made.
        if !self.contains_resource::<Messages<M>>() {
            MessageRegistry::register_message::<M>(self);
        }
        CallQueues::of(self).shared.feeds.messages.listen(self, Location::caller())
    }

    fn listen_for<E: Event + Clone>(&mut self) -> Listener<E> {
        feeds::listen_for(self, Location::caller())
    }

    fn listen_to<E: EntityEvent + Clone>(&mut self, entity: Entity) -> Listener<E> {
        spawn_if_queued(self, entity);
        let listener = feeds::listen_to(self, entity, Location::caller());
        watch_for_despawn(self, entity);
        listener
    }

    fn despawned(&mut self, entity: Entity) -> impl Future<Output = ()> + Unpin + use<> {
        spawn_if_queued(self, entity);
        let despawn = CallQueues::of(self).shared.feeds.despawns.wait_for(entity);
        watch_for_despawn(self, entity);
        despawn
    }

    fn calls_of(&mut self, entity: Entity, clock: Clock) -> Option<Deferrer<World>> {
        spawn_if_queued(self, entity);
        let found = CallQueues::of(self).entity(entity, clock).cloned();
        found.or_else(|| open_scope(self, entity, clock).ok())
    }

    fn flush_phase(&mut self, clock: Clock, name: impl Into<Key>) {
        CallQueues::of(self).shared.clone().flush(self, clock, Some(name.into()));
    }
}

/// The id may have come from `world.commands().spawn(..)` a moment ago.
fn spawn_if_queued(world: &mut World, entity: Entity) {
    if world.get_entity(entity).is_err() {
        world.flush();
    }
}
