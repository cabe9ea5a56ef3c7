//! What a coroutine from `calls()` may return.

use bevy_ecs::error::CommandOutput;

use crate::support::*;

#[derive(EntityEvent, Clone)]
struct Killed(Entity);

async fn quest(co: Co, giver: Entity) -> Option<()> {
    let mut kills = co.with(|world| world.listen_to::<Killed>(giver));
    kills.next().await?;
    kills.next().await?;
    co.with(|world| write(world, "done"));
    Some(())
}

#[test]
fn a_coroutine_may_return_an_option_and_none_is_no_error() {
    let mut game = Game::new();
    let [given, lost] = [(); 2].map(|()| game.world().spawn_empty().id());
    game.start(|commands| {
        commands.entity(given).calls().restart("quest", quest);
        commands.calls().spawn("quest", move |co| quest(co, lost));
        commands.calls().restart("optional", async |_| "no number".parse::<u32>().ok());
    });
    game.world().entity_mut(given).trigger(Killed).trigger(Killed);
    game.world().despawn(lost);
    game.run(1);
    assert_eq!(game.log(), [(1, "done")]);
    assert_eq!(game.queues().world(Clock::Virtual).running("quest"), 0);
    assert!(game.errors().is_empty());
}

#[test]
fn generic_code_can_start_whatever_returns_what_a_command_may() {
    fn start<T: CommandOutput + Send + 'static>(commands: &mut Commands, output: T) {
        commands.calls().spawn("generic", async |_| output);
    }
    let mut game = Game::new();
    game.start(|commands| start(commands, Err::<(), _>("no disk")));
    assert_mentions(&game.only_error(), &["`generic`", "no disk"]);
}
