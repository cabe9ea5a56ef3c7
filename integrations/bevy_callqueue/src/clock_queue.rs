//! One clock's queue, and how it is flushed before and after a runaway.

use std::cell::{Cell, RefCell, RefMut};
use std::time::Duration;

use bevy_ecs::prelude::*;
use callqueue::{CallQueue, Config, Deferrer, Key, Profile, Task};

use crate::errors;

/// What follow-up work may take of each frame while a runaway lasts.
const RATION: Duration = Duration::from_millis(20);

pub(crate) struct ClockQueue {
    /// Borrowed for the length of a flush.
    queue: RefCell<CallQueue<World>>,
    /// Makes scopes and runs clean-ups, also during a flush.
    pub(crate) root: Deferrer<World>,
    /// The queue cannot be told during its flush, so it is told again afterwards.
    profiling: Cell<bool>,
    /// What the last `advance` was given.
    delta: Cell<Duration>,
    /// Set from a runaway until a flush ends by itself.
    is_running_away: Cell<bool>,
    /// A slow frame is followed by more fixed steps. If each of them had a ration of its own, the
    /// frames would grow to sixteen rations.
    has_ration: Cell<bool>,
}

impl ClockQueue {
    pub(crate) fn new(config: &Config) -> Self {
        let mut queue = CallQueue::with_config(config.clone());
        // A command may cancel work, and so run clean-ups, which queue commands of their own.
        queue.after_each_fn(World::flush);
        queue.inspect_errors(errors::keep_bevy_error);
        queue.on_failure(errors::report_failure);
        Self {
            root: queue.deferrer(),
            queue: RefCell::new(queue),
            profiling: Cell::new(false),
            delta: Cell::new(Duration::ZERO),
            is_running_away: Cell::new(false),
            has_ration: Cell::new(true),
        }
    }

    pub(crate) fn renew_ration(&self) {
        self.has_ration.set(true);
    }

    pub(crate) fn advance(&self, delta: Duration, paused: bool) {
        let mut queue = self.borrow();
        if paused != queue.is_paused() {
            queue.set_paused(paused);
        }
        queue.advance(delta);
        self.delta.set(delta);
    }

    /// During its own flush, this is left to the next `advance`.
    pub(crate) fn unpause(&self) {
        if let Ok(queue) = self.queue.try_borrow() {
            queue.set_paused(false);
        }
    }

    #[inline]
    pub(crate) fn start<T>(&self, world: &mut World, task: &Task<T>) {
        // In the flush of a runaway, a start is follow-up work, and has to wait for the ration.
        if !self.is_running_away.get() || self.queue.try_borrow().is_ok() {
            self.root.start_now(world, task);
            // It may have panicked, or cancelled itself.
            self.root.run_cleanups(world);
        }
    }

    pub(crate) fn flush(&self, world: &mut World, phase: Option<Key>) {
        let mut queue = self.borrow();
        self.run(&mut queue, world, phase);
        queue.set_profiling(self.profiling.get());
    }

    fn run(&self, queue: &mut CallQueue<World>, world: &mut World, phase: Option<Key>) {
        let delta = self.delta.get();
        if self.is_running_away.get() {
            let mut goes_on = match phase {
                Some(phase) => queue.flush_phase_once(world, phase, delta).remaining,
                None => queue.flush_once(world).remaining,
            };
            if goes_on && self.has_ration.replace(false) {
                goes_on = !queue.flush_for(world, RATION).is_ok_and(|flushed| !flushed.remaining);
            }
            self.is_running_away.set(goes_on);
            return;
        }
        let flushed = match phase {
            Some(phase) => queue.flush_phase(world, phase, delta),
            None => queue.flush(world),
        };
        if let Err(runaway) = flushed {
            self.is_running_away.set(true);
            self.has_ration.set(false);
            errors::report_runaway(world, runaway);
        }
    }

    /// Zero during its own flush.
    pub(crate) fn next_deadline(&self) -> Option<Duration> {
        self.queue.try_borrow().map_or(Some(Duration::ZERO), |queue| queue.next_deadline())
    }

    pub(crate) fn set_profiling(&self, profiling: bool) {
        self.profiling.set(profiling);
        if let Ok(mut queue) = self.queue.try_borrow_mut() {
            queue.set_profiling(profiling);
        }
    }

    /// `None` during its own flush.
    pub(crate) fn take_profile(&self) -> Option<Profile> {
        let mut profile = self.queue.try_borrow_mut().ok()?.take_profile();
        profile.rows.iter_mut().for_each(|row| errors::unwrap_name(&mut row.name));
        Some(profile)
    }

    fn borrow(&self) -> RefMut<'_, CallQueue<World>> {
        let queue = self.queue.try_borrow_mut();
        queue.expect("work cannot advance or flush its own clock")
    }
}
