//! Pauses and speeds follow `ChildOf`, and `Disabled` pauses its own entity.

use bevy_ecs::entity_disabling::Disabled;
use bevy_state::app::StatesPlugin;
use bevy_state::prelude::*;

use crate::support::*;

fn walker(game: &mut Game, bundle: impl Bundle, text: &'static str) -> Entity {
    let walk = move |co, _| note_each_frame(co, text);
    game.start(|commands| commands.spawn(bundle).calls().spawn("walk", walk).id())
}

/// Whether the entity is paused, and its speed.
fn pace(world: &mut World, entity: Entity, clock: Clock) -> (bool, f64) {
    let calls = world.calls_of(entity, clock).unwrap();
    (calls.is_paused(), calls.time_scale())
}

#[test]
fn a_child_is_paused_from_its_spawn_under_a_paused_ancestor_until_it_moves_out() {
    let mut game = Game::new();
    let room = game.world().spawn(CallsPaused).id();
    let table = game.world().spawn(ChildOf(room)).id();
    let mouse = walker(&mut game, ChildOf(table), "step");
    game.run(1);
    game.world().entity_mut(mouse).remove::<ChildOf>();
    game.run(2);
    game.world().entity_mut(room).add_child(mouse);
    game.run(2);
    assert_eq!(game.frames_of("step"), [3]);
}

#[test]
fn a_stunned_child_stays_stunned_when_its_parent_is_unpaused() {
    let mut game = Game::new();
    let room = game.world().spawn_empty().id();
    let stunned = walker(&mut game, ChildOf(room), "stunned");
    walker(&mut game, ChildOf(room), "sibling");
    game.world().entity_mut(stunned).insert(CallsPaused);
    game.world().entity_mut(room).insert(CallsPaused);
    game.run(1);
    game.world().entity_mut(room).remove::<CallsPaused>();
    game.run(1);
    assert_eq!(game.log(), [(2, "sibling")]);
}

#[test]
fn speeds_multiply_and_a_timer_keeps_its_time_through_a_move() {
    let mut game = Game::new();
    let [slow, fast] = [0.25, 2.0].map(|speed| game.world().spawn(CallSpeed(speed)).id());
    let bomb = game.start(|commands| {
        let mut bomb = commands.spawn((CallSpeed(2.0), ChildOf(slow)));
        bomb.calls().push_after(FRAME * 9, entity_note("timer")).id()
    });
    game.run(2); // 8 frames of its time are left.
    game.world().entity_mut(bomb).insert(ChildOf(fast));
    game.run(3);
    assert_eq!(game.frames_of("timer"), [4]);
}

#[test]
fn disabled_pauses_only_its_own_entity() {
    let mut game = Game::new();
    let parent = walker(&mut game, (), "parent");
    walker(&mut game, ChildOf(parent), "child");
    game.world().entity_mut(parent).insert(Disabled);
    game.run(1);
    game.world().entity_mut(parent).remove::<Disabled>();
    game.run(1);
    assert_eq!((game.frames_of("parent"), game.frames_of("child")), (vec![2], vec![1, 2]));
}

#[test]
fn a_state_that_disables_an_entity_holds_its_coroutine_before_its_query_can_fail() {
    #[derive(States, Clone, Debug, PartialEq, Eq, Hash)]
    enum Screen {
        Level,
        Menu,
    }
    let mut game = Game::new();
    game.app.add_plugins(StatesPlugin).insert_state(Screen::Level);
    game.start(|commands| {
        let orc = (Name::new("orc"), DisableOnEnter(Screen::Menu), EnableOnExit(Screen::Menu));
        commands.spawn(orc).calls().spawn("walk", async |co, me| -> Result {
            loop {
                co.next_frame().await;
                co.with(|world| world.query::<&Name>().get(world, me).map(drop))?;
                co.with(|world| write(world, "step"));
            }
        });
    });
    for screen in [Screen::Menu, Screen::Level] {
        game.run(2);
        game.start(|commands| commands.set_state(screen));
    }
    game.run(2);
    assert_eq!(game.frames_of("step").first(), Some(&1));
    assert!(game.frames_of("step").iter().all(|frame| ![3, 4].contains(frame)));
    assert_eq!(game.frames_of("step").last(), Some(&6));
}

