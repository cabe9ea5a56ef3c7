//! Looks at waiting work, for reports and runaways. It changes nothing.

use super::run::Next;
use super::state::{Engine, Kind};
use crate::diagnostics::Tally;
use crate::raw::{CallInfo, Owner, SendBuffer};
use crate::ready::{Identity, Work};
use crate::slots::SlotState;
use crate::time::WaitState;
use crate::values::{Key, Report};

/// Where the ready work ends at some moment.
#[derive(Clone, Copy)]
pub(super) struct Mark {
    position: u64,
    ticket: u64,
}

impl<C: ?Sized> Engine<C> {
    pub(super) fn scope_name(&self, owner: Owner) -> Key {
        self.scopes.try_get(owner).map_or(Key::EMPTY, |scope| scope.name.clone())
    }

    pub(crate) fn report(&self) -> Report {
        let mut tally = self.tally_plain_calls();
        self.lane.visit_next_frame(|call| self.tally_call(&mut tally, call));
        for scope in self.scopes.all() {
            let slots = scope.slots.iter().filter(|it| it.state.get() != SlotState::Cancelled);
            let timers =
                scope.time.timers.iter().filter(|it| it.state.get() != WaitState::Cancelled);
            let coroutines = scope.coroutines.iter().filter(|it| it.is_live());
            let all = slots
                .map(Work::Slot)
                .chain(timers.map(Work::Timer))
                .chain(coroutines.map(Work::Coroutine));
            all.for_each(|work| self.tally_work(&mut tally, &work));
        }
        tally.by_size()
    }

    pub(super) fn tally_ready(&self) -> Tally {
        let mut tally = self.tally_plain_calls();
        self.ready.iter().for_each(|work| self.tally_work(&mut tally, &work));
        tally
    }

    fn tally_plain_calls(&self) -> Tally {
        let (mut tally, mut scratch) =
            (Tally::default(), SendBuffer::new(self.inbox.pool().clone()));
        self.lane.visit_from(0, |call| self.tally_call(&mut tally, call));
        self.inbox.inspect_calls(&mut scratch, |sent| {
            sent.visit(|call| self.tally_call(&mut tally, call))
        });
        tally
    }

    /// Gives true, so that a walk goes on.
    fn tally_call(&self, tally: &mut Tally, call: CallInfo) -> bool {
        let owner = call.owner.unwrap_or(Owner::ROOT);
        tally.add_call(call, || self.scope_name(owner));
        true
    }

    fn tally_work(&self, tally: &mut Tally, work: &Work) {
        let kind = match work {
            Work::Coroutine(it) => {
                return tally.add_coroutine(&self.scope_name(it.owner()), it.name());
            }
            Work::Slot(_) => Kind::Keyed,
            Work::Timer(_) => Kind::Timer,
        };
        if let Some(call) = work.call_info() {
            self.tally_call(tally, CallInfo { bytes: call.bytes + kind.bytes_in_use(), ..call });
        }
    }

    /// The work that would run first, with its block if it has one.
    #[inline(always)]
    pub(super) fn identify(&self, next: Next) -> Option<(Identity, Option<Work>)> {
        if let Next::Turns { .. } = next {
            let work = self.ready.iter().next()?;
            return Some((work.identity()?, matches!(work, Work::Coroutine(_)).then_some(work)));
        }
        Some((Identity::of_call(self.lane.first_call()?), None))
    }

    pub(super) fn mark(&self) -> Mark {
        Mark { position: self.lane.end(), ticket: self.ready.next_ticket() }
    }

    /// Visits the work that has become ready since `mark`.
    pub(super) fn each_ready_since(&self, mark: Mark, mut visit: impl FnMut(Identity)) {
        if self.lane.end() > mark.position {
            self.lane.visit_from(mark.position, |call| {
                visit(Identity::of_call(call));
                true
            });
        }
        self.ready.iter_from(mark.ticket).filter_map(|work| work.identity()).for_each(visit);
    }
}
