//! Work has its commands applied and its failures reported in the same way, whichever route it came
//! by. Each test tries every route, on every clock.

use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};

use bevy_callqueue::callqueue::Deferrer;
use bevy_ecs::error::FallbackErrorHandler;

use crate::support::*;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Route {
    CommandsCall,
    CommandsKeyedCall,
    CommandsCoroutine,
    DeferrerCall,
    DeferrerCoroutine,
    Child,
    ChildWithReportError,
    Sender,
    Connection,
    CleanupAtReturn,
    CleanupAtCancel,
}

use Route::*;

/// The routes whose work can return an error.
const RETURNING: [Route; 6] = [
    CommandsCall,
    CommandsKeyedCall,
    CommandsCoroutine,
    DeferrerCoroutine,
    Child,
    ChildWithReportError,
];
const OTHERS: [Route; 5] = [DeferrerCall, Sender, Connection, CleanupAtReturn, CleanupAtCancel];

type Job = fn(&mut World) -> Result;

#[derive(Component)]
struct Bullet;

/// Makes `job` ready as work of `orc`, with another coroutine that looks for a bullet right after it.
fn queue(world: &mut World, route: Route, orc: Entity, clock: Clock, job: Job) {
    let calls = world.calls_of(orc, clock).unwrap();
    let plain = move |world: &mut World| job(world).unwrap();
    let script = move |co: Co| async move { co.with(job) };
    let mut commands = world.commands();
    let mut entity = commands.entity(orc);
    match route {
        // Bevy's `EntityCommand` drops the type and severity of an error, so this is the world's.
        CommandsCall => _ = commands.calls_on(clock).push(job),
        CommandsKeyedCall => _ = commands.calls_on(clock).push_latest("job", job),
        CommandsCoroutine => _ = entity.calls_on(clock).spawn("job", move |co, _| script(co)),
        DeferrerCall => calls.push_named("job", plain).unwrap(),
        DeferrerCoroutine => _ = calls.spawn("job", script).unwrap(),
        Child | ChildWithReportError => {
            let parent = async move |co: Co| {
                let child = co.spawn("job", script).unwrap();
                if route == ChildWithReportError {
                    child.report_error();
                }
                look(&co);
            };
            calls.spawn("parent", parent).unwrap();
            return;
        }
        Sender => {
            let sender = calls.sender();
            std::thread::spawn(move || sender.push(plain)).join().unwrap().unwrap();
        }
        Connection => {
            let signal = Signal::new();
            calls.connect("job", &signal, move |world, ()| plain(world)).unwrap();
            signal.emit(()).unwrap();
        }
        CleanupAtReturn => _ = calls.spawn("job", async move |co| drop(co.cleanup(plain))).unwrap(),
        CleanupAtCancel => {
            calls.spawn("job", move |co| hold(co.cleanup(plain))).unwrap();
            entity.calls_on(clock).push(move |mut orc: EntityWorldMut| {
                let id = orc.id();
                orc.world_scope(|world| _ = world.commands().entity(id).calls().stop("job"));
            });
        }
    }
    world.flush();
    look(&calls);
}

fn look(calls: &Deferrer<World>) {
    let bystander = async |co: Co| {
        co.with(|world| {
            let found = world.query::<&Bullet>().iter(world).count() == 1;
            write(world, if found { "found" } else { "missing" });
        });
        note_after(co, FRAME, "unharmed").await;
    };
    calls.spawn("bystander", bystander).unwrap();
}

/// Runs `job` by each route, and checks that the next work saw its bullet and came to no harm.
fn try_routes(routes: &[Route], job: Job, check: impl Fn(Route, &[Reported])) {
    for &route in routes {
        for clock in CLOCKS {
            println!("{route:?} on {clock:?}");
            let mut game = Game::new();
            let orc = game.world().spawn(Name::new("orc")).id();
            queue(game.world(), route, orc, clock, job);
            game.run(2);
            assert_eq!(game.log(), [(1, "found"), (2, "unharmed")]);
            check(route, &game.errors());
        }
    }
}

fn all_routes() -> Vec<Route> {
    [&RETURNING[..], &OTHERS].concat()
}

/// What the plugin reported, and not Bevy itself before it panicked.
fn ours(errors: &[Reported]) -> Vec<&Reported> {
    errors.iter().filter(|error| error.severity != Severity::Panic).collect()
}

