//! Observes Bevy's events for their listeners.

use std::any::Any;
use std::cell::RefCell;

use bevy_ecs::entity::EntityHashMap;
use bevy_ecs::prelude::*;
use bevy_ecs::world::DeferredWorld;
use callqueue::Listener;

use super::listeners::{Listeners, Origin};
use crate::observers;
use crate::queues::CallQueues;

/// Each feed has an observer, whose key is the feed's type.
#[derive(Default)]
pub(crate) struct EventFeeds(RefCell<Vec<Box<dyn AnyFeed>>>);

trait AnyFeed: Any {
    fn forget(&mut self, _entity: Entity) {}
    /// Forgets the listeners that have been dropped. False if none is left.
    fn prune(&mut self) -> bool;
}

trait Feed: AnyFeed {
    type Event: Event;
    fn empty() -> Self;
    fn pass_on(&mut self, world: &World, event: &Self::Event);
}

/// Those who hear each event of a type.
struct Anywhere<E>(Listeners<E>);

/// Those who hear the events of one entity. They share a global observer, since one on the entity
/// itself would be lost to Bevy's `clear` and `retain`.
struct ByTarget<E>(EntityHashMap<Listeners<E>>);

pub(crate) fn listen_for<E: Event + Clone>(world: &mut World, origin: Origin) -> Listener<E> {
    open(world, |feed: &mut Anywhere<E>| feed.0.add(origin))
}

pub(crate) fn listen_to<E: EntityEvent + Clone>(
    world: &mut World,
    entity: Entity,
    origin: Origin,
) -> Listener<E> {
    open(world, |feed: &mut ByTarget<E>| feed.0.entry(entity).or_default().add(origin))
}

/// Runs `listen` on the feed of that type, which is made if there is none.
fn open<F: Feed, R>(world: &mut World, listen: impl Fn(&mut F) -> R) -> R {
    let feeds = EventFeeds::of(world);
    if let Some(listener) = feeds.with_feed(&listen) {
        return listener;
    }
    let mut feed = F::empty();
    let listener = listen(&mut feed);
    feeds.0.borrow_mut().push(Box::new(feed));
    observers::keep::<F>(world, || {
        Observer::new(|on: On<F::Event>, world: DeferredWorld| {
            EventFeeds::of(&world).with_feed(|feed: &mut F| feed.pass_on(&world, on.event()));
        })
    });
    listener
}

impl EventFeeds {
    pub(super) fn forget(&self, entity: Entity) {
        self.0.borrow_mut().iter_mut().for_each(|feed| feed.forget(entity));
    }

    /// Removes the feeds that nothing listens to, with their observers.
    pub(crate) fn prune(&self, world: &mut World) {
        self.0.borrow_mut().retain_mut(|feed| {
            let is_heard = feed.prune();
            if !is_heard {
                observers::dismiss(world, (&**feed as &dyn Any).type_id());
            }
            is_heard
        });
    }

    fn of(world: &World) -> &Self {
        &CallQueues::of(world).shared.feeds.events
    }

    fn with_feed<F: Feed, R>(&self, action: impl FnOnce(&mut F) -> R) -> Option<R> {
        let mut feeds = self.0.borrow_mut();
        let mut of_any_type = feeds.iter_mut().map(|feed| &mut **feed as &mut dyn Any);
        of_any_type.find_map(<dyn Any>::downcast_mut).map(action)
    }
}

impl<E: Event + Clone> AnyFeed for Anywhere<E> {
    fn prune(&mut self) -> bool {
        self.0.prune()
    }
}

impl<E: Event + Clone> Feed for Anywhere<E> {
    type Event = E;

    fn empty() -> Self {
        Self(Listeners::default())
    }

    fn pass_on(&mut self, world: &World, event: &E) {
        self.0.emit(world, event);
    }
}

impl<E: EntityEvent + Clone> AnyFeed for ByTarget<E> {
    fn forget(&mut self, entity: Entity) {
        self.0.remove(&entity);
    }

    fn prune(&mut self) -> bool {
        self.0.retain(|_, listeners| listeners.prune());
        !self.0.is_empty()
    }
}

impl<E: EntityEvent + Clone> Feed for ByTarget<E> {
    type Event = E;

    fn empty() -> Self {
        Self(EntityHashMap::default())
    }

    fn pass_on(&mut self, world: &World, event: &E) {
        if let Some(listeners) = self.0.get_mut(&event.event_target()) {
            listeners.emit(world, event);
        }
    }
}
