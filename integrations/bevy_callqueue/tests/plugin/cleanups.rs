//! A clean-up has run by the time that the command which cancelled its coroutine is done.

use bevy_state::app::StatesPlugin;
use bevy_state::prelude::*;

use crate::support::*;

async fn cutscene(co: Co, _: Entity) {
    co.with(|world| write(world, "take camera"));
    hold(co.cleanup(|world| world.commands().queue(note("restore camera")))).await;
}

fn playing(clock: Clock, bundle: impl Bundle) -> (Game, Entity) {
    let mut game = Game::new();
    let director = game.world().spawn(bundle).id();
    game.start(|commands| _ = commands.entity(director).calls_on(clock).spawn("scene", cutscene));
    game.run(1);
    (game, director)
}

#[test]
fn every_way_to_cancel_cleans_up_once_before_the_next_command() {
    let cancels: [fn(&mut EntityCommands); 6] = [
        |director| _ = director.calls().stop("scene"),
        |director| _ = director.calls().clear().clear(),
        |director| _ = director.calls().restart("scene", async |_, _| ()),
        |director| _ = director.calls_on(Clock::Real).restart("scene", async |_, _| ()),
        |director| director.despawn(),
        |director| director.clear().despawn(),
    ];
    for cancel in cancels {
        for clock in CLOCKS {
            for is_paused in [false, true] {
                let (mut game, director) = playing(clock, ());
                game.start(|commands| {
                    cancel(commands.entity(director).insert_if(CallsPaused, || is_paused));
                    commands.queue(note("next command"));
                });
                game.run(2);
                assert_eq!(game.texts(), ["take camera", "restore camera", "next command"]);
            }
        }
    }
}

#[test]
fn the_old_cutscene_is_cleaned_up_before_the_new_one_starts() {
    let (mut game, director) = playing(Clock::Fixed, ());
    game.start(|commands| _ = commands.entity(director).calls().restart("scene", cutscene));
    assert_eq!(game.texts(), ["take camera", "restore camera", "take camera"]);
}

#[test]
fn a_despawn_by_other_work_cleans_up_before_it_returns() {
    let (mut game, director) = playing(Clock::Virtual, ());
    game.start(|commands| {
        commands.calls().spawn("skip", async move |co| {
            co.with(|world| {
                world.despawn(director);
                write(world, "despawned");
            });
        });
    });
    assert_eq!(game.texts(), ["take camera", "restore camera", "despawned"]);
}

#[test]
fn leaving_a_state_cleans_up_before_the_next_one_is_entered() {
    #[derive(States, Clone, Debug, PartialEq, Eq, Hash)]
    enum Screen {
        Intro,
        Level,
    }
    let (mut game, director) = playing(Clock::Virtual, ());
    game.app.add_plugins(StatesPlugin).insert_state(Screen::Intro);
    game.app.add_systems(OnEnter(Screen::Level), |world: &mut World| write(world, "enter"));
    game.world().entity_mut(director).insert(DespawnOnExit(Screen::Intro));
    game.start(|commands| {
        commands.calls().spawn("wait", async |co| {
            co.until(|world| *world.resource::<State<Screen>>() == Screen::Level).await;
            co.with(|world| write(world, "seen"));
        });
    });
    game.run(1);
    game.start(|commands| commands.set_state(Screen::Level));
    game.run(2);
    assert_eq!(game.texts(), ["take camera", "restore camera", "enter", "seen"]);
}

#[test]
fn a_coroutine_that_despawns_its_own_entity_is_cleaned_up_when_it_suspends() {
    let mut game = Game::new();
    game.start(|commands| {
        commands.spawn_empty().calls().spawn("die", async |co, me| {
            let _last_words = co.cleanup(|world| write(world, "clean-up"));
            co.with(|world| world.despawn(me));
            co.with(|world| write(world, "despawned"));
            co.next_frame().await;
        });
    });
    assert_eq!(game.log(), [(0, "despawned"), (0, "clean-up")]);
}
