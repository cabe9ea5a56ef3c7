//! How a request reaches the world: later through `Commands`, or at once.

use bevy_ecs::prelude::*;

pub(crate) enum Destination<'a> {
    Commands(Commands<'a, 'a>),
    World(&'a mut dyn LendWorld),
}

/// As a trait object, this hides the lifetime of an [`EntityWorldMut`] from the public types.
pub(crate) trait LendWorld: Send + Sync {
    fn lend(&mut self, borrower: &mut dyn FnMut(&mut World));
}

impl LendWorld for World {
    fn lend(&mut self, borrower: &mut dyn FnMut(&mut World)) {
        borrower(self);
    }
}

impl LendWorld for EntityWorldMut<'_> {
    fn lend(&mut self, borrower: &mut dyn FnMut(&mut World)) {
        self.world_scope(borrower);
    }
}

impl Destination<'_> {
    #[inline]
    pub(crate) fn send(&mut self, request: impl FnOnce(&mut World) + Send + 'static) {
        match self {
            Self::Commands(commands) => commands.queue(request),
            Self::World(lender) => apply_now(*lender, request),
        }
    }
}

/// As a command, the request keeps its place behind those that the world has queued.
fn apply_now(lender: &mut dyn LendWorld, request: impl FnOnce(&mut World) + Send + 'static) {
    let mut request = Some(request);
    lender.lend(&mut |world| {
        world.commands().queue(request.take().expect("the world is lent once"));
        world.flush();
    });
}
