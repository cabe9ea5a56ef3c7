//! The plugin in a headless app, on Bevy's multi-threaded executor.

mod cleanups;
mod despawns;
mod entities;
mod failures;
mod frames;
mod listeners;
mod names;
mod outputs;
mod routes;
mod runaways;
mod scene;
mod scene_changes;
mod support;
mod threads;
mod time;
mod world_calls;
