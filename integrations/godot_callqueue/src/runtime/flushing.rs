//! Decides when the queue is flushed, and brings it up to date with Godot first.

use std::sync::atomic::Ordering::Relaxed;

use godot::obj::InstanceId;

use super::{NODE_WAS_FREED_ELSEWHERE, Runtime, WAKE_WAS_MISSED};
use crate::frame::{Move, Point};
use crate::steps::Step;
use crate::{LATE, PHYSICS};

impl Runtime {
    pub(super) fn request_flush(&self) {
        // What a flush leaves must wait for the next point, or an endless chain would freeze Godot.
        if !self.flusher.is_flushing() && !self.marker.note_work() {
            // Without a tree no point will come, so later work must ask again.
            self.flusher.rearm();
        }
    }

    pub(super) fn make_up_for_missed_wake(&self) {
        if WAKE_WAS_MISSED.load(Relaxed) && !self.flusher.is_flushing() {
            WAKE_WAS_MISSED.store(false, Relaxed);
            self.request_flush();
        }
    }

    pub(super) fn follow_move(&self, node: InstanceId, kind: Move) {
        match kind {
            Move::IsLeaving => self.owners.note_removed(node),
            Move::Entered => {
                if self.owners.note_added(node, self.flusher.is_flushing()) {
                    self.request_flush();
                }
            }
        }
    }

    /// Only a phase's waiters run here, as only scripts that await do. Godot may still hold deferred calls
    /// that our other work relies on, so that waits for the marker.
    pub(super) fn reach(&self, point: Point) {
        let step = self.frame.reach(point);
        // Work made Godot run a frame of its own, as the editor's progress dialog does.
        if self.flusher.is_flushing() {
            return;
        }
        self.follow_scale(step);
        match point {
            Point::Physics => {
                self.update_owners_once_a_frame();
                self.flusher.resume_phase(PHYSICS, step.unscaled);
            }
            Point::Process => {
                self.update_owners_once_a_frame();
                self.has_asked_nodes_this_frame.set(false);
                self.flusher.advance(step.unscaled);
                self.listeners.sweep();
            }
            Point::Late => {
                // What a `_process` pushed unheard must come before `LATE`, and before `queue_free`.
                if WAKE_WAS_MISSED.load(Relaxed) && !self.marker.is_on_its_way() {
                    self.flush();
                }
                self.update_owners(false);
                self.flusher.resume_phase(LATE, step.unscaled);
            }
        }
        WAKE_WAS_MISSED.store(false, Relaxed);
        self.flusher.rearm();
        self.marker.follow_point();
    }

    pub(super) fn meet_marker(&self) {
        self.make_up_for_missed_wake();
        match (self.marker.goes_back(), self.flusher.is_flushing()) {
            (_, true) => {}
            (true, false) => self.flusher.rearm(),
            (false, false) => self.flush(),
        }
    }

    fn follow_scale(&self, step: Step) {
        if self.all.time_scale() != step.scale {
            self.all.set_time_scale(step.scale).expect("a step's scale is valid");
        }
    }

    /// A frame begins with its first physics step, if it has one.
    fn update_owners_once_a_frame(&self) {
        self.update_owners(!self.has_asked_nodes_this_frame.replace(true));
    }

    fn update_owners(&self, ask_all: bool) {
        let ask_all = NODE_WAS_FREED_ELSEWHERE.swap(false, Relaxed) || ask_all;
        self.flusher.while_about_to_flush(|| {
            let tree_is_paused = self.frame.tree().is_some_and(|tree| tree.is_paused());
            self.owners.follow_pauses(tree_is_paused, ask_all);
        });
    }

    fn flush(&self) {
        self.update_owners(false);
        WAKE_WAS_MISSED.store(false, Relaxed);
        if self.flusher.flush() {
            self.flusher.rearm();
        }
        self.owners.forget_closed();
        self.awaited.emit_ended();
    }
}
