//! A scene change that despawns all that is not marked to stay leaves the plugin working.

use bevy_ecs::entity_disabling::Disabled;
use bevy_ecs::resource::IsResource;

use crate::support::*;

#[derive(Component)]
struct Stays;

#[derive(EntityEvent, Clone)]
struct Hit(Entity);

type Leaves = (Without<Stays>, Without<IsResource>);

/// With those that no query finds.
fn leaving(world: &World) -> Vec<Entity> {
    let leaves = |it: &EntityRef| !it.contains::<Stays>() && !it.contains::<IsResource>();
    world.iter_entities().filter(leaves).map(|entity| entity.id()).collect()
}

const SCENE_CHANGES: [fn(&mut World); 5] = [
    |world| world.despawn_all::<Leaves>(),
    |world| world.despawn_all::<(Leaves, Allow<Disabled>)>(),
    |world| leaving(world).into_iter().for_each(|entity| _ = world.despawn(entity)),
    |world| leaving(world).into_iter().for_each(|entity| _ = world.entity_mut(entity).clear()),
    |world| {
        leaving(world).into_iter().for_each(|entity| world.commands().entity(entity).despawn());
        world.flush();
    },
];

#[test]
fn pauses_are_still_inherited() {
    for change_scene in SCENE_CHANGES {
        let mut game = Game::new();
        let world = game.world();
        let room = world.spawn((Stays, CallsPaused)).id();
        let player = world.spawn(Stays).id();
        let calls = world.calls_of(player, Clock::Virtual).unwrap();
        for _ in 0..3 {
            change_scene(world);
            let mut player = world.entity_mut(player);
            player.insert(ChildOf(room));
            assert!(calls.is_paused());
            player.remove::<ChildOf>();
            assert!(!calls.is_paused());
            player.insert(Disabled);
            assert!(calls.is_paused());
            player.remove::<Disabled>();
            assert!(!calls.is_paused());
        }
    }
}

#[test]
fn old_and_new_listeners_hear_each_event_once() {
    for change_scene in SCENE_CHANGES {
        let mut game = Game::new();
        let player = game.world().spawn(Stays).id();
        let mut listeners = Vec::new();
        for _ in 0..3 {
            listeners.extend([game.world().listen_to::<Hit>(player), game.world().listen_for()]);
            change_scene(game.world());
            game.world().trigger(Hit(player));
            game.run(1);
        }
        let counts = Vec::from_iter(listeners.iter_mut().map(|listener| heard(listener).len()));
        assert_eq!(counts, [3, 3, 2, 2, 1, 1]);
    }
}

#[test]
fn an_observer_that_has_come_back_still_goes_with_its_last_listener() {
    let mut game = Game::new();
    let before = leaving(game.world()).len();
    let listener = game.world().listen_for::<Hit>();
    leaving(game.world()).into_iter().for_each(|entity| _ = game.world().despawn(entity));
    assert_eq!(leaving(game.world()).len(), before + 1);
    drop(listener);
    game.run(1);
    assert_eq!(leaving(game.world()).len(), before);
}

#[test]
fn what_a_clean_up_does_during_the_change_is_observed() {
    let mut game = Game::new();
    let world = game.world();
    let room = world.spawn((Stays, CallsPaused)).id();
    let player = world.spawn((Stays, ChildOf(room))).id();
    let mut hits = world.listen_to::<Hit>(player);
    let let_go = move |world: &mut World| {
        world.entity_mut(player).remove::<ChildOf>().trigger(Hit);
    };
    world.spawn(Name::new("trap")).calls().spawn("hold", move |co, _| hold(co.cleanup(let_go)));
    game.run(1);
    game.world().despawn_all::<Leaves>();
    assert_eq!(heard(&mut hits).len(), 1);
    assert!(!game.world().calls_of(player, Clock::Virtual).unwrap().is_paused());
}
