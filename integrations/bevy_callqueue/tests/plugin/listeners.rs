//! Listeners hear messages and events.

use std::sync::Arc;

use crate::support::*;

#[derive(Message, Clone, Debug, PartialEq)]
struct Said(&'static str);

#[derive(EntityEvent, Clone)]
#[entity_event(propagate, auto_propagate)]
struct Hit {
    entity: Entity,
    text: &'static str,
}

fn hit(game: &mut Game, entity: Entity, text: &'static str) {
    game.world().trigger(Hit { entity, text });
}

async fn repeat_messages(co: Co, _: Entity) {
    let mut said = co.with(|world| world.listen::<Said>());
    while let Some(Said(text)) = said.next().await {
        co.with(|world| write(world, text));
    }
}

async fn repeat_hits(co: Co, target: Entity) {
    let mut hits = co.with(|world| world.listen_to::<Hit>(target));
    while let Some(Hit { text, .. }) = hits.next().await {
        co.with(|world| write(world, text));
    }
    co.with(|world| write(world, "gone"));
}

fn watch(game: &mut Game, target: Entity) {
    game.start(|commands| _ = commands.calls().spawn("watch", move |co| repeat_hits(co, target)));
}

fn observers(game: &mut Game) -> usize {
    game.world().iter_entities().filter(EntityRef::contains::<Observer>).count()
}

#[test]
fn a_message_is_heard_in_the_next_flush_of_each_clock() {
    for clock in CLOCKS {
        let mut game = Game::new();
        let say = |mut said: MessageWriter<Said>| _ = said.write(Said("hello"));
        game.start(|commands| {
            _ = commands.spawn_empty().calls_on(clock).spawn("", repeat_messages)
        });
        game.run(1);
        game.app.add_message::<Said>().add_systems(PreUpdate, say.run_if(run_once));
        game.run(3);
        assert_eq!(game.log(), [(2, "hello")]);
    }
}

#[test]
fn messages_and_events_are_kept_while_their_waiter_is_paused() {
    let mut game = Game::new();
    game.app.add_message::<Said>();
    let guard = game.start(|commands| {
        commands.spawn_empty().calls().spawn("", repeat_messages).spawn("", repeat_hits).id()
    });
    game.world().entity_mut(guard).insert(CallsPaused);
    game.world().write_message_batch([Said("one"), Said("two")]);
    game.run(5);
    hit(&mut game, guard, "hit");
    game.run(5);
    assert!(game.world().resource::<Messages<Said>>().is_empty());
    game.world().entity_mut(guard).remove::<CallsPaused>();
    game.run(1);
    assert_eq!(game.log(), [(11, "one"), (11, "two"), (11, "hit")]);
}

#[test]
fn a_listener_hears_only_what_is_written_after_its_creation() {
    let mut game = Game::new();
    game.app.add_message::<Said>();
    game.world().write_message(Said("for nobody"));
    let mut first = game.world().listen::<Said>();
    game.world().write_message(Said("for the first"));
    let mut second = game.world().listen::<Said>();
    game.world().write_message(Said("for both"));
    game.run(1);
    assert_eq!(heard(&mut first), [Said("for the first"), Said("for both")]);
    assert_eq!(heard(&mut second), [Said("for both")]);
}

#[test]
fn a_dropped_listener_keeps_no_copy_of_a_message() {
    #[derive(Message, Clone)]
    struct Counted(#[expect(dead_code)] Arc<()>);

    let (mut game, count) = (Game::new(), Arc::new(()));
    let listener = game.world().listen::<Counted>();
    game.world().write_message(Counted(count.clone()));
    game.run(4);
    assert_eq!(Arc::strong_count(&count), 2);
    drop(listener);
    game.world().write_message(Counted(count.clone()));
    game.run(4);
    assert_eq!(Arc::strong_count(&count), 1);
}

#[test]
fn an_entity_listener_hears_its_own_and_propagated_events_until_the_despawn() {
    let mut game = Game::new();
    let [knight, other] = [(); 2].map(|()| game.world().spawn_empty().id());
    let shield = game.world().spawn(ChildOf(knight)).id();
    hit(&mut game, knight, "too early");
    watch(&mut game, knight);
    hit(&mut game, other, "elsewhere");
    hit(&mut game, shield, "shield");
    game.world().entity_mut(knight).clear();
    game.run(1);
    hit(&mut game, knight, "last");
    game.world().despawn(knight);
    game.run(1);
    assert_eq!(game.log(), [(1, "shield"), (2, "last"), (2, "gone")]);
}

#[test]
fn a_listener_for_a_despawned_entity_ends_at_once() {
    let mut game = Game::new();
    let ghost = game.world().spawn_empty().id();
    game.world().despawn(ghost);
    watch(&mut game, ghost);
    assert_eq!(game.log(), [(0, "gone")]);
}

#[test]
fn dropping_the_last_listener_removes_its_observer_and_a_new_one_still_hears() {
    let mut game = Game::new();
    let before = observers(&mut game);
    let targets = [(); 3].map(|()| game.world().spawn_empty().id());
    for _ in 0..2 {
        targets.into_iter().for_each(|target| watch(&mut game, target));
        assert_eq!(observers(&mut game), before + 1);
        hit(&mut game, targets[1], "hit");
        game.run(1);
        game.queues().world(Clock::Virtual).stop("watch");
        game.run(1);
        assert_eq!(observers(&mut game), before);
    }
    assert_eq!(game.log(), [(1, "hit"), (3, "hit")]);
}

#[derive(Event, Clone, Debug, PartialEq)]
struct Rang(&'static str);

#[test]
fn a_listener_for_an_event_hears_each_from_its_creation_on_also_while_paused() {
    for clock in CLOCKS {
        let mut game = Game::new();
        game.world().trigger(Rang("too early"));
        let repeat = async |co: Co, _| {
            let mut rings = co.with(|world| world.listen_for::<Rang>());
            while let Some(Rang(text)) = rings.next().await {
                co.with(|world| write(world, text));
            }
        };
        let monk = game.world().spawn_empty().calls_on(clock).spawn("", repeat).id();
        game.run(1);
        game.world().entity_mut(monk).insert(CallsPaused);
        game.world().trigger(Rang("one"));
        game.world().trigger(Rang("two"));
        game.run(2);
        game.world().entity_mut(monk).remove::<CallsPaused>();
        game.run(1);
        assert_eq!(game.log(), [(4, "one"), (4, "two")]);
    }
}

#[test]
fn a_listener_for_an_entity_event_hears_every_target_beside_a_listener_to_one() {
    let mut game = Game::new();
    let [knight, other] = [(); 2].map(|()| game.world().spawn_empty().id());
    let shield = game.world().spawn(ChildOf(knight)).id();
    let mut all = game.world().listen_for::<Hit>();
    let mut own = game.world().listen_to::<Hit>(knight);
    hit(&mut game, shield, "");
    hit(&mut game, other, "");
    let targets = |hits| Vec::from_iter(heard::<Hit>(hits).iter().map(|hit| hit.entity));
    assert_eq!(targets(&mut all), [shield, knight, other]);
    assert_eq!(targets(&mut own), [knight]);
}

#[test]
fn listeners_for_an_event_share_an_observer_that_goes_with_the_last() {
    let mut game = Game::new();
    let before = observers(&mut game);
    for _ in 0..2 {
        let [mut first, second] = [(); 2].map(|()| game.world().listen_for::<Rang>());
        drop(second);
        game.run(1);
        game.world().trigger(Rang("bell"));
        assert_eq!((heard(&mut first), observers(&mut game)), (vec![Rang("bell")], before + 1));
        drop(first);
        game.run(1);
        assert_eq!(observers(&mut game), before);
    }
}

#[test]
fn listeners_that_come_and_go_each_hear_what_was_written_in_their_time() {
    #[derive(Message, Event, Clone, Debug, PartialEq)]
    struct Number(u32);

    let (mut game, mut random) = (Game::new(), fastrand::Rng::with_seed(1));
    game.app.add_message::<Number>();
    let (mut listeners, mut count) = (Vec::new(), 0);
    for _ in 0..2000 {
        match random.u8(..8) {
            0 | 1 => listeners.push((count, game.world().listen::<Number>())),
            2 | 3 => listeners.push((count, game.world().listen_for::<Number>())),
            4 => {
                game.world().write_message(Number(count));
                game.world().trigger(Number(count));
                count += 1;
            }
            _ if listeners.is_empty() => {}
            _ => {
                game.world().run_schedule(FlushCalls);
                let (first, mut listener) = listeners.swap_remove(random.usize(..listeners.len()));
                assert_eq!(heard(&mut listener), Vec::from_iter((first..count).map(Number)));
            }
        }
    }
}

#[test]
fn a_message_that_is_drained_is_heard_only_if_a_flush_came_first() {
    let say = |mut said: MessageWriter<Said>| _ = said.write(Said("hello"));
    let drain = |mut said: ResMut<Messages<Said>>| assert_eq!(said.drain().count(), 1);
    for drains_after_flush in [false, true] {
        let mut game = Game::new();
        let mut listener = game.world().listen::<Said>();
        match drains_after_flush {
            true => game.app.add_systems(Update, say).add_systems(PostUpdate, drain),
            false => game.app.add_systems(Update, (say, drain).chain()),
        };
        game.run(3);
        assert_eq!(heard(&mut listener).len(), if drains_after_flush { 3 } else { 0 });
    }
}
