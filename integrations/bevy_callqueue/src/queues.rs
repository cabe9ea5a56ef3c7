use std::any::TypeId;
use std::fmt;
use std::rc::Rc;
use std::time::Duration;

use bevy_ecs::prelude::*;
use bevy_platform::collections::HashMap;
use bevy_time::{Time, Virtual};
use callqueue::{Config, Deferrer, Key, Profile, Scope, Task};

use crate::clock::{Clock, PerClock};
use crate::clock_queue::ClockQueue;
use crate::feeds::Feeds;
use crate::owner::Owner;
use crate::pace::Pace;

/// The queues themselves, for what a command cannot give back: a `Task`, a `Sender` for another
/// thread, a count or a profile. Systems take it as `NonSend<CallQueues>`.
///
/// Work that is added directly to a [`Deferrer`] or a `Sender` has its commands applied and its
/// failures reported like any other. Two things differ: a refusal is returned to you, and a
/// coroutine starts in the next flush.
///
/// ```
#[doc = include_str!("doctest_app.md")]
/// let sender = app.world().non_send::<CallQueues>().world(Clock::Virtual).sender();
/// let worker = std::thread::spawn(move || sender.push(|world| world.resource_mut::<Score>().0 = 7));
/// worker.join().unwrap()?;
///
/// app.update();
/// assert_eq!(app.world().resource::<Score>().0, 7);
/// # Ok::<(), BevyError>(())
/// ```
pub struct CallQueues {
    /// A flush needs the whole world, and so holds a second `Rc`. The queues never leave the world,
    /// and so no panic can lose them.
    pub(crate) shared: Rc<Shared>,
    /// Scopes beside the entities' own, so that stopping the world's work leaves theirs alone.
    world: Scopes,
    /// The entities that have scopes or listeners. Bevy's `EntityHashMap` takes hundreds of
    /// instructions to miss, where most entities are in the map.
    pub(crate) entities: HashMap<Entity, Scopes>,
    /// The entities that are paused or have a speed, by their own components or an ancestor's.
    pub(crate) paces: HashMap<Entity, Pace>,
    /// The plugin's own observers, each under the key that it is kept by.
    pub(crate) observers: HashMap<TypeId, Entity>,
}

pub(crate) struct Shared {
    pub(crate) queues: PerClock<ClockQueue>,
    pub(crate) feeds: Feeds,
}

/// An owner's scopes. An entity gets one for a clock when it first has work on that clock.
pub(crate) type Scopes = PerClock<Option<Scope<World>>>;

impl Scopes {
    pub(crate) fn opened(&self) -> impl Iterator<Item = (Clock, &Scope<World>)> {
        self.iter().filter_map(|(clock, scope)| Some((clock, scope.as_ref()?)))
    }
}

impl CallQueues {
    /// The deferrer behind `commands.calls_on(clock)`. Its `report` and `memory` cover all the work
    /// on that clock, including that of entities. A report shows a call's type inside the
    /// name of the plugin's wrapper.
    pub fn world(&self, clock: Clock) -> &Deferrer<World> {
        self.world[clock].as_ref().expect("the world has a scope on every clock")
    }

    /// The deferrer behind `commands.entity(entity).calls_on(clock)`, or `None` if the entity is
    /// despawned or has never been given work on that clock.
    /// [`calls_of`](crate::WorldExt::calls_of) also serves an entity that has had none.
    ///
    /// ```
    #[doc = include_str!("doctest_app.md")]
    /// let mut commands = app.world_mut().commands();
    /// let guard = commands.spawn_empty().calls().spawn("nap", |co, _| co.sleep(SECOND)).id();
    /// run_seconds(&mut app, 0);
    ///
    /// let queues = app.world().non_send::<CallQueues>();
    /// assert!(queues.entity(guard, Clock::Virtual).is_some_and(|work| work.running("nap") == 1));
    /// ```
    pub fn entity(&self, entity: Entity, clock: Clock) -> Option<&Deferrer<World>> {
        self.entities.get(&entity)?[clock].as_deref()
    }

    /// Starts or stops timing the work on every clock. A flush that is under way is not affected.
    pub fn set_profiling(&mut self, profiling: bool) {
        self.shared.queues.iter().for_each(|(_, queue)| queue.set_profiling(profiling));
    }

    /// The time that each name has taken on `clock` since this was last called. A row's `scope` names
    /// the entity of its longest run. It gives `None` inside a flush of that same clock, which is
    /// still being measured.
    ///
    /// ```
    #[doc = include_str!("doctest_app.md")]
    /// app.world_mut().non_send_mut::<CallQueues>().set_profiling(true);
    /// app.world_mut().commands().calls().spawn("think", |co| co.sleep(SECOND));
    /// run_seconds(&mut app, 1);
    ///
    /// let mut queues = app.world_mut().non_send_mut::<CallQueues>();
    /// let profile = queues.take_profile(Clock::Virtual).unwrap();
    /// assert_eq!((profile.rows[0].name.as_str(), profile.rows[0].runs), ("think", 2));
    /// ```
    pub fn take_profile(&mut self, clock: Clock) -> Option<Profile> {
        self.shared.queues[clock].take_profile()
    }

