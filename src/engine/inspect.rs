//! Looks at waiting work, for reports and runaways. It changes nothing.

use std::time::Duration;

use super::flush::Next;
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
    cleanups: usize,
}

impl<C: ?Sized> Engine<C> {
    pub(super) fn scope_name(&self, owner: Owner) -> Key {
        self.scopes.try_get(owner).map_or(Key::EMPTY, |scope| scope.name.clone())
    }

    pub(crate) fn report(&self) -> Report {
        let mut tally = self.tally_plain_calls(Tally::default());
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
            all.for_each(|work| _ = self.tally_work(&mut tally, &work));
        }
        tally.by_size()
    }

    /// The front of the ready work, as far as it can be counted in a small part of `time`.
    pub(super) fn tally_ready(&self, time: Duration) -> Tally {
        let mut tally = self.tally_plain_calls(Tally::within(time));
        tally.start_list();
        let due = self.clock.due.iter().filter(|it| it.is_timer()).map(Work::Timer);
        self.ready.iter().chain(due).all(|work| self.tally_work(&mut tally, &work));
        tally
    }

    fn tally_plain_calls(&self, mut tally: Tally) -> Tally {
        self.lane.visit_from(0, |call| self.tally_call(&mut tally, call));
        tally.start_list();
        self.agenda.each_newest_cleanup(usize::MAX, |it| {
            let (name, owner) = (it.identity.name.clone(), Some(it.identity.owner));
            self.tally_call(&mut tally, CallInfo { name, origin: it.origin, owner, bytes: 0 });
        });
        self.inbox.inspect_calls(&mut SendBuffer::new(self.inbox.pool().clone()), |sent| {
            sent.visit(|call| self.tally_call(&mut tally, call))
        });
        tally
    }

    /// Says whether the walk goes on, like `tally_work`.
    fn tally_call(&self, tally: &mut Tally, call: CallInfo) -> bool {
        if !tally.takes_more() {
            return false;
        }
        let owner = call.owner.unwrap_or(Owner::ROOT);
        self.tally_pause(tally, owner, false);
        tally.add_call(call, || self.scope_name(owner));
        true
    }

    fn tally_work(&self, tally: &mut Tally, work: &Work) -> bool {
        let kind = match work {
            Work::Coroutine(_) if !tally.takes_more() => return false,
            Work::Coroutine(it) => {
                self.tally_pause(tally, it.owner(), true);
                tally.add_coroutine(&self.scope_name(it.owner()), it.name(), it.origin.get());
                return true;
            }
            Work::Slot(_) => Kind::Keyed,
            Work::Timer(_) => Kind::Timer,
        };
        work.call_info().is_none_or(|call| {
            self.tally_call(tally, CallInfo { bytes: call.bytes + kind.bytes_in_use(), ..call })
        })
    }

    fn tally_pause(&self, tally: &mut Tally, owner: Owner, is_coroutine: bool) {
        if let Some(scope) = self.scopes.try_get(owner).filter(|it| it.time.is_paused()) {
            tally.add_paused(&scope.name, is_coroutine);
        }
    }

    /// The work that would run first, with its block if it has one.
    #[inline(always)]
    pub(super) fn identify(&self, next: Next) -> Option<(Identity, Option<Work>)> {
        if let Next::Settling = next {
            return None;
        }
        if let Next::Cleanup = next {
            return Some((self.agenda.first_cleanup(|it| it.identity.clone())?, None));
        }
        if let Next::Turns { .. } = next {
            let work = self.ready.iter().next()?;
            return Some((work.identity()?, matches!(work, Work::Coroutine(_)).then_some(work)));
        }
        Some((Identity::of_call(self.lane.first_call()?), None))
    }

    pub(super) fn mark(&self) -> Mark {
        Mark {
            position: self.lane.end(),
            ticket: self.ready.next_ticket(),
            cleanups: self.cleanups.added.get(),
        }
    }

    /// Visits the work that has become ready since `mark`.
    pub(super) fn each_ready_since(&self, mark: Mark, mut visit: impl FnMut(Identity)) {
        if self.lane.end() > mark.position {
            self.lane.visit_from(mark.position, |call| {
                visit(Identity::of_call(call));
                true
            });
        }
        let added = self.cleanups.added.get().wrapping_sub(mark.cleanups);
        self.agenda.each_newest_cleanup(added, |it| visit(it.identity.clone()));
        self.ready.iter_from(mark.ticket).filter_map(|work| work.identity()).for_each(visit);
    }
}
