//! Failures reach Bevy's error handler by name. The tests' handler then does what Bevy's default
//! one does, so they also show that the game goes on with it.

use std::any::type_name_of_val;
use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};

use bevy_ecs::error::FallbackErrorHandler;
use bevy_ecs::schedule::SingleThreadedExecutor;
use bevy_ecs::system::RunSystemOnce;

use crate::support::*;

fn explode(_: &mut World) {
    panic!("boom");
}

struct Bomb;

impl Drop for Bomb {
    fn drop(&mut self) {
        panic!("bad destructor");
    }
}

#[test]
fn after_a_call_panics_the_rest_runs_in_that_frame_and_later_ones() {
    let mut game = Game::new();
    let queue = |mut commands: Commands| {
        commands.calls().push(explode).push(note("same frame")).push_after(FRAME, note("later"));
    };
    game.app.add_systems(Update, queue.run_if(run_once));
    game.run(3);
    assert_eq!(game.log(), [(1, "same frame"), (2, "later")]);
    assert_mentions(&game.only_error(), &[&format!("`{}`", type_name_of_val(&explode)), "boom"]);
}

#[test]
fn a_panic_names_the_coroutine_and_its_entity() {
    let mut game = Game::new();
    let goblin = game.world().spawn(Name::new("goblin")).id();
    game.start(|commands| {
        commands
            .entity(goblin)
            .calls()
            .spawn("attack", async |co, _| co.with(explode))
            .spawn("walk", |co, _| note_each_frame(co, "step"));
    });
    game.run(1);
    assert_mentions(&game.only_error(), &["`attack`", &format!("goblin {goblin}"), "boom"]);
    assert_eq!(game.frames_of("step"), [1]);
}

#[test]
fn a_panic_names_every_kind_of_call_and_its_entity() {
    fn misfire(_: EntityWorldMut) {
        panic!("boom");
    }
    let mut game = Game::new();
    game.start(|commands| {
        commands
            .spawn(Name::new("goblin"))
            .calls()
            .push(misfire)
            .push_once("once", misfire)
            .push_latest("latest", misfire)
            .push_next_frame(misfire)
            .push_after(FRAME, misfire);
    });
    game.run(1);

    let errors = game.errors();
    assert_eq!(errors.len(), 5);
    for error in &errors {
        assert_mentions(error, &[&format!("`{}`", type_name_of_val(&misfire)), "goblin", "boom"]);
    }
}

#[test]
fn the_error_of_a_coroutine_keeps_its_type_and_gains_its_name() {
    let mut game = Game::new();
    game.start(|commands| {
        commands.calls().spawn("load", async |_| -> Result { Err(io::Error::other("no disk"))? });
    });
    let error = game.only_error();
    assert_mentions(&error, &["coroutine `load` in `world` failed: no disk"]);
    assert!(error.is_io_error);
}

#[test]
fn the_error_of_a_call_names_its_command() {
    fn save(_: &mut World) -> Result {
        Err("no disk".into())
    }
    fn equip(_: EntityWorldMut) -> Result {
        Err("no hands".into())
    }
    let mut game = Game::new();
    game.start(|commands| _ = commands.calls().push(save));
    assert_mentions(&game.only_error(), &[type_name_of_val(&save), "no disk"]);
    game.start(|commands| _ = commands.spawn(Name::new("slime")).calls().push(equip));
    assert_mentions(&game.only_error(), &[type_name_of_val(&equip), "slime", "no hands"]);
}

#[test]
fn a_mild_error_keeps_its_severity() {
    let mut game = Game::new();
    game.start(|commands| {
        commands.calls().spawn("hint", async |_| Err::<(), _>(BevyError::warning("low health")));
    });
    assert_eq!(game.only_error().severity, Severity::Warning);
}

#[test]
fn a_child_coroutine_reports_its_error_on_request() {
    let mut game = Game::new();
    game.start(|commands| {
        commands.calls().spawn("parent", async |co| -> Result {
            co.spawn("child", async |_| Err::<(), _>("lost"))?.report_error();
            Ok(())
        });
    });
    assert_mentions(&game.only_error(), &["`child`", "lost"]);
}

#[test]
fn a_refused_push_is_reported_by_name_and_a_refused_restart_keeps_the_old_one() {
    let mut game = Game::with(CallQueuePlugin::default().configure(|c| c.max_bytes(32 << 10)));
    game.start(|commands| {
        commands.calls_on(Clock::Real).spawn("walk", |co| note_each_frame(co, "step"));
    });
    let heavy = [0_u8; 40 << 10];
    let call = move |_: &mut World| _ = std::hint::black_box(heavy);

    game.start(|commands| _ = commands.calls().push_after(FRAME, call));
    assert_mentions(&game.only_error(), &[type_name_of_val(&call), "refused", "out of memory"]);
    game.start(|commands| _ = commands.calls().restart("walk", move |_| hold(heavy)));
    assert_mentions(&game.only_error(), &["coroutine `walk`", "refused", "out of memory"]);
    game.run(1);
    assert_eq!(game.frames_of("step"), [1]);
}

