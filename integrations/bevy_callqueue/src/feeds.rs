//! Feeds listeners with Bevy's messages and entity events. Each type has one feed, which lasts only
//! while something listens.

use std::any::Any;
use std::cell::RefCell;

use bevy_ecs::entity::EntityHashMap;
use bevy_ecs::message::MessageCursor;
use bevy_ecs::prelude::*;
use callqueue::{Listener, Signal};

#[derive(Default)]
pub(crate) struct Feeds {
    messages: RefCell<Vec<Box<dyn MessageFeed>>>,
    /// Each with the observer that calls [`Feeds::pass_on`].
    events: RefCell<Vec<(Entity, Box<dyn EventFeed>)>>,
}

trait MessageFeed: Any {
    /// Passes on the new messages. False if nothing listens any more.
    fn feed(&mut self, world: &World) -> bool;
}

trait EventFeed: Any {
    fn forget(&mut self, entity: Entity);
    /// Forgets the entities that nothing listens to. False if none is left.
    fn prune(&mut self) -> bool;
}

struct MessageSignal<M: Message> {
    cursor: MessageCursor<M>,
    signal: Signal<M>,
}

struct EventSignals<E>(EntityHashMap<Signal<E>>);

impl Feeds {
    pub(crate) fn listen<M: Message + Clone>(&self, world: &World) -> Listener<M> {
        let mut feeds = self.messages.borrow_mut();
        let mut of_any_type = feeds.iter_mut().map(|feed| &mut **feed as &mut dyn Any);
        if let Some(feed) = of_any_type.find_map(<dyn Any>::downcast_mut::<MessageSignal<M>>) {
            // What has been written so far is for the older listeners alone.
            feed.feed(world);
            return feed.signal.listen();
        }
        let (cursor, signal) =
            (world.resource::<Messages<M>>().get_cursor_current(), Signal::new());
        let listener = signal.listen();
        feeds.push(Box::new(MessageSignal { cursor, signal }));
        listener
    }

    pub(crate) fn feed_messages(&self, world: &World) {
        self.messages.borrow_mut().retain_mut(|feed| feed.feed(world));
    }

    /// `None` if events of this type have no observer yet.
    pub(crate) fn listen_to<E: Clone + 'static>(&self, entity: Entity) -> Option<Listener<E>> {
        self.with_signals(|signals| signals.entry(entity).or_default().listen())
    }

    pub(crate) fn add_observer<E: Clone + 'static>(&self, observer: Entity) {
        let signals = EventSignals::<E>(EntityHashMap::default());
        self.events.borrow_mut().push((observer, Box::new(signals)));
    }

    pub(crate) fn pass_on<E: EntityEvent + Clone>(&self, event: &E) {
        self.with_signals(|signals| signals.get(&event.event_target()).map(|it| emit(it, event)));
    }

    /// Ends the listeners of an entity.
    pub(crate) fn forget(&self, entity: Entity) {
        self.events.borrow_mut().iter_mut().for_each(|(_, feed)| feed.forget(entity));
    }

    /// Removes what fed the entity listeners that have been dropped.
    pub(crate) fn prune(&self, world: &mut World) {
        self.events.borrow_mut().retain_mut(|(observer, feed)| {
            let is_used = feed.prune();
            if !is_used {
                world.commands().entity(*observer).try_despawn();
            }
            is_used
        });
    }

    fn with_signals<E: 'static, R>(
        &self,
        action: impl FnOnce(&mut EntityHashMap<Signal<E>>) -> R,
    ) -> Option<R> {
        let mut feeds = self.events.borrow_mut();
        let mut of_any_type = feeds.iter_mut().map(|(_, feed)| &mut **feed as &mut dyn Any);
        Some(action(&mut of_any_type.find_map(<dyn Any>::downcast_mut::<EventSignals<E>>)?.0))
    }
}

fn emit<T: Clone + 'static>(signal: &Signal<T>, value: &T) {
    signal.emit(value.clone()).expect("only a connection can be refused, and these have none");
}

impl<M: Message + Clone> MessageFeed for MessageSignal<M> {
    fn feed(&mut self, world: &World) -> bool {
        if let Some(messages) = world.get_resource() {
            self.cursor.read(messages).for_each(|message| emit(&self.signal, message));
        }
        self.signal.has_listeners()
    }
}

impl<E: Clone + 'static> EventFeed for EventSignals<E> {
    fn forget(&mut self, entity: Entity) {
        self.0.remove(&entity);
    }

    fn prune(&mut self) -> bool {
        self.0.retain(|_, signal| signal.has_listeners());
        !self.0.is_empty()
    }
}
