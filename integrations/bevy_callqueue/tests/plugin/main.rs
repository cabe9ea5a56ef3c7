//! The plugin in a headless app, on Bevy's multi-threaded executor.

mod cleanups;
mod entities;
mod failures;
mod frames;
mod listeners;
mod names;
mod routes;
mod runaways;
mod scene;
mod support;
mod threads;
mod time;
