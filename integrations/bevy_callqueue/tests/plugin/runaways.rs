//! Slow work is no error. Endless work is reported once, and then leaves the game playable.

use std::any::type_name_of_val;

use crate::support::*;

/// Takes a millisecond each time, and never lets the flush end.
async fn spin(co: Co, watch: Stopwatch) {
    loop {
        watch.spend(1);
        co.yield_now().await;
    }
}

fn start_spinning(game: &mut Game, clock: Clock, watch: &Stopwatch) {
    let watch = watch.clone();
    game.queues().world(clock).spawn("spin", |co| spin(co, watch)).unwrap();
}

fn millis_of_frame(game: &mut Game, watch: &Stopwatch) -> u64 {
    let before = watch.millis();
    game.run(1);
    watch.millis() - before
}

#[test]
fn a_hitch_moves_no_work_to_a_later_fixed_step() {
    let (mut game, watch) = Game::with_stopwatch();
    game.start(|commands| {
        commands.calls_on(Clock::Fixed).spawn("chain", async move |co| {
            for link in 0..10 {
                watch.spend(if link == 3 { 60 } else { 0 });
                co.yield_now().await;
            }
            assert_eq!(co.now(), FRAME / 4);
            co.with(|world| write(world, "end"));
        });
    });
    game.run(1);
    assert_eq!(game.log(), [(1, "end")]);
}

#[test]
fn a_loader_that_starts_slow_work_or_fans_out_is_no_runaway() {
    for costs in [[vec![100], vec![0; 50]].concat(), vec![1; 200]] {
        let (mut game, watch) = Game::with_stopwatch();
        let count = costs.len();
        game.start(|commands| {
            commands.calls().spawn("loader", async move |co| {
                for millis in costs {
                    let watch = watch.clone();
                    let part = async move |co: Co| {
                        watch.spend(millis);
                        co.with(|world| write(world, "part"));
                    };
                    co.spawn("part", part).unwrap();
                }
            });
        });
        assert_eq!(game.frames_of("part"), vec![0; count]);
    }
}

#[test]
fn a_runaway_is_reported_once_and_then_gets_20_ms_a_frame() {
    for clock in CLOCKS {
        let (mut game, watch) = Game::with_stopwatch();
        game.start(|commands| {
            commands.calls_on(clock).spawn("walk", |co| note_each_frame(co, "step"));
        });
        start_spinning(&mut game, clock, &watch);
        let first = millis_of_frame(&mut game, &watch);
        assert!((1000..4000).contains(&first), "{first}");
        assert_mentions(&game.only_error(), &["`spin`"]);

        let flushes = if clock == Clock::Fixed { 4 } else { 1 };
        for frame in 2..5 {
            assert_eq!(millis_of_frame(&mut game, &watch), 20 + flushes);
            let steps = game.frames_of("step").into_iter().filter(|&it| it == frame);
            assert_eq!(steps.count() as u64, flushes);
        }
    }
}

#[test]
fn phases_go_on_during_a_runaway_and_share_its_20_ms() {
    let (mut game, watch) = Game::with_stopwatch();
    game.app.add_systems(PostUpdate, |world: &mut World| world.flush_phase(Clock::Virtual, "late"));
    game.start(|commands| {
        commands.calls().spawn("aim", async |co| {
            loop {
                co.phase("late").await;
                co.with(|world| write(world, "aim"));
            }
        });
    });
    start_spinning(&mut game, Clock::Virtual, &watch);
    game.run(1);
    assert_mentions(&game.only_error(), &["`spin`"]);
    assert_eq!(millis_of_frame(&mut game, &watch), 22);
    assert_eq!(game.frames_of("aim"), [1, 2]);
}

#[test]
fn after_a_runaway_is_stopped_heavy_frames_run_whole_and_the_next_one_is_reported() {
    let (mut game, watch) = Game::with_stopwatch();
    game.start(|commands| {
        for _ in 0..25 {
            let watch = watch.clone();
            commands.calls().spawn("think", async move |co| {
                loop {
                    co.next_frame().await;
                    watch.spend(1);
                }
            });
        }
    });
    for _ in 0..2 {
        start_spinning(&mut game, Clock::Virtual, &watch);
        game.run(2);
        assert_mentions(&game.only_error(), &["`spin`"]);
        game.queues().world(Clock::Virtual).stop("spin");
        assert_eq!(millis_of_frame(&mut game, &watch), 25);
    }
}

#[test]
fn a_call_that_queues_itself_is_named_by_its_command() {
    fn forever(world: &mut World) {
        world.commands().calls().push(forever);
    }
    let mut game = Game::with(CallQueuePlugin::default().configure(|c| c.runaway_limit(100)));
    game.start(|commands| _ = commands.calls().push(forever).push_after(FRAME, note("timer")));
    game.run(3);
    assert_mentions(&game.only_error(), &[type_name_of_val(&forever)]);
    assert_eq!(game.log(), [(1, "timer")]);
}
