//! The plugin in a headless app, on Bevy's multi-threaded executor.

mod entities;
mod failures;
mod frames;
mod names;
mod support;
mod threads;
mod time;
