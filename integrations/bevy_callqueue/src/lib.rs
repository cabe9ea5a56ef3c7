#![doc = include_str!("../README.md")]
#![forbid(unsafe_code)]
#![warn(missing_docs, missing_debug_implementations, unreachable_pub, unnameable_types)]

mod calls;
mod clock;
mod clock_queue;
mod destination;
mod entity_calls;
mod entity_life;
mod entity_time;
mod errors;
mod feeds;
mod observers;
mod output;
mod owner;
mod pace;
mod plugin;
mod queues;
mod requests;
mod work;
mod world_ext;

pub use callqueue;
pub use calls::{Calls, CallsExt};
pub use clock::Clock;
pub use entity_calls::{EntityCalls, EntityCallsExt};
pub use entity_time::{CallSpeed, CallsPaused};
pub use output::CoroutineOutput;
pub use plugin::{CallQueuePlugin, FixedFlushCalls, FlushCalls};
pub use queues::CallQueues;
pub use world_ext::WorldExt;

/// A coroutine's handle, which reaches the world and waits for time. See [`callqueue::Co`].
///
/// It derefs to a [`Deferrer`](callqueue::Deferrer) with the coroutine's owner and clock, so
/// `co.spawn(..)` starts a child that ends with the same entity. A child starts in the flush.
pub type Co = callqueue::Co<bevy_ecs::world::World>;

/// What most systems need: `use bevy_callqueue::prelude::*;`.
pub mod prelude {
    pub use callqueue::{Listener, Signal};

    pub use crate::{
        CallQueuePlugin, CallSpeed, CallsExt, CallsPaused, Clock, Co, EntityCallsExt, WorldExt,
    };
}
