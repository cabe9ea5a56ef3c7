use std::time::Duration;

use bevy_app::{
    App, First, FixedFirst, FixedMainScheduleOrder, FixedUpdate, MainScheduleOrder, Plugin, Update,
};
use bevy_ecs::message::message_update_system;
use bevy_ecs::prelude::*;
use bevy_ecs::schedule::{ScheduleLabel, SingleThreadedExecutor};
use bevy_platform::time::Instant;
use bevy_time::{Fixed, Real, Time, TimeSystems, Virtual, time_system};
use callqueue::Config;

use crate::{CallQueues, Clock};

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
    /// They start as callqueue's defaults, with a `runaway_time` of 50 ms, Bevy's `Instant` as the
    /// `wall_clock`, and a `timer_slack` of 1 µs, so that rounding does not make a wait a frame late.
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
        let config = Config::new()
            .runaway_time(Duration::from_millis(50))
            .timer_slack(Duration::from_micros(1))
            .wall_clock(move || origin.elapsed());
        Self { config }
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
/// That clock moves in `FixedFirst`.
#[derive(ScheduleLabel, Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct FixedFlushCalls;

impl Plugin for CallQueuePlugin {
    fn build(&self, app: &mut App) {
        let advance = advance.in_set(TimeSystems).after(time_system);
        app.insert_non_send(CallQueues::new(&self.config))
            .add_systems(First, advance.ambiguous_with(message_update_system))
            .add_systems(FixedFirst, advance_fixed)
            .add_schedule(on_main_thread(FlushCalls))
            .add_schedule(on_main_thread(FixedFlushCalls))
            .add_systems(FlushCalls, flush)
            .add_systems(FixedFlushCalls, flush_fixed);

        let world = app.world_mut();
        world.resource_mut::<MainScheduleOrder>().insert_after(Update, FlushCalls);
        world.resource_mut::<FixedMainScheduleOrder>().insert_after(FixedUpdate, FixedFlushCalls);
    }
}

/// A schedule of one exclusive system gains nothing from the task pool.
fn on_main_thread(label: impl ScheduleLabel) -> Schedule {
    let mut schedule = Schedule::new(label);
    schedule.set_executor(SingleThreadedExecutor::new());
    schedule
}

fn advance(
    queues: NonSendMut<CallQueues>,
    game: Option<Res<Time<Virtual>>>,
    real: Option<Res<Time<Real>>>,
) -> Result {
    let (game, real) = game.zip(real).ok_or("`CallQueuePlugin` needs Bevy's `TimePlugin`")?;
    queues.begin_frame();
    // A pause that began after the time was updated must not lose this frame's delta.
    queues.advance(Clock::Virtual, game.delta(), game.is_paused() && game.delta().is_zero());
    queues.advance(Clock::Real, real.delta(), false);
    Ok(())
}

fn advance_fixed(queues: NonSendMut<CallQueues>, time: Res<Time<Fixed>>) {
    queues.advance(Clock::Fixed, time.delta(), false);
}

fn flush(world: &mut World) {
    CallQueues::flush(world, Clock::Virtual);
    CallQueues::flush(world, Clock::Real);
}

fn flush_fixed(world: &mut World) {
    CallQueues::flush(world, Clock::Fixed);
}
