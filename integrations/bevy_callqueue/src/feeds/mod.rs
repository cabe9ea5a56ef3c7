//! Feeds listeners with Bevy's messages, events and despawns. Each type of message or event has one
//! feed, which lasts only while something listens.

mod despawns;
mod events;
mod listeners;
mod messages;

use bevy_ecs::prelude::*;

use self::despawns::Despawns;
use self::events::EventFeeds;
pub(crate) use self::events::{listen_for, listen_to};
use self::messages::MessageFeeds;

#[derive(Default)]
pub(crate) struct Feeds {
    pub(crate) messages: MessageFeeds,
    pub(crate) events: EventFeeds,
    pub(crate) despawns: Despawns,
}

impl Feeds {
    /// Ends the listeners of an entity that has been despawned.
    pub(crate) fn forget(&self, entity: Entity) {
        self.events.forget(entity);
        self.despawns.announce(entity);
    }
}
