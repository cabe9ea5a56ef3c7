//! The three clocks, and an entity's pause and speed.

use bevy_time::TimeUpdateStrategy;

use crate::support::*;

fn virtual_time(game: &mut Game) -> Mut<'_, Time<Virtual>> {
    game.world().resource_mut()
}

#[test]
fn a_timer_fires_in_the_same_frame_as_a_delayed_command() {
    let mut game = Game::new();
    let queue = |mut commands: Commands| {
        commands.delayed().duration(FRAME * 5 / 2).queue(note("delayed"));
        commands.calls().push_after(FRAME * 5 / 2, note("timer"));
        commands.calls().spawn("sleep", |co| note_after(co, FRAME * 5 / 2, "sleep"));
    };
    game.app.add_systems(Update, queue.run_if(run_once));
    game.run(6);
    assert_eq!(game.log(), [(4, "delayed"), (4, "timer"), (4, "sleep")]);
}

#[test]
fn a_second_is_sixty_frames_despite_rounding() {
    let mut game = Game::new();
    let second = Duration::from_secs(1);
    game.app.insert_resource(TimeUpdateStrategy::ManualDuration(second / 60));
    game.start(|commands| _ = commands.calls().push_after(second, note("timer")));
    game.run(62);
    assert_eq!(game.frames_of("timer"), [60]);
}

#[test]
fn each_clock_keeps_to_its_bevy_time() {
    let mut game = Game::new();
    for speed in [1.0, 0.3, 0.0, 7.0] {
        virtual_time(&mut game).set_relative_speed(speed);
        game.run(3);
        virtual_time(&mut game).pause();
        game.run(2);
        virtual_time(&mut game).unpause();
    }
    let (world, now) = (game.app.world(), |clock| game.queues().world(clock).now());
    assert_eq!(now(Clock::Virtual), world.resource::<Time<Virtual>>().elapsed());
    assert_eq!(now(Clock::Real), world.resource::<Time<Real>>().elapsed());
    assert_eq!(now(Clock::Fixed), world.resource::<Time<Fixed>>().elapsed());
}

#[test]
fn virtual_speed_slows_game_timers_but_not_real_ones() {
    let mut game = Game::new();
    virtual_time(&mut game).set_relative_speed(0.5);
    game.start(|commands| {
        commands.calls().push_after(FRAME * 2, note("game"));
        commands.calls_on(Clock::Real).push_after(FRAME * 2, note("real"));
    });
    game.run(5);
    assert_eq!(game.log(), [(2, "real"), (4, "game")]);
}

#[test]
fn a_virtual_pause_holds_the_game_while_the_menu_goes_on() {
    let mut game = Game::new();
    game.start(|commands| {
        commands.spawn_empty().calls().spawn("walk", |co, _| note_each_frame(co, "enemy"));
        commands.calls().push_after(FRAME * 2, note("timer"));
        commands.calls_on(Clock::Real).spawn("blink", |co| note_each_frame(co, "menu"));
    });
    game.run(1);
    virtual_time(&mut game).pause();
    game.run(2);
    game.start(|commands| _ = commands.calls().push(note("plain")));
    virtual_time(&mut game).unpause();
    game.run(1);

    assert_eq!(game.frames_of("enemy"), [1, 4]);
    assert_eq!(game.frames_of("timer"), [4]);
    assert_eq!(game.frames_of("plain"), [3]);
    assert_eq!(game.frames_of("menu"), [1, 2, 3, 4]);
}

#[test]
fn a_virtual_pause_holds_only_the_next_frame_calls_that_are_queued_during_it() {
    let mut game = Game::new();
    game.start(|commands| _ = commands.calls().push_next_frame(note("before")));
    virtual_time(&mut game).pause();
    game.run(1);
    game.start(|commands| _ = commands.calls().push_next_frame(note("during")));
    game.run(2);
    virtual_time(&mut game).unpause();
    game.run(2);
    assert_eq!(game.log(), [(1, "before"), (4, "during")]);
}

#[test]
fn fixed_work_runs_in_each_step_after_fixed_update() {
    let mut game = Game::new();
    game.app.add_systems(FixedUpdate, |world: &mut World| write(world, "update"));
    game.app.add_systems(FixedPostUpdate, |world: &mut World| write(world, "post"));
    game.start(|commands| {
        commands.calls_on(Clock::Fixed).spawn("physics", async |co| {
            co.yield_now().await;
            loop {
                assert_eq!(co.delta(), FRAME / 4);
                assert_eq!(co.with(|world| world.resource::<Time>().delta()), FRAME / 4);
                co.with(|world| write(world, "step"));
                co.next_frame().await;
            }
        });
    });
    game.run(1);
    assert_eq!(game.log(), [(1, "update"), (1, "step"), (1, "post")].repeat(4));
}

#[test]
fn pausing_an_entity_holds_its_work_on_every_clock_and_no_other() {
    let mut game = Game::new();
    let frozen = game.world().spawn_empty().id();
    game.start(|commands| {
        commands.spawn_empty().calls().spawn("walk", |co, _| note_each_frame(co, "other"));
        let mut frozen = commands.entity(frozen);
        frozen.calls().spawn("walk", |co, _| note_each_frame(co, "frozen"));
        frozen.calls_on(Clock::Real).push_after(FRAME * 2, entity_note("timer"));
    });
    game.run(1);
    game.world().entity_mut(frozen).insert(CallsPaused);
    game.run(2);
    game.world().entity_mut(frozen).remove::<CallsPaused>();
    game.run(1);

    assert_eq!(game.frames_of("frozen"), [1, 4]);
    assert_eq!(game.frames_of("timer"), [4]);
    assert_eq!(game.frames_of("other"), [1, 2, 3, 4]);
}

