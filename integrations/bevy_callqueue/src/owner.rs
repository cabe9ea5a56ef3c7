//! Whom work belongs to.

use bevy_ecs::prelude::*;

#[derive(Clone, Copy, Debug)]
pub(crate) enum Owner {
    World,
    Entity(Entity),
}

impl Owner {
    /// How errors and reports name it: `world`, `12v0`, or with a [`Name`], `goblin 12v0`.
    pub(crate) fn label(self, world: &World) -> String {
        match self {
            Self::World => "world".into(),
            Self::Entity(entity) => match world.get::<Name>(entity) {
                Some(name) => format!("{name} {entity}"),
                None => entity.to_string(),
            },
        }
    }
}
