use std::time::Duration;

use bevy_ecs::prelude::*;
use callqueue::Key;

use crate::destination::Destination;
use crate::owner::Owner;
use crate::requests::{Namesakes, Requests};
use crate::work::{Call, WorldCall};
use crate::{Clock, Co, CoroutineOutput};

/// Adds [`calls`](Self::calls) to [`Commands`] and [`World`].
///
/// On `Commands`, each method takes effect when Bevy applies it. On a `World` it takes effect at
/// once, after the commands that the world has queued.
///
/// ```
#[doc = include_str!("doctest_app.md")]
/// let world = app.world_mut();
/// world.calls().spawn("bonus", async |co| co.with(|world| world.insert_resource(Score(5))));
/// assert_eq!(world.resource::<Score>().0, 5);
/// ```
pub trait CallsExt {
    /// Queues work that belongs to no entity, on [`Clock::Virtual`].
    fn calls(&mut self) -> Calls<'_> {
        self.calls_on(Clock::Virtual)
    }

    /// Like [`calls`](Self::calls), on another clock.
    ///
    /// ```
    #[doc = include_str!("doctest_app.md")]
    /// // Freeze the game for one second of real time.
    /// app.world_mut().resource_mut::<Time<Virtual>>().pause();
    /// app.world_mut().commands().calls_on(Clock::Real).push_after(SECOND, |world: &mut World| {
    ///     world.resource_mut::<Time<Virtual>>().unpause();
    /// });
    ///
    /// run_seconds(&mut app, 1);
    /// assert!(!app.world().resource::<Time<Virtual>>().is_paused());
    /// ```
    fn calls_on(&mut self, clock: Clock) -> Calls<'_>;
}

impl CallsExt for Commands<'_, '_> {
    fn calls_on(&mut self, clock: Clock) -> Calls<'_> {
        Calls(Requests { destination: Destination::Commands(self.reborrow()), clock })
    }
}

impl CallsExt for World {
    fn calls_on(&mut self, clock: Clock) -> Calls<'_> {
        Calls(Requests { destination: Destination::World(self), clock })
    }
}

/// Queues work that belongs to no entity. [`commands.calls()`](CallsExt::calls) makes one.
///
/// A call is any Bevy [`Command`]. Each method is itself a command, and takes effect when Bevy
/// applies it, in order with the rest. If the queue has no room, the error handler is told.
///
/// # Panics
/// Those commands panic in an app without [`CallQueuePlugin`](crate::CallQueuePlugin).
#[derive(Debug)]
pub struct Calls<'a>(Requests<'a>);

