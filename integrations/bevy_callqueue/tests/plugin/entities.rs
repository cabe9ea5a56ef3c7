//! An entity's work ends with it.

use bevy_state::app::StatesPlugin;
use bevy_state::prelude::*;

use crate::support::*;

#[derive(Component, Clone)]
struct Enemy;

#[test]
fn despawning_drops_every_kind_of_work_on_every_clock() {
    let mut game = Game::new();
    let enemy = game.world().spawn(Enemy).id();
    for clock in CLOCKS {
        game.world()
            .commands()
            .entity(enemy)
            .calls_on(clock)
            .push(entity_note("plain"))
            .push_next_frame(entity_note("next frame"))
            .push_after(FRAME, entity_note("timer"))
            .push_once("once", entity_note("once"))
            .push_latest("latest", entity_note("latest"))
            .spawn("walk", |co, _| note_each_frame(co, "step"));
    }
    game.world().flush();
    for clock in CLOCKS {
        let report = game.queues().world(clock).report();
        assert_eq!((report.sites[0].calls, report.coroutines[0].count), (5, 1));
    }
    game.world().despawn(enemy);

    for clock in CLOCKS {
        assert!(game.queues().entity(enemy, clock).is_none());
        assert_eq!(game.queues().world(clock).report(), Default::default());
    }
    game.run(3);
    assert_eq!(game.log(), []);
}

#[test]
fn a_coroutine_is_dropped_by_the_time_despawn_returns() {
    let mut game = Game::new();
    let (guard, is_dropped) = Guard::new();
    let enemy =
        game.start(|commands| commands.spawn(Enemy).calls().spawn("", |_, _| hold(guard)).id());
    assert!(!is_dropped());
    game.world().despawn(enemy);
    assert!(is_dropped());
}

#[test]
fn despawning_a_parent_ends_the_work_of_its_children() {
    let mut game = Game::new();
    let parent = game.world().spawn(Enemy).id();
    game.start(|commands| {
        commands.spawn(ChildOf(parent)).calls().spawn("walk", |co, _| note_each_frame(co, "step"));
    });
    game.run(1);
    game.world().despawn(parent);
    game.run(2);
    assert_eq!(game.frames_of("step"), [1]);
}

#[test]
fn leaving_a_state_ends_the_work_of_an_entity_that_is_tied_to_it() {
    #[derive(States, Clone, Debug, PartialEq, Eq, Hash)]
    enum Screen {
        Level,
        Menu,
    }
    let mut game = Game::new();
    game.app.add_plugins(StatesPlugin).insert_state(Screen::Level);
    game.start(|commands| {
        let mut level = commands.spawn(DespawnOnExit(Screen::Level));
        level.calls().spawn("waves", |co, _| note_each_frame(co, "wave"));
    });
    game.run(1);
    game.start(|commands| commands.set_state(Screen::Menu));
    game.run(2);
    assert_eq!(game.frames_of("wave"), [1]);
}

#[test]
fn a_despawn_cancels_a_call_that_is_due_in_the_same_flush() {
    let mut game = Game::new();
    game.start(|commands| {
        commands
            .spawn(Enemy)
            .calls()
            .push_after(FRAME, entity_note("before"))
            .push_after(FRAME, entity_command::despawn())
            .push_after(FRAME, entity_note("after"));
    });
    game.run(2);
    assert_eq!(game.log(), [(1, "before")]);
}

#[test]
fn a_coroutine_that_despawns_its_entity_goes_on_until_it_suspends() {
    let mut game = Game::new();
    game.start(|commands| {
        commands.spawn(Enemy).calls().spawn("die", async |co, me| {
            co.with(|world| world.despawn(me));
            co.with(|world| world.commands().queue(note("last words")));
            note_after(co, FRAME, "ghost").await;
        });
    });
    game.run(2);
    assert_eq!(game.log(), [(0, "last words")]);
}

#[test]
fn what_a_coroutine_starts_ends_with_its_entity() {
    let mut game = Game::new();
    let enemy = game.world().spawn(Enemy).id();
    game.start(|commands| {
        commands
            .entity(enemy)
            .calls()
            .spawn("parent", async |co, _| co.spawn("child", |co| note_each_frame(co, "step")));
    });
    game.run(1);
    game.world().despawn(enemy);
    game.run(2);
    assert_eq!(game.frames_of("step"), [1]);
}

