//! A coroutine runs to its first wait as its command is applied, and so misses nothing after that.

use bevy_state::app::StatesPlugin;
use bevy_state::prelude::*;

use crate::support::*;

#[derive(States, Clone, Debug, PartialEq, Eq, Hash)]
enum Screen {
    Menu,
    Level,
}

#[derive(Message, Clone)]
struct Coin;

#[derive(EntityEvent, Clone)]
struct Hit(Entity);

#[derive(Component)]
struct Casting;

async fn quest(co: Co) {
    let mut coins = co.with(|world| world.listen::<Coin>());
    while coins.next().await.is_some() {
        co.with(|world| write(world, "coin"));
    }
}

async fn cast(co: Co, me: Entity) {
    co.with(|world| _ = world.entity_mut(me).insert(Casting));
    let _end = co.cleanup(move |world| {
        world.entity_mut(me).remove::<Casting>();
        write(world, "clean-up");
    });
    let mut hits = co.with(|world| world.listen_to::<Hit>(me));
    let is_hit = co.timeout(FRAME * 3, hits.next()).await.is_ok();
    co.with(|world| write(world, if is_hit { "interrupted" } else { "fireball" }));
}

async fn note_start(co: Co) {
    co.with(|world| write(world, "start"));
}

/// Enters the level, whose `Update` writes a coin in each of eight frames, and counts those heard.
fn coins_heard(mut game: Game, enter: impl Fn(&mut World) + Send + Sync + 'static) -> usize {
    let drop_coin = |mut coins: MessageWriter<Coin>, mut count: Local<u32>| {
        *count += 1;
        coins.write_batch((*count <= 8).then_some(Coin));
    };
    game.app.add_plugins(StatesPlugin).insert_state(Screen::Menu).add_message::<Coin>();
    game.app.add_systems(OnEnter(Screen::Level), move |world: &mut World| enter(world));
    game.app.add_systems(Update, drop_coin.run_if(in_state(Screen::Level)));
    game.run(1);
    game.start(|commands| commands.set_state(Screen::Level));
    game.run(15);
    game.frames_of("coin").len()
}

#[test]
fn a_quest_from_on_enter_hears_every_message() {
    for clock in CLOCKS {
        for step in [FRAME / 4, FRAME * 5] {
            let mut game = Game::new();
            game.app.insert_resource(Time::<Fixed>::from_duration(step));
            let enter =
                move |world: &mut World| _ = world.commands().calls_on(clock).spawn("", quest);
            assert_eq!(coins_heard(game, enter), 8, "{clock:?}");
        }
    }
}

#[test]
fn a_quest_from_the_on_enter_that_ends_a_pause_hears_every_message() {
    for clock in CLOCKS {
        let mut game = Game::new();
        game.world().resource_mut::<Time<Virtual>>().pause();
        let enter = move |world: &mut World| {
            world.resource_mut::<Time<Virtual>>().unpause();
            world.commands().calls_on(clock).spawn("", quest);
        };
        assert_eq!(coins_heard(game, enter), 8, "{clock:?}");
    }
}

#[test]
fn a_cast_is_interrupted_in_the_frame_of_its_command() {
    for clock in CLOCKS {
        let mut game = Game::new();
        let begin = move |mut commands: Commands| {
            let mut mage = commands.spawn_empty();
            mage.calls_on(clock).spawn("cast", cast);
            mage.trigger(Hit);
        };
        game.app.add_systems(PreUpdate, begin.run_if(run_once));
        game.run(5);
        assert_eq!(game.log(), [(1, "interrupted"), (1, "clean-up")], "{clock:?}");
    }
}

