//! Connections, and the calls that emits queue for them.
//!
//! A connection is a coroutine whose start and end run no code of the driver's. Whether they count as
//! resumes is not promised, so a flush that may hold one is "vague", and its counts go unchecked.

use super::{Model, Role, State, Work, WorkId};

impl Model {
    /// In the order of connecting.
    pub fn connections(&self, number: usize) -> Vec<WorkId> {
        self.select(|work| {
            work.is_pending()
                && matches!(work.role, Role::Connection { signal, .. } if signal == Some(number))
        })
    }

    pub fn drop_signal(&mut self, number: usize) {
        for id in self.connections(number) {
            let Role::Connection { signal, .. } = &mut self.works[id].role else { unreachable!() };
            *signal = None;
            self.is_flush_vague = true;
        }
    }

    /// Whether a connection may be waiting for its start or its end, or a scope for its close.
    pub fn is_vague(&self) -> bool {
        self.was_asked_to_close || self.alive.iter().map(|&id| &self.works[id]).any(|work| {
            matches!(work.role, Role::Connection { signal, .. } if signal.is_none() || !work.started)
        })
    }

    /// Whether it is a connection whose signal is gone and whose calls have run.
    pub(super) fn has_ended(&self, id: WorkId) -> bool {
        let is_its_call =
            |work: &Work| matches!(work.role, Role::Emitted { connection, .. } if connection == id);
        matches!(self.works[id].role, Role::Connection { signal: None, .. })
            && self.select(is_its_call).is_empty()
    }

    /// Call it after a flush that left nothing ready.
    pub fn settle_connections(&mut self) {
        for id in self.select(Work::is_connection) {
            assert!(!self.has_ended(id), "a connection outlives its signal");
            self.works[id].started |= !self.scopes.is_paused(self.works[id].scope);
        }
    }

    fn first_call_of(&self, number: usize) -> (WorkId, WorkId) {
        let find = |&id: &WorkId| match self.works[id].role {
            Role::Emitted { connection, emit } if emit == number => Some((id, connection)),
            _ => None,
        };
        self.alive.iter().find_map(find).expect("no call of this emit waits")
    }

    /// Gives the call that the handler runs in.
    pub fn begin_handling(&mut self, connection: WorkId, emit: usize) -> WorkId {
        let (call, expected) = self.first_call_of(emit);
        assert!(connection == expected && self.works[connection].is_pending(), "a wrong handler");
        self.set_handling(connection, true);
        self.saw("a handler's call");
        call
    }

    pub(super) fn set_handling(&mut self, connection: WorkId, is_on: bool) {
        if let Role::Connection { is_handling, .. } = &mut self.works[connection].role {
            *is_handling = is_on;
        }
    }

    /// A value has reached no handler. Says whether its call ran, rather than being cancelled.
    pub fn drop_value(&mut self, emit: usize) -> bool {
        if self.cancelled_values > 0 {
            self.cancelled_values -= 1;
            return false;
        }
        let (call, connection) = self.first_call_of(emit);
        assert_eq!(self.works[connection].state, State::Dropped, "a handler missed an emit");
        self.saw("a call of a cancelled connection");
        self.run(call);
        self.end_drop(call);
        true
    }
}
