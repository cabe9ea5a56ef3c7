use std::ops::{Index, IndexMut};

/// The time that work waits on. Each clock has a queue of its own.
///
/// Choose one with [`calls_on`](crate::CallsExt::calls_on). Inside a coroutine, `co.now()` and
/// `co.delta()` read its own clock, with its entity's pause and speed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Clock {
    /// Game time, from [`Time<Virtual>`](bevy_time::Virtual), with its speed and its pause.
    ///
    /// A pause counts from the next frame. Timers and new next-frame calls then wait, and no
    /// coroutine starts or resumes. Plain and keyed calls still run, and so do the next-frame calls
    /// that were already queued. After `unpause`, a new coroutine starts at once.
    #[default]
    Virtual,
    /// [`Time<Real>`](bevy_time::Real), which goes on while the game is paused. Use it for menus,
    /// and for work that is to end a pause.
    Real,
    /// [`Time<Fixed>`](bevy_time::Fixed). Each fixed step counts as a frame, and the work runs in
    /// [`FixedFlushCalls`](crate::FixedFlushCalls). A paused game takes no steps, so nothing runs.
    ///
    /// A coroutine starts with its command on this clock too, which may be between two steps. Begin
    /// with `co.yield_now().await` if its first lines must run inside a step.
    Fixed,
}

/// One value for each clock.
#[derive(Default)]
pub(crate) struct PerClock<T>([T; 3]);

impl<T> PerClock<T> {
    const CLOCKS: [Clock; 3] = [Clock::Virtual, Clock::Real, Clock::Fixed];

    pub(crate) fn from_fn(make: impl FnMut(Clock) -> T) -> Self {
        Self(Self::CLOCKS.map(make))
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (Clock, &T)> {
        Self::CLOCKS.into_iter().zip(&self.0)
    }
}

impl<T> Index<Clock> for PerClock<T> {
    type Output = T;

    fn index(&self, clock: Clock) -> &T {
        &self.0[clock as usize]
    }
}

impl<T> IndexMut<Clock> for PerClock<T> {
    fn index_mut(&mut self, clock: Clock) -> &mut T {
        &mut self.0[clock as usize]
    }
}