#[test]
fn at_speed_zero_frames_go_on_but_timers_wait() {
    let mut game = Game::new();
    game.start(|commands| {
        commands
            .spawn(CallSpeed(0.0))
            .calls()
            .push_after(FRAME, entity_note("timer"))
            .spawn("walk", |co, _| note_each_frame(co, "step"));
    });
    game.run(2);
    assert_eq!(game.log(), [(1, "step"), (2, "step")]);
}

#[test]
fn an_entity_stays_paused_when_the_game_is_unpaused() {
    let mut game = Game::new();
    game.start(|commands| {
        commands.spawn(CallsPaused).calls().spawn("walk", |co, _| note_each_frame(co, "step"));
    });
    virtual_time(&mut game).pause();
    game.run(1);
    virtual_time(&mut game).unpause();
    game.run(2);
    assert_eq!(game.log(), []);
}

#[test]
fn a_change_of_speed_applies_to_a_wait_that_has_begun() {
    let mut game = Game::new();
    let enemy = game.start(|commands| {
        commands.spawn_empty().calls().push_after(FRAME * 8, entity_note("timer")).id()
    });
    game.run(1); // 7 frames of its time are left.
    game.world().entity_mut(enemy).insert(CallSpeed(0.5));
    game.run(2); // 6
    game.world().entity_mut(enemy).insert(CallSpeed(2.0));
    game.run(2); // 2
    game.world().entity_mut(enemy).remove::<CallSpeed>();
    game.run(3);
    assert_eq!(game.frames_of("timer"), [7]);
}

#[test]
fn the_speeds_of_the_game_and_of_an_entity_multiply() {
    let mut game = Game::new();
    virtual_time(&mut game).set_relative_speed(0.5);
    game.start(|commands| {
        commands.spawn(CallSpeed(0.5)).calls().push_after(FRAME, entity_note("timer"));
    });
    game.run(5);
    assert_eq!(game.frames_of("timer"), [4]);
}

#[test]
fn a_bad_speed_is_reported_and_counts_as_one() {
    for speed in [-1.0, f32::NAN, f32::INFINITY] {
        let mut game = Game::new();
        game.start(|commands| {
            let mut enemy = commands.spawn((Name::new("snail"), CallSpeed(0.5)));
            enemy.calls().push_after(FRAME, entity_note("before"));
            enemy.insert(CallSpeed(speed));
            enemy.calls_on(Clock::Real).push_after(FRAME, entity_note("after"));
        });
        assert!(game.only_error().text.contains(&format!("CallSpeed({speed:?}) on `snail ")));
        game.run(2);
        assert_eq!(game.log(), [(1, "before"), (1, "after")]);
    }
}

#[test]
fn the_components_do_no_harm_in_a_world_without_the_plugin() {
    let mut world = World::new();
    let prefab = world.spawn((CallsPaused, CallSpeed(2.0))).id();
    assert!(world.despawn(prefab));
}

#[test]
fn a_minute_is_a_whole_number_of_fixed_steps() {
    let mut game = Game::new();
    game.app.insert_resource(Time::<Fixed>::from_duration(Duration::from_secs(1) / 60));
    game.app.insert_resource(TimeUpdateStrategy::FixedTimesteps(1));
    let minute = Duration::from_secs(60);
    game.start(|commands| _ = commands.calls_on(Clock::Fixed).push_after(minute, note("timer")));
    game.run(3602);
    assert_eq!(game.frames_of("timer"), [3600]);
}

fn next_deadline(game: &Game) -> Option<Duration> {
    game.queues().next_deadline(game.app.world().resource())
}

#[test]
fn an_app_that_sleeps_until_the_next_deadline_fires_each_timer_on_time() {
    let second = Duration::from_secs(1);
    for (clock, speed, expected, most_frames) in [
        (Clock::Real, 0.5, second, 1),
        (Clock::Virtual, 1.0, second, 4),
        (Clock::Virtual, 0.5, 2 * second, 4),
        (Clock::Virtual, 8.0, second / 8, 4),
        (Clock::Fixed, 1.0, second, 4),
    ] {
        let mut game = Game::new();
        virtual_time(&mut game).set_relative_speed(speed);
        game.start(|commands| _ = commands.calls_on(clock).push_after(second, note("timer")));
        let mut slept = Duration::ZERO;
        for _ in 0..most_frames {
            let sleep = next_deadline(&game).unwrap();
            slept += sleep;
            game.app.insert_resource(TimeUpdateStrategy::ManualDuration(sleep));
            game.run(1);
        }
        assert_eq!((game.log(), slept), (&[(most_frames, "timer")][..], expected), "{clock:?}");
        assert_eq!(next_deadline(&game), None);
    }
}

#[test]
fn a_paused_game_has_no_deadline_until_it_is_unpaused() {
    let mut game = Game::new();
    game.start(|commands| {
        commands.calls().push_after(FRAME, note("timer"));
        commands.calls_on(Clock::Fixed).push(note("step"));
    });
    virtual_time(&mut game).pause();
    game.run(1);
    assert_eq!(next_deadline(&game), None);
    game.start(|commands| _ = commands.calls_on(Clock::Fixed).clear());
    game.start(|commands| _ = commands.calls().push_after(FRAME, note("timer")));
    virtual_time(&mut game).unpause();
    assert_eq!(next_deadline(&game), Some(Duration::ZERO));
}
