//! Tells those who wait for an entity's despawn.

use std::cell::RefCell;
use std::convert::Infallible;
use std::future::poll_fn;

use bevy_ecs::prelude::*;
use bevy_platform::collections::HashMap;
use callqueue::Signal;

/// These signals never emit. Dropping one ends its listeners.
#[derive(Default)]
pub(crate) struct Despawns(RefCell<HashMap<Entity, Signal<Infallible>>>);

impl Despawns {
    pub(crate) fn wait_for(&self, entity: Entity) -> impl Future<Output = ()> + Unpin + use<> {
        let mut listener = self.0.borrow_mut().entry(entity).or_default().listen();
        poll_fn(move |context| listener.poll_next(context).map(drop))
    }

    pub(super) fn announce(&self, entity: Entity) {
        let mut signals = self.0.borrow_mut();
        // Most games have none, and each despawn of an entity with work comes here.
        if !signals.is_empty() {
            signals.remove(&entity);
        }
    }
}
