//! An entry of the ready queue.

use super::identity::Identity;
use crate::collections::Ticketed;
use crate::coroutines::{Coroutine, Timer};
use crate::raw::{CallInfo, Shared};
use crate::slots::Slot;

/// A piece of work outside the pages.
#[derive(Clone)]
pub(crate) enum Work {
    Coroutine(Shared<Coroutine>),
    Slot(Shared<Slot>),
    Timer(Shared<Timer>),
}

/// The low 48 bits of a position in the lane, which lets a turn fit two words. The lane is never
/// that many bytes from a turn that is still waiting.
#[derive(Clone, Copy)]
#[repr(C, packed(2))]
pub(crate) struct ShortPosition {
    high: u16,
    low: u32,
}

impl ShortPosition {
    #[inline(always)]
    fn new(position: u64) -> Self {
        Self { high: (position >> 32) as u16, low: position as u32 }
    }
}

/// Work that is ready, and runs just before the call that lies at its position in the lane.
pub(crate) enum Turn {
    Coroutine(ShortPosition, Shared<Coroutine>),
    Slot(ShortPosition, Shared<Slot>),
    Timer(ShortPosition, Shared<Timer>),
}

const _: () = assert!(size_of::<Option<Turn>>() <= 16);

impl Turn {
    #[inline(always)]
    pub(super) fn new(work: Work, position: u64) -> Self {
        let position = ShortPosition::new(position);
        match work {
            Work::Coroutine(coroutine) => Self::Coroutine(position, coroutine),
            Work::Slot(slot) => Self::Slot(position, slot),
            Work::Timer(timer) => Self::Timer(position, timer),
        }
    }

    pub(super) fn move_to(&mut self, position: u64) {
        let (Self::Coroutine(at, _) | Self::Slot(at, _) | Self::Timer(at, _)) = self;
        *at = ShortPosition::new(position);
    }

    /// How many bytes of the lane lie between `lane_start` and this turn. It is not positive if
    /// the turn comes first.
    #[inline(always)]
    pub(super) fn distance_from(&self, lane_start: u64) -> i64 {
        let (Self::Coroutine(at, _) | Self::Slot(at, _) | Self::Timer(at, _)) = self;
        let position = u64::from(at.high) << 32 | u64::from(at.low);
        (position.wrapping_sub(lane_start) << 16) as i64 >> 16
    }

    /// Whether it comes before the call at `lane_start`.
    #[inline(always)]
    pub(super) fn is_before(&self, lane_start: u64) -> bool {
        self.distance_from(lane_start) <= 0
    }

    #[inline(always)]
    pub(super) fn into_work(self) -> Work {
        match self {
            Self::Coroutine(_, coroutine) => Work::Coroutine(coroutine),
            Self::Slot(_, slot) => Work::Slot(slot),
            Self::Timer(_, timer) => Work::Timer(timer),
        }
    }

    pub(super) fn to_work(&self) -> Work {
        match self {
            Self::Coroutine(_, coroutine) => Work::Coroutine(coroutine.clone()),
            Self::Slot(_, slot) => Work::Slot(slot.clone()),
            Self::Timer(_, timer) => Work::Timer(timer.clone()),
        }
    }

    #[inline(always)]
    pub(super) fn prefetch(&self) {
        match self {
            Self::Coroutine(_, coroutine) => coroutine.prefetch(2),
            Self::Slot(_, slot) => slot.prefetch(2),
            Self::Timer(_, timer) => timer.prefetch(2),
        }
    }

    #[inline(always)]
    fn ticket_cell(&self) -> &std::cell::Cell<u64> {
        match self {
            Self::Coroutine(_, coroutine) => &coroutine.ticket,
            Self::Slot(_, slot) => &slot.ticket,
            Self::Timer(_, timer) => &timer.ticket,
        }
    }
}

impl Ticketed for Turn {
    #[inline(always)]
    fn ticket(&self) -> u64 {
        self.ticket_cell().get()
    }

    #[inline(always)]
    fn set_ticket(&self, ticket: u64) {
        self.ticket_cell().set(ticket);
    }
}

impl Work {
    /// `None` for a coroutine, or once the call has been taken. Its `bytes` are those of what it
    /// holds beside its block.
    pub(crate) fn call_info(&self) -> Option<CallInfo> {
        let (info, owner, key_bytes) = match self {
            Self::Coroutine(_) => return None,
            Self::Slot(slot) => (slot.call.info()?, slot.owner, slot.key.heap_bytes()),
            Self::Timer(timer) => (timer.call().info()?, timer.owner, 0),
        };
        Some(CallInfo { owner: Some(owner), bytes: info.bytes + key_bytes, ..info })
    }

    pub(crate) fn identity(&self) -> Option<Identity> {
        match self {
            Self::Coroutine(coroutine) => Some(Identity::of_coroutine(coroutine)),
            _ => self.call_info().map(Identity::of_call),
        }
    }
}

#[cfg(all(test, not(callqueue_loom)))]
mod tests {
    use super::*;
    use crate::raw::CallCells;

    #[test]
    fn a_turn_keeps_its_place_however_many_bytes_have_passed_through_the_lane() {
        let timer = Shared::new(Timer::new_timer(CallCells::<()>::new().new_cell()));
        for position in [100, 1 << 32, (5 << 32) + 8, 1 << 48, (1 << 60) - 8] {
            let turn = Turn::new(Work::Timer(timer.clone()), position);
            for distance in [-96, 0, 96] {
                let lane_start = position.wrapping_add_signed(-distance);
                assert_eq!(turn.distance_from(lane_start), distance);
                assert_eq!(turn.is_before(lane_start), distance <= 0);
            }
        }
    }
}
