//! Reads Bevy's messages for their listeners, as a `MessageReader` would.

use std::any::Any;
use std::cell::RefCell;

use bevy_ecs::message::MessageCursor;
use bevy_ecs::prelude::*;
use callqueue::Listener;

use super::listeners::{Listeners, Origin};

#[derive(Default)]
pub(crate) struct MessageFeeds(RefCell<Vec<Box<dyn AnyFeed>>>);

trait AnyFeed: Any {
    /// Passes on the new messages. False if nothing listens any more.
    fn pass_on(&mut self, world: &World) -> bool;
}

struct Feed<M: Message> {
    cursor: MessageCursor<M>,
    listeners: Listeners<M>,
}

impl MessageFeeds {
    pub(crate) fn listen<M: Message + Clone>(&self, world: &World, origin: Origin) -> Listener<M> {
        let mut feeds = self.0.borrow_mut();
        let mut of_any_type = feeds.iter_mut().map(|feed| &mut **feed as &mut dyn Any);
        if let Some(feed) = of_any_type.find_map(<dyn Any>::downcast_mut::<Feed<M>>) {
            // What has been written so far is for the older listeners alone.
            feed.pass_on(world);
            return feed.listeners.add(origin);
        }
        let cursor = world.resource::<Messages<M>>().get_cursor_current();
        let mut listeners = Listeners::default();
        let listener = listeners.add(origin);
        feeds.push(Box::new(Feed { cursor, listeners }));
        listener
    }

    pub(crate) fn pass_on(&self, world: &World) {
        self.0.borrow_mut().retain_mut(|feed| feed.pass_on(world));
    }
}

impl<M: Message + Clone> AnyFeed for Feed<M> {
    fn pass_on(&mut self, world: &World) -> bool {
        if let Some(messages) = world.get_resource() {
            self.cursor.read(messages).for_each(|message| self.listeners.emit(world, message));
        }
        self.listeners.prune()
    }
}
