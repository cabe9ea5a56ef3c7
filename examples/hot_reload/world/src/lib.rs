//! What the host and the plugin agree on.

use std::task::Waker;

use callqueue::{CallQueue, Deferrer, Failure, Scope, Sender};

#[derive(Default)]
pub struct World {
    /// How many of each plugin version's calls have run.
    pub calls_by_version: [usize; 3],
    pub host_calls: usize,
    /// The icons that the plugin's coroutines show, and that their clean-ups remove.
    pub icons: usize,
    /// A signal that the plugin's coroutines wait for.
    pub listeners: Vec<Waker>,
    /// Entities that the plugin made. They outlive it.
    pub entities: Vec<Scope<World>>,
    /// What the host's failure handler has received.
    pub failures: Vec<Failure>,
}

/// The plugin's `callqueue_fingerprint`. It has the C ABI, so it is safe to call however the plugin
/// was built. The others are not.
pub type Fingerprint = extern "C" fn() -> u64;
/// The plugin's `queue_work`. It runs on the flushing thread.
pub type QueueWork = fn(&Deferrer<World>);
/// The plugin's `work_in_background`. It runs on one of the host's other threads.
pub type WorkInBackground = fn(&Sender<World>) -> usize;
/// The plugin's `fail_to_load` and `run_away`, which flush. They take the queue and the script's scope.
pub type Flush = fn(&mut CallQueue<World>, &Deferrer<World>, &mut World);
