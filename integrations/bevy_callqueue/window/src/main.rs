//! A window that gets no input, and so sleeps unless the README's recipe wakes it. It waits for a
//! timer on each clock and then for a worker, and quits.
//!
//! With `--without-recipe`, nothing wakes it, so it never quits.

use std::thread;
use std::time::Instant;

use bevy::diagnostic::FrameCount;
use bevy::prelude::*;
use bevy::window::RawHandleWrapper;
use bevy::winit::{UpdateMode, WinitSettings};
use bevy_callqueue::prelude::*;

include!(concat!(env!("OUT_DIR"), "/recipe.rs"));

const WAIT: Duration = Duration::from_secs(1);

/// Bevy runs a few at its start, and a second of game time takes four. A window that never slept
/// would run hundreds.
const MOST_FRAMES_PER_WAIT: u32 = 40;

fn main() -> AppExit {
    let mut app = App::new();
    app.set_error_handler(bevy::ecs::error::panic).add_plugins(DefaultPlugins);

    let proxy = (**app.world().resource::<EventLoopProxyWrapper>()).clone();
    let wake = move || _ = proxy.send_event(WinitUserEvent::WakeUp);
    app.add_plugins(CallQueuePlugin::default().configure(|config| config.on_wake(wake)));
    if !std::env::args().any(|argument| argument == "--without-recipe") {
        app.add_plugins(wake_on_time);
    }

    let asleep = UpdateMode::reactive_low_power(Duration::from_secs(3600));
    app.insert_resource(WinitSettings { focused_mode: asleep, unfocused_mode: asleep })
        .add_systems(Startup, |mut commands: Commands| {
            commands.calls_on(Clock::Real).spawn("script", script);
        })
        .run()
}

async fn script(co: Co) -> Result {
    println!("started");
    for clock in [Clock::Real, Clock::Virtual, Clock::Fixed] {
        let calls = co.with(|world| world.non_send::<CallQueues>().world(clock).clone());
        let timer = calls.push_after(WAIT, |_| ())?;
        expect_sleep(&co, &format!("a timer on {clock:?}"), timer).await?;
    }

    let (sender, mut worker_is_done) = (co.sender(), co.with(World::listen_for::<WorkerIsDone>));
    thread::spawn(move || {
        thread::sleep(WAIT);
        sender.push(|world| world.trigger(WorkerIsDone))
    });
    expect_sleep(&co, "a worker", worker_is_done.next()).await;

    co.with(|world| {
        let windows = world.query::<&RawHandleWrapper>().iter(world).count();
        assert_eq!(windows, 1, "winit has opened the window");
        world.write_message(AppExit::Success);
    });
    Ok(())
}

#[derive(Event, Clone)]
struct WorkerIsDone;

/// Awaits `wait`, and checks that the window slept through most of it.
async fn expect_sleep<T>(co: &Co, name: &str, wait: impl Future<Output = T>) -> T {
    let frame = || co.with(|world| world.resource::<FrameCount>().0);
    let (start, first_frame) = (Instant::now(), frame());
    let output = wait.await;
    let (time, frames) = (start.elapsed(), frame() - first_frame);
    println!("woken for {name} after {time:.2?} and {frames} frames");
    assert!(time > WAIT / 2 && frames <= MOST_FRAMES_PER_WAIT, "the window did not sleep");
    output
}
