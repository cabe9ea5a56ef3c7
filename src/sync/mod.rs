//! Locks, atomics and waits: parking_lot's and std's, or loom's under `cfg(callqueue_loom)`.

#[cfg_attr(callqueue_loom, path = "loom.rs")]
mod backend;
mod deadline;
mod monitor;
mod thread;

pub(crate) use std::sync::atomic::Ordering::Relaxed;

pub(crate) use backend::{AtomicBool, AtomicU8, AtomicU32, AtomicUsize, Condvar, ThreadId};
pub(crate) use deadline::Deadline;
#[cfg(test)]
pub(crate) use monitor::LOCKS;
pub(crate) use monitor::{Guard, Monitor};
pub(crate) use thread::HostThread;