    /// The real time that the app may sleep before work on some clock needs a frame, or `None` if
    /// none ever does. It suits a window that updates only on input.
    ///
    /// It is zero while work is ready or waits for the next frame. Bevy moves game time by at most
    /// [`max_delta`](Time::max_delta) in a frame, so a longer game timer takes several
    /// wakes. Work on the clock that is being flushed gets zero.
    ///
    /// ```
    #[doc = include_str!("doctest_app.md")]
    /// app.world_mut().commands().calls_on(Clock::Real).spawn("autosave", |co| co.sleep(60 * SECOND));
    /// run_seconds(&mut app, 1);
    ///
    /// let queues = app.world().non_send::<CallQueues>();
    /// assert_eq!(queues.next_deadline(app.world().resource()), Some(59 * SECOND));
    /// ```
    pub fn next_deadline(&self, game: &Time<Virtual>) -> Option<Duration> {
        let queues = &self.shared.queues;
        let in_real_time = |deadline: Duration| match game.relative_speed_f64() {
            _ if deadline.is_zero() => Some(deadline),
            speed if speed == 0.0 || game.is_paused() => None,
            speed => {
                let one_frame = deadline.min(game.max_delta());
                Duration::try_from_secs_f64(one_frame.as_secs_f64() / speed).ok()
            }
        };
        // The queue learns of the end of a pause only in the next flush.
        let has_resumed = queues[Clock::Virtual].root.is_paused() && !game.is_paused();
        let takes_steps = !game.is_paused() && game.relative_speed_f64() > 0.0;
        let deadlines = [
            has_resumed.then_some(Duration::ZERO),
            queues[Clock::Real].next_deadline(),
            queues[Clock::Virtual].next_deadline().and_then(in_real_time),
            queues[Clock::Fixed].next_deadline().filter(|_| takes_steps).and_then(in_real_time),
        ];
        deadlines.into_iter().flatten().min()
    }

    pub(crate) fn new(config: &Config) -> Self {
        let queues = PerClock::from_fn(|_| ClockQueue::new(config));
        Self {
            world: PerClock::from_fn(|clock| Some(queues[clock].root.scope("world"))),
            shared: Rc::new(Shared { queues, feeds: Feeds::default() }),
            entities: HashMap::default(),
            paces: HashMap::default(),
            observers: HashMap::default(),
        }
    }

    #[inline]
    pub(crate) fn of(world: &World) -> &Self {
        world.get_non_send().expect("`calls()` needs `app.add_plugins(CallQueuePlugin::default())`")
    }

    #[inline]
    pub(crate) fn scopes(&self, owner: Owner) -> Option<&Scopes> {
        match owner {
            Owner::World => Some(&self.world),
            Owner::Entity(entity) => self.entities.get(&entity),
        }
    }

    /// Runs the clean-ups that a cancel has left. A guard may have belonged to any clock.
    pub(crate) fn run_cleanups(world: &mut World) {
        let shared = Self::of(world).shared.clone();
        shared.queues.iter().for_each(|(_, queue)| _ = queue.root.run_cleanups(world));
    }
}

impl Shared {
    pub(crate) fn flush(&self, world: &mut World, clock: Clock, phase: Option<Key>) {
        // Commands that were queued before now are no failure of the first piece of work.
        world.flush();
        self.feeds.messages.pass_on(world);
        self.follow_end_of_pause(world);
        self.queues[clock].flush(world, phase);
    }

    /// Runs a new coroutine to its first wait. One that is paused is left to a later flush.
    #[inline]
    pub(crate) fn start<T>(&self, world: &mut World, clock: Clock, task: &Task<T>) {
        self.follow_end_of_pause(world);
        // The fixed clock has no pause of its own. A paused game just takes no steps.
        if clock != Clock::Fixed || !self.queues[Clock::Virtual].root.is_paused() {
            self.queues[clock].start(world, task);
        }
    }

    /// A state's `OnEnter` may end the pause and then spawn a coroutine, which must not lose a frame.
    #[inline]
    fn follow_end_of_pause(&self, world: &World) {
        let game = &self.queues[Clock::Virtual];
        if game.root.is_paused() && !world.resource::<Time<Virtual>>().is_paused() {
            game.unpause();
        }
    }
}

impl fmt::Debug for CallQueues {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("CallQueues").field("entities", &self.entities.len()).finish_non_exhaustive()
    }
}
