//! `calls()` on a `World` or an `EntityWorldMut` takes effect at once.

use crate::support::*;

#[test]
fn work_is_queued_and_stopped_with_no_commands_left_to_apply() {
    for clock in CLOCKS {
        let mut game = Game::new();
        let running = |game: &Game| game.queues().world(clock).report().coroutines.len();
        game.world().calls_on(clock).spawn("wave", |_| hold(()));
        let orc = game.world().spawn_empty().calls_on(clock).spawn("walk", |_, _| hold(())).id();
        assert_eq!(running(&game), 2);
        game.world().calls().stop("wave");
        assert_eq!(running(&game), 1);
        game.world().entity_mut(orc).calls().clear();
        assert_eq!(running(&game), 0);
    }
}

#[test]
fn it_keeps_its_place_behind_the_commands_that_the_world_has_queued() {
    let mut game = Game::new();
    game.world().commands().calls().push(note("first"));
    game.world().calls().push(note("second"));
    game.world().spawn_empty().calls().push(entity_note("third"));
    assert_eq!(game.log(), []);
    game.run(1);
    assert_eq!(game.texts(), ["first", "second", "third"]);
}

#[test]
fn an_entity_can_be_used_after_it_has_been_given_work_which_ends_with_it() {
    let mut game = Game::new();
    let mut orc = game.world().spawn(Name::new("orc"));
    orc.calls().push_after(FRAME, entity_note("soon")).push_after(FRAME * 2, entity_note("late"));
    assert_eq!(orc.insert(CallSpeed(1.0)).get::<Name>().unwrap().as_str(), "orc");
    let orc = orc.id();
    game.run(1);
    game.world().despawn(orc);
    game.run(2);
    assert_eq!(game.log(), [(1, "soon")]);
}

#[test]
fn a_stop_inside_a_coroutine_has_cleaned_up_when_it_returns() {
    let mut game = Game::new();
    game.world().calls().spawn("scene", |co| hold(co.cleanup(|world| write(world, "clean-up"))));
    game.world().calls().spawn("skip", async |co| {
        co.next_frame().await;
        co.with(|world| {
            world.calls().stop("scene");
            write(world, "stopped");
        });
    });
    game.run(2);
    assert_eq!(game.texts(), ["clean-up", "stopped"]);
}

#[test]
fn a_refusal_is_reported() {
    let mut game = Game::with(CallQueuePlugin::default().configure(|c| c.max_bytes(32 << 10)));
    let heavy = [0_u8; 40 << 10];
    game.world().calls().spawn("heavy", move |_| hold(heavy));
    assert_mentions(&game.only_error(), &["`heavy`", "refused"]);
}