#[test]
fn a_cast_that_is_restarted_and_stopped_by_the_same_commands_is_cleaned_up() {
    for clock in CLOCKS {
        let mut game = Game::new();
        let mage = game.world().spawn_empty().id();
        let look = |mage: EntityWorldMut| {
            let text = if mage.contains::<Casting>() { "casting" } else { "idle" };
            write(mage.into_world_mut(), text);
        };
        game.start(|commands| {
            let mut mage = commands.entity(mage);
            mage.calls_on(clock).restart("cast", cast).restart("cast", cast);
            mage.queue(look).calls().stop("cast");
            mage.queue(look);
        });
        game.run(5);
        assert_eq!(game.texts(), ["clean-up", "casting", "clean-up", "idle"], "{clock:?}");
    }
}

#[test]
fn what_the_first_stretch_queues_is_applied_before_the_next_command() {
    for clock in CLOCKS {
        let mut game = Game::new();
        let script = async |co: Co| {
            co.with(|world| world.commands().queue(note("its command")));
            co.with(|world| write(world, "start"));
            note_after(co, FRAME, "end").await;
        };
        let queue = move |mut commands: Commands| {
            commands.calls_on(clock).spawn("script", script);
            commands.queue(note("next command"));
        };
        game.app.add_systems(Last, queue.run_if(run_once));
        game.run(2);
        assert_eq!(game.log(), [(1, "start"), (1, "its command"), (1, "next command"), (2, "end")]);
    }
}

#[test]
fn a_failure_in_the_first_stretch_is_reported_by_name_and_harms_no_later_command() {
    let jobs: [fn(&mut World) -> Result; 3] = [
        |_| panic!("boom"),
        |_| Err("boom".into()),
        |world| {
            world.commands().queue(|_: &mut World| -> () { panic!("boom") });
            Ok(())
        },
    ];
    for job in jobs {
        for clock in CLOCKS {
            let mut game = Game::new();
            game.start(|commands| {
                let mut orc = commands.spawn(Name::new("orc"));
                orc.calls_on(clock).spawn("job", async move |co, _| co.with(job));
                commands.queue(note("next command"));
            });
            game.run(1);
            let mut errors = game.errors();
            // Bevy tells the handler of a command's panic first, and the handler passes that on.
            errors.retain(|error| error.severity != Severity::Panic);
            let [error] = &errors[..] else { panic!("{errors:?}") };
            assert_mentions(error, &["`job`", "in `orc ", "boom"]);
            assert_eq!(game.log(), [(0, "next command")]);
        }
    }
}

#[test]
fn a_paused_entity_starts_its_coroutine_when_the_pause_ends() {
    for clock in CLOCKS {
        let mut game = Game::new();
        let room = game.world().spawn(CallsPaused).id();
        game.world().spawn(ChildOf(room)).calls_on(clock).spawn("", |co, _| note_start(co));
        game.run(2);
        game.world().entity_mut(room).remove::<CallsPaused>();
        game.run(1);
        assert_eq!(game.log(), [(3, "start")], "{clock:?}");
    }
}

#[test]
fn a_paused_game_starts_only_coroutines_on_the_real_clock() {
    for (clock, frame) in [(Clock::Real, 1), (Clock::Virtual, 4), (Clock::Fixed, 4)] {
        let mut game = Game::new();
        game.world().resource_mut::<Time<Virtual>>().pause();
        game.run(1);
        game.world().calls_on(clock).spawn("", note_start);
        game.run(2);
        game.world().resource_mut::<Time<Virtual>>().unpause();
        game.run(1);
        assert_eq!(game.log(), [(frame, "start")], "{clock:?}");
    }
}

#[test]
fn a_coroutine_that_the_game_pause_held_starts_in_the_frame_that_ends_it() {
    let mut game = Game::new();
    game.world().resource_mut::<Time<Virtual>>().pause();
    game.run(1);
    game.world().calls().spawn("", note_start);
    game.app.add_systems(Update, |mut time: ResMut<Time<Virtual>>| time.unpause());
    game.run(2);
    assert_eq!(game.log(), [(2, "start")]);
}

