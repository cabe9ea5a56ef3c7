use std::fmt;
use std::ops::Deref;

use crate::engine::Cancel;
use crate::{Cancelled, Deferrer, Key};

/// Owns work: dropping it cancels all that was queued through it or its descendants.
///
/// It derefs to a [`Deferrer`]. Keep one in each entity or script whose work must not outlive it.
/// Before unloading that work's code, call [`close`](Self::close), which says whether that is safe.
///
/// ```
/// let mut queue = callqueue::CallQueue::<u32>::new();
/// let enemy = queue.scope("enemy");
/// enemy.push(|hp| *hp -= 10)?;
/// drop(enemy);
///
/// let mut hp = 100;
/// queue.flush(&mut hp)?;
/// assert_eq!(hp, 100);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[must_use = "dropping a scope cancels its work"]
pub struct Scope<C: ?Sized + 'static = ()> {
    deferrer: Deferrer<C>,
}

impl<C: ?Sized> Scope<C> {
    pub(crate) fn new(deferrer: Deferrer<C>) -> Self {
        Self { deferrer }
    }

    /// The name it was made with.
    pub fn name(&self) -> &Key {
        &self.state().name
    }

    /// Cancels its work and that of its descendants, and refuses more. Closing again does no harm.
    ///
    /// The work has been dropped when this returns, including what other threads pushed. Unless
    /// [`still_running`](Cancelled::still_running) is set, the queue then holds no pointer into the
    /// code that queued it, so that code may be unloaded.
    pub fn close(&self) -> Cancelled {
        self.engine.cancel_scope(self.state(), Cancel::Close)
    }

    /// Cancels the same work as [`close`](Self::close), but all scopes stay open, and their handles
    /// still work.
    pub fn clear(&self) -> Cancelled {
        self.engine.cancel_scope(self.state(), Cancel::Clear)
    }
}

impl<C: ?Sized> Deref for Scope<C> {
    type Target = Deferrer<C>;

    #[inline]
    fn deref(&self) -> &Deferrer<C> {
        &self.deferrer
    }
}

impl<C: ?Sized> Drop for Scope<C> {
    fn drop(&mut self) {
        self.engine.cancel_scope(self.state(), Cancel::Drop);
    }
}

impl<C: ?Sized> fmt::Debug for Scope<C> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Scope")
            .field("name", self.name())
            .field("is_closed", &self.is_closed())
            .finish_non_exhaustive()
    }
}
