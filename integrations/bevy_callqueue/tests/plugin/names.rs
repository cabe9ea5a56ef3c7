//! Keys and names belong to one owner.

use crate::support::*;

#[test]
fn each_owner_has_its_own_keys() {
    let mut game = Game::new();
    let [a, b] = [(); 2].map(|()| game.world().spawn_empty().id());
    game.start(|commands| {
        commands.calls().push_once("key", note("world")).push_once("key", note("dropped"));
        commands.entity(a).calls().push_once("key", entity_note("a"));
        commands.entity(a).calls().push_once("key", entity_note("dropped"));
        commands.entity(b).calls().push_latest("key", entity_note("dropped"));
        commands.entity(b).calls().push_latest("key", entity_note("b"));
    });
    assert_eq!(game.log(), [(0, "world"), (0, "a"), (0, "b")]);
}

#[test]
fn restart_leaves_one_coroutine_across_clocks() {
    let mut game = Game::new();
    let enemy = game.world().spawn_empty().id();
    for (clock, text) in [(Clock::Fixed, "old"), (Clock::Real, "old"), (Clock::Virtual, "new")] {
        game.start(|commands| {
            let walk = move |co, _| note_each_frame(co, text);
            commands.entity(enemy).calls_on(clock).spawn("walk", walk).restart("walk", walk);
        });
    }
    game.run(2);
    assert_eq!(game.log(), [(1, "new"), (2, "new")]);
}

#[test]
fn stop_finds_one_name_of_one_owner_on_any_clock() {
    let mut game = Game::new();
    let [a, b] = [(); 2].map(|()| game.world().spawn_empty().id());
    game.start(|commands| {
        commands.calls().spawn("walk", |co| note_each_frame(co, "world walks"));
        commands
            .entity(a)
            .calls_on(Clock::Real)
            .spawn("walk", |co, _| note_each_frame(co, "a walks"));
        commands.entity(a).calls().spawn("talk", |co, _| note_each_frame(co, "a talks"));
        commands.entity(b).calls().spawn("walk", |co, _| note_each_frame(co, "b walks"));
    });
    game.start(|commands| {
        commands.calls().stop("walk");
        commands.entity(a).calls().stop("walk");
    });
    game.run(1);
    assert_eq!(game.log(), [(1, "a talks"), (1, "b walks")]);
}

#[test]
fn clear_ends_the_work_of_one_owner_which_can_then_have_more() {
    let mut game = Game::new();
    let [a, b] = [(); 2].map(|()| game.world().spawn_empty().id());
    game.start(|commands| {
        commands.calls_on(Clock::Fixed).push_after(FRAME, note("world"));
        commands.entity(a).calls_on(Clock::Real).push_after(FRAME, entity_note("a"));
        commands.entity(b).calls().push_after(FRAME, entity_note("b"));
        commands.calls().clear();
        commands.entity(a).calls().clear().push_after(FRAME, entity_note("a again"));
    });
    game.run(2);
    assert_eq!(game.log(), [(1, "b"), (1, "a again")]);
}

#[test]
fn a_coroutine_can_restart_itself_through_commands() {
    async fn relay(co: Co, me: Entity) {
        note_after(co.clone(), FRAME, "lap").await;
        co.with(|world| _ = world.commands().entity(me).calls().restart("relay", start_relay));
        note_after(co, FRAME, "stale").await;
    }
    fn start_relay(co: Co, me: Entity) -> std::pin::Pin<Box<dyn Future<Output = ()>>> {
        Box::pin(relay(co, me))
    }
    let mut game = Game::new();
    game.start(|commands| _ = commands.spawn_empty().calls().restart("relay", relay));
    game.run(3);
    assert_eq!(game.log(), [(1, "lap"), (2, "lap"), (3, "lap")]);
}

#[test]
fn a_profile_names_commands_and_sums_coroutines_over_entities() {
    fn autosave(_: &mut World) {}
    let mut game = Game::new();
    game.world().non_send_mut::<CallQueues>().set_profiling(true);
    game.start(|commands| {
        commands.calls().push(autosave);
        for _ in 0..3 {
            commands.spawn_empty().calls().spawn("think", async |_, _| ());
        }
    });
    let profile = game.world().non_send_mut::<CallQueues>().take_profile(Clock::Virtual).unwrap();
    let mut rows: Vec<_> = profile.rows.iter().map(|row| (row.name.as_str(), row.runs)).collect();
    rows.sort();
    assert_eq!(rows, [(std::any::type_name_of_val(&autosave), 1), ("think", 3)]);
}

#[test]
fn work_can_take_the_profile_of_another_clock_only() {
    let mut game = Game::new();
    game.start(|commands| {
        commands.calls().push(|world: &mut World| {
            let mut queues = world.non_send_mut::<CallQueues>();
            assert!(queues.take_profile(Clock::Virtual).is_none());
            assert!(queues.take_profile(Clock::Real).is_some());
            write(world, "checked");
        });
    });
    assert_eq!(game.log(), [(0, "checked")]);
}

#[test]
fn a_profile_row_names_the_entity_of_its_longest_run() {
    let (mut game, watch) = Game::with_stopwatch();
    game.world().non_send_mut::<CallQueues>().set_profiling(true);
    let orcs = game.start(|commands| {
        [1, 9, 2].map(|millis| {
            let watch = watch.clone();
            let think = async move |_, _| watch.spend(millis);
            commands.spawn(Name::new("orc")).calls().spawn("think", think).id()
        })
    });
    let profile = game.world().non_send_mut::<CallQueues>().take_profile(Clock::Virtual).unwrap();
    assert_eq!(profile.rows[0].scope, format!("orc {}", orcs[1]));
}
