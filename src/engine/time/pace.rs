//! Pauses, scales and moves scopes. None of that needs memory, or runs user code before its end.

use crate::engine::state::Engine;
use crate::raw::Shared;
use crate::scopes::{Pace, ScopeState};
use crate::time::WaitState;
use crate::values::{InvalidTimeScale, MoveError};

impl<C: ?Sized> Engine<C> {
    pub(crate) fn set_paused(&self, top: &Shared<ScopeState>, is_paused: bool) {
        if self.set_pace(top, Pace { is_paused, ..top.pace.get() }) && !is_paused {
            self.note_local_work();
        }
    }

    pub(crate) fn set_time_scale(
        &self,
        top: &Shared<ScopeState>,
        scale: f64,
    ) -> Result<(), InvalidTimeScale> {
        if !(scale.is_finite() && scale >= 0.0) {
            return Err(InvalidTimeScale { scale });
        }
        // `abs` turns a negative zero into a plain one.
        if self.set_pace(top, Pace { scale: scale.abs(), ..top.pace.get() }) {
            self.note_local_work();
        }
        Ok(())
    }

    pub(crate) fn set_inherits_time(&self, top: &Shared<ScopeState>, inherits: bool) {
        if self.set_pace(top, Pace { inherits, ..top.pace.get() }) {
            self.note_local_work();
        }
    }

    /// Both scopes are this queue's.
    pub(crate) fn set_parent(
        &self,
        top: &Shared<ScopeState>,
        parent: &ScopeState,
    ) -> Result<(), MoveError> {
        self.update_time();
        let old_parent = self.scopes.set_parent(top, parent)?;
        self.coroutines.note_move(top.owner, old_parent, &self.scopes);
        if parent.is_sealed() && !top.is_sealed() {
            self.seal(top);
        }
        if self.spread_pace(top) && !top.time.is_paused() {
            self.note_local_work();
        }
        Ok(())
    }

    /// Says whether that changed a setting.
    fn set_pace(&self, top: &Shared<ScopeState>, pace: Pace) -> bool {
        self.update_time();
        let is_new = !top.is_closed() && top.pace.replace(pace) != pace;
        if is_new {
            self.spread_pace(top);
        }
        is_new
    }

    /// Applies `top`'s settings and its parent's pace, and says whether its own pace has changed.
    /// It visits only the scopes that change with it, so pausing each level of a tree is linear.
    fn spread_pace(&self, top: &Shared<ScopeState>) -> bool {
        self.collect();
        let (was_paused, old_scale) = (top.time.is_paused(), top.total_scale());
        self.scopes.update_pace(top);
        let (is_paused, is_rescaled) = (top.time.is_paused(), top.total_scale() != old_scale);
        if is_paused == was_paused && !is_rescaled {
            return false;
        }
        let follows_pause = |it: &ScopeState| it.pace.get().inherits && !it.pace.get().is_paused;
        let changes = |it: &ScopeState| follows_pause(it) || is_rescaled && it.pace.get().inherits;
        for scope in self.scopes.walk(top, changes).skip(1) {
            self.scopes.update_pace(&scope);
        }
        let followers = || self.scopes.walk(top, follows_pause);
        let coroutines = || followers().flat_map(|scope| scope.coroutines.iter());
        if is_paused && !was_paused {
            self.ready.hold(coroutines());
            let timers = followers().flat_map(|scope| scope.time.timers.iter());
            for timer in timers.filter(|it| it.state.get() == WaitState::Ready) {
                self.ready.remove(timer.ticket.get());
                timer.state.set(WaitState::Held);
            }
        } else if was_paused && !is_paused {
            self.ready.release(coroutines, self.next_position());
            let slots = followers().flat_map(|scope| scope.slots.iter());
            self.slots.release(slots, self.lane.next_frame_end());
        }
        true
    }
}
