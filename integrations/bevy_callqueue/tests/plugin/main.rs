//! The plugin in a headless app, on Bevy's multi-threaded executor.

mod chains;
mod cleanups;
mod despawns;
mod entities;
mod failures;
mod frame_rates;
mod frames;
mod full_listeners;
mod listeners;
mod names;
mod outputs;
mod routes;
mod runaways;
mod scene;
mod scene_changes;
mod starting;
mod support;
mod threads;
mod time;
mod world_calls;
