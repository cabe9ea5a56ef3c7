//! A coroutine can wait for an entity's despawn.

use crate::support::*;

fn mourn(game: &mut Game, clock: Clock, entity: Entity) -> Entity {
    let mourn = async move |co: Co, _| {
        co.with(|world| world.despawned(entity)).await;
        co.with(|world| {
            assert!(world.get_entity(entity).is_err());
            write(world, "gone");
        });
    };
    game.start(|commands| commands.spawn_empty().calls_on(clock).spawn("mourn", mourn).id())
}

#[test]
fn every_waiter_resumes_after_the_despawn_and_not_after_a_clear() {
    let mut game = Game::new();
    let room = game.world().spawn_empty().id();
    let boss = game.world().spawn_empty().id();
    CLOCKS.into_iter().for_each(|clock| _ = mourn(&mut game, clock, boss));
    game.run(1);
    game.world().entity_mut(boss).clear().insert(ChildOf(room)).calls().clear();
    game.run(1);
    game.world().despawn(room);
    game.run(2);
    assert_eq!(game.frames_of("gone"), [3; 3]);
}

#[test]
fn a_despawn_by_work_is_seen_in_the_same_flush() {
    let mut game = Game::new();
    let despawn = entity_command::despawn();
    let boss = game.world().spawn_empty().calls().push_after(FRAME * 2, despawn).id();
    mourn(&mut game, Clock::Virtual, boss);
    game.run(3);
    assert_eq!(game.frames_of("gone"), [2]);
}

#[test]
fn the_wait_for_an_entity_that_is_gone_is_over_at_once() {
    let mut game = Game::new();
    let ghost = game.world().spawn_empty().id();
    game.world().despawn(ghost);
    mourn(&mut game, Clock::Virtual, ghost);
    assert_eq!(game.frames_of("gone"), [0]);
}

#[test]
fn an_entity_whose_spawn_is_still_queued_is_waited_for() {
    let mut game = Game::new();
    let boss = game.world().commands().spawn_empty().id();
    let despawn = game.world().despawned(boss);
    let mourn = async |co: Co| {
        despawn.await;
        co.with(|world| write(world, "gone"));
    };
    game.queues().world(Clock::Virtual).spawn("mourn", mourn).unwrap();
    game.run(1);
    game.world().despawn(boss);
    game.run(1);
    assert_eq!(game.frames_of("gone"), [2]);
}

#[test]
fn a_paused_waiter_learns_of_the_despawn_when_its_pause_ends() {
    let mut game = Game::new();
    let boss = game.world().spawn_empty().id();
    let mourner = mourn(&mut game, Clock::Virtual, boss);
    game.world().entity_mut(mourner).insert(CallsPaused);
    game.world().despawn(boss);
    game.run(2);
    game.world().entity_mut(mourner).remove::<CallsPaused>();
    game.run(1);
    assert_eq!(game.frames_of("gone"), [3]);
}

#[test]
fn a_waiter_is_not_resumed_in_between() {
    let mut game = Game::new();
    let boss = game.world().spawn_empty().id();
    mourn(&mut game, Clock::Virtual, boss);
    assert_eq!(game.queues().next_deadline(game.app.world().resource()), None);
}