#[track_caller]
fn assert_names_the_work(route: Route, error: &Reported) {
    let parts: &[&str] = match route {
        CommandsCall | CommandsKeyedCall => &[std::any::type_name::<Job>(), "in `world`"],
        Sender => &["in `orc "],
        _ => &["`job`", "in `orc "],
    };
    assert!(parts.iter().all(|part| error.text.contains(part)), "{parts:?} in {error:?}");
}

fn shoot(world: &mut World) {
    world.commands().spawn(Bullet);
}

fn queue_failing_command(world: &mut World) {
    let gone = world.spawn_empty().id();
    world.despawn(gone);
    shoot(world);
    world.commands().entity(gone).insert(Bullet);
}

#[test]
fn commands_are_applied_before_the_next_work() {
    let job = |world: &mut World| {
        shoot(world);
        Ok(())
    };
    try_routes(&all_routes(), job, |_, errors| assert!(errors.is_empty(), "{errors:?}"));
}

#[test]
fn a_panic_is_reported_once() {
    let job = |world: &mut World| {
        shoot(world);
        panic!("boom")
    };
    try_routes(&all_routes(), job, |route, errors| {
        let [error] = errors else { panic!("{errors:?}") };
        assert_mentions(error, &["panicked: boom"]);
        assert_names_the_work(route, error);
    });
}

#[test]
fn a_failing_command_is_blamed_on_the_work_that_queued_it() {
    let job = |world: &mut World| {
        queue_failing_command(world);
        Ok(())
    };
    try_routes(&all_routes(), job, |route, errors| {
        let [error] = ours(errors)[..] else { panic!("{errors:?}") };
        assert_mentions(error, &["Entity despawned"]);
        assert_names_the_work(route, error);
    });
}

#[test]
fn a_panicking_command_is_blamed_on_the_work_that_queued_it() {
    let job = |world: &mut World| {
        shoot(world);
        world.commands().queue(|_: &mut World| -> () { panic!("boom") });
        Ok(())
    };
    try_routes(&all_routes(), job, |route, errors| {
        let [error] = ours(errors)[..] else { panic!("{errors:?}") };
        assert_mentions(error, &["boom"]);
        assert_names_the_work(route, error);
    });
}

#[test]
fn a_failing_command_and_then_a_panic_are_both_reported() {
    let job = |world: &mut World| {
        queue_failing_command(world);
        panic!("boom")
    };
    try_routes(&all_routes(), job, |route, errors| {
        let errors = ours(errors);
        let count = |part| errors.iter().filter(|error| error.text.contains(part)).count();
        assert_eq!(
            (errors.len(), count("boom"), count("Entity despawned")),
            (2, 1, 1),
            "{errors:?}"
        );
        errors.iter().for_each(|error| assert_names_the_work(route, error));
    });
}

#[test]
fn an_error_is_reported_once() {
    let job = |world: &mut World| {
        shoot(world);
        Err(io::Error::other("no disk").into())
    };
    try_routes(&RETURNING, job, |route, errors| {
        let [error] = errors else { panic!("{errors:?}") };
        assert_mentions(error, &["failed: no disk\n"]);
        assert_names_the_work(route, error);
    });
}

#[test]
fn an_error_keeps_a_mild_severity() {
    let job = |world: &mut World| {
        shoot(world);
        Err(BevyError::ignore("no target"))
    };
    try_routes(&RETURNING, job, |_, errors| {
        assert!(matches!(errors, [Reported { severity: Severity::Ignore, .. }]), "{errors:?}");
    });
}

#[test]
fn a_handler_that_panics_is_given_an_error_once_and_stops_the_game() {
    for route in RETURNING {
        let mut game = Game::new();
        game.app.insert_resource(FallbackErrorHandler(record_error_and_panic));
        let orc = game.world().spawn(Name::new("orc")).id();
        queue(game.world(), route, orc, Clock::Virtual, |_| Err("no disk".into()));
        let flush = || game.world().flush_phase(Clock::Virtual, "any");
        let payload = catch_unwind(AssertUnwindSafe(flush)).unwrap_err();
        assert_eq!(payload.downcast_ref(), Some(&"the handler stops the game"), "{route:?}");
        assert_mentions(&game.only_error(), &["no disk"]);
    }
}
