//! Work that leads to more work through commands stays on a bounded stack.

use std::pin::Pin;

use bevy_callqueue::callqueue::Config;

use crate::support::*;

/// Half of what a test's thread has by default, and what a main thread has on Windows.
fn on_a_small_stack(test: impl FnOnce() + Send + 'static) {
    let thread = std::thread::Builder::new().stack_size(1 << 20).spawn(test);
    thread.unwrap().join().unwrap();
}

#[derive(Clone)]
struct Chain {
    left: usize,
    clocks: &'static [Clock],
    branches: u32,
    watch: Stopwatch,
}

impl Chain {
    fn new(left: usize, clocks: &'static [Clock]) -> Self {
        Self { left, clocks, branches: 1, watch: Stopwatch::default() }
    }

    fn spawn(self, world: &mut World) {
        let clock = self.clocks[self.left % self.clocks.len()];
        world.commands().calls_on(clock).spawn("link", |co| self.link(co));
    }

    fn link(mut self, co: Co) -> Pin<Box<dyn Future<Output = ()>>> {
        Box::pin(async move {
            self.watch.spend(1);
            self.left -= 1;
            co.with(|world| match self.left {
                0 => write(world, "end"),
                _ => (0..self.branches).for_each(|_| self.clone().spawn(world)),
            });
        })
    }
}

#[test]
fn a_long_chain_of_coroutines_that_each_spawn_the_next_ends_in_its_frame() {
    on_a_small_stack(|| {
        let (mut game, _) = Game::with_stopwatch();
        Chain::new(10_000, &[Clock::Virtual]).spawn(game.world());
        game.run(1);
        assert_eq!(game.log(), [(1, "end")]);
    });
}

#[test]
fn a_chain_that_goes_through_all_the_clocks_ends() {
    on_a_small_stack(|| {
        let (mut game, _) = Game::with_stopwatch();
        Chain::new(1000, &CLOCKS).spawn(game.world());
        game.run(1000);
        assert_eq!(game.texts(), ["end"]);
    });
}

#[test]
fn an_endless_chain_is_a_runaway_and_then_gets_20_ms_a_frame() {
    on_a_small_stack(|| {
        let (mut game, watch) = Game::with_stopwatch();
        Chain { watch: watch.clone(), ..Chain::new(usize::MAX, &[Clock::Virtual]) }
            .spawn(game.world());
        game.run(1);
        assert_mentions(&game.only_error(), &["`link`"]);
        assert!((1000..4000).contains(&watch.millis()), "{}", watch.millis());
        let before = watch.millis();
        game.world().calls().spawn("bystander", async |co| co.with(|world| write(world, "start")));
        assert_eq!(game.texts(), ["start"]);
        game.run(1);
        assert_eq!(watch.millis() - before, 21);
    });
}

#[test]
fn an_endless_chain_that_doubles_fills_the_queue_and_is_a_runaway() {
    on_a_small_stack(|| {
        let small = |config: Config| config.max_bytes(16 << 10).runaway_limit(10);
        let mut game = Game::with(CallQueuePlugin::default().configure(small));
        Chain { branches: 2, ..Chain::new(usize::MAX, &[Clock::Virtual]) }.spawn(game.world());
        game.run(1);
        let mut errors = game.errors();
        errors.retain(|error| !error.text.contains("was refused"));
        let [runaway] = &errors[..] else { panic!("{errors:?}") };
        assert_mentions(runaway, &["`link`", "did not end"]);
        game.world().calls().stop("link");
        assert_eq!(game.queues().world(Clock::Virtual).running("link"), 0);
    });
}

#[test]
fn coroutines_that_stop_themselves_and_are_spawned_again_by_their_clean_ups_are_a_runaway() {
    fn revive(world: &mut World) {
        world.calls().spawn("phoenix", async |co| {
            let _revival = co.cleanup(revive);
            co.with(|world| _ = world.calls().stop("phoenix"));
            co.next_frame().await;
        });
    }
    on_a_small_stack(|| {
        let mut game = Game::with(CallQueuePlugin::default().configure(|c| c.runaway_limit(100)));
        revive(game.world());
        game.run(1);
        assert_mentions(&game.only_error(), &["`phoenix`"]);
    });
}

#[test]
fn a_level_of_10_000_entities_with_clean_ups_is_despawned() {
    let despawns: [fn(&mut World, Entity); 3] = [
        |world, level| _ = world.despawn(level),
        |world, _| world.despawn_all::<With<ChildOf>>(),
        |world, level| _ = world.entity_mut(level).calls().push(entity_command::despawn()),
    ];
    for despawn in despawns {
        on_a_small_stack(move || {
            let mut game = Game::new();
            let level = game.world().spawn_empty().id();
            for clock in CLOCKS.into_iter().cycle().take(10_000) {
                let undo = |world: &mut World| world.commands().queue(note("clean-up"));
                let mut orc = game.world().spawn(ChildOf(level));
                orc.calls_on(clock).spawn("walk", move |co, _| hold(co.cleanup(undo)));
            }
            despawn(game.world(), level);
            game.world().run_schedule(FlushCalls);
            assert_eq!(game.log().len(), 10_000);
        });
    }
}

#[test]
fn clean_ups_that_each_despawn_the_next_entity_all_run() {
    for clocks in [&CLOCKS[..1], &CLOCKS] {
        on_a_small_stack(move || {
            let mut game = Game::new();
            let mut first = game.world().spawn_empty().id();
            for &clock in clocks.iter().cycle().take(10_000) {
                let next = first;
                let undo = move |world: &mut World| {
                    write(world, "clean-up");
                    world.despawn(next);
                };
                let topple = move |co: Co, _| hold(co.cleanup(undo));
                first = game.world().spawn_empty().calls_on(clock).spawn("domino", topple).id();
            }
            game.world().despawn(first);
            game.run(1);
            assert_eq!(game.log().len(), 10_000);
        });
    }
}