#[test]
fn a_full_queue_reports_each_timer_that_it_refuses_and_runs_the_others() {
    let mut game = Game::with(CallQueuePlugin::default().configure(|c| c.max_bytes(32 << 10)));
    game.start(|commands| {
        (0..1000).for_each(|_| _ = commands.calls().push_after(FRAME, note("timer")));
    });
    let refused = game.errors().len();
    game.run(1);
    assert!((1..1000).contains(&refused), "{refused}");
    assert_eq!(game.frames_of("timer").len(), 1000 - refused);
}

#[test]
fn a_destructor_that_panics_in_a_despawn_is_reported_and_the_despawn_completes() {
    let mut game = Game::new();
    let (guard, is_dropped) = Guard::new();
    let goblin = game.world().spawn(Name::new("goblin")).id();
    game.start(|commands| {
        commands.entity(goblin).calls().spawn("bad", |_, _| hold(Bomb));
        commands.entity(goblin).calls_on(Clock::Real).spawn("good", |_, _| hold(guard));
    });
    game.world().despawn(goblin);
    assert_mentions(&game.only_error(), &["goblin", "bad destructor"]);
    assert!(is_dropped() && game.world().get_entity(goblin).is_err());
}

#[test]
fn a_destructor_that_panics_in_a_restart_or_a_stop_is_reported() {
    let mut game = Game::new();
    game.start(|commands| _ = commands.calls().spawn("bad", |_| hold(Bomb)));
    game.start(|commands| _ = commands.calls().restart("bad", |_| hold(Bomb)));
    assert_mentions(&game.only_error(), &["bad destructor"]);
    assert_eq!(game.queues().world(Clock::Virtual).running("bad"), 1);

    game.start(|commands| _ = commands.calls().stop("bad"));
    assert_mentions(&game.only_error(), &["bad destructor"]);
    assert_eq!(game.queues().world(Clock::Virtual).running("bad"), 0);
}

#[test]
fn a_failed_command_inside_a_call_is_blamed_on_that_call() {
    fn touch_the_dead(world: &mut World) {
        let gone = world.spawn_empty().id();
        world.despawn(gone);
        world.commands().entity(gone).insert(CallsPaused);
    }
    let mut game = Game::new();
    game.start(|commands| _ = commands.calls().push(touch_the_dead).push(note("next")));
    assert_mentions(game.errors().last().unwrap(), &[type_name_of_val(&touch_the_dead)]);
    assert_eq!(game.log(), [(0, "next")]);
}

#[test]
fn work_that_flushes_its_own_clock_is_reported() {
    fn flush_again(world: &mut World) {
        world.run_schedule(FlushCalls);
    }
    let mut game = Game::new();
    game.start(|commands| _ = commands.calls().push(flush_again).push_after(FRAME, note("later")));
    assert_mentions(&game.only_error(), &[type_name_of_val(&flush_again), "FlushCalls"]);
    game.run(1);
    assert_eq!(game.log(), [(1, "later")]);
}

#[test]
fn a_handler_that_panics_ends_the_frame_but_loses_no_work() {
    let mut game = Game::new();
    game.app.insert_resource(FallbackErrorHandler(bevy_ecs::error::panic));
    game.world().commands().calls().push(explode).push(note("rest"));
    game.world().flush();

    // Bevy loses a schedule that a panic unwinds out of, so this one is kept here.
    let mut flush = game.world().resource_mut::<Schedules>().remove(FlushCalls).unwrap();
    assert!(catch_unwind(AssertUnwindSafe(|| flush.run(game.world()))).is_err());
    assert_eq!(game.log(), []);
    // Its executor still counts the interrupted system as done.
    flush.set_executor(SingleThreadedExecutor::new()).run(game.world());
    assert_eq!(game.log(), [(0, "rest")]);
}

#[test]
#[should_panic = "`calls()` needs `app.add_plugins(CallQueuePlugin::default())`"]
fn a_missing_plugin_is_named() {
    let mut world = World::new();
    world.commands().calls().push(explode);
    world.flush();
}

#[test]
#[should_panic = "`CallQueuePlugin` needs Bevy's `TimePlugin`"]
fn a_missing_time_plugin_is_named() {
    App::new().add_plugins(CallQueuePlugin::default()).update();
}

#[test]
#[should_panic = "`CallQueuePlugin` needs Bevy's `MainSchedulePlugin`"]
fn a_bare_sub_app_is_told_what_it_lacks() {
    SubApp::new().add_plugins(CallQueuePlugin::default());
}