impl Calls<'_> {
    /// Runs `command` in the next flush, behind all that waits. During a flush, that is this one.
    ///
    /// ```
    #[doc = include_str!("doctest_app.md")]
    /// let mut commands = app.world_mut().commands();
    /// commands.calls().push(|world: &mut World| world.resource_mut::<Score>().0 *= 2);
    /// commands.insert_resource(Score(10));
    ///
    /// run_seconds(&mut app, 0);
    /// assert_eq!(app.world().resource::<Score>().0, 20);
    /// ```
    #[doc(alias = "call_deferred")]
    pub fn push(&mut self, command: impl Command) -> &mut Self {
        self.0.add_call(WorldCall(command), |scope, call| scope.push(call.into_closure()));
        self
    }

    /// Runs `command` in the next frame. A call that repeats must use this, and not `push`.
    ///
    /// ```
    #[doc = include_str!("doctest_app.md")]
    /// fn count_frames(world: &mut World) {
    ///     world.resource_mut::<Score>().0 += 1;
    ///     world.commands().calls().push_next_frame(count_frames);
    /// }
    ///
    /// count_frames(app.world_mut());
    /// app.world_mut().flush();
    /// app.update();
    /// app.update();
    /// assert_eq!(app.world().resource::<Score>().0, 3);
    /// ```
    pub fn push_next_frame(&mut self, command: impl Command) -> &mut Self {
        let call = WorldCall(command);
        self.0.add_call(call, |scope, call| scope.push_next_frame(call.into_closure()));
        self
    }

    /// Runs `command` once `delay` has passed, and never before the next frame.
    ///
    /// For a timer that can be stopped or restarted by name, use a coroutine that sleeps.
    ///
    /// ```
    #[doc = include_str!("doctest_app.md")]
    /// use bevy_ecs::system::command;
    ///
    /// let mut commands = app.world_mut().commands();
    /// commands.calls().push_after(2 * SECOND, command::insert_resource(Score(100)));
    ///
    /// run_seconds(&mut app, 1);
    /// assert_eq!(app.world().resource::<Score>().0, 0);
    /// run_seconds(&mut app, 1);
    /// assert_eq!(app.world().resource::<Score>().0, 100);
    /// ```
    #[doc(alias("delayed", "timer"))]
    pub fn push_after(&mut self, delay: Duration, command: impl Command) -> &mut Self {
        self.0.add_call(WorldCall(command), move |scope, call| {
            scope.push_after(delay, call.into_closure()).map(drop)
        });
        self
    }

    /// Like [`push`](Self::push), unless a call with this key already waits. Each owner has its own
    /// keys on each clock, and a key is free again just before its call runs.
    ///
    /// ```
    #[doc = include_str!("doctest_app.md")]
    /// let mut commands = app.world_mut().commands();
    /// for _ in 0..100 {
    ///     commands.calls().push_once("bonus", |world: &mut World| {
    ///         world.resource_mut::<Score>().0 += 1;
    ///     });
    /// }
    ///
    /// run_seconds(&mut app, 0);
    /// assert_eq!(app.world().resource::<Score>().0, 1);
    /// ```
    pub fn push_once(&mut self, key: impl Into<Key>, command: impl Command) -> &mut Self {
        let key = key.into();
        self.0.add_call(WorldCall(command), |scope, call| {
            scope.push_once(key, call.into_closure()).map(drop)
        });
        self
    }

    /// Like [`push`](Self::push), and drops the call that waited under this key. If the new call is
    /// refused, the old one stays.
    ///
    /// ```
    #[doc = include_str!("doctest_app.md")]
    /// let mut commands = app.world_mut().commands();
    /// for points in [1, 2, 4] {
    ///     commands.calls().push_latest("bonus", move |world: &mut World| {
    ///         world.resource_mut::<Score>().0 += points;
    ///     });
    /// }
    ///
    /// run_seconds(&mut app, 0);
    /// assert_eq!(app.world().resource::<Score>().0, 4);
    /// ```
    pub fn push_latest(&mut self, key: impl Into<Key>, command: impl Command) -> &mut Self {
        let key = key.into();
        let call = WorldCall(command);
        self.0.add_call(call, |scope, call| scope.push_latest(key, call.into_closure()));
        self
    }

    /// Starts a coroutine, which returns `()`, a `Result` or an `Option`.
    ///
    /// It runs to its first wait as this command is applied, and what it queues through
    /// `world.commands()` is applied before the next command. So its listeners hear all that
    /// follows, and a `stop` straight after it finds its clean-up. If it needs what later commands
    /// insert, or an earlier [`push`](Self::push), begin with `co.yield_now().await`.
    ///
    /// It starts in a flush instead if it is paused, once that pause is over. So does one that a
    /// clean-up spawns while other clean-ups wait. The same goes for coroutines that spawn each other
    /// before their first waits, beyond 16 inside each other or 1,000 inside one. That keeps
    /// the stack bounded, and makes an endless chain a runaway.
    ///
    /// `start` must be `Send`, but its future need not be. That may await anything, such as a
    /// channel or a task from one of Bevy's pools.
    ///
    /// ```
    #[doc = include_str!("doctest_app.md")]
    /// app.world_mut().commands().calls().spawn("income", async |co| {
    ///     let mut payday = co.interval(SECOND);
    ///     loop {
    ///         let days = payday.tick().await;
    ///         co.with(|world| world.resource_mut::<Score>().0 += 10 * days);
    ///     }
    /// });
    ///
    /// run_seconds(&mut app, 3);
    /// assert_eq!(app.world().resource::<Score>().0, 30);
    /// ```
    #[doc(alias("StartCoroutine", "spawn_task"))]
    pub fn spawn<Fut: Future<Output: CoroutineOutput<M>> + 'static, M>(
        &mut self,
        name: impl Into<Key>,
        start: impl FnOnce(Co) -> Fut + Send + 'static,
    ) -> &mut Self {
        self.0.add_coroutine(Owner::World, name.into(), Namesakes::Keep, start);
        self
    }

    /// Like [`spawn`](Self::spawn), and stops this owner's other coroutines of that name, on every
    /// clock. Their clean-ups run before it starts. If it is refused, they stay.
    ///
    /// ```
    #[doc = include_str!("doctest_app.md")]
    /// // Each hit puts off the end of the combo.
    /// for _hit in 0..3 {
    ///     app.world_mut().resource_mut::<Score>().0 += 1;
    ///     app.world_mut().commands().calls().restart("end combo", async |co| {
    ///         co.sleep(2 * SECOND).await;
    ///         co.with(|world| world.resource_mut::<Score>().0 = 0);
    ///     });
    ///     run_seconds(&mut app, 1);
    /// }
    ///
    /// assert_eq!(app.world().resource::<Score>().0, 3);
    /// run_seconds(&mut app, 1);
    /// assert_eq!(app.world().resource::<Score>().0, 0);
    /// ```
    pub fn restart<Fut: Future<Output: CoroutineOutput<M>> + 'static, M>(
        &mut self,
        name: impl Into<Key>,
        start: impl FnOnce(Co) -> Fut + Send + 'static,
    ) -> &mut Self {
        self.0.add_coroutine(Owner::World, name.into(), Namesakes::Stop, start);
        self
    }

    /// Cancels the coroutines of that name on every clock, but not those of entities.
    ///
    /// ```
    #[doc = include_str!("doctest_app.md")]
    /// app.world_mut().commands().calls().spawn("bonus", async |co| {
    ///     co.sleep(2 * SECOND).await;
    ///     co.with(|world| world.resource_mut::<Score>().0 += 1);
    /// });
    /// run_seconds(&mut app, 1);
    ///
    /// app.world_mut().commands().calls().stop("bonus");
    /// run_seconds(&mut app, 5);
    /// assert_eq!(app.world().resource::<Score>().0, 0);
    /// ```
    #[doc(alias = "StopCoroutine")]
    pub fn stop(&mut self, name: impl Into<Key>) -> &mut Self {
        self.0.stop(Owner::World, name.into());
        self
    }

    /// Cancels the calls, timers and coroutines on every clock, but not those of entities.
    ///
    /// ```
    #[doc = include_str!("doctest_app.md")]
    /// let bonus = |world: &mut World| world.resource_mut::<Score>().0 += 1;
    /// app.world_mut().commands().calls().push(bonus).push_after(SECOND, bonus).clear();
    ///
    /// run_seconds(&mut app, 5);
    /// assert_eq!(app.world().resource::<Score>().0, 0);
    /// ```
    pub fn clear(&mut self) -> &mut Self {
        self.0.clear(Owner::World);
        self
    }
}
