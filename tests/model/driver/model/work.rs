//! What the model knows of one call or coroutine.

use super::{Nanos, ScopeId, WorkId};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum State {
    /// Not accepted, or not yet.
    Offered,
    Waiting,
    Running,
    Dropping,
    Dropped,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum When {
    Now,
    NextFrame,
    After(Nanos),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Role {
    Ordinary,
    Cleanup,
    /// `signal` is `None` once that has been dropped.
    Connection {
        signal: Option<usize>,
        is_handling: bool,
    },
    /// The call that an emit queued for a connection.
    Emitted {
        connection: WorkId,
        emit: usize,
    },
}

#[derive(Clone, Debug)]
pub struct Work {
    pub role: Role,
    pub scope: ScopeId,
    pub when: When,
    pub key: Option<u8>,
    /// What labels and profiles call it. `None` stands for its closure's type name.
    pub name: Option<String>,
    pub is_coroutine: bool,
    /// Whether it cancels the others with its key.
    pub replaces: bool,
    /// Whether it came through a sender or a batch.
    pub is_sent: bool,
    /// The bounded sender that it came through.
    pub bound: Option<usize>,
    pub parent: Option<WorkId>,
    /// Whether its parent has polled its task, or has been suspended since it was spawned.
    pub is_held: bool,
    /// Whether a cancel may be in the middle of dropping it, having begun with its descendants.
    pub may_be_ending: bool,
    /// The coroutine that has polled its task with its own waker.
    pub awaited_by: Option<WorkId>,
    /// The first call of its batch.
    pub batch: Option<WorkId>,
    /// A clean-up whose guard escaped, and was dropped after its scope had closed.
    pub is_stray: bool,
    /// Whether its destructor must not panic, since the failure would not bear its name.
    pub drops_quietly: bool,
    pub state: State,
    pub doomed: bool,
    /// A coroutine that was cancelled during its own poll, and so is left for the flush to drop.
    pub doomed_while_running: bool,
    pub started: bool,
    pub returned: bool,
    pub returned_error: bool,
    /// Whether `report_error` was called on its task, or that was dropped unread.
    pub reports_error: bool,
    /// Whether its error is none, because it had been cancelled or only passes on a cancel.
    pub is_excused: bool,
    pub panicked: bool,
}

impl Work {
    pub fn call(scope: ScopeId) -> Self {
        Self {
            role: Role::Ordinary,
            scope,
            when: When::Now,
            key: None,
            name: None,
            is_coroutine: false,
            replaces: false,
            drops_quietly: false,
            is_stray: false,
            parent: None,
            is_held: false,
            may_be_ending: false,
            awaited_by: None,
            batch: None,
            is_sent: false,
            bound: None,
            state: State::Offered,
            doomed: false,
            doomed_while_running: false,
            started: false,
            returned: false,
            returned_error: false,
            reports_error: false,
            is_excused: false,
            panicked: false,
        }
    }

    pub fn sent(scope: ScopeId) -> Self {
        Self { is_sent: true, ..Self::call(scope) }
    }

    pub fn coroutine(scope: ScopeId, key: u8) -> Self {
        Self {
            is_coroutine: true,
            key: Some(key),
            name: Some(key.to_string()),
            ..Self::call(scope)
        }
    }

    pub fn is_connection(&self) -> bool {
        matches!(self.role, Role::Connection { .. })
    }

    /// Whether a cancel would count it. One that is `doomed` already may go uncounted.
    pub fn can_be_cancelled(&self) -> bool {
        self.state == State::Waiting
            || (self.state == State::Running
                && self.is_coroutine
                && (!self.doomed || self.is_connection()))
    }

    pub fn is_pending(&self) -> bool {
        self.can_be_cancelled() && !self.doomed
    }
}