#[test]
fn a_child_that_is_stopped_ends_its_waiting_parent_quietly() {
    let mut game = Game::new();
    game.start(|commands| {
        commands
            .calls()
            .spawn("parent", async |co| -> Result { Ok(co.spawn("child", |_| hold(()))?.await?) });
    });
    game.start(|commands| _ = commands.calls().stop("child"));
    assert_eq!(game.queues().world(Clock::Virtual).running("parent"), 0);
    assert!(game.errors().is_empty());
}

#[test]
fn a_failure_in_commands_from_before_the_flush_is_not_blamed_on_work() {
    let mut game = Game::new();
    game.app.insert_resource(FallbackErrorHandler(record_error_and_go_on));
    game.queues().world(Clock::Virtual).push(|world| write(world, "call")).unwrap();
    game.world().commands().queue(|world: &mut World| -> Result {
        write(world, "command");
        Err("stray".into())
    });
    game.world().run_schedule(FlushCalls);
    assert_eq!(game.log(), [(0, "command"), (0, "call")]);
    assert_eq!(game.only_error().text.trim(), "stray");
}

#[test]
fn a_cached_system_that_panics_is_lost_but_one_that_is_run_once_is_not() {
    fn attack(In(fails): In<bool>) {
        assert!(!fails, "no target");
    }
    let mut game = Game::new();
    game.start(|commands| {
        for fails in [true, false] {
            commands.calls().push(move |world: &mut World| {
                world.run_system_once_with(attack, fails).unwrap();
                write(world, "once");
            });
        }
    });
    assert_mentions(&game.only_error(), &["no target"]);
    game.start(|commands| {
        for fails in [true, false] {
            commands.calls().push(move |world: &mut World| -> Result {
                world.run_system_cached_with(attack, fails)?;
                write(world, "cached");
                Ok(())
            });
        }
    });
    assert_eq!(game.errors().len(), 2);
    assert_eq!(game.log(), [(0, "once")]);
}

#[test]
fn an_observer_that_fails_in_a_timed_despawn_leaves_it_half_done_unless_errors_are_only_logged() {
    for is_only_logged in [false, true] {
        let mut game = Game::new();
        if is_only_logged {
            game.app.insert_resource(FallbackErrorHandler(record_error_and_go_on));
        }
        game.app.add_observer(|_: On<Remove<Name>>| -> Result { Err("no loot".into()) });
        let orc = game.start(|commands| {
            commands
                .spawn(Name::new("orc"))
                .calls()
                .push_after(FRAME, entity_command::despawn())
                .id()
        });
        game.run(1);
        assert!(game.errors().last().unwrap().text.contains("no loot"));
        assert_eq!(game.world().get_entity(orc).is_err(), is_only_logged);
    }
}

#[test]
fn an_entity_without_a_name_is_named_as_bevy_prints_it() {
    let mut game = Game::new();
    let crowd: Vec<_> = (0..1200).map(|_| game.world().spawn_empty().id()).collect();
    let reborn = (0..12).fold(crowd[1100], |old, _| {
        let new = game.world().despawn_no_free(old).unwrap();
        game.world().spawn_empty_at(new).unwrap().id()
    });
    for entity in [crowd[0], crowd[1199], reborn] {
        game.start(|commands| {
            commands.entity(entity).calls().spawn("attack", async |co, _| co.with(explode));
        });
        assert_mentions(&game.only_error(), &[&format!("in `{entity}`")]);
    }
}

#[test]
fn a_despawned_actor_ends_the_scene_that_steps_it_quietly_under_any_context() {
    async fn scene(co: Co, actor: Entity, contexts: usize) -> Result {
        let actor = co.with(|world| world.calls_of(actor, Clock::Virtual)).ok_or("no actor")?;
        let steps = async {
            actor.spawn("walk", |co| co.sleep(FRAME * 2))?.await?;
            co.sleep(FRAME * 2).await;
            Ok(actor.spawn("bow", |co| co.sleep(FRAME))?.await?)
        };
        (0..contexts).fold(steps.await, |result: Result, _| result.context("in the intro"))
    }
    // The despawn comes during a step, or between two.
    for frames in [1, 3] {
        for contexts in 0..3 {
            let mut game = Game::new();
            let actor = game.world().spawn_empty().id();
            game.world().calls().spawn("act", async move |co| -> Result {
                co.spawn("scene", move |co| scene(co, actor, contexts))?.await??;
                co.with(|world| write(world, "curtain"));
                Ok(())
            });
            game.run(frames);
            game.world().despawn(actor);
            game.run(5);
            assert_eq!(game.queues().world(Clock::Virtual).running("act"), 0);
            assert_eq!((game.log().len(), game.errors().len()), (0, 0));
        }
    }
}
