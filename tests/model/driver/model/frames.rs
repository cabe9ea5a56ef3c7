//! What waits for the next frame, and the order in which `advance` lines it up.

use super::line::Cause;
use super::{Model, ScopeId, WorkId};

/// A next-frame call, or the future that a coroutine has polled.
#[derive(Clone, Copy, Debug)]
pub struct FrameWait {
    pub id: WorkId,
    /// The scope whose frame it is. For a coroutine, that need not be its own.
    scope: ScopeId,
    /// A next-frame call that was queued during a pause which has not ended.
    is_held: bool,
}

impl Model {
    pub fn awaits_frame(&self, id: WorkId) -> bool {
        self.frame_waits.iter().any(|wait| wait.id == id)
    }

    pub fn await_frame(&mut self, id: WorkId, scope: ScopeId) {
        let work = &self.works[id];
        let is_held = !work.is_coroutine && self.scopes.is_paused(scope);
        if !work.doomed && !self.awaits_frame(id) {
            self.frame_waits.push(FrameWait { id, scope, is_held });
        }
    }

    /// Next-frame calls count as pushed when their pause ends.
    pub(super) fn release_next_frame_calls(&mut self) {
        let Self { scopes, frame_waits: waits, .. } = self;
        waits.sort_by_key(|wait| wait.is_held && !scopes.is_paused(wait.scope));
        waits.iter_mut().for_each(|wait| wait.is_held &= scopes.is_paused(wait.scope));
    }

    fn ends_with_frame(&self, wait: &FrameWait) -> bool {
        !(wait.is_held || self.works[wait.id].is_coroutine && self.scopes.is_paused(wait.scope))
    }

    pub(super) fn wants_frame(&self) -> bool {
        self.frame_waits.iter().any(|wait| self.ends_with_frame(wait))
    }

    pub(super) fn begin_frame(&mut self) {
        self.advances += 1;
        let (mut due, rest): (Vec<FrameWait>, _) =
            self.frame_waits.iter().partition(|wait| self.ends_with_frame(wait));
        self.frame_waits = rest;
        due.sort_by_key(|wait| self.works[wait.id].is_coroutine);
        for FrameWait { id, .. } in due {
            let resume = Cause::Frame { advance: self.advances };
            self.line_up(id, if self.works[id].is_coroutine { resume } else { Cause::Push });
        }
    }
}
