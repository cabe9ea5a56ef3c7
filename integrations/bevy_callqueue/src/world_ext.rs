use bevy_ecs::message::MessageRegistry;
use bevy_ecs::prelude::*;
use callqueue::{Deferrer, Key, Listener};

use crate::clock::Clock;
use crate::entity_life::{open_scope, watch_for_despawn};
use crate::queues::CallQueues;

/// What a call, `co.with` or an exclusive system can ask of the plugin.
///
/// # Panics
/// These methods panic in an app without [`CallQueuePlugin`](crate::CallQueuePlugin).
pub trait WorldExt {
    /// Hears every message of this type that is written from now on, also while its coroutine is
    /// paused. It takes none away from other listeners or readers.
    ///
    /// Messages are passed on before each flush, so one that work writes is heard in the next.
    ///
    /// ```
    #[doc = include_str!("doctest_app.md")]
    /// #[derive(Message, Clone)]
    /// struct Coin(u32);
    ///
    /// app.add_message::<Coin>();
    /// app.world_mut().commands().calls().spawn("collect", async |co| {
    ///     let mut coins = co.with(|world| world.listen::<Coin>());
    ///     while let Some(Coin(value)) = coins.next().await {
    ///         co.with(|world| world.resource_mut::<Score>().0 += value);
    ///     }
    /// });
    /// run_seconds(&mut app, 0);
    ///
    /// app.world_mut().write_message_batch([Coin(1), Coin(5)]);
    /// app.update();
    /// assert_eq!(app.world().resource::<Score>().0, 6);
    /// ```
    #[doc(alias("MessageReader", "next_event"))]
    fn listen<M: Message + Clone>(&mut self) -> Listener<M>;

    /// Hears every event of this type that is triggered on `entity` or propagates to it, from now
    /// on, also while its coroutine is paused. Once the entity has been despawned and those events
    /// have been read, it gives `None`.
    ///
    /// ```
    #[doc = include_str!("doctest_app.md")]
    /// #[derive(EntityEvent, Clone)]
    /// struct Knock(Entity);
    ///
    /// let door = app.world_mut().spawn_empty().id();
    /// app.world_mut().commands().calls().spawn("count knocks", async move |co| {
    ///     let (mut knocks, mut count) = (co.with(|world| world.listen_to::<Knock>(door)), 0);
    ///     while knocks.next().await.is_some() {
    ///         count += 1;
    ///     }
    ///     co.with(|world| world.resource_mut::<Score>().0 = count);
    /// });
    /// run_seconds(&mut app, 0);
    ///
    /// app.world_mut().entity_mut(door).trigger(Knock).trigger(Knock);
    /// app.world_mut().despawn(door);
    /// app.update();
    /// assert_eq!(app.world().resource::<Score>().0, 2);
    /// ```
    #[doc(alias = "observe")]
    fn listen_to<E: EntityEvent + Clone>(&mut self, entity: Entity) -> Listener<E>;

    /// The deferrer behind `commands.entity(entity).calls_on(clock)`, or `None` after its despawn.
    /// Unlike a command, it gives back a `Task`, a `Sender` or a connection.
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
    /// If work on that same clock calls it.
    fn flush_phase(&mut self, clock: Clock, name: impl Into<Key>);
}

impl WorldExt for World {
    fn listen<M: Message + Clone>(&mut self) -> Listener<M> {
        // The plugin that adds this message may be built after the listener is made.
        if !self.contains_resource::<Messages<M>>() {
            MessageRegistry::register_message::<M>(self);
        }
        CallQueues::of(self).shared.feeds.listen(self)
    }

    fn listen_to<E: EntityEvent + Clone>(&mut self, entity: Entity) -> Listener<E> {
        let shared = CallQueues::of(self).shared.clone();
        spawn_if_queued(self, entity);
        let listener = shared.feeds.listen_to(entity).unwrap_or_else(|| {
            // One on the entity itself would be lost to Bevy's `clear` and `retain`.
            let observer = self.add_observer(|event: On<E>, queues: NonSend<CallQueues>| {
                queues.shared.feeds.pass_on(event.event());
            });
            shared.feeds.add_observer::<E>(observer.id());
            shared.feeds.listen_to(entity).expect("these events have an observer now")
        });
        watch_for_despawn(self, entity);
        listener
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
