//! The work that the `after_each` hook has yet to follow.

use super::{Model, State, WorkId};

#[derive(Clone, Copy, PartialEq)]
pub enum HookKind {
    /// It cannot run inside itself. So it runs again after the work that it has run itself.
    Closure,
    Function,
}

#[derive(Default)]
pub struct AfterEach {
    pub kind: Option<HookKind>,
    /// Innermost last, like `following`.
    pub unfollowed: Vec<WorkId>,
    /// The work that the hook is running after.
    pub following: Vec<WorkId>,
    must_repeat: bool,
}

impl AfterEach {
    pub fn note_run(&mut self, id: WorkId) {
        match self.kind {
            None => {}
            Some(HookKind::Closure) if !self.following.is_empty() => self.must_repeat = true,
            Some(_) => self.unfollowed.push(id),
        }
    }
}

impl Model {
    /// Gives the work that it follows. `None` stands for the start or the end of a connection.
    pub fn begin_hook(&mut self) -> Option<WorkId> {
        let Some(id) = self.after_each.unfollowed.pop() else {
            assert!(self.is_flush_vague, "the hook follows no work");
            return None;
        };
        let state = self.works[id].state;
        assert!(matches!(state, State::Waiting | State::Dropped), "the hook is early");
        self.after_each.following.push(id);
        self.saw("an after_each");
        Some(id)
    }

    pub fn end_hook(&mut self, panics: bool) {
        let id = self.after_each.following.pop().expect("it has begun");
        if std::mem::take(&mut self.after_each.must_repeat) && !panics {
            self.after_each.unfollowed.push(id);
            self.saw("an after_each that runs again");
        }
    }
}
