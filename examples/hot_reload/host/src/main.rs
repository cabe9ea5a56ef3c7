//! Loads a plugin, closes its scope, runs its clean-ups, unloads it, and carries on with another.
//!
//! `cargo run --manifest-path examples/hot_reload/Cargo.toml`
//!
//! With `-- --mismatched`, it builds the plugin with another feature of callqueue, and refuses it.
//! With `--features tracing -- --traced`, it prints what its subscriber gets when the plugin flushes.

mod plugin;
#[cfg(feature = "tracing")]
mod traced;

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;
use std::time::Duration;

use callqueue::{CallQueue, Config, Key, PushError, Sender};
use plugin::{EntryPoints, Plugin, Result};
use world::World;

const TRACING: bool = cfg!(feature = "tracing");

/// Pushes until told to stop, so that the plugin meets a contended lock. Counts its calls.
fn contend(sender: &Sender<World>, stop: &AtomicBool) -> usize {
    let mut pushed = 0;
    while !stop.load(Relaxed) && pushed < 5_000_000 {
        sender.push(|world| world.host_calls += 1).unwrap();
        pushed += 1;
    }
    pushed
}

/// Runs one version, and unloads it with work pending. Gives a `Sender` of its closed scope.
fn run(version: usize, queue: &mut CallQueue<World>, world: &mut World) -> Result<Sender<World>> {
    let plugin = Plugin::build_and_load(version, TRACING)?;
    let EntryPoints { queue_work, work_in_background, fail_to_load, .. } = plugin.entry_points()?;
    let script = queue.scope(("script", version));
    let (host_sender, script_sender, stop) =
        (queue.sender(), script.sender(), AtomicBool::new(false));

    let host_calls = thread::scope(|threads| {
        let contender = threads.spawn(|| contend(&host_sender, &stop));
        let background = threads.spawn(|| work_in_background(&script_sender));
        queue_work(&script);
        loop {
            queue.advance(Duration::ZERO);
            queue.flush_once(world);
            if background.is_finished() {
                break;
            }
        }
        assert_eq!(background.join().unwrap(), version);
        queue.set_profiling(true);
        fail_to_load(queue, &script, world);
        queue.set_profiling(false);
        queue_work(&script);
        stop.store(true, Relaxed);
        contender.join().unwrap()
    });
    let ran = world.calls_by_version[version];
    println!(
        "version {version} ran {ran} calls, and the queue holds {} bytes",
        queue.memory().reserved
    );

    // The reload: close the scope, run its clean-ups, and only then unload.
    let cancelled = script.close();
    println!("  {cancelled}");
    assert!(cancelled.calls > 40_000 && cancelled.coroutines.len() == 8);
    assert!(cancelled.still_running && (cancelled.cleanups, world.icons) == (1, 1));
    let cleanups = queue.run_cleanups(world);
    println!("  {cleanups} clean-up ran, and {} icons are left", world.icons);
    assert!(!script.close().still_running);
    plugin.unload()?;
    assert!(world.failures.is_empty());

    // Any pointer into the plugin that the queue had kept would crash one of these.
    let stale_wakers = world.listeners.clone();
    thread::spawn(|| stale_wakers.into_iter().for_each(|waker| waker.wake())).join().unwrap();
    assert!(!queue.report().to_string().contains("plugin"));
    queue.advance(Duration::from_secs(86_400));
    queue.flush(world)?;
    assert_eq!(
        (world.calls_by_version[version], std::mem::take(&mut world.host_calls)),
        (ran, host_calls)
    );
    println!(
        "  a stale wake, a report and a flush work, and {host_calls} host calls were not lost"
    );
    show_failure_and_profile(version, queue, world);
    Ok(script_sender)
}

/// Both name a plugin that is gone. They can, because the queue copied the text out of it.
fn show_failure_and_profile(version: usize, queue: &mut CallQueue<World>, world: &mut World) {
    let failure = world.failures.pop().expect("the flush after the unload delivers the failure");
    println!("  its failure arrives after it is gone: {failure}");
    assert_eq!(failure.work.name, "load_level");
    assert_eq!(failure.work.scope, Key::from(("script", version)).to_string());
    assert_eq!(failure.message, format!("version {version} has no such level"));
    assert!(world.failures.is_empty());

    let profile = queue.take_profile();
    println!("  and the profile still names its work:\n{profile}");
    let row = |name| profile.rows.iter().find(|row| row.name == name).expect(name);
    assert_eq!((row("load_level").runs, row("autosave").runs), (1, 1));
    assert!(row("plugin::count").location.as_ref().is_some_and(|at| at.starts_with("plugin")));
}

fn main() -> Result<()> {
    if std::env::args().any(|argument| argument == "--mismatched") {
        return Plugin::build_and_load(1, !TRACING)?.unload();
    }
    #[cfg(feature = "tracing")]
    if std::env::args().any(|argument| argument == "--traced") {
        return traced::run();
    }
    let mut queue = CallQueue::with_config(Config::new().max_bytes(256 << 20));
    queue.on_failure(|world: &mut World, failure| world.failures.push(failure));
    let mut world = World::default();
    let old_sender = run(1, &mut queue, &mut world)?;
    run(2, &mut queue, &mut world)?;
    assert_eq!(old_sender.push(|_| ()), Err(PushError::Closed));
    assert_eq!(world.listeners.len(), 2);

    drop(queue);
    thread::spawn(|| world.listeners.into_iter().for_each(|waker| waker.wake())).join().unwrap();
    println!("the queue is dropped");
    Ok(())
}
