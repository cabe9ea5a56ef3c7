use bevy_ecs::error::CommandOutput;
use bevy_ecs::prelude::*;

/// What a coroutine that is started through [`calls`](crate::CallsExt::calls) may return: `()`, a
/// `Result` as a command may, or an `Option`.
///
/// An `Err` goes to the error handler. `None` is no error, so `?` can end a coroutine quietly once
/// a listener has ended or an entity is gone.
///
/// ```
#[doc = include_str!("doctest_app.md")]
/// let chest = app.world_mut().spawn(Health(3)).id();
/// for _thief in 0..2 {
///     app.world_mut().calls().spawn("loot", async move |co| {
///         co.sleep(SECOND).await;
///         let Health(gold) = co.with(|world| world.entity_mut(chest).take())?;
///         co.with(|world| world.resource_mut::<Score>().0 += gold);
///         Some(())
///     });
/// }
///
/// run_seconds(&mut app, 1);
/// assert_eq!(app.world().resource::<Score>().0, 3);
/// ```
///
/// `Marker` only keeps the two implementations apart, and is always inferred.
#[diagnostic::on_unimplemented(
    message = "a coroutine that is started through `calls()` cannot return `{Self}`",
    note = "return `()`, an `Option`, or a `Result` whose error converts into `BevyError`"
)]
pub trait CoroutineOutput<Marker> {
    /// The error to report, if this is one.
    fn into_error(self) -> Option<BevyError>;
}

#[diagnostic::do_not_recommend]
impl<T: CommandOutput> CoroutineOutput<()> for T {
    fn into_error(self) -> Option<BevyError> {
        self.to_err()
    }
}

impl<T> CoroutineOutput<Option<()>> for Option<T> {
    fn into_error(self) -> Option<BevyError> {
        None
    }
}
