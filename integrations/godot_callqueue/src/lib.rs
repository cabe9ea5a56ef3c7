#![doc = include_str!("../README.md")]
#![deny(unsafe_code)]
#![warn(clippy::undocumented_unsafe_blocks)]
#![warn(missing_docs, missing_debug_implementations, unreachable_pub)]

// From the top down: each imports only those below it.
mod api;
mod waits;

mod runtime;

mod awaited;
mod flusher;
mod frame;
mod listeners;
mod marker;
mod owners;

mod awaitable;
mod receipt;
mod relay;
mod scopes;
mod steps;

mod connect;
mod log;
mod raw;

pub use api::{
    CallsExt, awaitable, configure, global, script_task, set_profiling, shut_down, take_profile,
    unscaled_global,
};
pub use awaitable::Awaitable;
pub use callqueue;
pub use waits::{CoExt, ListenExt};

/// The [phase](callqueue::Co::phase) before every `_physics_process`. It gives the step's delta.
///
/// ```no_run
/// # use {godot::prelude::*, godot_callqueue::prelude::*};
/// # fn fall(mut rock: Gd<Node2D>) {
/// _ = rock.calls().spawn("fall", async move |co| loop {
///     let step = co.phase(PHYSICS).await;
///     rock.translate(Vector2::DOWN * step.as_secs_f32());
/// });
/// # }
/// ```
#[doc(alias = "physics_frame")]
pub const PHYSICS: &str = "physics";

/// The [phase](callqueue::Co::phase) after every `_process` and that frame's deferred calls. It
/// gives the frame's delta.
///
/// ```no_run
/// # use {godot::prelude::*, godot_callqueue::prelude::*};
/// # fn follow(mut camera: Gd<Node2D>, player: Gd<Node2D>) {
/// _ = camera.calls().spawn("follow", async move |co| loop {
///     co.phase(LATE).await;
///     camera.set_position(player.get_position());
/// });
/// # }
/// ```
pub const LATE: &str = "late";

/// What most scripts need.
pub mod prelude {
    pub use callqueue::{Co, Listener, Task};

    pub use crate::{CallsExt, CoExt, LATE, ListenExt, PHYSICS};
}
