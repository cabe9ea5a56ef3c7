use bevy_app::{
    App, First, FixedMain, FixedMainScheduleOrder, FixedUpdate, MainScheduleOrder, Plugin, Update,
};
use bevy_ecs::message::message_update_system;
use bevy_ecs::prelude::*;
use bevy_ecs::schedule::{ScheduleLabel, SingleThreadedExecutor};
use bevy_platform::time::Instant;
use bevy_time::{Fixed, Real, Time, TimeSystems, Virtual, time_system};
use callqueue::Config;

use crate::clock::Clock;
use crate::queues::CallQueues;
use crate::{entity_time, observers};

/// Runs the work that is queued through [`calls`](crate::CallsExt::calls).
///
/// It needs Bevy's `TimePlugin`, which both `DefaultPlugins` and `MinimalPlugins` include.
#[derive(Clone, Debug)]
pub struct CallQueuePlugin {
    config: Config,
}

impl CallQueuePlugin {
    /// Changes the settings, which each clock's queue gets a copy of.
    ///
    /// They start as callqueue's defaults, with Bevy's `Instant` as the `wall_clock`.
    ///
    /// ```
    /// # use bevy_callqueue::{CallQueues, prelude::*};
    /// let mut app = bevy_app::App::new();
    /// app.add_plugins(CallQueuePlugin::default().configure(|config| config.max_bytes(1 << 20)));
    ///
    /// let queues = app.world().non_send::<CallQueues>();
    /// assert_eq!(queues.world(Clock::Virtual).memory().limit, 1 << 20);
    /// ```
    #[must_use]
    pub fn configure(self, change: impl FnOnce(Config) -> Config) -> Self {
        Self { config: change(self.config) }
    }
}

impl Default for CallQueuePlugin {
    fn default() -> Self {
        let origin = Instant::now();
        Self { config: Config::new().wall_clock(move || origin.elapsed()) }
    }
}

/// The schedule that runs the work on [`Clock::Virtual`], and then that on [`Clock::Real`].
///
/// It comes between `Update` and `PostUpdate`, so what the work changes is drawn in the same frame.
/// Run it from a system for another flush. Time moves only once a frame, in [`TimeSystems`].
///
/// ```
#[doc = include_str!("doctest_app.md")]
/// use bevy_callqueue::FlushCalls;
///
/// app.add_systems(bevy_app::Last, |mut commands: Commands| {
///     commands.calls().push(|world: &mut World| world.resource_mut::<Score>().0 += 1);
///     commands.run_schedule(FlushCalls);
/// });
///
/// app.update();
/// assert_eq!(app.world().resource::<Score>().0, 1);
/// ```
#[derive(ScheduleLabel, Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct FlushCalls;

/// The schedule that runs the work on [`Clock::Fixed`], between `FixedUpdate` and `FixedPostUpdate`.
/// That clock moves just before `FixedFirst`.
#[derive(ScheduleLabel, Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct FixedFlushCalls;

impl Plugin for CallQueuePlugin {
    fn build(&self, app: &mut App) {
        const NO_MAIN_SCHEDULE: &str = "`CallQueuePlugin` needs Bevy's `MainSchedulePlugin`, \
            which `App::new()` has and a bare `SubApp` has not";

        let world = app.world_mut();
        let mut frame = world.get_resource_mut::<MainScheduleOrder>().expect(NO_MAIN_SCHEDULE);
        frame.insert_after(Update, FlushCalls);
        let mut step = world.get_resource_mut::<FixedMainScheduleOrder>().expect(NO_MAIN_SCHEDULE);
        step.insert_after(FixedUpdate, FixedFlushCalls);
        world.insert_non_send(CallQueues::new(&self.config));
        observers::hide_from_queries(world);
        entity_time::follow_scene(world);

        let advance = advance.in_set(TimeSystems).after(time_system);
        app.add_systems(First, advance.ambiguous_with(message_update_system))
            .add_systems(FixedMain, advance_fixed.before(FixedMain::run_fixed_main))
            .add_systems(FlushCalls, flush)
            .add_systems(FixedFlushCalls, flush_fixed)
            .edit_schedule(FlushCalls, keep_on_main_thread)
            .edit_schedule(FixedFlushCalls, keep_on_main_thread);
    }
}

/// A schedule of one exclusive system gains nothing from the task pool.
fn keep_on_main_thread(schedule: &mut Schedule) {
    schedule.set_executor(SingleThreadedExecutor::new());
}

fn advance(
    queues: NonSendMut<CallQueues>,
    game: Option<Res<Time<Virtual>>>,
    real: Option<Res<Time<Real>>>,
) -> Result {
    let (game, real) = game.zip(real).ok_or("`CallQueuePlugin` needs Bevy's `TimePlugin`")?;
    let queues = &queues.shared.queues;
    queues.iter().for_each(|(_, queue)| queue.renew_ration());
    // A pause that began after the time was updated must not lose this frame's delta.
    queues[Clock::Virtual].advance(game.delta(), game.is_paused() && game.delta().is_zero());
    queues[Clock::Real].advance(real.delta(), false);
    Ok(())
}

fn advance_fixed(queues: NonSendMut<CallQueues>, time: Res<Time<Fixed>>) {
    queues.shared.queues[Clock::Fixed].advance(time.delta(), false);
}

fn flush(world: &mut World) {
    let shared = CallQueues::of(world).shared.clone();
    shared.feeds.events.prune(world);
    shared.flush(world, Clock::Virtual, None);
    shared.flush(world, Clock::Real, None);
}

fn flush_fixed(world: &mut World) {
    CallQueues::of(world).shared.clone().flush(world, Clock::Fixed, None);
}
