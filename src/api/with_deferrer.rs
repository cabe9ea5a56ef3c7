//! `Sender::push_with_deferrer`. It lies apart because a `Deferrer` makes `Sender`s, and the two
//! would otherwise import each other.

use std::any::type_name;

use super::deferrer::Deferrer;
use super::sender::Sender;
use crate::engine::EngineLink;
use crate::raw::{Call, Origin, Owner};
use crate::values::PushError;

/// # Timers and coroutines
impl<C: ?Sized> Sender<C> {
    /// Like [`push`](Self::push), but `call` also gets the [`Deferrer`] of this sender's scope. That
    /// lets a worker start a timer or a coroutine.
    ///
    /// ```
    /// use std::time::Duration;
    ///
    /// let mut queue = callqueue::CallQueue::<u32>::new();
    /// let (sender, second) = (queue.sender(), Duration::from_secs(1));
    /// let worker = std::thread::spawn(move || {
    ///     sender.push_with_deferrer(move |_, defer| {
    ///         defer.push_after(second, |hp| *hp += 10).unwrap();
    ///     })
    /// });
    /// worker.join().unwrap()?;
    ///
    /// let mut hp = 0;
    /// queue.flush(&mut hp)?;
    /// queue.advance(second);
    /// queue.flush(&mut hp)?;
    /// assert_eq!(hp, 10);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    /// As for `push`.
    #[doc(alias = "spawn", alias = "push_after")]
    #[cfg_attr(feature = "track-location", track_caller)]
    pub fn push_with_deferrer(
        &self,
        call: impl FnOnce(&mut C, &Deferrer<C>) + Send + 'static,
    ) -> Result<(), PushError> {
        let (engine, owner) = self.home();
        self.send(WithDeferrer { call, engine, owner }, Origin::caller())
    }
}

/// A call that finds its scope when it runs.
struct WithDeferrer<C: ?Sized + 'static, F> {
    call: F,
    engine: EngineLink<C>,
    owner: Option<Owner>,
}

impl<C: ?Sized, F: FnOnce(&mut C, &Deferrer<C>) + 'static> Call<C> for WithDeferrer<C, F> {
    type Leftover = ();

    fn call(self, context: &mut C) {
        let engine = self.engine.get().and_then(|engine| engine.upgrade());
        let engine = engine.expect("a call runs on the flushing thread of a live queue");
        // Closing a scope drops its calls, so the owner still stands for the sender's scope.
        let scope = self.owner.map(|owner| engine.scope_of(owner));
        (self.call)(context, &Deferrer { engine, scope });
    }

    fn name() -> &'static str {
        type_name::<F>()
    }
}