#[test]
fn stop_and_clear_do_not_reach_children() {
    let mut game = Game::new();
    let parent = walker(&mut game, (), "parent");
    walker(&mut game, ChildOf(parent), "child");
    game.start(|commands| _ = commands.entity(parent).calls().stop("walk").clear());
    game.run(1);
    assert_eq!(game.log(), [(1, "child")]);
}

#[test]
fn a_scene_from_before_the_plugin_is_followed() {
    let mut app = App::new();
    let room = app.world_mut().spawn((CallsPaused, CallSpeed(0.5), Disabled)).id();
    let mouse = app.world_mut().spawn(ChildOf(room)).id();
    app.add_plugins(CallQueuePlugin::default());
    assert_eq!(pace(app.world_mut(), mouse, Clock::Virtual), (true, 0.5));
}

#[test]
fn a_deep_tree_needs_no_stack_and_its_speed_stays_finite() {
    let mut game = Game::new();
    let world = game.world();
    let top = world.spawn_empty().id();
    let leaf =
        (0..10_000).fold(top, |parent, _| world.spawn((CallSpeed(2.0), ChildOf(parent))).id());
    assert_eq!(pace(world, leaf, Clock::Virtual), (false, f64::MAX));
    world.entity_mut(top).insert((CallsPaused, CallSpeed(0.0)));
    assert_eq!(pace(world, leaf, Clock::Virtual), (true, 0.0));
}

#[test]
fn a_cycle_of_parents_does_not_hang_and_is_forgotten_when_it_is_broken() {
    let mut game = Game::new();
    let world = game.world();
    let hen = world.spawn(CallSpeed(1.000_001)).id();
    let egg = world.spawn(ChildOf(hen)).id();
    world.entity_mut(hen).insert(ChildOf(egg));
    world.entity_mut(hen).insert(CallSpeed(0.5)).remove::<ChildOf>();
    assert_eq!(pace(world, egg, Clock::Virtual), (false, 0.5));
}

#[test]
fn random_changes_to_a_scene_give_what_a_walk_up_from_each_entity_gives() {
    fn expected(world: &World, entity: Entity) -> (bool, f64) {
        let line = || std::iter::successors(Some(entity), |&it| Some(world.get::<ChildOf>(it)?.0));
        let is_paused = line().any(|it| world.get::<CallsPaused>(it).is_some());
        let speeds = line().filter_map(|it| world.get::<CallSpeed>(it));
        let speed = speeds.map(|speed| f64::from(speed.0)).product();
        (is_paused || world.get::<Disabled>(entity).is_some(), speed)
    }
    for seed in 0..20 {
        let (mut game, mut random) = (Game::new(), fastrand::Rng::with_seed(seed));
        let world = game.world();
        let mut entities: Vec<_> = (0..12).map(|_| world.spawn_empty().id()).collect();
        for _ in 0..200 {
            // A parent comes earlier in the list, so there is no cycle.
            let place = random.usize(1..entities.len());
            let parent = entities[random.usize(..place)];
            let mut entity = world.entity_mut(entities[place]);
            match random.u8(..14) {
                0 => _ = entity.insert(CallsPaused),
                1 | 2 => _ = entity.remove::<CallsPaused>(),
                3 => _ = entity.insert(CallSpeed([0.0, 0.5, 1.0, 4.0][random.usize(..4)])),
                4 => _ = entity.remove::<CallSpeed>(),
                5 => _ = entity.insert(Disabled),
                6 => _ = entity.remove::<Disabled>(),
                7 => _ = entity.remove::<ChildOf>(),
                8 => _ = entity.clear(),
                9 => _ = entity.detach_all_children(),
                10 => entity.despawn(),
                _ => _ = entity.insert(ChildOf(parent)),
            }
            for entity in &mut entities {
                if world.get_entity(*entity).is_err() {
                    *entity = world.spawn_empty().id();
                }
                let clock = CLOCKS[random.usize(..3)];
                assert_eq!(pace(world, *entity, clock), expected(world, *entity), "seed {seed}");
            }
        }
    }
}
