//! Coroutines beside bevy_defer's, with the settings that its README starts with.

use bevy::ecs::system::Commands as PeerCommands;
use bevy_app::{Startup, Update};
use bevy_callqueue::prelude::*;
use bevy_defer::signals::Value;
use bevy_defer::{AsyncCommandsExtension, AsyncPlugin, AsyncWorld};
use bevy_ecs::prelude::*;
use fastrand::Rng;

use crate::harness::{FRAME, Frames, Race, count, ours, random_delay};

pub fn races() -> Vec<Race> {
    let race = |work, apps| Race { work, peer_name: "bevy_defer", most_extra_work: 0, apps };
    vec![
        race("1,000 coroutines that resume in each frame", || each_frame(1000)),
        // The peer's next sleep counts from the frame's end, so each takes half a frame longer.
        Race {
            most_extra_work: 1,
            ..race("10,000 coroutines that sleep 16 ms to 2 s", || sleepers(10_000))
        },
        race("1,000 coroutines a frame that end at once", || short_lived(1000)),
        race("1,000 coroutines that wait for a message", || listeners(1000)),
    ]
}

fn peer(set_up: impl FnOnce(&mut bevy::app::App)) -> Frames {
    let mut app = bevy::app::App::new();
    app.add_plugins((bevy::time::TimePlugin, bevy::diagnostic::FrameCountPlugin))
        .add_plugins(AsyncPlugin::default_settings())
        .insert_resource(bevy::time::TimeUpdateStrategy::ManualDuration(FRAME));
    set_up(&mut app);
    Box::new(move || app.update())
}

fn each_frame(coroutines: u64) -> [Frames; 2] {
    let with_defer = move |mut commands: PeerCommands| {
        for _ in 0..coroutines {
            commands.spawn_task(async || {
                loop {
                    AsyncWorld.yield_now().await;
                    AsyncWorld.run(count);
                }
            });
        }
    };
    let with_calls = move |mut commands: Commands| {
        for _ in 0..coroutines {
            commands.spawn_empty().calls().spawn("walk", async |co, _| {
                loop {
                    co.next_frame().await;
                    co.with(count);
                }
            });
        }
    };
    [
        peer(|app| _ = app.add_systems(bevy::app::Startup, with_defer)),
        ours(|app| _ = app.add_systems(Startup, with_calls)),
    ]
}

fn sleepers(coroutines: u64) -> [Frames; 2] {
    let with_defer = move |mut commands: PeerCommands| {
        for mut random in (0..coroutines).map(Rng::with_seed) {
            commands.spawn_task(move || async move {
                loop {
                    AsyncWorld.sleep(random_delay(&mut random)).await;
                    AsyncWorld.run(count);
                }
            });
        }
    };
    let with_calls = move |mut commands: Commands| {
        for mut random in (0..coroutines).map(Rng::with_seed) {
            commands.spawn_empty().calls().spawn("think", async move |co, _| {
                loop {
                    co.sleep(random_delay(&mut random)).await;
                    co.with(count);
                }
            });
        }
    };
    [
        peer(|app| _ = app.add_systems(bevy::app::Startup, with_defer)),
        ours(|app| _ = app.add_systems(Startup, with_calls)),
    ]
}

fn short_lived(per_frame: u64) -> [Frames; 2] {
    let with_defer = move |mut commands: PeerCommands| {
        for _ in 0..per_frame {
            commands.spawn_task(async || {
                AsyncWorld.run(count);
                Ok(())
            });
        }
    };
    let with_calls = move |mut commands: Commands| {
        for _ in 0..per_frame {
            commands.calls().spawn("blink", async |co| co.with(count));
        }
    };
    [
        peer(|app| _ = app.add_systems(bevy::app::PreUpdate, with_defer)),
        ours(|app| _ = app.add_systems(Update, with_calls)),
    ]
}

#[derive(Clone)]
struct Beat;

impl Message for Beat {}
impl bevy::ecs::message::Message for Beat {}

/// One message in each frame, which every coroutine hears. bevy_defer's `next_event` gives a message
/// to one waiter only, so there a system passes it on through a signal.
fn listeners(coroutines: u64) -> [Frames; 2] {
    use bevy::ecs::message as peer_message;

    let signal = Value::<Beat>::new();
    let sender = signal.clone_uninit();
    let with_defer = move |mut commands: PeerCommands| {
        for _ in 0..coroutines {
            let beats = signal.clone_uninit();
            commands.spawn_task(move || async move {
                loop {
                    beats.read_async().await;
                    AsyncWorld.run(count);
                }
            });
        }
    };
    let write = |mut beats: peer_message::MessageWriter<Beat>| _ = beats.write(Beat);
    let pass_on = move |mut beats: peer_message::MessageReader<Beat>| {
        beats.read().for_each(|beat| sender.write(beat.clone()));
    };
    let with_calls = move |mut commands: Commands| {
        for _ in 0..coroutines {
            commands.spawn_empty().calls().spawn("dance", async |co, _| {
                let mut beats = co.with(|world| world.listen::<Beat>());
                while beats.next().await.is_some() {
                    co.with(count);
                }
            });
        }
    };
    [
        peer(|app| {
            app.add_message::<Beat>()
                .add_systems(bevy::app::Startup, with_defer)
                .add_systems(bevy::app::First, write)
                .add_systems(bevy::app::PreUpdate, pass_on);
        }),
        ours(|app| {
            app.add_message::<Beat>()
                .add_systems(Startup, with_calls)
                .add_systems(Update, |mut beats: MessageWriter<Beat>| _ = beats.write(Beat));
        }),
    ]
}
