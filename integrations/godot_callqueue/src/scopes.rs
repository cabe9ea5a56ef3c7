//! The two scopes of one owner of work: a node, or the game as a whole.

use std::cell::OnceCell;

use callqueue::{Deferrer, Scope};

pub(crate) struct Scopes {
    pub(crate) scaled: Scope,
    /// A child of `scaled`, so that it is cleared and closed with that. Few owners need one.
    unscaled: OnceCell<Scope>,
}

impl Scopes {
    pub(crate) fn new(scaled: Scope) -> Self {
        Self { scaled, unscaled: OnceCell::new() }
    }

    pub(crate) fn unscaled(&self) -> Deferrer {
        let make = || {
            let scope = self.scaled.scope(self.scaled.name().clone());
            scope.set_paused(self.scaled.is_paused());
            scope.set_inherits_time(false);
            scope
        };
        self.unscaled.get_or_init(make).deferrer()
    }

    pub(crate) fn set_paused(&self, is_paused: bool) {
        self.scaled.set_paused(is_paused);
        if let Some(unscaled) = self.unscaled.get() {
            unscaled.set_paused(is_paused);
        }
    }
}
