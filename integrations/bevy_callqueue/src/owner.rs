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
        let Self::Entity(entity) = self else { return "world".into() };
        let name = world.get::<Name>(entity).map(Name::as_str);
        let mut label = String::with_capacity(name.map_or(0, str::len) + 22);
        if let Some(name) = name {
            label.extend([name, " "]);
        }
        // Every entity with work gets a label, and `format!` took a tenth of a short life.
        push_number(&mut label, entity.index_u32());
        label.push('v');
        push_number(&mut label, entity.generation().to_bits());
        label
    }
}

fn push_number(text: &mut String, number: u32) {
    if number >= 10 {
        push_number(text, number / 10);
    }
    text.push(char::from(b'0' + (number % 10) as u8));
}
