//! A plain, safe model of the promises. It is told of every event, and checks that it is allowed.

use std::collections::VecDeque;

pub type WorkId = usize;
pub type ScopeId = usize;
pub const ROOT: ScopeId = 0;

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
    /// A deadline in game time.
    At(u64),
}

#[derive(Clone, Debug)]
pub struct Work {
    pub scope: ScopeId,
    pub when: When,
    pub key: Option<u8>,
    pub is_coroutine: bool,
    /// Whether it cancels the others with its key.
    pub replaces: bool,
    pub state: State,
    pub doomed: bool,
    pub started: bool,
    pub returned: bool,
    pub panicked: bool,
}

impl Work {
    pub fn call(scope: ScopeId) -> Self {
        Self {
            scope,
            when: When::Now,
            key: None,
            is_coroutine: false,
            replaces: false,
            state: State::Offered,
            doomed: false,
            started: false,
            returned: false,
            panicked: false,
        }
    }

    /// Whether a cancel would count it.
    pub fn can_be_cancelled(&self) -> bool {
        self.state == State::Waiting
            || (self.state == State::Running && self.is_coroutine && !self.doomed)
    }

    pub fn is_pending(&self) -> bool {
        self.can_be_cancelled() && !self.doomed
    }
}

pub struct Scope {
    pub parent: ScopeId,
    pub closed: bool,
}

#[derive(Clone, Copy)]
struct Turn {
    id: WorkId,
    /// Turns of one rank may run in any order.
    rank: usize,
    /// Whether it waited when the flush began.
    early: bool,
}

#[derive(Default)]
pub struct Model {
    pub works: Vec<Work>,
    /// The work that has not been dropped.
    pub alive: Vec<WorkId>,
    pub scopes: Vec<Scope>,
    pub now: u64,
    /// Calls and first polls, and apart from them resumes.
    calls: VecDeque<Turn>,
    resumes: VecDeque<Turn>,
    last_rank: usize,
    /// Delayed calls and sleeping coroutines, oldest first.
    delayed: Vec<(WorkId, When)>,
    /// What the current flush has run of the work that waited at its start, and of later work.
    pub ran_early: usize,
    pub ran_late: usize,
    pub ran_in_all: usize,
}

impl Model {
    pub fn is_within(&self, mut scope: ScopeId, top: ScopeId) -> bool {
        while scope != top && scope != ROOT {
            scope = self.scopes[scope].parent;
        }
        scope == top
    }

    /// Looks only at work that has not been dropped.
    pub fn select(&self, wanted: impl Fn(&Work) -> bool) -> Vec<WorkId> {
        self.alive.iter().copied().filter(|&id| wanted(&self.works[id])).collect()
    }

    /// The work of its scope, kind and key that a cancel would find.
    pub fn rivals(&self, of: &Work) -> Vec<WorkId> {
        let place = |work: &Work| (work.scope, work.is_coroutine, work.key);
        self.select(|work| place(work) == place(of) && work.can_be_cancelled())
    }

    /// Gives the work that it replaces.
    pub fn accept(&mut self, id: WorkId) -> Vec<WorkId> {
        let work = self.works[id].clone();
        assert_eq!(work.state, State::Offered);
        assert!(!self.scopes[work.scope].closed, "a closed scope accepted work");
        let mut replaced = if work.replaces { self.rivals(&work) } else { Vec::new() };
        replaced.retain(|&old| work.is_coroutine || !self.works[old].doomed);
        self.doom(&replaced);
        self.works[id].state = State::Waiting;
        match work.when {
            When::Now => self.line_up(id),
            when => self.delayed.push((id, when)),
        }
        replaced
    }

    fn line_up(&mut self, id: WorkId) {
        self.last_rank += 1;
        let line = if self.works[id].started { &mut self.resumes } else { &mut self.calls };
        line.push_back(Turn { id, rank: self.last_rank, early: false });
    }

