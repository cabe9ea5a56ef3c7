//! Loads a plugin, closes its scope, unloads it, and carries on with a second version.
//!
//! `cargo run --manifest-path examples/hot_reload/Cargo.toml`
//!
//! With `-- --mismatched`, it builds the plugin with another feature of callqueue, and refuses it.

mod plugin;

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;
use std::time::Duration;

use callqueue::{CallQueue, Config, PushError, Sender};
use plugin::{Plugin, Result};
use world::World;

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
    let features = if version == 2 { "second-version" } else { "" };
    let plugin = Plugin::build_and_load(version, features)?;
    let (queue_work, work_in_background) = plugin.entry_points()?;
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
        queue_work(&script);
        stop.store(true, Relaxed);
        contender.join().unwrap()
    });
    let ran = world.calls_by_version[version];
    println!(
        "version {version} ran {ran} calls, and the queue holds {} bytes",
        queue.memory().reserved
    );

    // The reload: close the scope, and only then unload.
    let cancelled = script.close();
    println!("  {cancelled}");
    assert!(
        !cancelled.still_running && cancelled.calls > 40_000 && cancelled.coroutines.len() == 6
    );
    plugin.unload()?;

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
    Ok(script_sender)
}

fn main() -> Result<()> {
    if std::env::args().any(|argument| argument == "--mismatched") {
        return Plugin::build_and_load(1, "mismatched")?.unload();
    }
    let mut queue = CallQueue::with_config(Config::new().max_bytes(256 << 20));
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
