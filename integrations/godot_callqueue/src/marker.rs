//! Finds a place for our flush among Godot's deferred calls.
//!
//! A call of ours may rely on any deferred call that Godot was given before it, such as an `add_child`.
//! So the marker that asks for a flush goes to the back of Godot's queue again, for as long as work has
//! come since it last joined.

use std::cell::Cell;

use godot::classes::Engine;
use godot::prelude::*;

use crate::relay::Relay;

/// A chain that alternates between our calls and Godot's deferred ones is a new flush each time, which
/// the runaway guard cannot see. Past this many in a frame, work waits for the frame's next point.
const FLUSHES_PER_FRAME: u32 = 1000;

/// Work that never stops coming, as from a busy thread, must not put its own flush off for ever.
const LAPS_PER_FLUSH: u32 = 100;

pub(crate) struct Marker {
    relay: Relay,
    trigger: Callable,
    /// How often it has gone to the back, or `None` if it is not in Godot's queue.
    laps: Cell<Option<u32>>,
    /// Work may have come since it last joined Godot's queue.
    is_outdated: Cell<bool>,
    /// A frame's number, and the flushes that work has asked for in it.
    flushes: Cell<(u64, u32)>,
}

impl Marker {
    /// `on_arrival` must call `goes_back`.
    pub(crate) fn new(on_arrival: fn()) -> Self {
        let relay = Relay::new();
        let trigger = relay.trigger("flush", on_arrival);
        let (laps, is_outdated, flushes) = Default::default();
        Self { relay, trigger, laps, is_outdated, flushes }
    }

    pub(crate) fn is_on_its_way(&self) -> bool {
        self.laps.get().is_some()
    }

    /// Work has come, and more may follow unheard. Gives `false` if the frame has no flush left for it.
    pub(crate) fn note_work(&self) -> bool {
        if !self.is_on_its_way() {
            if !self.count_flush() {
                return false;
            }
            self.join(0);
        }
        self.is_outdated.set(true);
        true
    }

    /// Asks for the flush that follows a point of the frame. The caller must hear of any further work.
    pub(crate) fn follow_point(&self) {
        if self.is_on_its_way() { self.is_outdated.set(true) } else { self.join(0) }
    }

    /// Gives `false` if it is time to flush. Otherwise the caller must hear of any further work.
    pub(crate) fn goes_back(&self) -> bool {
        let laps = self.laps.take().unwrap_or_default();
        let goes_back = self.is_outdated.get() && laps < LAPS_PER_FLUSH;
        if goes_back {
            self.join(laps + 1);
        }
        goes_back
    }

    pub(crate) fn disconnect(&self) {
        self.relay.cut();
    }

    fn join(&self, laps: u32) {
        self.laps.set(Some(laps));
        self.is_outdated.set(false);
        self.trigger.call_deferred(&[]);
    }

    /// Godot counts frames also for a main loop that is no `SceneTree`, and so has no signal for them.
    fn count_flush(&self) -> bool {
        let (frame, (counted_in, count)) =
            (Engine::singleton().get_process_frames(), self.flushes.get());
        let count = if frame == counted_in { count.saturating_add(1) } else { 1 };
        self.flushes.set((frame, count));
        count <= FLUSHES_PER_FRAME
    }
}