    pub fn doom(&mut self, victims: &[WorkId]) {
        for &id in victims {
            self.works[id].doomed = true;
        }
        self.calls.retain(|turn| !self.works[turn.id].doomed);
        self.resumes.retain(|turn| !self.works[turn.id].doomed);
        self.delayed.retain(|&(id, _)| !self.works[id].doomed);
    }

    /// Cancelling is eager, except for a coroutine that is being polled.
    pub fn check_gone(&self, victims: &[WorkId]) {
        for &id in victims {
            let work = &self.works[id];
            assert!(matches!(work.state, State::Dropped | State::Running), "left over: {work:?}");
        }
    }

    /// False if it was woken already.
    pub fn wake(&mut self, id: WorkId) -> bool {
        let first = !self.resumes.iter().any(|turn| turn.id == id);
        if first && self.works[id].is_pending() {
            self.line_up(id);
        }
        first
    }

    pub fn sleep(&mut self, id: WorkId, when: When) {
        if !self.works[id].doomed {
            self.delayed.push((id, when));
        }
    }

    pub fn is_asleep(&self, id: WorkId) -> bool {
        self.delayed.iter().any(|&(other, _)| other == id)
    }

    pub fn stop_sleeping(&mut self, id: WorkId) {
        self.delayed.retain(|&(other, _)| other != id);
    }

    pub fn advance(&mut self, dt: u64) {
        self.now += dt;
        let deadline = |when| if let When::At(deadline) = when { Some(deadline) } else { None };
        let (mut due, later): (Vec<_>, _) =
            self.delayed.iter().partition(|&&(_, when)| deadline(when) <= Some(self.now));
        self.delayed = later;
        due.sort_by_key(|&(_, when)| deadline(when));
        self.last_rank += 1;
        let frame_rank = self.last_rank;
        for (id, when) in due {
            if !self.works[id].is_coroutine {
                self.line_up(id);
            } else if self.wake(id) && deadline(when) <= Some(0) {
                // Coroutines that waited only for the frame are woken all at once.
                self.resumes.back_mut().unwrap().rank = frame_rank;
            }
        }
    }

    pub fn next_deadline(&self) -> Option<u64> {
        let wait =
            |when| if let When::At(at) = when { u64::saturating_sub(at, self.now) } else { 0 };
        self.delayed.iter().map(|&(_, when)| wait(when)).min()
    }

    pub fn has_resumes(&self) -> bool {
        !self.resumes.is_empty()
    }

    pub fn ready(&self) -> usize {
        self.calls.len() + self.resumes.len()
    }

    pub fn begin_flush(&mut self) {
        self.calls.iter_mut().chain(&mut self.resumes).for_each(|turn| turn.early = true);
        (self.ran_early, self.ran_late) = (0, 0);
    }

    pub fn has_early_work(&self) -> bool {
        self.calls.iter().chain(&self.resumes).any(|turn| turn.early)
    }

    pub fn run(&mut self, id: WorkId) {
        let work = &mut self.works[id];
        assert!(work.state == State::Waiting && !work.doomed, "must not run: {work:?}");
        let line = if work.started { &mut self.resumes } else { &mut self.calls };
        let place = line.iter().position(|turn| turn.id == id).expect("it is not ready");
        assert_eq!(line[place].rank, line[0].rank, "ran out of order");
        let early = line.remove(place).unwrap().early;
        (work.state, work.started) = (State::Running, true);
        *if early { &mut self.ran_early } else { &mut self.ran_late } += 1;
        self.ran_in_all += 1;
    }

    pub fn end_drop(&mut self, id: WorkId) {
        self.works[id].state = State::Dropped;
        self.alive.retain(|&other| other != id);
    }

    pub fn begin_drop(&mut self, id: WorkId) {
        let work = &mut self.works[id];
        let allowed = match work.state {
            State::Offered => true,
            State::Waiting => work.doomed,
            State::Running => work.returned || work.panicked,
            State::Dropping | State::Dropped => false,
        };
        assert!(allowed, "must not be dropped: {work:?}");
        work.state = State::Dropping;
        self.doom(&[id]);
    }
}