#[test]
fn one_that_yields_first_sees_later_commands_and_earlier_calls() {
    let mut game = Game::new();
    game.start(|commands| {
        let mut mage = commands.spawn_empty();
        mage.calls().push(entity_note("call")).spawn("", async |co, me| {
            assert!(co.with(|world| !world.entity(me).contains::<Casting>()));
            co.yield_now().await;
            assert!(co.with(|world| world.entity(me).contains::<Casting>()));
            note_start(co).await;
        });
        mage.insert(Casting);
    });
    assert_eq!(game.log(), [(0, "call"), (0, "start")]);
}

#[test]
fn work_on_any_clock_starts_a_coroutine_at_once_that_outlives_it() {
    for (outer, inner) in CLOCKS.into_iter().flat_map(|outer| CLOCKS.map(|inner| (outer, inner))) {
        let mut game = Game::new();
        let spawn = move |world: &mut World| {
            world.calls_on(inner).spawn("inner", async |co| {
                note_start(co.clone()).await;
                note_after(co, FRAME * 3, "end").await;
            });
            write(world, "spawned");
        };
        game.world().calls_on(outer).push(spawn).spawn("outer", async move |co| {
            co.next_frame().await;
            co.with(spawn);
            hold(()).await;
        });
        game.run(1);
        game.world().calls().stop("outer");
        game.run(4);
        assert_eq!(game.texts(), ["start", "spawned", "start", "spawned", "end", "end"]);
    }
}

#[test]
fn a_coroutine_can_despawn_or_stop_itself_in_its_first_stretch() {
    let ends: [fn(&mut World, Entity); 2] = [
        |world, me| _ = world.despawn(me),
        |world, me| _ = world.entity_mut(me).calls().stop("brief"),
    ];
    for end in ends {
        let mut game = Game::new();
        game.world().spawn_empty().calls().spawn("brief", async move |co, me| {
            let _end = co.cleanup(|world| write(world, "clean-up"));
            co.with(|world| end(world, me));
            note_after(co, FRAME, "ghost").await;
        });
        assert_eq!(game.texts(), ["clean-up"]);
        game.run(2);
        assert_eq!(game.texts(), ["clean-up"]);
    }
}

#[test]
fn a_panic_in_the_first_stretch_is_cleaned_up_before_the_next_command() {
    let mut game = Game::new();
    game.start(|commands| {
        commands.calls().spawn("brief", async |co| -> () {
            let _end = co.cleanup(|world| write(world, "clean-up"));
            panic!("boom");
        });
        commands.queue(note("next command"));
    });
    assert_eq!(game.texts(), ["clean-up", "next command"]);
    assert_mentions(&game.only_error(), &["`brief`", "boom"]);
}

#[test]
fn every_one_of_a_crowd_from_one_system_starts_with_its_command() {
    let mut game = Game::new();
    let mut commands = game.world().commands();
    (0..3000).for_each(|_| _ = commands.calls().spawn("", note_start));
    game.world().flush();
    assert_eq!(game.log().len(), 3000);
}

#[test]
fn a_coroutine_that_has_started_and_sleeps_lets_the_app_sleep() {
    let mut game = Game::new();
    game.world().calls_on(Clock::Real).spawn("nap", |co| co.sleep(FRAME * 7));
    assert_eq!(game.queues().next_deadline(game.app.world().resource()), Some(FRAME * 7));
}

#[test]
fn a_flush_inside_a_first_stretch_runs_the_other_work_and_loses_no_coroutine() {
    let mut game = Game::new();
    game.world().calls().spawn("other", async |co| {
        co.yield_now().await;
        co.with(|world| write(world, "other"));
    });
    game.world().calls().push(note("call")).spawn("eager", async |co| {
        co.with(|world| world.run_schedule(FlushCalls));
        co.with(|world| write(world, "flushed"));
        note_after(co, FRAME, "end").await;
    });
    game.run(2);
    assert_eq!(game.log(), [(0, "other"), (0, "call"), (0, "flushed"), (1, "end")]);
}
