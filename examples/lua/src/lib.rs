//! A small engine whose Lua scripts run on callqueue. README.md says in which order to read it.

mod api;
mod coroutine;
mod engine;
pub mod log;
mod node;
mod scene;
mod script;
mod source;

pub use engine::{Engine, Save};
