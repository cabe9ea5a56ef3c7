use std::cell::{Cell, RefCell, RefMut};
use std::fmt;
use std::rc::Rc;
use std::time::Duration;

use bevy_ecs::entity::EntityHashMap;
use bevy_ecs::prelude::*;
use callqueue::{CallQueue, Config, Deferrer, Key, Profile, Scope};

use crate::clock::PerClock;
use crate::owner::{Owner, Scopes};
use crate::{Clock, errors, work};

/// The queues themselves, for what a command cannot give back: a `Task`, a `Sender` for another
/// thread, a count or a profile. Systems take it as `NonSend<CallQueues>`.
///
/// Work that is added directly to a [`Deferrer`] or a `Sender` follows callqueue's rules. A refusal
/// is returned to you, and so is a coroutine's output. If it uses `world.commands()`, it should end
/// with `world.flush()`, or the next call may not see the effects.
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
    /// A flush needs the whole world, and so holds a second `Rc`. The queue never leaves the world,
    /// and so no panic can lose it.
    queues: PerClock<Rc<ClockQueue>>,
    /// Scopes beside the entities' own, so that stopping the world's work leaves theirs alone.
    world: Scopes,
    entities: EntityHashMap<Scopes>,
}

struct ClockQueue {
    /// Borrowed for the length of a flush.
    queue: RefCell<CallQueue<World>>,
    /// Makes scopes, also during a flush.
    root: Deferrer<World>,
    /// Takes effect at the next flush, so that work can change it.
    profiling: Cell<bool>,
    ran_away_this_frame: Cell<bool>,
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

    /// Starts or stops timing the work on every clock, from the next flush.
    pub fn set_profiling(&mut self, profiling: bool) {
        self.queues.iter().for_each(|(_, queue)| queue.profiling.set(profiling));
    }

    /// The time that each name has taken on `clock` since this was last called. It gives `None` to
    /// work on that same clock, whose flush is still being measured.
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
        let mut profile = self.queues[clock].queue.try_borrow_mut().ok()?.take_profile();
        profile.rows.iter_mut().for_each(|row| work::unwrap_name(&mut row.name));
        Some(profile)
    }

    pub(crate) fn new(config: &Config) -> Self {
        let queues = PerClock::from_fn(|_| {
            let mut queue = CallQueue::with_config(config.clone());
            queue.on_failure(errors::report_failure);
            Rc::new(ClockQueue {
                root: queue.deferrer(),
                queue: RefCell::new(queue),
                profiling: Cell::new(false),
                ran_away_this_frame: Cell::new(false),
            })
        });
        let world = PerClock::from_fn(|clock| Some(queues[clock].root.scope("world")));
        Self { queues, world, entities: EntityHashMap::default() }
    }

    pub(crate) fn scopes(&self, owner: Owner) -> Option<&Scopes> {
        match owner {
            Owner::World => Some(&self.world),
            Owner::Entity(entity) => self.entities.get(&entity),
        }
    }

    pub(crate) fn open_scope(&mut self, entity: Entity, clock: Clock, name: Key) -> &Scope<World> {
        let scope = self.queues[clock].root.scope(name);
        self.entities.entry(entity).or_default()[clock].insert(scope)
    }

    pub(crate) fn remove_scopes(&mut self, entity: Entity) -> Option<Scopes> {
        self.entities.remove(&entity)
    }

    /// Gives every clock a fresh runaway limit.
    pub(crate) fn begin_frame(&self) {
        self.queues.iter().for_each(|(_, queue)| queue.ran_away_this_frame.set(false));
    }

    pub(crate) fn advance(&self, clock: Clock, delta: Duration, paused: bool) {
        let mut queue = self.queues[clock].borrow();
        queue.set_paused(paused);
        queue.advance(delta);
    }

    pub(crate) fn flush(world: &mut World, clock: Clock) {
        let this = world.non_send::<Self>().queues[clock].clone();
        let mut queue = this.borrow();
        queue.set_profiling(this.profiling.get());
        // A slow frame is followed by more fixed steps. If each of them could run away afresh, the
        // frames would grow to sixteen times the limit.
        if this.ran_away_this_frame.get() {
            queue.flush_once(world);
        } else if let Err(runaway) = queue.flush(world) {
            this.ran_away_this_frame.set(true);
            errors::report_runaway(world, runaway);
        }
        // For the commands of work that was added without a wrapper.
        world.flush();
    }
}

impl ClockQueue {
    fn borrow(&self) -> RefMut<'_, CallQueue<World>> {
        let queue = self.queue.try_borrow_mut();
        queue.expect("work cannot run a schedule that advances or flushes its own clock")
    }
}

impl fmt::Debug for CallQueues {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("CallQueues").field("entities", &self.entities.len()).finish_non_exhaustive()
    }
}