#[test]
fn work_for_a_despawned_entity_is_dropped_without_an_error() {
    let mut game = Game::new();
    let (guard, is_dropped) = Guard::new();
    let enemy = game.world().spawn(Enemy).id();
    game.start(|commands| {
        commands.entity(enemy).despawn();
        commands.entity(enemy).calls().spawn("late", |_, _| hold(guard)).stop("other").clear();
    });
    assert!(is_dropped());
}

#[test]
fn a_despawn_observer_can_start_work_for_the_world_but_not_for_its_entity() {
    let mut game = Game::new();
    game.app.add_observer(|gone: On<Despawn<Enemy>>, mut commands: Commands| {
        commands.entity(gone.entity).calls().push(entity_note("ghost"));
        commands.calls().push_after(FRAME, note("respawn"));
    });
    game.start(|commands| commands.spawn(Enemy).despawn());
    game.run(2);
    assert_eq!(game.log(), [(1, "respawn")]);
}

#[test]
fn work_for_an_entity_that_is_not_spawned_yet_is_reported() {
    let mut game = Game::new();
    game.start(|commands| {
        let enemy = commands.delayed().secs(0.1).spawn(Enemy).id();
        commands.entity(enemy).calls().spawn("early", |co, _| note_each_frame(co, "step"));
    });
    let error = game.only_error();
    assert!(error.text.contains("`early`") && error.text.contains("not yet spawned"), "{error:?}");
    game.run(3);
    assert_eq!(game.log(), []);
}

#[test]
fn a_clone_neither_shares_nor_ends_the_work() {
    let mut game = Game::new();
    let walk = |co, _| note_each_frame(co, "step");
    let enemy = game.start(|commands| commands.spawn(Enemy).calls().spawn("walk", walk).id());
    let clone = game.world().entity_mut(enemy).clone_and_spawn();
    game.run(1);
    game.start(|commands| _ = commands.entity(clone).calls().spawn("walk", walk));
    game.world().despawn(clone);
    game.run(1);
    assert_eq!(game.frames_of("step"), [1, 2]);
}

#[test]
fn work_outlives_the_removal_of_all_components_and_still_ends_with_its_entity() {
    let strips: [fn(&mut EntityWorldMut); 2] = [|it| _ = it.clear(), |it| _ = it.retain::<Enemy>()];
    for strip in strips {
        let mut game = Game::new();
        let walk = |co, _| note_each_frame(co, "step");
        let enemy = game.start(|commands| commands.spawn(Enemy).calls().spawn("walk", walk).id());
        for _ in 0..2 {
            strip(&mut game.world().entity_mut(enemy));
            game.run(1);
        }
        game.world().despawn(enemy);
        game.run(1);
        assert_eq!(game.frames_of("step"), [1, 2]);
    }
}

#[test]
fn an_entity_that_is_despawned_as_it_is_stripped_loses_its_work() {
    let mut game = Game::new();
    game.app.add_observer(|gone: On<Remove<Enemy>>, mut commands: Commands| {
        commands.entity(gone.entity).try_despawn();
    });
    let (guard, is_dropped) = Guard::new();
    let enemy =
        game.start(|commands| commands.spawn(Enemy).calls().spawn("", |_, _| hold(guard)).id());
    game.world().entity_mut(enemy).clear();
    assert!(is_dropped());
}

#[test]
fn calls_of_serves_an_entity_from_its_queued_spawn_until_its_despawn() {
    let mut game = Game::new();
    let enemy = game.world().commands().spawn(Enemy).id();
    let calls = game.world().calls_of(enemy, Clock::Real).unwrap();
    calls.spawn("walk", |co| note_each_frame(co, "step")).unwrap();
    assert_eq!(game.world().calls_of(enemy, Clock::Real).unwrap().running("walk"), 1);
    game.run(2);
    game.world().despawn(enemy);
    game.run(1);
    assert_eq!(game.frames_of("step"), [2]);
    assert!(calls.is_closed() && game.world().calls_of(enemy, Clock::Real).is_none());
}

#[test]
fn dropping_the_app_drops_the_work() {
    let mut game = Game::new();
    let ((first, first_is_dropped), (second, second_is_dropped)) = (Guard::new(), Guard::new());
    game.start(|commands| {
        commands.calls().spawn("world", |_| hold(first));
        commands.spawn(Enemy).calls_on(Clock::Fixed).spawn("entity", |_, _| hold(second));
    });
    assert!(!first_is_dropped() && !second_is_dropped());
    drop(game);
    assert!(first_is_dropped() && second_is_dropped());
}
