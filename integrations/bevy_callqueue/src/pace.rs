//! The pause and speed that an entity passes on to its children.

use callqueue::Scope;

#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Pace {
    pub(crate) paused: bool,
    /// Finite, and not negative.
    pub(crate) speed: f64,
}

impl Default for Pace {
    fn default() -> Self {
        Self { paused: false, speed: 1.0 }
    }
}

impl Pace {
    pub(crate) fn under(self, parent: Self) -> Self {
        let speed = (self.speed * parent.speed).min(f64::MAX);
        Self { paused: self.paused || parent.paused, speed }
    }

    /// `Disabled` is no part of a pace, as Bevy does not pass it on.
    pub(crate) fn apply<C>(self, scope: &Scope<C>, is_disabled: bool) {
        scope.set_paused(self.paused || is_disabled);
        scope.set_time_scale(self.speed).expect("the speed is finite and not negative");
    }
}
