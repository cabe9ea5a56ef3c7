//! Work is started from any thread, and runs on the main one.

use std::rc::Rc;
use std::sync::mpsc;
use std::thread::{self, ThreadId};

use bevy_tasks::{AsyncComputeTaskPool, TaskPool};

use crate::support::*;

#[derive(Component)]
struct Enemy;

#[test]
fn systems_on_the_task_pool_start_work_that_runs_on_the_main_thread() {
    #[derive(Resource, Default)]
    struct Threads(Vec<(ThreadId, ThreadId)>);

    fn queue(mut commands: Commands) {
        let system = thread::current().id();
        let record = move |world: &mut World| {
            world.resource_mut::<Threads>().0.push((system, thread::current().id()));
        };
        commands.calls().push(record).push_after(FRAME, record);
        commands.spawn(Enemy).calls().spawn("not send", async move |co, _| {
            let record = Rc::new(record);
            co.next_frame().await;
            co.with(*record);
        });
    }

    let mut game = Game::new();
    let systems = (queue, queue, queue, queue).run_if(run_once);
    game.app.init_resource::<Threads>().add_systems(Update, systems);
    game.run(2);

    let main = thread::current().id();
    let threads = &game.world().resource::<Threads>().0;
    assert_eq!(threads.len(), 4 * 3);
    assert!(threads.iter().all(|&(system, work)| system != main && work == main), "{threads:?}");
}

#[test]
fn a_sync_point_between_systems_queues_the_work() {
    fn queue(mut commands: Commands) {
        commands.calls().spawn("walk", |co| note_each_frame(co, "step"));
    }
    fn look(queues: NonSend<CallQueues>, mut commands: Commands) {
        assert_eq!(queues.world(Clock::Virtual).running("walk"), 1);
        commands.queue(note("seen"));
    }
    let mut game = Game::new();
    game.app.add_systems(Update, (queue, look).chain().run_if(run_once));
    game.run(2);
    assert_eq!(game.log(), [(1, "seen"), (2, "step")]);
}

#[test]
fn a_parallel_query_starts_work_for_each_entity() {
    let mut game = Game::new();
    game.world().spawn_batch((0..1000).map(|_| Enemy));
    game.app.add_systems(
        Update,
        |enemies: Query<Entity, With<Enemy>>, parallel: ParallelCommands| {
            enemies.par_iter().for_each(|enemy| {
                parallel.command_scope(|mut commands| {
                    commands.entity(enemy).calls().push(entity_note("own"));
                    commands.calls().push_once("shared", note("shared"));
                });
            });
        },
    );
    game.run(1);
    assert_eq!((game.frames_of("own").len(), game.frames_of("shared").len()), (1000, 1));
}

#[test]
fn an_observer_starts_work_also_during_a_flush() {
    let mut game = Game::new();
    game.app.add_observer(|added: On<Add<Enemy>>, mut commands: Commands| {
        commands.entity(added.entity).calls().push(entity_note("greeting"));
    });
    game.start(|commands| {
        commands.spawn(Enemy);
        commands.calls().push_after(FRAME, |world: &mut World| _ = world.spawn(Enemy));
    });
    game.run(2);
    assert_eq!(game.frames_of("greeting"), [0, 1]);
}

#[test]
fn a_coroutine_awaits_a_task_of_a_bevy_pool() {
    let (release, released) = mpsc::channel();
    let pool = AsyncComputeTaskPool::get_or_init(TaskPool::new);
    let task = pool.spawn(async move { released.recv().unwrap() });

    let mut game = Game::new();
    game.start(|commands| {
        commands.calls().spawn("find path", async |co| {
            let path = task.await;
            co.with(|world| write(world, path));
        });
    });
    game.run(2);
    assert_eq!(game.log(), []);

    release.send("path").unwrap();
    let deadline = std::time::Instant::now() + Duration::from_secs(60);
    while game.log().is_empty() && std::time::Instant::now() < deadline {
        game.run(1);
    }
    assert_eq!(game.frames_of("path").len(), 1);
}

#[test]
fn the_sender_of_an_entity_is_closed_by_its_despawn() {
    let mut game = Game::new();
    let enemy = game.start(|commands| commands.spawn(Enemy).calls().push(entity_note("own")).id());
    let sender = game.queues().entity(enemy, Clock::Virtual).unwrap().sender();
    let send = || {
        let push = || sender.push(|world| write(world, "sent"));
        thread::scope(|scope| scope.spawn(push).join().unwrap())
    };
    send().unwrap();
    game.run(1);
    send().unwrap();
    game.world().despawn(enemy);
    assert_eq!(send(), Err(bevy_callqueue::callqueue::PushError::Closed));
    game.run(1);
    assert_eq!(game.log(), [(0, "own"), (1, "sent")]);
}
