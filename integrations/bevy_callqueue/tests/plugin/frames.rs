//! When in a frame work runs, and what it sees.

use bevy_ecs::schedule::{LogLevel, ScheduleBuildSettings};

use crate::support::*;

#[derive(Component)]
struct Bullet;

fn spawn_bullet(world: &mut World) {
    world.commands().spawn(Bullet);
}

fn look_for_bullet(world: &mut World) {
    let found = world.query::<&Bullet>().iter(world).count() == 1;
    write(world, if found { "found" } else { "missing" });
}

#[test]
fn push_from_update_runs_before_post_update() {
    let mut game = Game::new();
    game.app.add_systems(PostUpdate, |world: &mut World| write(world, "post update"));
    game.app.add_systems(Update, |mut commands: Commands| {
        commands.calls().push(note("call"));
        commands.queue(note("command"));
    });
    game.run(1);
    assert_eq!(game.log(), [(1, "command"), (1, "call"), (1, "post update")]);
}

#[test]
fn push_next_frame_from_update_runs_in_the_next_frame() {
    let mut game = Game::new();
    let queue = |mut commands: Commands| {
        commands.calls().push_next_frame(note("world"));
        commands.spawn_empty().calls().push_next_frame(entity_note("entity"));
    };
    game.app.add_systems(Update, queue.run_if(run_once));
    game.run(3);
    assert_eq!(game.log(), [(2, "world"), (2, "entity")]);
}

#[test]
fn push_next_frame_waits_one_frame_from_every_other_schedule() {
    let queue = |text| {
        (move |mut commands: Commands| _ = commands.calls().push_next_frame(note(text)))
            .run_if(run_once)
    };
    let mut game = Game::new();
    game.app
        .add_systems(First, queue("first").after(bevy_time::TimeSystems))
        .add_systems(PreUpdate, queue("pre"))
        .add_systems(FixedUpdate, queue("fixed"))
        .add_systems(PostUpdate, queue("post"))
        .add_systems(Last, queue("last"));
    game.run(3);
    assert_eq!(game.log(), ["first", "pre", "fixed", "post", "last"].map(|text| (2, text)));
}

#[test]
fn an_extra_flush_does_not_start_a_frame() {
    let mut game = Game::new();
    game.app.add_systems(Last, |world: &mut World| world.run_schedule(FlushCalls));
    game.start(|commands| _ = commands.calls().spawn("walk", |co| note_each_frame(co, "step")));
    game.run(3);
    assert_eq!(game.frames_of("step"), [1, 2, 3]);
}

#[test]
fn a_call_sees_what_the_last_call_spawned_through_commands() {
    let mut game = Game::new();
    game.start(|commands| _ = commands.calls().push(spawn_bullet).push(look_for_bullet));
    assert_eq!(game.log(), [(0, "found")]);
}

#[test]
fn a_call_sees_what_a_suspended_coroutine_spawned_through_commands() {
    let mut game = Game::new();
    game.start(|commands| {
        commands.calls().spawn("shoot", async |co| {
            co.with(spawn_bullet);
            co.next_frame().await;
        });
        commands.calls().push(look_for_bullet);
    });
    assert_eq!(game.log(), [(0, "found")]);
}

#[test]
fn a_call_sees_what_a_panicking_call_spawned_through_commands() {
    fn spawn_and_panic(world: &mut World) {
        spawn_bullet(world);
        panic!("misfire");
    }
    let mut game = Game::new();
    game.start(|commands| _ = commands.calls().push(spawn_and_panic).push(look_for_bullet));
    assert_eq!(game.log(), [(0, "found")]);
    assert!(game.only_error().text.contains("misfire"));
}

#[test]
fn the_commands_of_a_direct_push_are_applied_before_the_next_clock_flushes() {
    let mut game = Game::new();
    game.queues().world(Clock::Virtual).push(spawn_bullet).unwrap();
    game.start(|commands| _ = commands.calls_on(Clock::Real).push(look_for_bullet));
    assert_eq!(game.log(), [(0, "found")]);
}

#[test]
fn a_call_queued_by_a_call_runs_at_the_back_of_the_same_flush() {
    let mut game = Game::new();
    game.start(|commands| {
        let first = |world: &mut World| _ = world.commands().calls().push(note("third"));
        commands.calls().push(first).push(note("second"));
    });
    assert_eq!(game.log(), [(0, "second"), (0, "third")]);
}

#[test]
fn the_plugin_adds_no_ambiguous_systems() {
    let mut app = App::new();
    app.add_plugins((CallQueuePlugin::default(), bevy_time::TimePlugin));
    let settings =
        ScheduleBuildSettings { ambiguity_detection: LogLevel::Error, ..Default::default() };
    let mut first = app.world_mut().resource_mut::<Schedules>().remove(First).unwrap();
    let built = first.set_build_settings(settings).initialize(app.world_mut());
    assert!(built.is_ok(), "{:?}", built.err());
}

#[test]
fn systems_that_were_added_to_the_flush_schedules_before_the_plugin_run() {
    #[derive(Resource, Default)]
    struct Runs(u32, u32);

    let mut app = App::new();
    app.init_resource::<Runs>()
        .add_systems(FlushCalls, |mut runs: ResMut<Runs>| runs.0 += 1)
        .add_systems(bevy_callqueue::FixedFlushCalls, |mut runs: ResMut<Runs>| runs.1 += 1)
        .add_plugins((bevy_time::TimePlugin, CallQueuePlugin::default()))
        .insert_resource(bevy_time::TimeUpdateStrategy::FixedTimesteps(3));
    (0..2).for_each(|_| app.update());
    let runs = app.world().resource::<Runs>();
    assert_eq!((runs.0, runs.1), (2, 3));
}

#[test]
fn a_phase_resumes_its_waiters_where_it_is_flushed_with_their_own_delta() {
    let mut game = Game::new();
    game.app.add_systems(PostUpdate, |world: &mut World| {
        write(world, "animation");
        world.flush_phase(Clock::Virtual, "late");
        world.flush_phase(Clock::Real, "late");
        look_for_bullet(world);
    });
    game.start(|commands| {
        commands.spawn(CallSpeed(0.5)).calls().spawn("aim", async |co, _| {
            assert_eq!(co.phase("late").await, FRAME / 2);
            co.with(|world| write(world, "aim"));
            co.with(spawn_bullet);
        });
    });
    game.run(1);
    assert_eq!(game.log(), [(1, "animation"), (1, "aim"), (1, "found")]);
}

#[test]
fn a_change_by_a_later_coroutine_is_seen_from_a_tick_though_not_by_is_changed() {
    #[derive(Resource)]
    struct Door(bool);

    let mut game = Game::new();
    game.app.insert_resource(Door(false));
    game.run(1);
    game.start(|commands| {
        commands.calls().spawn("by frame", async |co| {
            co.until(|world| world.resource_ref::<Door>().is_changed()).await;
            co.with(|world| write(world, "by frame"));
        });
        commands.calls().spawn("by tick", async |co| {
            let since = co.with(World::increment_change_tick);
            co.until(|world| world.resource_ref::<Door>().is_changed_after(since)).await;
            co.with(|world| write(world, "by tick"));
        });
        commands.calls().spawn("open", async |co| {
            co.next_frame().await;
            co.with(|world| world.resource_mut::<Door>().0 = true);
        });
    });
    game.run(3);
    assert_eq!(game.log(), [(3, "by tick")]);
}
